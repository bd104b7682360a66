/* Errors travel up as one line of text that names the cause and, where there is one, the fix. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

struct error {
    char text[1024];
    bool has_excerpt; /* more lines follow, already fit for a terminal, that point into a script */
};

PRINTF_LIKE(2) void error_set(struct error *error, const char *format, ...);
/* Appends ": " and the description of `number`, an errno value. */
PRINTF_LIKE(3) void error_set_errno(struct error *error, int number, const char *format, ...);
/* Puts "context: " before the present text. */
PRINTF_LIKE(2) void error_add_context(struct error *error, const char *format, ...);

/* For `return fail(...)`: each is false. */
#define fail(error, ...) (error_set(error, __VA_ARGS__), false)
#define fail_errno(error, number, ...) (error_set_errno(error, number, __VA_ARGS__), false)
#define fail_context(error, ...) (error_add_context(error, __VA_ARGS__), false)
