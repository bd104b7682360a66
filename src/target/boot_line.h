/* The kernel's command line, which installers and clouds use to pass secrets. */
#pragma once

#include "base/text.h"

/* Appends it, with "[redacted]" for each value that may be one. */
void boot_line_redact(struct text *out, const char *line);
