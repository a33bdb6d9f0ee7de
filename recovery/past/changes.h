/* What a selection of writes did: each key that they changed, as it was before the first of them
 * and after the last. A flush or a swap changes the keys that its databases had at that moment. */
#pragma once

#include "engine/rdb/rdb.h"
#include "recovery/key_set.h"
#include "recovery/past/writes.h"

struct key_state {
    uint64_t digest;      /* of the value and the deadline; 0 if the key does not exist */
    int64_t deadline_ms;  /* or NO_DEADLINE */
    struct slice payload; /* as DUMP gives it; owned */
};

uint64_t key_state_digest(const struct value *value, int64_t deadline_ms);

struct key_change {
    struct db_key key;
    uint64_t first_lsn, last_lsn;   /* of the selected writes to it */
    struct key_state before, after; /* which may be equal */
    size_t index;                   /* in the list */

    size_t writes_left; /* while the changes are being found */
};

/* Set the first three fields and leave the rest zero. The struct must then stay where it is. */
struct changes {
    const struct recovery *folder;     /* surveyed; borrowed */
    struct write_selection *selection; /* borrowed */
    bool keeps_after;                  /* Otherwise `after` has no payload. */

    struct buffer list;                        /* of struct key_change *, by database and name */
    uint64_t write_count, first_lsn, last_lsn; /* of the records that were selected */
    uint64_t function_count; /* of those that changed function libraries, which are not followed */
    uint64_t first_function_lsn;
    uint64_t unsigned_count;    /* of those in the range that do not say who made them */
    struct history_start start; /* as write_selection_find_start gives it */

    struct hash_secret secret;
    struct table table;
    size_t guess; /* the index after that of the last one found */
    struct buffer scratch;
};

/* Also gives the selection's range as LSNs, which end no later than the log. STATUS_INVALID if the
 * history lacks some of that range. */
MUST_USE enum status changes_find(struct changes *c, struct error *err);
void changes_free(struct changes *c);

/* Appends the shell command that gives a server the libraries that the folder had before `lsn`. */
void append_way_back_for_libraries(struct buffer *out, const char *path, uint64_t lsn);

/* NULL if the selected writes did not touch the key. */
struct key_change *changes_get(struct changes *c, struct db_key key);

static inline size_t changes_count(const struct changes *c) {
    return ARRAY_COUNT(&c->list, struct key_change *);
}

static inline const struct key_change *changes_at(const struct changes *c, size_t index) {
    return ARRAY_ITEMS(&c->list, struct key_change *)[index];
}
