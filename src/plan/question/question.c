#include "plan/question/question.h"

void question_init(struct question *question)
{
    *question = (struct question){0};
    types_init(&question->types, NULL);
    question->kernel = kernel_open(&question->types);
}

void question_free(struct question *question)
{
    vec_each (map, &question->maps)
        vec_free(&(*map)->feeders);
    vec_free(&question->maps);
    vec_free(&question->carriers);
    vec_free(&question->mishaps);
    vec_free(&question->timed);
    kernel_close(question->kernel);
    types_free(&question->types);
}
