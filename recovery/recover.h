/* From a folder's files to an engine: the newest good checkpoint, then the log after it. This only
 * reads. It is the one path that the store, the tools and the crash tester all take.
 *
 * Fill in the first fields, leave the rest zero, call recovery_run or its steps, then
 * recovery_free.
 */
#pragma once

#include "aof/reader.h"
#include "base/observer.h"
#include "base/platform.h"
#include "engine/replay.h"

struct recovery_report {
    bool from_checkpoint;
    uint64_t checkpoint_lsn, checkpoint_keys, checkpoint_bytes;
    int64_t checkpoint_time_ms;
    uint64_t bad_checkpoints; /* that were passed over */
    uint64_t replayed_lsns, replayed_bytes;
    uint64_t torn_bytes;
    uint64_t lsn, keys; /* in the end */
    int64_t load_us, replay_us, total_us;
};

/* A checkpoint that could not be loaded. */
struct bad_checkpoint {
    uint64_t lsn;
    enum status status; /* STATUS_DAMAGED, or why it could not be read */
    struct error error;
};

/* Is shown each frame before it is replayed. `hear` may be NULL. */
struct frame_listener {
    void *context;
    void (*hear)(void *context, const struct aof_frame *frame);
};

struct recovery {
    struct fs *fs; /* these three are borrowed */
    const struct platform *platform;
    const struct engine_settings *settings;
    struct observer observer;
    struct frame_listener listener;
    bool ignore_foreign;     /* pass over other folders' files instead of refusing them */
    bool ignore_redis_files; /* which are otherwise refused in a folder that has no other data */

    bool is_partial;           /* a first backup that was cut short */
    struct folder_id folder;   /* unknown if it has no files */
    struct buffer checkpoints; /* of uint64_t: their LSNs, ascending */
    struct buffer bad;         /* of struct bad_checkpoint, newest first */
    struct engine *engine;     /* a caller that keeps it sets this to NULL */
    struct aof_reader *log;
    bool log_is_damaged; /* replay stopped because `log` did, not because a record failed */
    struct recovery_report report;
};

/* Takes all the steps of recovery, for all the data. It fails if anything that was synced is
 * missing, and leaves `log` at its end. STATUS_INVALID means a setting or a format version that
 * does not fit. */
MUST_USE enum status recovery_run(struct recovery *r, struct error *err);
void recovery_free(struct recovery *r);

/* Finds the checkpoints and the folder's identity. */
MUST_USE enum status recovery_survey(struct recovery *r, struct error *err);
/* When the checkpoint at `lsn` was cut. False, changing nothing, if it is missing or bad. */
bool recovery_checkpoint_time(const struct recovery *r, uint64_t lsn, int64_t *time_ms);
/* Makes the engine: from the newest good checkpoint at or before `lsn`, or else empty. */
MUST_USE enum status recovery_load(struct recovery *r, uint64_t lsn, struct error *err);
/* Replays the log from the engine's LSN until its end, or through the frame that holds `lsn`. When
 * `log_is_damaged`, salvage may move `log` on and call this again. */
MUST_USE enum status recovery_replay(struct recovery *r, uint64_t lsn, struct replay_filter filter,
                                     struct error *err);

/* An engine with a new secret and no keys. */
struct engine *recovery_empty_engine(const struct platform *platform,
                                     const struct engine_settings *settings);
uint64_t recovery_count_keys(const struct engine *engine);
/* For an engine that has no log: removes all that is due at `now_us`. */
void recovery_drop_expired(struct engine *engine, int64_t now_us);
