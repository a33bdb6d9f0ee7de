/* Goes through a folder's log a record at a time, from any LSN, without running anything. */
#pragma once

#include "recovery/footprint.h"
#include "recovery/log_authors.h"
#include "recovery/read_ahead.h"
#include "recovery/rescue/history.h"

/* Set the first four fields and leave the rest zero. */
struct walk {
    const struct recovery *folder; /* surveyed; borrowed */
    uint64_t lsn;         /* It starts after this unit. Later: the last that it has given whole. */
    const char *activity; /* for reports of progress; NULL for a short walk */
    bool needs_authors;

    /* Good until the next step. */
    const struct record *record;
    const struct author *author; /* with `needs_authors` */
    bool has_crossed_gap;
    struct log_gap gap; /* if it has */

    struct aof_reader *log;
    struct registry *registry;
    const struct command *commands[OPCODE_LIMIT];
    bool has_one_key[OPCODE_LIMIT];
    struct log_authors authors;
    struct read_ahead *ahead; /* has `log` meanwhile; NULL until the walk proves long */
    uint64_t read_bytes;
    struct logged_frame at;
    struct record_reader records;
    bool in_frame;
    struct footprint footprint;
};

/* Moves to the next record of the units through `last_lsn`.
 *   STATUS_NOT_FOUND  there is none; it can go on later, to a higher LSN or in a log that has grown
 *   another failure   with `has_crossed_gap`, some LSNs are missing, and it can go on after them */
MUST_USE enum status walk_next(struct walk *w, uint64_t last_lsn, struct error *err);
/* For when a live folder's log is known to have grown. Not for a walk with an `activity`. */
void walk_refresh(struct walk *w);
void walk_end(struct walk *w);

/* Of the record; good until the next step. */
const struct footprint *walk_footprint(struct walk *w);

/* Whether the record touches only the key argv[1], in its own database, as most do. That is much
 * quicker to tell than its footprint. */
static inline bool walk_has_one_key(const struct walk *w) {
    return w->has_one_key[w->record->opcode] && w->record->argc > 1;
}
