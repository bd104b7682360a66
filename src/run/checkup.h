/* Trying everything that tracing depends on. */
#pragma once

#include "base/text.h"

/* Writes a line for each check. False if tracing cannot work. */
bool checkup_run(struct text *out);
