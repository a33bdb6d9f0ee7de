/* What commands changed, as the records that the log keeps. docs/formats.md has the bytes.
 *
 * A record is a command that, run on the same data, makes the same change whatever the time,
 * settings or luck. Records are grouped in atomic units, and an LSN counts units. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "engine/core/opcode.h"
#include "engine/core/roster.h"

enum { BOOKMARK_SIZE_MAX = 64, BOOKMARK_ITEM_MAX = 3 + BOOKMARK_SIZE_MAX };

/* How far the data at one LSN had come in another server's stream, in the follower's own bytes. It
 * goes into the frame or checkpoint that ends at that LSN, and any later write outdates it. */
struct bookmark {
    uint64_t lsn;
    uint8_t size;
    uint8_t bytes[BOOKMARK_SIZE_MAX];
};

struct effects {
    struct buffer bytes; /* whole units, except while a command runs */
    uint32_t unit_count; /* in `bytes` */
    uint64_t lsn;        /* of the last whole unit */
    /* The last unit that a reply can reveal. Units that only remove what has expired do not count,
     * since that is just as gone after a crash. */
    uint64_t visible_lsn;

    size_t last_record_at;
    bool unit_open, unit_visible;
    uint32_t db;     /* as the records in `bytes` leave it */
    int64_t time_ms; /* the same */

    struct roster_writer roster;
    struct signature expiry, eviction;
    struct bookmark bookmark;
};

void effects_init(struct effects *e);
void effects_free(struct effects *e);

/* Starts a record, to be followed by exactly `argc` arguments. The command's name is not one. */
void effects_begin_record(struct effects *e, struct signature *author, uint32_t db, int64_t now_ms,
                          enum opcode opcode, size_t argc);

static inline void effects_add_argument(struct effects *e, struct slice argument) {
    buffer_append_sized(&e->bytes, argument);
}

/* Closes the unit, if it has any record. */
void effects_end_unit(struct effects *e);

/* For the data as of `lsn`. Bytes that are empty or too many leave it with none. */
void effects_set_bookmark(struct effects *e, uint64_t lsn, struct slice bytes);

/* That of the data as it is now; empty if it has none. */
static inline struct slice effects_bookmark(const struct effects *e) {
    return slice_make(e->bookmark.bytes, e->bookmark.lsn == e->lsn ? e->bookmark.size : 0);
}

/* The whole units that the host has yet to take, as the payload of one frame. */
struct effects_batch {
    uint64_t first_lsn;
    uint32_t unit_count; /* 0 if there are none, or if a unit is open */
    struct slice payload;
};

/* The payload is good until the next record. */
struct effects_batch effects_pending(struct effects *e);

/* At least that payload's size, if there is one. */
static inline size_t effects_pending_bytes(const struct effects *e) {
    if (e->bytes.size == 0) return 0;
    return e->bytes.size + BOOKMARK_ITEM_MAX + roster_writer_credits_bound(&e->roster);
}

/* Drops them, once they are taken. The next payload will stand alone. */
void effects_restart(struct effects *e);
/* Call where a segment of the log begins: the next payload will need no earlier one to say who
 * made its records. */
void effects_end_roster(struct effects *e);
/* For data that has been loaded, as of that LSN. */
void effects_set_lsn(struct effects *e, uint64_t lsn);

#define RECORD_TIME_MAX_MS (((uint64_t)1 << 48) - 1)

struct record {
    uint64_t lsn;
    bool ends_unit;
    uint32_t db;
    int64_t time_ms;
    enum opcode opcode; /* unchecked: see registry_by_opcode */
    size_t argc;        /* counts argv[0], which is empty, as it stands for the command's name */
    struct slice *argv;
    size_t size; /* in the payload */
};

/* Reads a payload, which may be anything. Start from all zeros; one reader can serve many. */
struct record_reader {
    struct cursor cursor;
    struct record last;
    struct buffer arguments;
    struct slice bookmark; /* the payload's, once its records are read; or empty */
};

void record_reader_start(struct record_reader *r, struct slice payload, uint64_t first_lsn);
/* The next record, good until the next call, or NULL. After NULL, `cursor.failed` tells whether the
 * payload was malformed or ended inside a unit. */
const struct record *record_reader_next(struct record_reader *r);
void record_reader_free(struct record_reader *r);

/* What says who made a payload's records (roster.h). Empty for a payload of version 1. */
struct slice payload_credits(struct slice payload);
