/* What the errors of Go's standard library would say. glim runs no code in a target, so it puts each message
 * together from the error's fields, by a template:
 *
 *   {name}    a field: a string, a number, or a value that itself has a template; {} is the value itself
 *   {name:f}  the same in the format f: q (quoted), errno, host (an IP address) or lines (a list of errors)
 *   [a|b]     the first alternative in which no field is empty or nil, or nothing
 *   !         gives up, so that the fields are shown instead
 */
#pragma once

#include "lang/module.h"

struct go_message {
    const char *type, *template;
    bool is_error; /* and not just a part of errors' messages */
};

/* NULL for other types. */
const struct go_message *go_message_of(const struct module *module, const struct type *type);
