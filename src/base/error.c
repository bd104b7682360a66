#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_cause(struct error *error, const char *cause)
{
    size_t used = strlen(error->text);
    if (used + 3 < sizeof error->text)
        snprintf(error->text + used, sizeof error->text - used, ": %.*s",
                 (int)(sizeof error->text - used - 3), cause);
}

void error_set(struct error *error, const char *format, ...)
{
    error->has_excerpt = false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
}

void error_set_errno(struct error *error, int number, const char *format, ...)
{
    error->has_excerpt = false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    append_cause(error, strerror(number));
}

void error_add_context(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    error->has_excerpt = false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    append_cause(error, cause.text);
}
