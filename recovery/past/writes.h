/* A selection of the writes in a folder's history: by LSN, time, author and key. A write must pass
 * every kind. */
#pragma once

#include "recovery/author_filter.h"
#include "recovery/recover.h"

struct write_selection {
    uint64_t first_lsn, last_lsn; /* both included; a `first_lsn` of 0 is the history's first */
    int64_t since_ms, until_ms;   /* both included */
    struct author_filter authors;
    struct buffer globs; /* of struct slice; with none, every key */
    bool skips_expiry;
};

#define ALL_WRITES                                                                                 \
    ((struct write_selection){                                                                     \
        .last_lsn = AOF_LSN_LIMIT, .since_ms = INT64_MIN, .until_ms = INT64_MAX})

void write_selection_free(struct write_selection *s);

/* The earliest point of a history. */
struct history_start {
    uint64_t lsn; /* of the first write that it has */
    int64_t time_ms;
};

/* Turns `since_ms`, or an open start, into `first_lsn`, without reading the log before that.
 * STATUS_INVALID if the history lacks some of what was asked for; `*start` then says where it
 * begins, unless its LSN is 0. */
MUST_USE enum status write_selection_find_start(struct write_selection *s,
                                                const struct recovery *folder,
                                                struct history_start *start, struct error *err);

/* By LSN and author. */
static inline bool write_selection_has(const struct write_selection *s, const struct record *record,
                                       const struct author *author) {
    return record->lsn >= s->first_lsn && record->lsn <= s->last_lsn &&
           !(s->skips_expiry && author->kind == AUTHOR_EXPIRY) &&
           author_filter_accepts(&s->authors, author);
}
