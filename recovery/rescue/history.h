/* What a folder's log holds, found by reading and verifying all of it without replaying any. */
#pragma once

#include "recovery/recover.h"

/* A place where reading stopped, and the LSNs that are missing there: none if `last_lsn` is less
 * than `first_lsn`, as when only a segment's header is bad. */
struct log_gap {
    uint64_t first_lsn, last_lsn;
    bool unlogged;   /* no damage: the log was not kept, and a checkpoint holds the outcome */
    bool is_retired; /* It was logged, and removed later while the stretch before a flush stayed. */
    struct fs_name file;
    uint64_t offset;
    const char *cause;
};

/* Why a gap is `unlogged`. The files do not tell a partial backup that was served from a folder
 * whose log was off for a time. */
static inline const char *log_gap_excuse(const struct log_gap *gap) {
    return gap->is_retired ? "no longer kept, unlike the flush before"
                           : "never logged here, as appendonly was off or a backup was cut short";
}

/* Set the first four fields and leave the rest zero. */
struct history {
    uint64_t from_lsn; /* as in aof_reader_options */
    int64_t asked_ms;
    uint64_t stop_lsn; /* reading stops at the frame that begins there or later; 0 for the end */
    bool stops_after_asked_ms; /* or at the first frame that is later than that */

    uint64_t first_lsn;        /* where the log starts; 0 if there is none */
    uint64_t last_lsn;         /* of the last sound frame; 0 if there is none */
    int64_t first_ms, last_ms; /* of the first and last sound frames */
    uint64_t lsn_at_asked_ms;  /* of the last frame before any later one; 0 if none */
    uint64_t frames, bytes;    /* that are sound */
    struct buffer gaps;        /* of struct log_gap, in order */
    struct aof_stop end;       /* with the torn tail, if there is one */
    bool has_stopped;          /* early, so `end` is not set */
};

/* `r` has been surveyed. Damage is no failure here. */
MUST_USE enum status history_read(const struct recovery *r, struct history *h, struct error *err);
void history_add_frame(struct history *h, const struct aof_frame *frame);
/* Continues a history that has stopped with `rest`, which has frames and no gaps. */
void history_join(struct history *h, const struct history *rest);
void history_free(struct history *h);
/* The gap from where a reader stopped through `last_lsn`. */
struct log_gap history_gap(const struct recovery *r, const struct aof_stop *stop,
                           uint64_t last_lsn);
/* The same, where no sound frame follows. */
struct log_gap history_final_gap(const struct recovery *r, const struct aof_stop *stop);
/* The last LSN that the log or a checkpoint has. */
uint64_t history_last_lsn(const struct recovery *r, const struct history *h);

/* recovery_survey, and STATUS_NOT_FOUND if the folder has none of cairn's files. */
MUST_USE enum status history_survey(struct recovery *r, struct error *err);
