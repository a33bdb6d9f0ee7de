/* Takes one checkpoint while commands go on. The engine's thread walks the snapshot in slices, and
 * a worker writes them behind a bounded queue. The order of the last steps is what makes it safe:
 *
 *   walk -> seal the file -> wait until the log is synced to the cut -> publish -> sync the folder
 *        -> tell the log -> remove the files that are no longer needed
 *
 * A second worker may write a dump from the same blocks. It is published after the checkpoint, so
 * it is never ahead of the folder's own data, and its failure does not stop the checkpoint. */
#pragma once

#include "aof/writer.h"
#include "base/observer.h"
#include "recovery/checkpoint/format.h"
#include "recovery/dump_task.h"

struct checkpoint_task;

/* All of it is borrowed until the task ends. */
struct checkpoint_task_options {
    struct engine *engine; /* between atomic units, with all its effects in the log */
    struct fs *fs;
    struct aof_writer *log; /* NULL in a folder that has no log yet */
    struct worker *worker;  /* idle */
    const struct clock *clock;
    struct folder_id folder;
    struct observer observer;

    /* Is called once the checkpoint is durable, for the worker's job that removes old files.
     * Without it they all stay. */
    struct job (*plan_retirement)(void *context, uint64_t checkpoint_lsn);
    void *retirement_context;

    struct dump_task *dump; /* or NULL. The task leaves it published or discarded. */
    struct worker *dump_worker;
    bool dump_only; /* with no checkpoint; the log must have all the data */
};

struct checkpoint_result {
    uint64_t lsn, key_count, size_bytes;
    int64_t time_ms;
    bool folder_sync_failed; /* so nothing more that is written there can be trusted */
};

/* Rotates the log and cuts at the engine's LSN. */
MUST_USE enum status checkpoint_task_begin(const struct checkpoint_task_options *options,
                                           struct checkpoint_task **out, struct error *err);

enum checkpoint_need {
    CHECKPOINT_NEEDS_STEP, /* another can follow at once */
    CHECKPOINT_NEEDS_WAIT, /* until the worker has finished a job, or the log a sync */
    CHECKPOINT_NEEDS_END,
};

/* Does at most about a millisecond of work, and never blocks. */
enum checkpoint_need checkpoint_task_step(struct checkpoint_task *t);
/* Walks on for about that long, waiting for the worker if need be. */
void checkpoint_task_catch_up(struct checkpoint_task *t, int64_t time_us);
/* Whether it has walked all the data, and publishing comes next. */
bool checkpoint_task_is_sealed(const struct checkpoint_task *t);
/* Steps and waits until the task needs its end. */
void checkpoint_task_complete(struct checkpoint_task *t);
/* Gives the task up unless it needed its end, waits for the worker, and frees the task. */
MUST_USE enum status checkpoint_task_end(struct checkpoint_task *t,
                                         struct checkpoint_result *result, struct error *err);

void checkpoint_task_progress(const struct checkpoint_task *t, uint64_t *keys_done,
                              uint64_t *keys_total);
