/* What the writes of one life have logged, to tell whether a value that a client saw, wherever it
 * saw it, came from a write that was lost. */
#pragma once

#include "base/slice.h"
#include "engine/core/effects.h"

/* All zeros is an empty one. */
struct write_history {
    struct buffer records; /* as the log has them, some perhaps twice */
    struct buffer marks;   /* how much of that there was at each LSN */
};

void write_history_free(struct write_history *h);
/* Call it at least whenever the effects are about to be taken. */
void write_history_note(struct write_history *h, const struct effects *effects);
/* Whether those bytes were first logged after `lsn`, which ends a frame. */
bool write_history_came_after(const struct write_history *h, struct slice bytes, uint64_t lsn);
