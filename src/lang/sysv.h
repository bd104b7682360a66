/* Where the System V ABI passes a C function's arguments and result. */
#pragma once

#include "lang/module.h"

/* Sets every location. False, with the arguments' locations not to be used, if a type's passing depends on
 * compiler options or is not known. `strict_int128` is false for compilers that deviate for that type. */
bool sysv_locate(struct module *module, struct signature *signature, bool strict_int128);
