/* Gives back what deletions have left unused: moves keys out of slabs that are mostly empty, and
 * returns the pages of freed slabs to the system. */
#pragma once

#include "engine/core/state.h"

enum { COMPACTION_WASTE_SHARE = 64 };

/* How much waste of any one kind is put up with, beside `total` bytes in use. */
static inline size_t compaction_allowance(size_t total) {
    return MAX(total / COMPACTION_WASTE_SHARE, MIN(MIB + total / 32, 4 * MIB));
}

/* Empties a few slabs if there are too many gaps, and returns whether there still may be. */
bool compaction_step(struct engine *engine);
/* Does a slice of the work if it is due, and returns the time for the next. */
int64_t compaction_tick(struct engine *engine);
