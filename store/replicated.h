/* What a store does for replication. It keeps the role file, begins a term before it logs a write
 * of its own, takes in a primary's frames, and lets replicas hold the commit point back. */
#pragma once

#include "recovery/role/role_file.h"
#include "store/store.h"

/* NULL for a store in memory, which can do none of this. */
struct fs *store_folder(const struct store *s);

/* As it is on the disk. All zeros in a folder that has no role file. */
const struct role *store_role(const struct store *s);
bool store_has_role(const struct store *s);
/* Syncs the log, and then the role. From then on the log is kept whatever `appendonly` says. Other
 * terms than the last that it has begun are taken to be a primary's. Unless the store has failed
 * for good, a failure changes nothing. Not inside an atomic unit that has written. */
MUST_USE enum status store_save_role(struct store *s, const struct role *role, struct error *err);
/* The same, adding a term of its own to `role`. A `number` of 0 stands for the next. */
MUST_USE enum status store_begin_term(struct store *s, const struct role *role,
                                      enum term_cause cause, uint64_t number, struct error *err);
bool store_term_is_own(const struct store *s);
/* Whether no client has written here: the data is none, or is just what Redis's files held. */
bool store_is_untouched(const struct store *s);

/* How far the log has come, whatever the replicas have. */
struct log_progress {
    uint64_t written_lsn;
    uint64_t committed_lsn; /* by `appendfsync` alone */
    uint64_t synced_lsn;
    bool is_whole; /* A checkpoint and the log hold every write. */
};

struct log_progress store_log_progress(const struct store *s);
/* The commit point is not to pass `lsn`. It never goes back, and starts with no limit. */
#define NO_COMMIT_LIMIT UINT64_MAX
void store_limit_commit(struct store *s, uint64_t lsn);

/* On a replica: logs and applies the primary's next frame.
 *   STATUS_FULL   nothing has changed; try again later
 *   otherwise     unless the store has failed for good, a record cannot be applied. The engine may
 *                 hold part of a unit, so reopen the store at the LSN before the frame. */
MUST_USE enum status store_take_frame(struct store *s, const struct aof_frame *frame,
                                      struct error *err);

/* How a replica's data is to change. */
struct replacement {
    /* The writes after it are dropped, and kept aside. With `terms`, NO_COMMIT_LIMIT keeps none. */
    uint64_t fork_lsn;
    /* If not NULL, INCOMING_NAME in the folder replaces all the data, under these terms. That
     * checkpoint must reach `least_lsn`. */
    const struct terms *terms;
    uint64_t least_lsn;

    enum status outcome; /* After a failure the data is as it was. */
    struct error error;
};

/* Closes `old`, whose engine has no clients, changes the folder, and recovers it as a new store
 * with the same settings. It holds the folder's lock throughout. */
MUST_USE enum status store_reopen(struct store *old, struct replacement *change, struct store **out,
                                  struct error *err);
