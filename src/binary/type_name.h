/* Types spelled as in the source. */
#pragma once

#include "base/text.h"
#include "binary/die.h"

/* Appends the name of the type of a variable, member or function. */
void type_name_write(struct text *out, Dwarf_Die *owner);
