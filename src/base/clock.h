/* Time, in nanoseconds. */
#pragma once

#include "base/text.h"

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

/* The clock that stamps events. */
uint64_t monotonic_now(void);
uint64_t wall_now(void);

/* From RFC 3339 to nanoseconds since 1970; 0 if it is no such time. */
uint64_t wall_time_parse(const char *text);
/* Reads "500ms", "1.5s" or "1m30s". A bare number is seconds. */
bool duration_parse(const char *text, uint64_t *nanoseconds);
/* Writes about three digits: "850ns", "1.2µs", "81.1ms". */
void duration_write(struct text *out, uint64_t nanoseconds);
