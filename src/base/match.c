#include "base/match.h"

#include "base/memory.h"

#include <ctype.h>

enum {
    LONGEST_COMPARED = 128
};

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && memcmp(text + length - suffix_length, suffix, suffix_length) == 0;
}

bool is_one_of(const char *word, const char *words)
{
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

bool is_glob(const char *pattern)
{
    return strpbrk(pattern, "*?") != NULL;
}

bool glob_matches(const char *pattern, const char *text)
{
    const char *after_star = NULL, *retry = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern == '?' || *pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

/* Insertions, deletions and changes, ignoring case; anything above `limit` once it is sure to exceed it. */
static size_t edit_distance(const char *a, const char *b, size_t limit)
{
    size_t a_length = strlen(a), b_length = strlen(b), row[LONGEST_COMPARED + 1];
    if (b_length > LONGEST_COMPARED || a_length > b_length + limit || b_length > a_length + limit)
        return limit + 1;
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = row[0], least = i;
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t changed = diagonal + (tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]));
            size_t shifted = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(changed, shifted);
            least = MIN(least, row[j]);
        }
        if (least > limit)
            return limit + 1;
    }
    return row[b_length];
}

void suggestions_offer(struct suggestions *suggestions, const char *name, const char *spelling)
{
    size_t length = strlen(suggestions->wanted), limit = MIN(2 + length / 8, length / 2);
    size_t distance = edit_distance(suggestions->wanted, spelling, limit);
    if (distance > limit && (length < 3 || !strcasestr(spelling, suggestions->wanted)))
        return;
    distance = MIN(distance, limit + 1);
    size_t count = COUNT_OF(suggestions->best);
    for (size_t i = 0; i < count; i++)
        if (same(suggestions->best[i].name, name))
            return;
    for (size_t i = 0; i < count; i++) {
        if (suggestions->best[i].name && suggestions->best[i].distance <= distance)
            continue;
        memmove(suggestions->best + i + 1, suggestions->best + i,
                (count - i - 1) * sizeof *suggestions->best);
        suggestions->best[i].name = name;
        suggestions->best[i].distance = distance;
        return;
    }
}

bool suggestions_write(const struct suggestions *suggestions, struct text *out)
{
    size_t count = 0;
    while (count < COUNT_OF(suggestions->best) && suggestions->best[count].name)
        count++;
    for (size_t i = 0; i < count; i++) {
        text_add(out, i == 0 ? "; did you mean " : i + 1 < count ? ", " : " or ");
        text_add(out, suggestions->best[i].name);
    }
    if (count)
        text_char(out, '?');
    return count > 0;
}
