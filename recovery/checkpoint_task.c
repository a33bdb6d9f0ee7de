#include "recovery/checkpoint_task.h"

#include <stdatomic.h>

#include "base/alloc.h"
#include "recovery/checkpoint/writer.h"

enum { SLICE_US = 500, SHORT_SLICE_US = 125, BATCH_BLOCKS = 8, QUEUE_BATCHES = 16 };
#define BLOCK_ROOM (96 * KIB)
#define BATCH_BYTES MIB
#define BATCH_KEYS 8000 /* roughly, if they are small */

enum stage { WALKING, SEALING, AWAITING_LOG, PUBLISHING, RETIRING, DISCARDING, OVER };

struct tickets {
    uint64_t checkpoint, dump;
};

struct batch {
    struct checkpoint_task *task;
    struct tickets tickets; /* the batch is the workers' until these jobs have finished */
    atomic_uint readers;
    size_t count;
    struct snapshot_block blocks[BATCH_BLOCKS];
    struct rdb_input inputs[BATCH_BLOCKS];
};

struct checkpoint_task {
    struct checkpoint_task_options options;
    enum stage stage;
    struct snapshot *snapshot;
    uint64_t keys_done, bytes_done;
    struct batch queue[QUEUE_BATCHES];
    size_t queue_length, batch_count;
    struct tickets last; /* that the stage waits for */
    atomic_bool stopped; /* by a failure or an early end: jobs that remain do nothing */

    /* The worker's, while it has a job. */
    struct checkpoint_writer *writer;
    struct checkpoint_result result;
    struct job retirement;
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

static void release_batch(struct batch *batch) {
    if (--batch->readers > 0) return;
    for (size_t i = 0; i < batch->count; i++) buffer_reset(&batch->blocks[i].bytes, 256 * KIB);
}

static void write_job(void *context) {
    struct batch *batch = context;
    struct checkpoint_task *t = batch->task;
    if (!t->stopped && t->writer)
        note_status(t, checkpoint_writer_add(t->writer, batch->blocks, batch->count, &t->error));
    release_batch(batch);
}

static void write_dump_job(void *context) {
    struct batch *batch = context;
    struct checkpoint_task *t = batch->task;
    for (size_t i = 0; i < batch->count && !t->stopped; i++)
        dump_task_add(t->options.dump, &batch->inputs[i]);
    release_batch(batch);
}

static void seal_dump_job(void *context) {
    struct checkpoint_task *t = context;
    if (!t->stopped) dump_task_seal(t->options.dump);
}

static void finish_dump_job(void *context) {
    struct checkpoint_task *t = context;
    if (t->stopped)
        dump_task_discard(t->options.dump);
    else
        dump_task_publish(t->options.dump);
}

static void seal_job(void *context) {
    struct checkpoint_task *t = context;
    if (t->stopped || !t->writer) return;
    note_status(t, checkpoint_writer_seal(t->writer, &t->result.size_bytes, &t->error));
}

static void publish_job(void *context) {
    struct checkpoint_task *t = context;
    if (!t->writer) return;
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
    job_run(t->retirement);
}

static void enter(struct checkpoint_task *t, enum stage stage, void (*job)(void *)) {
    t->stage = stage;
    t->last.checkpoint = worker_submit(t->options.worker, job, t);
    if (!t->options.dump) return;
    /* The checkpoint does not wait for the dump's sync. */
    if (stage == SEALING) worker_submit(t->options.dump_worker, seal_dump_job, t);
    if (stage > PUBLISHING)
        t->last.dump = worker_submit(t->options.dump_worker, finish_dump_job, t);
}

static bool have_finished(const struct checkpoint_task *t, struct tickets tickets) {
    return worker_finished(t->options.worker) >= tickets.checkpoint &&
           (!tickets.dump || worker_finished(t->options.dump_worker) >= tickets.dump);
}

static void wait_for(const struct checkpoint_task *t, struct tickets tickets) {
    worker_wait(t->options.worker, tickets.checkpoint);
    if (tickets.dump) worker_wait(t->options.dump_worker, tickets.dump);
}

/* The queue comes on top of the data, so under a small limit it is short. */
static size_t queue_length(size_t maxmemory) {
    if (maxmemory == 0) return QUEUE_BATCHES;
    return MIN(2 + maxmemory / 24 / BATCH_BYTES, (size_t)QUEUE_BATCHES);
}

enum status checkpoint_task_begin(const struct checkpoint_task_options *options,
                                  struct checkpoint_task **out, struct error *err) {
    *out = NULL;
    enum status st = STATUS_OK;
    if (options->dump_only)
        aof_writer_request_sync(options->log);
    else if (options->log)
        st = aof_writer_rotate(options->log, err);
    if (st != STATUS_OK) return st;
    struct engine *engine = options->engine;
    effects_end_roster(&engine->effects);
    struct checkpoint_task *t = mem_zalloc(sizeof *t);
    t->options = *options;
    t->queue_length = queue_length((size_t)engine->settings.maxmemory);
    t->snapshot = snapshot_begin(engine);
    t->result.lsn = engine_lsn(engine);
    t->result.time_ms = clock_wall_ms(options->clock);
    for (uint32_t db = 0; db < engine->settings.databases; db++)
        t->result.key_count += snapshot_key_count(t->snapshot, db);
    if (!options->dump_only)
        t->writer = checkpoint_writer_new(options->fs, options->folder, engine, t->result.time_ms);
    for (size_t i = 0; i < MIN(t->result.key_count / BATCH_KEYS, t->queue_length); i++)
        t->queue[i].tickets.checkpoint = worker_submit(options->worker, prepare_job, &t->queue[i]);
    *out = t;
    return STATUS_OK;
}

static void end_walk(struct checkpoint_task *t) {
    snapshot_end(t->snapshot);
    t->snapshot = NULL;
}

static struct batch *next_batch(struct checkpoint_task *t) {
    return &t->queue[t->batch_count % t->queue_length];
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
        if (t->options.dump) rdb_input_set(&batch->inputs[batch->count], t->snapshot, block);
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
        batch->readers = t->options.dump ? 2 : 1;
        batch->tickets.checkpoint = worker_submit(t->options.worker, write_job, batch);
        if (t->options.dump)
            batch->tickets.dump = worker_submit(t->options.dump_worker, write_dump_job, batch);
        t->batch_count++;
    }
    if (more) return;
    end_walk(t);
    enter(t, SEALING, seal_job);
}

