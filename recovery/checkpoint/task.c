#include "recovery/checkpoint/task.h"

#include <stdatomic.h>

#include "engine/base/alloc.h"
#include "recovery/checkpoint/writer.h"
#include "recovery/folder.h"

enum { SLICE_US = 500, BATCH_BLOCKS = 8, QUEUE_BATCHES = 16 };
#define BLOCK_ROOM (96 * KIB)
#define BATCH_BYTES MIB
#define BATCH_KEYS 8000 /* roughly, if they are small */

enum stage { WALKING, SEALING, AWAITING_LOG, PUBLISHING, RETIRING, DISCARDING, OVER };

struct batch {
    struct checkpoint_task *task;
    uint64_t ticket; /* the batch is the worker's until this job has finished */
    size_t count;
    struct snapshot_block blocks[BATCH_BLOCKS];
};

struct checkpoint_task {
    struct checkpoint_task_options options;
    enum stage stage;
    struct snapshot *snapshot;
    uint64_t keys_done, bytes_done;
    struct batch queue[QUEUE_BATCHES];
    size_t batch_count;
    uint64_t last_ticket;
    atomic_bool stopped; /* by a failure or an early end: jobs that remain do nothing */

    /* The worker's, while it has a job. */
    struct checkpoint_writer *writer;
    struct checkpoint_result result;
    struct retirement retirement;
    enum status status;
    struct error error;
};

static void note_status(struct checkpoint_task *t, enum status st) {
    t->status = st;
    if (st != STATUS_OK) t->stopped = true;
}

/* Spares the engine's thread the first touch of the queue's memory. */
static void prepare_job(void *context) {
    struct batch *batch = context;
    for (size_t i = 0; i < BATCH_BLOCKS; i++)
        mem_touch(buffer_reserve(&batch->blocks[i].bytes, BLOCK_ROOM), BLOCK_ROOM);
}

static void write_job(void *context) {
    struct batch *batch = context;
    struct checkpoint_task *t = batch->task;
    if (!t->stopped)
        note_status(t, checkpoint_writer_add(t->writer, batch->blocks, batch->count, &t->error));
    for (size_t i = 0; i < batch->count; i++) buffer_reset(&batch->blocks[i].bytes, 256 * KIB);
}

static void seal_job(void *context) {
    struct checkpoint_task *t = context;
    if (t->stopped) return;
    note_status(t, checkpoint_writer_seal(t->writer, &t->result.size_bytes, &t->error));
}

static void publish_job(void *context) {
    struct checkpoint_task *t = context;
    note_status(t, checkpoint_writer_publish(t->writer, &t->error));
    if (t->status != STATUS_OK) return;
    note_status(t, fs_sync(t->options.fs, &t->error));
    t->result.folder_sync_failed = t->status != STATUS_OK;
}

/* Removing a big file takes too long for the engine's thread. */
static void close_job(void *context) {
    struct checkpoint_task *t = context;
    checkpoint_writer_close(t->writer);
    t->writer = NULL;
}

static void retire_job(void *context) {
    struct checkpoint_task *t = context;
    close_job(t);
    struct checkpoint_label newest = {.folder = t->options.folder, .lsn = t->result.lsn};
    folder_retire(t->options.fs, &newest, t->options.keep, &t->retirement);
}

static void enter(struct checkpoint_task *t, enum stage stage, void (*job)(void *)) {
    t->stage = stage;
    t->last_ticket = worker_submit(t->options.worker, job, t);
}

enum status checkpoint_task_begin(const struct checkpoint_task_options *options,
                                  struct checkpoint_task **out, struct error *err) {
    *out = NULL;
    enum status st = options->log ? aof_writer_rotate(options->log, err) : STATUS_OK;
    if (st != STATUS_OK) return st;
    struct engine *engine = options->engine;
    struct checkpoint_task *t = mem_zalloc(sizeof *t);
    t->options = *options;
    t->snapshot = snapshot_begin(engine);
    t->result.lsn = engine->effects.lsn;
    t->result.time_ms = clock_wall_ms(options->clock);
    for (uint32_t db = 0; db < engine->settings.databases; db++)
        t->result.key_count += snapshot_key_count(t->snapshot, db);
    t->writer = checkpoint_writer_new(options->fs, options->folder, t->result.lsn, &engine->secret,
                                      t->result.time_ms);
    for (size_t i = 0; i < MIN(t->result.key_count / BATCH_KEYS, QUEUE_BATCHES); i++)
        t->queue[i].ticket = worker_submit(options->worker, prepare_job, &t->queue[i]);
    *out = t;
    return STATUS_OK;
}

static void end_walk(struct checkpoint_task *t) {
    snapshot_end(t->snapshot);
    t->snapshot = NULL;
}

static struct batch *next_batch(struct checkpoint_task *t) {
    return &t->queue[t->batch_count % QUEUE_BATCHES];
}

