/* Makes a folder a copy of another, history included, by copying what it lacks. The copy keeps the
 * source's identity. It needs little memory, as nothing is replayed.
 *
 * Each step leaves a folder that starts, with no less than it had: first the log grows, then
 * checkpoints are added, and then the files go that the source has retired.
 *
 * A first backup begins with the newest checkpoint. Until that is there, or some log if the source
 * has none, the copy is marked as unfinished and does not start. From then until it has caught up
 * it is marked as partial, and starts with a warning. */
#pragma once

#include "recovery/recover.h"

struct backup;

struct backup_progress {
    bool is_update;       /* of an earlier backup */
    uint64_t earlier_lsn; /* which that had */
    uint64_t lsn, copied_bytes;
};

/* `r` is as for recovery_run, on a pinned folder if a store may have it open. It and `to` are
 * borrowed until close. STATUS_INVALID, with nothing changed, unless `to` is empty or an earlier
 * backup of that folder; STATUS_BUSY if a server or another backup has it. */
MUST_USE enum status backup_open(struct recovery *r, struct fs *to, struct backup **out,
                                 struct error *err);
/* Copies the log as far as the source shows it, and sees to checkpoints in the background. The
 * source's view may be advanced between calls. */
MUST_USE enum status backup_catch_up(struct backup *b, struct error *err);
/* The same, but it returns once the copy is whole, synced and read back. */
MUST_USE enum status backup_complete(struct backup *b, struct error *err);
struct backup_progress backup_progress(const struct backup *b);
/* Removes a copy that has never held any data. Accepts NULL. */
void backup_close(struct backup *b);
