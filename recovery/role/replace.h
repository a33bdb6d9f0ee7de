/* The two ways in which a replica's folder gives up data for its primary's. The caller holds the
 * lock, and the log is closed and synced. A crash at any point leaves a folder that starts.
 *
 * Cutting back takes files away from the end, so that each step leaves a shorter log.
 *
 * Installing a primary's checkpoint replaces every file, the folder's identity included. The old
 * ones stay until the new one is verified and durable. Then the role file says `is_installing`,
 * along with the new terms, and from that moment any start finishes the job. */
#pragma once

#include "base/parallel.h"
#include "recovery/role/role_file.h"

#define INCOMING_NAME "incoming.tmp"         /* the checkpoint, until it is installed */
#define INCOMING_RDB_NAME "incoming-rdb.tmp" /* what a Redis has sent, until that is made of it */

/* Copies the log after `lsn` to a file that cairn-aof reads. `*name` is empty if there is none. */
MUST_USE enum status replace_keep_aside(struct fs *fs, uint64_t lsn, struct fs_name *name,
                                        struct error *err);

/* Only reads. Fails unless a checkpoint and the log give the data as of `lsn`. */
MUST_USE enum status replace_check_cut(struct fs *fs, uint64_t lsn, struct error *err);
MUST_USE enum status replace_cut_back(struct fs *fs, uint64_t lsn, struct error *err);

/* Syncs and verifies the incoming checkpoint, which must reach `least_lsn`. STATUS_INVALID if it
 * has another format version, or needs more than `database_count`. */
MUST_USE enum status replace_check_incoming(struct fs *fs, uint64_t least_lsn,
                                            int64_t database_count, const struct parallel *parallel,
                                            struct error *err);
/* Before each recovery: finishes an installation if `role` has one, and removes what is left of
 * one that was not begun. */
MUST_USE enum status replace_finish(struct fs *fs, struct role *role, struct error *err);
