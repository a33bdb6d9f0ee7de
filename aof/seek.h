/* Finds a place in the log by bisection, without reading what lies before it. That is safe because
 * a frame's checksum covers its offset, so no value can pass for one. */
#pragma once

#include "aof/scanner.h"

/* A frame of the open segment that begins at or shortly before `lsn`, without its payload.
 * STATUS_NOT_FOUND if reading from the segment's start is as good. */
MUST_USE enum status aof_seek_lsn(struct aof_scanner *s, uint64_t lsn, struct aof_frame *frame,
                                  struct error *err);
/* The first LSN of a frame that was written shortly before `time_ms`, or 0 if the log has none.
 * Where the clock was set back across that time, it may be before either crossing. */
MUST_USE enum status aof_seek_time(struct fs *fs, int64_t time_ms, uint64_t *lsn,
                                   struct error *err);
