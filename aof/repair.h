/* The step between replay and the first new write, which keeps recovery from causing the next loss.
 * It sets a torn tail aside, and rewrites and syncs the frames that nothing vouches for, since they
 * may exist in the page cache alone. It can be repeated after a crash at any point. */
#pragma once

#include "aof/reader.h"

/* Where the log goes on. */
struct aof_origin {
    uint64_t next_lsn;      /* all before it are durable */
    uint64_t previous_salt; /* for the next segment's header */
};

struct aof_repair {
    struct aof_origin origin;
    /* Where the torn tail is kept: torn-<LSN>.tail, and torn-<LSN>.aof for each whole segment. This
     * is the first of them; empty if there was no tail, or no room for it. */
    struct fs_name kept_as;
};

/* `r` has just returned STATUS_NOT_FOUND, and the caller holds the folder's lock. Also syncs the
 * folder, so that the checkpoint that was loaded cannot vanish later. */
MUST_USE enum status aof_repair(struct aof_reader *r, struct aof_repair *done, struct error *err);
