/* The description that tracefs gives of a tracepoint's record. */
#pragma once

#include "binary/btf_types.h"

/* The record as a struct. A line that is not understood is left out. BTF is loaded only for a field whose
 * type cannot be told otherwise. */
struct type *tracepoint_format_parse(struct btf_types *source, const char *format);
