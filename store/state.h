/* The inside of a store, shared by its files: open.c starts and ends it, store.c moves
 * effects to the log, checkpoints.c decides when to take checkpoints, saves.c which of
 * them write a dump, history.c when old files go, and disk.c what the disk allows. */
#pragma once

#include "recovery/checkpoint_task.h"
#include "recovery/folder.h"
#include "recovery/retirement.h"
#include "store/loose_dump.h"
#include "store/replicated.h"

/* Where the store stood at a checkpoint's cut. */
struct cut {
    uint64_t lsn, changes, log_bytes, data_bytes;
    int64_t steady_us;
};

/* What to write from the next cut. All zeros is nothing. */
struct plan {
    const char *reason;
    bool is_save; /* in Redis's sense, which LASTSAVE and the `save` rules go by */
    bool has_dump, skips_checkpoint;
    struct loose_dump *loose_dump; /* if the dump is one */
};

struct saves {
    struct plan current; /* of the checkpoint task under way */
    struct dump_task *dump;
    int64_t dump_held_since_us; /* for its writes to be committed; or 0 */
    bool dump_is_refused;
    struct worker *dumper; /* started when first needed */
    bool requested, was_requested, has_refused_write;
    struct cut last;
    int64_t tried_at_us;             /* from which the rules count their seconds */
    int64_t dump_unchecked_until_us; /* by a rule that is waiting */
    uint64_t flushalls_seen;
    struct link loose_dumps; /* that have not ended, oldest first */
    bool last_was_loose;
    struct save_info info; /* the fields that record what has happened */
};

struct checkpoints {
    struct checkpoint_task *task; /* the one under way */
    struct cut current, last;
    bool requested;
    int64_t retry_at_us; /* none starts by itself before this */

    /* To share the thread fairly with commands. */
    uint64_t commands_seen;
    int64_t busy_at_us, rest_until_us;

    struct checkpoint_info info; /* the fields that record what has happened */
    struct error last_error;
};

struct history_upkeep {
    struct retention applied; /* the rules as the settings last gave them */
    struct reach reach;
    struct retirement retirement; /* the worker's, while there is a ticket or a checkpoint */
    uint64_t ticket;
    bool is_due;
    uint64_t due_at_lsn; /* The last one kept files for writes up to here to be dropped; or 0. */
    int64_t next_expiry_ms, retry_at_us;
    uint64_t spares_removed;

    uint64_t cut_lsn, marked_flushes; /* as of the last checkpoint to begin */
    /* Of the first writes after that cut, and after the last good checkpoint's; 0 before any. */
    int64_t first_after_cut_ms, first_unsaved_ms;
};

/* How much old files should give up, as in struct retention. */
struct room_request {
    uint64_t wanted_bytes, needed_bytes;
};

struct disk {
    enum space_state state;
    uint64_t state_since_bytes; /* how far the log had grown when the state began */
    char refusal[128];          /* the reply to a write that is refused */
    int64_t review_at_us, reclaim_at_us;
    uint64_t reclaim_ticket;

    /* As measured when the log had grown to `measured_at_bytes`. */
    uint64_t measured_at_bytes, free_bytes, checkpoint_bytes;
    int64_t room;
    bool checkpoint_fits, checkpoint_pays;

    uint64_t largest_write;     /* admitted lately: it fades with each checkpoint */
    uint64_t admitted_at_bytes; /* how far the log had grown at the last admission */
    int64_t room_at_cut;        /* of the checkpoint under way */
    uint64_t dump_bytes;        /* kept for its dump, if it has one */
    bool checkpoint_ran_out;
    bool owes_checkpoint_room; /* It ran out, and history has not yet given way to it. */
    bool is_refused_room;      /* The log is, whatever the measure says, as under a quota. */

    struct buffer needed_segments; /* first LSNs of those after the newest checkpoint */
    bool files_are_lost, mending_failed;
    uint64_t refused_writes;
};

struct replicated {
    struct role role;
    bool has_role;
    uint64_t own_term_id; /* of the term that it has begun since it was opened, or 0 */
    uint64_t commit_limit;
    struct replay *replay; /* of a primary's frames, or NULL */
    bool is_reopening;     /* so Redis's files have been seen to */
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
    bool is_in_upkeep; /* so a write is an expiry or an eviction, and no client's */

    struct fs *fs; /* NULL, like the log, in memory only */
    bool owns_fs;
    bool is_read_only; /* in memory only, since the folder could be read but not written */
    struct redis_files redis_files;
    struct folder_id folder;
    struct aof_writer *log;
    bool logging; /* the two settings as the log has them */
    enum aof_policy policy;
    uint64_t unlogged_lsn; /* the last that the log cannot bring back */
    uint64_t committed_lsn;
    int64_t retry_flush_at_us; /* 0 unless the disk has refused the pending effects */
    struct error flush_error;  /* why it did */

    enum status failure;
    struct error failure_error;
    struct checkpoints checkpoints;
    struct saves saves;
    struct history_upkeep history;
    struct disk disk;
    struct replicated replicated;
};

static inline int64_t store_steady_us(const struct store *s) {
    return clock_steady_us(s->platform.clock);
}