/* Returns whether the snapshot has more. */
static bool fill_batch(struct checkpoint_task *t, struct batch *batch) {
    int64_t deadline_us = clock_steady_us(t->options.clock) + SLICE_US;
    size_t bytes = 0;
    batch->task = t;
    batch->count = 0;
    do {
        struct snapshot_block *block = &batch->blocks[batch->count];
        if (!snapshot_next(t->snapshot, block)) return false;
        batch->count++;
        bytes += block->bytes.size;
        t->bytes_done += block->bytes.size;
        if (!block->value_id) t->keys_done += block->record_count;
    } while (batch->count < BATCH_BLOCKS && bytes < BATCH_BYTES &&
             clock_steady_us(t->options.clock) < deadline_us);
    return true;
}

static void walk(struct checkpoint_task *t) {
    struct batch *batch = next_batch(t);
    bool more = !t->stopped && fill_batch(t, batch);
    if (!t->stopped && batch->count) {
        batch->ticket = worker_submit(t->options.worker, write_job, batch);
        t->batch_count++;
    }
    if (more) return;
    end_walk(t);
    enter(t, SEALING, seal_job);
}

static uint64_t awaited_ticket(struct checkpoint_task *t) {
    return t->stage == WALKING ? next_batch(t)->ticket : t->last_ticket;
}

static void finish_publishing(struct checkpoint_task *t) {
    if (t->status == STATUS_OK && t->options.log)
        note_status(t, aof_writer_checkpointed(t->options.log, t->result.lsn, &t->error));
    if (t->status == STATUS_OK)
        enter(t, RETIRING, retire_job);
    else
        enter(t, DISCARDING, close_job);
}

enum checkpoint_need checkpoint_task_step(struct checkpoint_task *t) {
    if (worker_finished(t->options.worker) < awaited_ticket(t)) return CHECKPOINT_NEEDS_WAIT;
    struct aof_writer *log = t->options.log;
    switch (t->stage) {
    case WALKING: walk(t); break;
    case SEALING: t->stage = AWAITING_LOG; break;
    case AWAITING_LOG:
        /* Were the checkpoint to go bad, the one before it would need the log up to the cut. */
        if (t->status != STATUS_OK)
            enter(t, DISCARDING, close_job);
        else if (!log || aof_writer_cut_is_synced(log, t->result.lsn))
            enter(t, PUBLISHING, publish_job);
        else
            return CHECKPOINT_NEEDS_WAIT;
        break;
    case PUBLISHING: finish_publishing(t); break;
    default: t->stage = OVER; return CHECKPOINT_NEEDS_END;
    }
    return CHECKPOINT_NEEDS_STEP;
}

void checkpoint_task_hurry(struct checkpoint_task *t, int64_t time_us) {
    int64_t deadline_us = clock_steady_us(t->options.clock) + time_us;
    for (int64_t i = 0; i < 4 * time_us / SLICE_US && t->stage == WALKING; i++) {
        worker_wait(t->options.worker, awaited_ticket(t));
        walk(t);
        if (clock_steady_us(t->options.clock) >= deadline_us) return;
    }
}

static void report_progress(const struct checkpoint_task *t) {
    double share = (double)MAX(t->keys_done, 1) / (double)MAX(t->result.key_count, 1);
    observer_progress(&t->options.observer, "writing the checkpoint", t->bytes_done,
                      (uint64_t)((double)t->bytes_done / share));
}

void checkpoint_task_complete(struct checkpoint_task *t) {
    for (enum checkpoint_need need; (need = checkpoint_task_step(t)) != CHECKPOINT_NEEDS_END;) {
        report_progress(t);
        if (need == CHECKPOINT_NEEDS_STEP) continue;
        if (t->stage == AWAITING_LOG)
            note_status(t, aof_writer_sync(t->options.log, &t->error));
        else
            worker_wait(t->options.worker, awaited_ticket(t));
    }
}

enum status checkpoint_task_end(struct checkpoint_task *t, struct checkpoint_result *result,
                                struct error *err) {
    if (t->stage >= PUBLISHING) checkpoint_task_complete(t); /* It is too late to give up. */
    bool given_up = t->stage != OVER;
    if (given_up) {
        t->stopped = true;
        end_walk(t);
        enter(t, DISCARDING, close_job);
        worker_wait(t->options.worker, t->last_ticket);
    }
    if (t->retirement.warned)
        observer_log(&t->options.observer, SEVERITY_WARNING, "%s", t->retirement.warning.message);
    *result = t->result;
    *err = t->error;
    enum status st = given_up ? error_set(err, STATUS_BUSY, "it was given up") : t->status;
    for (struct batch *batch = t->queue; batch < t->queue + QUEUE_BATCHES; batch++)
        for (size_t i = 0; i < BATCH_BLOCKS; i++) buffer_free(&batch->blocks[i].bytes);
    mem_free(t);
    return st;
}

void checkpoint_task_progress(const struct checkpoint_task *t, uint64_t *keys_done,
                              uint64_t *keys_total) {
    *keys_done = t->keys_done;
    *keys_total = t->result.key_count;
}
