/* Where Go passes arguments and results, by its ABI. */
#pragma once

#include "lang/language.h"

void go_abi_locate(struct module *module, const struct function *function, struct subprogram *subprogram,
                   struct signature *signature);
