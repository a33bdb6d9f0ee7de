#include "recovery/read_ahead.h"

#include "base/alloc.h"
#include "base/slab.h"

enum { QUEUE_BATCHES = 4 };
#define BATCH_BYTES MIB

struct held_frame {
    struct aof_frame frame;
    size_t payload_at, file_at; /* in the batch's bytes */
};

struct batch {
    struct read_ahead *owner;
    uint64_t ticket;
    struct buffer frames; /* of struct held_frame */
    struct buffer bytes;
    uint64_t done_bytes, total_bytes;
    enum status status; /* of the read after the last frame */
};

struct read_ahead {
    struct worker *worker;
    struct batch queue[QUEUE_BATCHES];
    size_t current, next_frame;

    /* The worker's, until a batch says that reading has ended. */
    struct aof_reader *reader;
    enum status status;
    struct error error;
};

static void fill_job(void *context) {
    struct batch *batch = context;
    struct read_ahead *r = batch->owner;
    batch->frames.size = 0;
    buffer_reset(&batch->bytes, 4 * BATCH_BYTES);
    size_t file_at = 0;
    while (r->status == STATUS_OK && batch->bytes.size + batch->frames.size < BATCH_BYTES) {
        struct aof_frame frame;
        r->status = aof_reader_next(r->reader, &frame, &r->error);
        if (r->status != STATUS_OK) break;
        const char *file = aof_reader_file(r->reader);
        if (batch->bytes.size == 0 || strcmp(file, (char *)batch->bytes.data + file_at) != 0) {
            file_at = batch->bytes.size;
            buffer_append(&batch->bytes, slice_make(file, strlen(file) + 1));
        }
        *ARRAY_PUSH(&batch->frames, struct held_frame) =
            (struct held_frame){frame, batch->bytes.size, file_at};
        buffer_append(&batch->bytes, frame.payload);
    }
    slab_restock(); /* for the keys that these frames will add */
    batch->status = r->status;
    batch->done_bytes = aof_reader_done_bytes(r->reader);
    batch->total_bytes = aof_reader_total_bytes(r->reader);
}

struct read_ahead *read_ahead_start(struct aof_reader *reader, const struct scheduler *scheduler) {
    struct read_ahead *r = mem_zalloc(sizeof *r);
    r->reader = reader;
    r->worker = worker_start(scheduler, "cairn-read", (struct job){0});
    for (struct batch *batch = r->queue; batch < r->queue + QUEUE_BATCHES; batch++) {
        batch->owner = r;
        batch->ticket = worker_submit(r->worker, fill_job, batch);
    }
    return r;
}

enum status read_ahead_next(struct read_ahead *r, struct logged_frame *out, struct error *err) {
    for (;;) {
        struct batch *batch = &r->queue[r->current];
        if (r->next_frame == 0) worker_wait(r->worker, batch->ticket);
        if (r->next_frame < ARRAY_COUNT(&batch->frames, struct held_frame)) {
            const struct held_frame *held =
                &ARRAY_ITEMS(&batch->frames, struct held_frame)[r->next_frame++];
            *out = (struct logged_frame){.frame = held->frame,
                                         .file = (char *)batch->bytes.data + held->file_at,
                                         .done_bytes = batch->done_bytes,
                                         .total_bytes = batch->total_bytes};
            out->frame.payload.data = batch->bytes.data + held->payload_at;
            return STATUS_OK;
        }
        if (batch->status != STATUS_OK) {
            *err = r->error;
            return batch->status;
        }
        batch->ticket = worker_submit(r->worker, fill_job, batch);
        r->current = (r->current + 1) % QUEUE_BATCHES;
        r->next_frame = 0;
    }
}

void read_ahead_stop(struct read_ahead *r) {
    worker_stop(r->worker);
    for (struct batch *batch = r->queue; batch < r->queue + QUEUE_BATCHES; batch++) {
        buffer_free(&batch->frames);
        buffer_free(&batch->bytes);
    }
    mem_free(r);
}
