#include "event/failure.h"

#include "base/match.h"
#include "lang/language.h"

bool return_is_failure(const struct event *event, const struct callee *callee, const struct capture *results)
{
    const struct language *language = callee->function->language;
    const struct value *value = event->values;
    if (event->exit != EXIT_RETURNED || !value || !results)
        return event->exit == EXIT_PANIC || (event->exit == EXIT_UNWOUND && language != language_go());
    if (language == language_rust())
        return value->is_variant && !value->pointers && same(value->label, "Err");
    if (language != language_go())
        return value->kind == VALUE_SIGNED && !value->pointers && (int64_t)value->number < 0;
    bool has_failed = false;
    for (size_t i = 0; i < results->count && value; i++, value = value->next)
        if (same(results->roots[i].type->name, "error"))
            has_failed = value->kind != VALUE_NULL && value->kind != VALUE_ABSENT;
    return has_failed;
}
