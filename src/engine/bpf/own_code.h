/* Where glim's own code lies in its file, for probing it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* False if the address is not in the executable. It makes no system call. */
bool own_file_offset(uintptr_t address, uint64_t *offset);
