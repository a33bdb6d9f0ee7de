/* An RDB file being written, with its running checksum. Append to `pending`, and call
 * rdb_output_drain now and then. Failure sticks, and later calls then write nothing. */
#pragma once

#include "aof/fs.h"

/* Set `file`, which is empty and borrowed, and leave the rest zero. Free `pending` at the end. */
struct rdb_output {
    struct file *file;
    struct buffer pending;
    uint64_t written_bytes, checksum; /* of all before `pending` */
    enum status status;
    struct error error;
};

enum { RDB_OUTPUT_WRITE_SIZE = 256 * 1024 }; /* so that the bytes are still in the cache */

static inline uint64_t rdb_output_offset(const struct rdb_output *o) {
    return o->written_bytes + o->pending.size;
}

void rdb_output_flush(struct rdb_output *o);

static inline void rdb_output_drain(struct rdb_output *o) {
    if (UNLIKELY(o->pending.size >= RDB_OUTPUT_WRITE_SIZE)) rdb_output_flush(o);
}

/* Appends that many zeros, and returns their offset. */
uint64_t rdb_output_leave_gap(struct rdb_output *o, size_t size);
/* Fills in a gap, once. */
void rdb_output_fill_gap(struct rdb_output *o, uint64_t offset, struct slice bytes);

struct rdb_mark {
    uint64_t offset, checksum;
};

struct rdb_mark rdb_output_mark(struct rdb_output *o);
/* Takes back all that followed the mark, since which no gap was filled. It leaves a copy of those
 * bytes at `spare_offset`, beyond them, for the caller to read while it writes their replacement.
 */
void rdb_output_rewind(struct rdb_output *o, struct rdb_mark mark, uint64_t spare_offset);
