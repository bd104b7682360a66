/* The pieces of Prometheus's text format. Labels are passed as finished text: a="1",b="2". */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "base/text.h"
#include "event/value.h"

/* A set of strings, each known by its hash. A zeroed one is empty and ready. */
struct claims {
    struct table hashes;
};

/* False if it was taken. */
bool claim(struct claims *claims, const char *text);

/* Appends a name of any kind with only the characters that a metric's may have. */
void exposition_name(struct text *out, const char *name);
/* Appends one label. A long value is cut, and then ends in a hash of the whole. */
void exposition_label(struct text *labels, const char *name, const void *value, size_t length);
/* The same for a part of a map's key. A stack is its frames, innermost first, with semicolons between. */
void exposition_label_of(struct text *labels, const char *name, const struct value *value);
/* Keeps a copy of the labels, with a number after the last value if the same were claimed before. */
const char *exposition_distinct(struct claims *claims, struct arena *arena, struct text *labels);

/* The HELP and TYPE lines. */
void exposition_family(struct text *out, const char *name, const char *suffix, const char *type,
                       const char *help);
/* It holds any 64-bit integer exactly. */
typedef long double metric_number;
void exposition_sample(struct text *out, const char *name, const char *suffix, const char *labels,
                       metric_number number);
void exposition_number(struct text *out, metric_number number);

static inline metric_number in_seconds(metric_number nanoseconds)
{
    return nanoseconds / 1e9L;
}
