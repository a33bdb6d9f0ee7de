/* The part of a file that a parser is at. It grows to hold the largest record. */
#pragma once

#include "aof/fs.h"

/* Set `file`, and leave the rest zero. */
struct window {
    struct file *file;
    struct buffer bytes;
    uint64_t start;     /* the file offset of `bytes` */
    size_t used;        /* how many of them have been parsed */
    uint64_t file_size; /* at the last window_extend */
};

static inline struct slice window_unparsed(const struct window *w) {
    return slice_after(buffer_slice(&w->bytes), w->used);
}

static inline uint64_t window_offset(const struct window *w) {
    return w->start + w->used;
}

static inline uint64_t window_unseen_bytes(const struct window *w) {
    return w->file_size - MIN(w->file_size, w->start + w->bytes.size);
}

/* Drops what is parsed and reads on, so that there are at least `least_size` unparsed bytes.
 * STATUS_NOT_FOUND, with no message, if the file ends before that. */
MUST_USE enum status window_extend(struct window *w, size_t least_size, struct error *err);
void window_seek(struct window *w, uint64_t offset);
/* Forgets the unparsed bytes, which a writer may yet replace. */
void window_forget(struct window *w);
void window_close(struct window *w); /* Leaves it all zeros. */
