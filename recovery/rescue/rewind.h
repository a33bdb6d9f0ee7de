/* Rebuilds a folder's data as it was at some point, or as it would be without some commands. */
#pragma once

#include "recovery/recover.h"
#include "recovery/rescue/record_list.h"

struct lsn_range {
    uint64_t first, last;
};

enum rewind_goal { REWIND_TO_END, REWIND_TO_LSN, REWIND_TO_TIME };

/* Fill in the first fields and leave the rest zero. */
struct rewind {
    enum rewind_goal goal;
    uint64_t until_lsn; /* included; for the other goals it is found */
    int64_t until_ms;
    struct buffer skips;     /* of struct lsn_range */
    struct buffer key_globs; /* of struct slice; with none, every key stays */

    struct record_list skipped;
    struct record_list failed; /* that no longer apply, because of a skip */
    uint64_t unmatched_keys;
    uint64_t last_lsn; /* that the folder has, if the goal is not the end */

    /* If the goal lies before the retained history: the earliest point that there is. */
    bool too_early;
    uint64_t earliest_lsn;
    int64_t earliest_ms;
};

/* `r` is as for recovery_run, and ends up with the engine. STATUS_INVALID for a point that the
 * folder cannot reach. */
MUST_USE enum status rewind_run(struct recovery *r, struct rewind *w, struct error *err);
void rewind_free(struct rewind *w);
