/* Reads a folder's log in LSN order and never writes, so it suits a live or read-only folder too.
 * It holds one frame and a fixed buffer in memory. One thread at a time.
 *
 * The log ends at the first LSN that cannot be read. That is damage if HEAD or a later frame
 * vouches that the LSN was synced, and otherwise a torn tail (docs/durability.md has the table). */
#pragma once

#include "aof/frame.h"
#include "aof/segment.h"

struct aof_reader;

struct aof_reader_options {
    /* The first LSN wanted: a checkpoint's plus one, or 1 without one. 0 is the oldest there is. */
    uint64_t from_lsn;
    /* Files of any other folder are refused by name. If unknown, the log's own is taken. */
    struct folder_id folder;
    bool ignore_foreign; /* pass over such files instead, for salvage */
    bool seeks;          /* to from_lsn, without verifying the frames before it in its segment */
    const char *segment; /* read only this file, whatever its name, and not HEAD; borrowed */
};

/* Where reading stopped, and why. */
struct aof_stop {
    struct fs_name file; /* empty if the folder has no segment */
    uint64_t offset;
    const char *cause;    /* static text; NULL at a clean end */
    uint64_t next_lsn;    /* the first that was not read; at least from_lsn */
    uint64_t vouched_lsn; /* the highest that is known to have been synced */
    uint64_t torn_bytes;  /* of a torn tail, later segments included, reserved zeros not */
    bool head_lost;       /* there are segments but no readable HEAD: worth a warning */

    /* For aof_repair. */
    uint64_t segment_lsn;    /* the first LSN of the segment where reading stopped; 0 if none */
    uint64_t tail_end;       /* the torn bytes of that segment reach from `offset` to here */
    uint64_t settled_lsn;    /* all up to here is vouched for, or was not asked for */
    uint64_t settled_offset; /* all of that segment before here is too */
    uint64_t previous_salt;  /* for a segment that starts at next_lsn */
    bool in_segment;         /* next_lsn belongs at `offset` of that segment */
};

/* Borrows `fs` until close. A folder without a log is an empty log. */
MUST_USE enum status aof_reader_open(struct fs *fs, const struct aof_reader_options *options,
                                     struct aof_reader **out, struct error *err);
void aof_reader_close(struct aof_reader *r); /* Accepts NULL. */

/* The next frame, whose payload is good until the next call. The first may begin before from_lsn,
 * unless that follows a checkpoint.
 *   STATUS_NOT_FOUND  the end, clean or torn. Call again later to follow a live log.
 *   STATUS_DAMAGED    synced data is bad or missing; the message has file, offset and cause. */
MUST_USE enum status aof_reader_next(struct aof_reader *r, struct aof_frame *frame,
                                     struct error *err);
/* For a caller that knows that the log has grown: spares aof_reader_next finding that out. */
void aof_reader_refresh(struct aof_reader *r);
/* After aof_reader_next has returned STATUS_NOT_FOUND or STATUS_DAMAGED. */
const struct aof_stop *aof_reader_stop(const struct aof_reader *r);
/* For salvage, once reading has stopped: moves on to the next sound frame, whose first LSN shows
 * how many were lost. STATUS_NOT_FOUND if there is none. */
MUST_USE enum status aof_reader_skip_damage(struct aof_reader *r, struct error *err);
/* The first LSN of the frame that it would read next. */
uint64_t aof_reader_next_lsn(const struct aof_reader *r);

struct fs *aof_reader_fs(const struct aof_reader *r);
struct folder_id aof_reader_folder(const struct aof_reader *r); /* Unknown for an empty log. */
const char *aof_reader_file(const struct aof_reader *r);        /* Of the last frame. */
/* The size, at open, of the segments from from_lsn on, and how much of it has been read. */
uint64_t aof_reader_total_bytes(const struct aof_reader *r);
uint64_t aof_reader_done_bytes(const struct aof_reader *r);
