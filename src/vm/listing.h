/* Bytecode as text. */
#pragma once

#include "arch/arch.h"
#include "base/text.h"
#include "vm/bytecode.h"

void vm_instruction_write(struct text *out, const struct arch *arch,
                          const struct vm_instruction *instruction);
