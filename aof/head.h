/* HEAD vouches for the log from outside it, so that a log that ends early is noticed. It has two
 * slots, at bytes 0 and 4096, which are written in turn, so a torn write damages at most one. Both
 * tell the truth, and the one that vouches for more counts. Integers are little-endian.
 *
 *    0  8    "cairnhed"               36  u64  that segment's salt, for salvage
 *    8  u32  format version, 1        44  u64  highest LSN known synced
 *   12  16   the folder's identity    52  u64  XXH3 of bytes 0..51
 *   28  u64  first LSN of the newest segment known to be durable; 0 before there is one */
#pragma once

#include "aof/segment.h"

#define AOF_HEAD_NAME "HEAD"

struct aof_head {
    struct folder_id folder;
    uint64_t segment_lsn;
    uint64_t segment_salt;
    uint64_t synced_lsn;
};

/* STATUS_NOT_FOUND if it is missing, STATUS_DAMAGED if neither slot is sound. */
MUST_USE enum status aof_head_read(struct fs *fs, struct aof_head *head, struct error *err);

/* HEAD, open for updates. All zeros is a closed one; close `file` when done. */
struct aof_head_file {
    struct file *file;
    struct aof_head newest;
    unsigned next_slot;
};

/* Creates HEAD afresh if it is missing or unreadable. The caller syncs the folder. */
MUST_USE enum status aof_head_open(struct aof_head_file *h, struct fs *fs, struct folder_id folder,
                                   struct error *err);
/* Writes and syncs the next slot. STATUS_FULL if the write was refused, which may be retried. */
MUST_USE enum status aof_head_write(struct aof_head_file *h, const struct aof_head *head,
                                    struct error *err);
