/* What an undo is to do with each key that the selected writes changed. That depends on what has
 * been written since, which the plan learns by following the log while the server adds to it. */
#pragma once

#include "recovery/past/changes.h"
#include "recovery/past/walk.h"

/* The client name under which an undo writes, and by which it knows an earlier run's work. */
#define UNDO_CLIENT_NAME "cairn-undo"

enum key_fate {
    FATE_RESTORE,
    FATE_RESTORE_IF_ABSENT, /* The history has a gap, in which someone may have made it again. */
    FATE_REMOVE,

    /* The final ones. */
    FATE_RESTORED,
    FATE_REMOVED,
    FATE_UNCHANGED, /* It is as it was already. */
    FATE_LEFT,      /* It has been written since. */
    FATE_NO_MEMORY,
    FATE_TOO_BIG,
    FATE_TOO_BUSY,
    FATE_COUNT,
};

static inline bool fate_is_final(enum key_fate fate) {
    return fate >= FATE_RESTORED;
}

/* A write that was not selected. */
struct later_write {
    uint64_t lsn; /* 0 for none */
    char *what;   /* printable: "SET by user=default addr=10.0.0.5:4122" */
};

/* Set the first three fields and leave the rest zero. */
struct plan {
    struct changes *changes; /* found; borrowed */
    bool forces;
    int64_t now_ms; /* A key whose old deadline is before this is not brought back. */

    struct key_notes *notes; /* for each change */
    struct walk walk;
    struct recovery live; /* the folder again, not pinned, for catching up; only `fs` is owned */
    struct later_write flushall;
    struct buffer wide_writes; /* of struct later_write: each database's last flush or swap */
    struct later_write gap;    /* the last LSN that the log lacks */
    struct buffer scratch;
};

/* Reads the log to its end, as the folder was pinned. */
MUST_USE enum status plan_begin(struct plan *p, struct error *err);
/* Reads on, through an LSN that the server has written. */
MUST_USE enum status plan_catch_up(struct plan *p, uint64_t lsn, struct error *err);
void plan_free(struct plan *p);

/* `index` is in the list of changes. */
enum key_fate plan_fate(const struct plan *p, size_t index);
/* Records what became of a key. A fate that is not final takes that back. */
void plan_settle(struct plan *p, size_t index, enum key_fate fate);
/* The write that stands, or with `forces` would stand, in a key's way; or NULL. */
const struct later_write *plan_obstacle(const struct plan *p, size_t index);
bool plan_has_expired(const struct plan *p, size_t index);
