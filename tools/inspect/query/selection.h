/* Which keys and which stretch of the log a dump is about. */
#pragma once

#include "base/cli/point.h"
#include "recovery/key_set.h"
#include "tools/inspect/source/change.h"

struct selection {
    struct buffer globs;    /* of struct slice; with none, every name */
    struct buffer dbs;      /* of uint64_t; with none, every database */
    bool has_no_keys;       /* but only the function libraries */
    bool flushes_libraries; /* The target is to lose its others. */
    struct point since, until;
    int64_t tick_ms; /* the source's */
};

void selection_free(struct selection *s);

bool selection_has_db(const struct selection *s, uint32_t db);
bool selection_has_name(const struct selection *s, struct slice name);

static inline bool selection_has_key(const struct selection *s, struct db_key key) {
    return selection_has_db(s, key.db) && selection_has_name(s, key.name);
}

static inline bool selection_has_all_keys(const struct selection *s) {
    return s->globs.size == 0 && s->dbs.size == 0;
}

/* Where a command or a checkpoint lies. NO_TIME is before every time. */
static inline bool selection_starts_after(const struct selection *s, uint64_t lsn,
                                          int64_t time_ms) {
    return s->since.is_time ? time_ms < s->since.time_ms - s->tick_ms : lsn < s->since.lsn;
}

static inline bool selection_ends_before(const struct selection *s, uint64_t lsn, int64_t time_ms) {
    return s->until.is_time ? time_ms > s->until.time_ms : lsn > s->until.lsn;
}
