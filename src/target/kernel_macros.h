/* Macros of the kernel's headers, which BTF does not record. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool kernel_macro(const char *name, uint64_t *value);
