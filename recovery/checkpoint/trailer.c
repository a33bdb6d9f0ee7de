#include "recovery/checkpoint/trailer.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/alloc.h"

/* The checksum adds up those of spans, each seeded with its offset, so cores can share the work. */
#define SPAN_BYTES (256 * KIB)
#define TASK_BYTES (16 * SPAN_BYTES)

struct summing {
    struct file *file;
    uint64_t size;
    _Atomic uint64_t sum;
};

/* Reads rather than maps: a bad sector gives an error, and the pages do not count as our memory. */
static enum status sum_spans(void *context, unsigned thread_index, size_t task, struct error *err) {
    (void)thread_index;
    struct summing *s = context;
    uint64_t end = MIN(s->size, (task + 1) * TASK_BYTES);
    uint8_t *span = mem_alloc(MIN(SPAN_BYTES, s->size));
    enum status st = STATUS_OK;
    for (uint64_t at = task * TASK_BYTES; at < end && st == STATUS_OK; at += SPAN_BYTES) {
        size_t got = 0;
        st = file_read(s->file, at, span, MIN(SPAN_BYTES, end - at), &got, err);
        if (st == STATUS_OK) s->sum += hash_checksum(at, slice_make(span, got));
    }
    mem_free(span);
    return st;
}

static enum status sum_file(struct file *file, uint64_t size, const struct parallel *parallel,
                            uint64_t *sum, struct error *err) {
    struct summing summing = {.file = file, .size = size};
    struct parallel_work work = {.run = sum_spans,
                                 .context = &summing,
                                 .task_count = (size + TASK_BYTES - 1) / TASK_BYTES,
                                 .activity = "verifying the checkpoint",
                                 .total_bytes = size};
    enum status st = parallel_for(parallel, &work, err);
    *sum = summing.sum;
    return st;
}

enum status trailer_append(struct file *file, const struct checkpoint_label *label,
                           struct error *err) {
    uint64_t size, sum;
    enum status st = file_size(file, &size, err);
    if (st == STATUS_OK) st = sum_file(file, size, &parallel_one_thread, &sum, err);
    if (st != STATUS_OK) return st;
    struct buffer trailer = {0};
    checkpoint_label_encode(label, &trailer);
    buffer_append_le(&trailer, sum, 8);
    st = file_write(file, size, buffer_slice(&trailer), err);
    buffer_free(&trailer);
    return st;
}

struct trailer {
    uint64_t offset;
    uint64_t sum;
};

static enum status read_trailer(struct file *file, struct checkpoint_label *label,
                                struct trailer *trailer, struct error *err) {
    uint64_t size;
    enum status st = file_size(file, &size, err);
    if (st != STATUS_OK) return st;
    trailer->offset = size - MIN(size, CHECKPOINT_TRAILER_SIZE);
    uint8_t bytes[CHECKPOINT_TRAILER_SIZE];
    size_t got;
    st = file_read(file, trailer->offset, bytes, sizeof bytes, &got, err);
    if (st != STATUS_OK) return st;
    struct cursor in = cursor_over(slice_make(bytes, got));
    st = checkpoint_label_decode(&in, label, err);
    trailer->sum = cursor_u64(&in);
    return error_wrap(err, st, "%s: byte %" PRIu64, file_name(file), trailer->offset);
}

enum status trailer_read_label(struct file *file, struct checkpoint_label *label,
                               struct error *err) {
    struct trailer trailer;
    return read_trailer(file, label, &trailer, err);
}

enum status trailer_verify(struct file *file, const struct parallel *parallel,
                           struct checkpoint_label *label, struct error *err) {
    struct trailer trailer = {0};
    uint64_t sum = 0;
    enum status st = read_trailer(file, label, &trailer, err);
    if (st == STATUS_OK) st = sum_file(file, trailer.offset, parallel, &sum, err);
    if (st != STATUS_OK || (sum == trailer.sum && trailer.offset > 0)) return st;
    return error_set(err, STATUS_DAMAGED, "%s: bytes 0 to %" PRIu64 ": bad checksum",
                     file_name(file), trailer.offset);
}
