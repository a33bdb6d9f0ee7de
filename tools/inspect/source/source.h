/* What cairn-aof reads: some checkpoints and a log, whether cairn's, Redis's or Valkey's. An RDB
 * file or preamble counts as a checkpoint at LSN 0, and such a log's atomic units as LSNs from 1.
 *
 * A folder of cairn's is read as it was when the source was opened, until it is followed.
 * A source never writes or locks, and its memory follows the largest command or key. Read its
 * checkpoints, if at all, before the commands that follow them. */
#pragma once

#include "aof/fs.h"
#include "base/observer.h"
#include "engine/engine.h"
#include "tools/inspect/source/change.h"

struct recovery;
struct source;

struct source_checkpoint {
    struct fs_name file;
    uint64_t lsn;
    int64_t time_ms; /* these three are known once it has been read */
    uint64_t key_count, size_bytes;
    bool was_tried;
};

struct stored_key {
    uint32_t db;
    struct slice name;
    enum type type;      /* TYPE_ANY if cairn has no such type */
    int64_t deadline_ms; /* or NO_DEADLINE */
    uint64_t size_bytes; /* with its name, as serialized */
};

struct key_visitor {
    const struct slice *only; /* a name to look up in every database; NULL for all keys */
    /* It may ask for that key's value. NULL only verifies the checkpoint. */
    enum status (*visit)(void *context, const struct stored_key *key, struct error *err);
    void *context;
};

/* A visit to all keys also leaves the checkpoint's function libraries in the source's engine. */
static inline bool key_visitor_takes_all(const struct key_visitor *visitor) {
    return visitor->visit && !visitor->only;
}

/* What has been read of the log so far. */
struct log_totals {
    uint64_t commands;
    uint64_t first_lsn, last_lsn;
    int64_t earliest_ms, latest_ms; /* or NO_TIME */
    uint64_t command_bytes;
    uint64_t stored_bytes; /* compressed, and with frames' headers */
    uint64_t frames, packed_frames;
    uint64_t packed_from_bytes, packed_to_bytes; /* of those frames' payloads */
};

/* Counts a command, but nothing of its frame. */
void log_totals_add(struct log_totals *t, const struct change *change);

struct source_driver {
    enum status (*next)(struct source *, struct change *, struct error *);
    enum status (*read_checkpoint)(struct source *, struct source_checkpoint *,
                                   const struct key_visitor *, struct error *);
    enum status (*load_value)(struct source *, struct value *, struct error *);
    enum status (*dump_value)(struct source *, struct buffer *, struct error *);
    void (*close)(struct source *);
};

enum source_kind { SOURCE_FOLDER, SOURCE_SEGMENT, SOURCE_CHECKPOINT, SOURCE_REDIS };

struct source {
    /* The caller sets the first five, if it likes, and leaves the rest zero. */
    struct observer observer;
    uint64_t from_lsn;  /* earlier commands need not be read; may change until the first is */
    int64_t from_ms;    /* the same by time, or NO_TIME */
    bool follows;       /* it will ask again after the end */
    uint64_t databases; /* of `engine`; 0 for the default */

    enum source_kind kind;
    struct engine *engine;     /* empty at first; for its commands, and to hold values */
    struct buffer checkpoints; /* of struct source_checkpoint, oldest first */
    uint64_t first_lsn;        /* where the log begins; 0 for a checkpoint alone */
    bool starts_empty;         /* there were no keys before the log's first command */
    int64_t tick_ms;           /* how much later than its time a command may have run */
    struct log_totals totals;
    /* After the end: where and why the log ends in half a write. Otherwise empty. */
    struct error torn_tail;
    bool head_lost;
    uint32_t highest_stored_db; /* of cairn's checkpoints that have been read */

    const struct source_driver *driver;
    void *state;
};

/* `path` is a folder or one file, and is borrowed. Close the source even if this fails. */
MUST_USE enum status source_open(struct source *s, const char *path, struct error *err);
void source_close(struct source *s);
/* A SOURCE_FOLDER, pinned and surveyed, for recovery/past. */
const struct recovery *source_folder(const struct source *s);
/* Of a SOURCE_FOLDER: the commands before `lsn` need not be read after all. */
void source_skip_to(struct source *s, uint64_t lsn);

/* The next command, good until the next call. A transaction comes whole or not at all.
 *   STATUS_NOT_FOUND  the end; call again later to follow a live log
 *   STATUS_DAMAGED    with file, offset and cause; another call goes on after the damage */
MUST_USE enum status source_next(struct source *s, struct change *change, struct error *err);

static inline size_t source_checkpoint_count(const struct source *s) {
    return ARRAY_COUNT(&s->checkpoints, struct source_checkpoint);
}

static inline struct source_checkpoint *source_checkpoint(const struct source *s, size_t index) {
    return &ARRAY_ITEMS(&s->checkpoints, struct source_checkpoint)[index];
}

MUST_USE static inline enum status source_read_checkpoint(struct source *s, size_t index,
                                                          struct key_visitor visitor,
                                                          struct error *err) {
    source_checkpoint(s, index)->was_tried = true;
    return s->driver->read_checkpoint(s, source_checkpoint(s, index), &visitor, err);
}

/* These two give the value of the key that is being visited: one for `engine`, which the caller
 * owns but which may borrow until the visit ends; or appended as a payload for RESTORE. */
MUST_USE static inline enum status source_load_value(struct source *s, struct value *value,
                                                     struct error *err) {
    return s->driver->load_value(s, value, err);
}

MUST_USE static inline enum status source_dump_value(struct source *s, struct buffer *out,
                                                     struct error *err) {
    return s->driver->dump_value(s, out, err);
}
