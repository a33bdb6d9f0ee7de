#include "server/to_redis/offsets.h"

enum {
    LOG_RUN_BYTES = 4 * KIB, /* How far an acknowledgement is rounded down, beside a frame. */
    RUN_COUNT_MAX = 64 * 1024,
};

static struct run *runs_of(const struct offsets *o) {
    return ARRAY_ITEMS(&o->runs, struct run);
}

static size_t run_count(const struct offsets *o) {
    return ARRAY_COUNT(&o->runs, struct run);
}

void offsets_free(struct offsets *o) {
    buffer_free(&o->runs);
}

void offsets_begin_run(struct offsets *o, struct run run) {
    const struct run *last = run_count(o) ? &runs_of(o)[run_count(o) - 1] : NULL;
    if (last && last->is_aside == run.is_aside &&
        (run.is_aside || o->end - last->offset < LOG_RUN_BYTES))
        return;
    if (run_count(o) == RUN_COUNT_MAX) buffer_drop_front(&o->runs, o->runs.size / 2);
    run.offset = o->end;
    *ARRAY_PUSH(&o->runs, struct run) = run;
}

void offsets_count(struct offsets *o, struct buffer *out, size_t start) {
    size_t size = out->size - start;
    size_t known = offsets_are_retracing(o) ? MIN(o->resumed_at - o->end, size) : 0;
    o->end += size;
    if (known == 0) return;
    memmove(out->data + start, out->data + start + known, size - known);
    out->size -= known;
}

const struct run *offsets_find(const struct offsets *o, uint64_t offset) {
    if (offset > MAX(o->end, o->resumed_at)) return NULL;
    size_t low = 0, high = run_count(o);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (runs_of(o)[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &runs_of(o)[low - 1] : NULL;
}

/* Runs are moved only once half of them can go. */
void offsets_forget_before(struct offsets *o, uint64_t offset) {
    const struct run *run = offsets_find(o, offset);
    size_t count = run ? (size_t)(run - runs_of(o)) : 0;
    if (count && count >= run_count(o) / 2) buffer_drop_front(&o->runs, count * sizeof *run);
}

bool offsets_resume(struct offsets *o, uint64_t offset, struct run *from) {
    const struct run *run = offsets_find(o, offset);
    if (!run) return false;
    *from = *run;
    o->runs.size = 0;
    o->end = from->is_aside ? offset : from->offset;
    o->resumed_at = offset;
    offsets_begin_run(o, *from);
    return true;
}
