/* The inside of a store, shared by its files: store_open.c starts and ends it, store.c moves
 * effects to the log, and store_checkpoints.c decides when to take checkpoints. */
#pragma once

#include "recovery/checkpoint/task.h"
#include "recovery/store.h"

/* Where the store stood at a checkpoint's cut. */
struct cut {
    uint64_t changes, log_bytes;
    int64_t steady_us;
};

struct checkpoints {
    struct checkpoint_task *task; /* the one under way */
    struct cut current, last;
    bool requested;
    bool segment_lost;       /* since the cut of the one under way, or of the last good one */
    bool mends_lost_segment; /* the one under way */
    int64_t retry_at_us;     /* none starts by itself before this */
    uint64_t free_bytes;     /* on the disk, when the log had grown to `free_bytes_as_of` */
    uint64_t free_bytes_as_of;
    uint64_t paused_at_bytes; /* how far it had grown when writes were paused */

    /* To share the thread fairly with commands. */
    uint64_t commands_seen;
    int64_t busy_at_us, rest_until_us;

    struct checkpoint_info info; /* the fields that record what has happened */
    struct error last_error;
};

struct store {
    struct store_settings settings;
    struct platform platform;
    struct observer observer;
    struct engine *engine;
    struct recovery_report recovered;
    int wake_fd;
    struct worker *memory_worker, *checkpointer; /* started when first needed */
    uint64_t restock_ticket;

    struct fs *fs; /* NULL, like the log, in memory only */
    bool owns_fs;
    struct folder_id folder;
    struct aof_writer *log;
    bool logging; /* the two settings as the log has them */
    enum aof_policy policy;
    uint64_t unlogged_lsn; /* the last that the log cannot bring back */
    uint64_t released_lsn;
    bool disk_full;
    uint64_t refused_writes;
    int64_t room_check_at_us;
    int64_t retry_flush_at_us; /* 0 unless the disk has refused the pending effects */

    enum status failure;
    struct error failure_error;
    struct checkpoints checkpoints;
};

/* store.c */
struct engine_host store_engine_host(struct store *s);
struct job store_wake_job(struct store *s);
/* Makes `st`, unless it is STATUS_OK or STATUS_FULL, the store's final failure. Returns the final
 * failure if there is one, and otherwise `st`. */
enum status store_note_failure(struct store *s, enum status st, struct error *err);
/* Hands all whole units to the log. STATUS_FULL leaves them in memory. */
MUST_USE enum status store_flush(struct store *s, struct error *err);

/* store_checkpoints.c */
void store_checkpoints_init(struct store *s);
/* Starts or continues a checkpoint. Returns whether there is more to do at once. */
bool store_checkpoints_tick(struct store *s);
/* Pauses writes if the log, with the effects that are about to be pending, needs a checkpoint more
 * than the disk can spare it room. */
void store_checkpoints_restrain_log(struct store *s, size_t pending_bytes);
/* Whether checkpoints are failing while they alone keep writes. */
bool store_checkpoints_refuse_writes(const struct store *s);
void store_checkpoints_give_up(struct store *s);
/* Whether some data is safe neither in the log nor in a checkpoint. */
bool store_checkpoint_is_owed(struct store *s);
