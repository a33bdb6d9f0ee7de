/* Verifies every file of a folder and rehearses start-up, without writing. */
#pragma once

#include "recovery/rescue/history.h"

struct checked_checkpoint {
    uint64_t lsn;
    enum status status;
    struct error error;
    uint64_t key_count, size_bytes; /* these three if it is good */
    int64_t time_ms;
};

struct check {
    struct buffer checkpoints; /* of struct checked_checkpoint, oldest first */
    struct history log;

    enum status startup;   /* STATUS_OK if a store would recover the data */
    enum status objection; /* STATUS_OK unless it would refuse its role or a file of Redis's */
    struct error refusal;  /* for either */
    struct recovery_report recovered;

    /* The LSNs from which the state can be rebuilt, given what is damaged: from `earliest_lsn` to
     * the end, and for `spare_count` more starting points than start-up takes. */
    uint64_t earliest_lsn;
    size_t spare_count;
    bool damaged; /* anything at all, even if start-up gets round it */
};

/* `r` is as for recovery_run, and `c` all zeros. Fails only if it cannot check. Needs the memory
 * that the data needs. */
MUST_USE enum status check_run(struct recovery *r, struct check *c, struct error *err);
void check_free(struct check *c);
