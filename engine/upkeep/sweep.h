/* Finds and removes what has expired, so that it goes even if no command opens it. */
#pragma once

#include "engine/core/state.h"

enum { SWEEP_PERIOD_MS = 50 };

/* Does a slice of the sweep, and returns the time for the next. */
int64_t sweep_tick(struct engine *engine);
