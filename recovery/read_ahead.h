/* Reads, verifies and expands the log's frames on a worker, a little ahead of their replay. */
#pragma once

#include "aof/reader.h"
#include "base/worker.h"

struct read_ahead;

struct logged_frame {
    struct aof_frame frame;
    const char *file;
    uint64_t done_bytes, total_bytes; /* of the log, about here */
};

/* The reader is the worker's until read_ahead_stop. */
struct read_ahead *read_ahead_start(struct aof_reader *reader, const struct scheduler *scheduler);
/* As aof_reader_next. After a status other than STATUS_OK, the reader stands where it gave that. */
MUST_USE enum status read_ahead_next(struct read_ahead *r, struct logged_frame *out,
                                     struct error *err);
void read_ahead_stop(struct read_ahead *r);