static inline bool store_keeps_data(const struct store *s) {
    return s->settings.appendonly || s->settings.save.count > 0;
}

/* store.c */
struct engine_host store_engine_host(struct store *s);
struct job store_wake_job(struct store *s);
/* Makes `st`, unless it is STATUS_OK or STATUS_FULL, the store's final failure. Returns the final
 * failure if there is one, and otherwise `st`. */
enum status store_note_failure(struct store *s, enum status st, struct error *err);
/* Hands all whole units to the log. STATUS_FULL leaves them in memory. */
MUST_USE enum status store_flush(struct store *s, struct error *err);

/* checkpoints.c */
void store_checkpoints_init(struct store *s);
/* Starts or continues a checkpoint. Returns whether there is more to do at once. */
bool store_checkpoints_tick(struct store *s);
/* Counts the log that start-up replayed, as the next start-up would have to replay it again. */
uint64_t store_log_bytes(const struct store *s);
struct worker *store_checkpointer(struct store *s);
/* Whether checkpoints are failing while they alone keep writes. */
bool store_checkpoints_refuse_writes(const struct store *s);
/* Carries out the plan before returning, after finishing any checkpoint that is under way. */
MUST_USE enum status store_checkpoints_run(struct store *s, struct plan plan, struct error *err);
/* Finishes the one under way before returning. */
enum status store_checkpoints_complete(struct store *s, struct error *err);
void store_checkpoints_give_up(struct store *s);
/* Whether some data is safe neither in the log nor in a checkpoint. */
bool store_checkpoint_is_owed(struct store *s);

/* replicated.c */
MUST_USE enum status store_role_load(struct store *s, struct error *err);
/* Writes the role file again if it is lost. */
void store_role_mend(struct store *s);
/* Before a frame of the store's own is logged: begins a term, if the folder has only others'. */
MUST_USE enum status store_role_admit_frame(struct store *s, uint64_t first_lsn, struct error *err);
/* With the log closed. It fails only if the folder may have been changed in part. */
MUST_USE enum status store_role_replace(struct store *s, struct replacement *change,
                                        int64_t database_count, struct error *err);

/* saves.c */
void store_saves_init(struct store *s);
/* Before a client's write: makes sure that no start will take Redis's files over again. Returns the
 * error reply if it cannot. */
const char *store_saves_admit(struct store *s);
MUST_USE enum status store_saves_apply_settings(struct store *s, struct error *err);
/* Writes the known files again if they are lost or out of date. */
void store_saves_mend_known_files(struct store *s);
struct plan store_saves_plan_asked(const struct store *s);
struct plan store_saves_plan_routine(struct store *s, const char *reason);
struct plan store_saves_plan_due(struct store *s, struct cut now);
struct plan store_saves_plan_final(struct store *s, enum store_final_checkpoint wish);
/* Around every checkpoint task. `st` is the task's outcome, and the result includes the dump's. */
void store_saves_begin(struct store *s, struct plan plan, struct checkpoint_task_options *options);
enum status store_saves_end(struct store *s, enum status st, struct error *err);
/* Whether the task has to wait, since its dump has writes that may yet be dropped. */
bool store_saves_hold_dump(struct store *s);
struct save_info store_saves_describe(const struct store *s, struct cut now);
struct rdb_format store_saves_format(const struct store *s);

/* loose_dump.c */
struct plan store_loose_dump_plan(const struct store *s);
void store_loose_dump_end(struct store *s, struct loose_dump *dump, enum status st,
                          const struct error *err);

/* history.c, for a store with a folder; the first two take any. */
void store_history_apply_settings(struct store *s);
struct history_info store_history_describe(const struct store *s);
void store_history_init(struct store *s);
void store_history_tick(struct store *s);
bool store_history_may_retire(const struct store *s);
void store_history_retire(struct store *s, struct room_request room);
/* Returns whether a retirement has just ended. */
bool store_history_finish(struct store *s, bool may_wait);
bool store_history_wants_checkpoint(const struct store *s);
/* A checkpoint's course: before the log's rotation, once it is durable, and when it has ended. */
void store_history_note_cut(struct store *s);
struct job store_history_plan_retirement(void *store, uint64_t checkpoint_lsn);
void store_history_note_checkpoint(struct store *s);

/* disk.c, for a store with a folder; store_disk_admit takes any. */
void store_disk_init(struct store *s);
void store_disk_tick(struct store *s);
void store_disk_review(struct store *s);
const char *store_disk_admit(void *store, size_t size, bool grows, size_t *more);
/* Sets `files_are_lost`, giving up any checkpoint under way, if recovery would miss a file. */
void store_disk_look_for_files(struct store *s);
const char *store_disk_reason_to_checkpoint(const struct store *s); /* or NULL */
MUST_USE enum status store_disk_prepare_checkpoint(struct store *s, struct error *err);
/* After that, for a checkpoint with a dump. Returns the most bytes that the dump may take. */
uint64_t store_disk_keep_room_for_dump(struct store *s);
void store_disk_note_checkpoint(struct store *s, enum status st);
/* As under a host that cannot make its clients wait. */
bool store_disk_pause_is_ignored(const struct store *s);
