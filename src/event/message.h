/* The messages of the Go standard library's errors. */
#pragma once

#include "event/value.h"
#include "lang/module.h"

/* If `typed` holds such an error, and all of its message can be worked out, that becomes its value. */
void message_replace_fields(struct arena *arena, const struct module *module, size_t limit,
                            struct value *typed);
