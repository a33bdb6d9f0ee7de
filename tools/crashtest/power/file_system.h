/* Answers the kernel's FUSE requests from a drive. All calls are made under the drive's lock.
 *
 * The kernel does much by itself. It passes each write on at once, and a mapping's dirty pages at
 * msync or when it likes. It follows a write under O_SYNC or O_DSYNC with a sync, and keeps file
 * locks. It tells nothing of sync_file_range, which makes nothing durable, nor of sync and syncfs.
 */
#pragma once

#include "tools/crashtest/power/drive.h"

struct fuse_session;

/* All zeros but for the drive is a new one. */
struct file_system {
    struct drive *drive;
    struct buffer slow_syncs;
    struct buffer listings; /* of struct buffer, one for each open folder */
};

/* NULL on failure. */
struct fuse_session *file_system_new_session(struct file_system *fs);
/* Answers the slow syncs that are due, and returns when the next one is. */
int64_t file_system_finish_syncs(struct file_system *fs);
void file_system_destroy(struct file_system *fs); /* Before the session. */
