/* Copies a folder, which is pinned if a store has it open: its newest good checkpoint and the log
 * after it, frame by frame. The copy keeps the folder's identity. It needs little memory, as
 * nothing is replayed. */
#pragma once

#include "recovery/recover.h"

struct backup {
    bool has_checkpoint;
    uint64_t checkpoint_lsn;
    uint64_t lsn;
    uint64_t size_bytes;
};

/* `r` is as for recovery_run. Succeeds once the copy is synced and has been read back. */
MUST_USE enum status backup_run(struct recovery *r, const char *path, struct backup *b,
                                struct error *err);
