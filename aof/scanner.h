/* Finds and checks the frames of one segment, for the reader. It reads through a window rather than
 * a map, because a live segment may shrink and a bad sector should be an error, not a signal. */
#pragma once

#include "aof/frame.h"
#include "aof/segment.h"

/* All zeros is a closed one. */
struct aof_scanner {
    struct file *file;
    struct aof_segment_header header; /* what the bytes say, even when they are damaged */
    bool header_is_sound;
    struct buffer window, expanded;
    uint64_t window_offset;
};

/* Closes what was open. A damaged header is no failure. */
MUST_USE enum status aof_scanner_open(struct aof_scanner *s, struct fs *fs, const char *name,
                                      struct error *err);
void aof_scanner_close(struct aof_scanner *s);
/* Drops the buffered bytes, since a writer may have changed the file. */
void aof_scanner_refresh(struct aof_scanner *s);

/* Sets `*cause` to NULL if a sound frame starts at `offset`, whose payload is then good until the
 * next call; otherwise to what is wrong. */
MUST_USE enum status aof_scanner_read(struct aof_scanner *s, uint64_t offset,
                                      struct aof_frame *frame, const char **cause,
                                      struct error *err);
/* The first sound frame header at or after `offset`, or STATUS_NOT_FOUND. Ignores payloads. */
MUST_USE enum status aof_scanner_search(struct aof_scanner *s, uint64_t offset,
                                        struct aof_frame *frame, struct error *err);
/* The offset after the last byte that is not zero, or `offset` if that is greater. */
MUST_USE enum status aof_scanner_data_end(struct aof_scanner *s, uint64_t offset, uint64_t *end,
                                          struct error *err);
