/* A run in the formats of other tools. */
#pragma once

#include "view/digest/digest.h"

/* These write the run's first flame graph. If it has none, they fail and write nothing. */
bool folded_write(struct output *output, const struct digest *digest, struct error *error);
bool pprof_write(struct output *output, const struct digest *digest, struct error *error);

/* A frame as folded stacks spell it. `name` is scratch space. */
const char *folded_name(struct arena *arena, struct text *name, const struct call_frame *frame);

/* Trace Event JSON, which ui.perfetto.dev opens. It is written as the events come, from saved runs. */
struct view *perfetto_view_new(struct output *output);
