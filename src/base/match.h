/* Comparing names: prefixes, globs and near misses. */
#pragma once

#include "base/text.h"

static inline bool same(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix);
/* Whether `word` is one of the space-separated `words`. */
bool is_one_of(const char *word, const char *words);

/* Only `*` and `?` are special: brackets are part of many function names. */
bool is_glob(const char *pattern);
bool glob_matches(const char *pattern, const char *text);

/* Keeps the few names nearest to `wanted`. Zero it, and set `wanted`. */
struct suggestions {
    const char *wanted;
    struct {
        const char *name;
        size_t distance;
    } best[3];
};

/* Offers `name`, judged by `spelling`, which is the name or the part of it that the user may have meant. */
void suggestions_offer(struct suggestions *suggestions, const char *name, const char *spelling);
/* Appends "; did you mean a, b or c?". False if nothing was near. */
bool suggestions_write(const struct suggestions *suggestions, struct text *out);
