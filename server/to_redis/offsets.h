/* Redis counts its stream in bytes, and cairn in LSNs. This relates the two for one replica, from
 * its last acknowledgement on. No I/O.
 *
 * The stream is a series of runs. A run of the log begins with a frame, and can be made again byte
 * for byte. An aside, such as a PING or a published message, lies between frames and cannot, but no
 * data depends on it. So a replica can resume anywhere without a backlog being kept. */
#pragma once

#include "base/buffer.h"

struct run {
    uint64_t offset; /* how many bytes came before it */
    uint64_t lsn;    /* the last that those hold whole */
    int32_t db;      /* that they have left selected */
    bool is_aside;
};

/* Start from all zeros but `end`, and begin a run. */
struct offsets {
    struct buffer runs;
    uint64_t end;        /* of what has been made */
    uint64_t resumed_at; /* The replica has the bytes before this already. */
};

void offsets_free(struct offsets *o);

/* Between two frames: says what is made next. `run.offset` is filled in. */
void offsets_begin_run(struct offsets *o, struct run run);
/* Counts what `out` has from `start` on, and takes out what the replica has already. */
void offsets_count(struct offsets *o, struct buffer *out, size_t start);

/* Until it is not, the stream can have no aside. */
static inline bool offsets_are_retracing(const struct offsets *o) {
    return o->end < o->resumed_at;
}

/* The run in which the byte after `offset` lies. NULL if it is forgotten or was never sent. */
const struct run *offsets_find(const struct offsets *o, uint64_t offset);
void offsets_forget_before(struct offsets *o, uint64_t offset);
/* For a replica that has come as far as `offset`. The stream is to go on after `from->lsn`. */
MUST_USE bool offsets_resume(struct offsets *o, uint64_t offset, struct run *from);