static struct tickets awaited(struct checkpoint_task *t) {
    return t->stage == WALKING ? next_batch(t)->tickets : t->last;
}

static void finish_publishing(struct checkpoint_task *t) {
    if (t->status == STATUS_OK && t->options.log && !t->options.dump_only)
        note_status(t, aof_writer_checkpointed(t->options.log, t->result.lsn, &t->error));
    if (t->status == STATUS_OK && t->options.plan_retirement && !t->options.dump_only)
        t->retirement = t->options.plan_retirement(t->options.retirement_context, t->result.lsn);
    if (t->status == STATUS_OK)
        enter(t, RETIRING, retire_job);
    else
        enter(t, DISCARDING, close_job);
}

enum checkpoint_need checkpoint_task_step(struct checkpoint_task *t) {
    if (!have_finished(t, awaited(t))) return CHECKPOINT_NEEDS_WAIT;
    switch (t->stage) {
    case WALKING: walk(t); break;
    case SEALING: t->stage = AWAITING_LOG; break;
    case AWAITING_LOG:
        /* Were the checkpoint to go bad, the one before it would need the log up to the cut. */
        if (t->status != STATUS_OK)
            enter(t, DISCARDING, close_job);
        else if (!t->options.log || aof_writer_cut_is_synced(t->options.log, t->result.lsn))
            enter(t, PUBLISHING, publish_job);
        else
            return CHECKPOINT_NEEDS_WAIT;
        break;
    case PUBLISHING: finish_publishing(t); break;
    default: t->stage = OVER; return CHECKPOINT_NEEDS_END;
    }
    return CHECKPOINT_NEEDS_STEP;
}

/* Slices are counted as well as timed, because a simulated clock may stand still. The count allows
 * for slices that fill their batch early. */
void checkpoint_task_catch_up(struct checkpoint_task *t, int64_t time_us) {
    int64_t deadline_us = clock_steady_us(t->options.clock) + time_us;
    for (int64_t i = 0; i < time_us / SHORT_SLICE_US && t->stage == WALKING; i++) {
        wait_for(t, awaited(t));
        walk(t);
        if (clock_steady_us(t->options.clock) >= deadline_us) return;
    }
}

bool checkpoint_task_is_sealed(const struct checkpoint_task *t) {
    return t->stage == AWAITING_LOG;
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
            wait_for(t, awaited(t));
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
        wait_for(t, t->last);
    }
    *result = t->result;
    *err = t->error;
    enum status st = given_up ? error_set(err, STATUS_BUSY, "it was given up") : t->status;
    for (struct batch *batch = t->queue; batch < t->queue + QUEUE_BATCHES; batch++) {
        for (size_t i = 0; i < BATCH_BLOCKS; i++) {
            buffer_free(&batch->blocks[i].bytes);
            buffer_free(&batch->inputs[i].record);
        }
    }
    mem_free(t);
    return st;
}

void checkpoint_task_progress(const struct checkpoint_task *t, uint64_t *keys_done,
                              uint64_t *keys_total) {
    *keys_done = t->keys_done;
    *keys_total = t->result.key_count;
}
