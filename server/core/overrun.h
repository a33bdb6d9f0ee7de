/* Keeps reads going while a write that overran a full disk waits in memory.
 *
 * The gate is one LSN, so until there is room that write would hold back every reply. This tells
 * which requests cannot reveal it: reads of other keys, and commands that show no data. */
#pragma once

#include "engine/dispatch/dispatch.h"
#include "recovery/key_set.h"

/* Start from all zeros. */
struct overrun {
    uint64_t lsn;        /* of the last write that waits; 0 if none does */
    uint64_t logged_lsn; /* what the replies that pass it have to wait for instead */
    bool touches_everything;
    struct key_set keys;   /* by name alone, since some commands reach into another database */
    struct key_list found; /* of the record or request at hand */
};

/* Call it after a commit and before the next request. Returns whether an overrun has just begun. */
bool overrun_update(struct overrun *o, const struct engine *engine);
/* For a request that has just run, while `lsn` is set. */
bool overrun_may_show_in(struct overrun *o, const struct request *request);
void overrun_clear(struct overrun *o);
