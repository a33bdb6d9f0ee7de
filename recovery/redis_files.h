/* Redis's files beside a store's own, and what is done about them at start-up:
 *
 *   the folder has                    Redis's files are    so
 *   no data                           there                take them over
 *   data, and remembers nothing       there                they count as known from now on
 *   data                              known, or gone       start
 *   data that no client has changed   new or changed       take them over again
 *   a client's write                  new or changed       refuse, until the operator decides
 *
 * Each step may be cut short by a crash: files are noted as known only once the checkpoint that
 * has their data is durable, so the next start comes to the same conclusion. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "recovery/recover.h"
#include "recovery/redis/known_files.h"
#include "recovery/take_over.h"

struct redis_files {
    struct fs *folders[PLACE_COUNT]; /* borrowed; the working directory may be NULL */
    pthread_mutex_t lock;            /* guards `known` and its file once dumps are being written */
    struct known_files known;
    bool is_unsaved;
    atomic_bool allows_take_over;   /* as it is on the disk, so no client may write yet */
    atomic_bool folder_sync_failed; /* so nothing more that is written there can be trusted */
};

/* `r` has recovered the data folder. After a take-over it has recovered it again, so what is served
 * is what was saved. With `may_write` the folder is locked; without, Redis's data is just loaded.
 * STATUS_INVALID, with the ways out, for a refusal. */
MUST_USE enum status redis_files_open(struct redis_files *f, struct recovery *r,
                                      const struct take_over_settings *settings, bool may_write,
                                      struct error *err);
/* Once the start has succeeded and the folder has its identity: saves what was learned. */
MUST_USE enum status redis_files_commit(struct redis_files *f, struct folder_id folder,
                                        struct error *err);
/* Saves `known` durably. The caller holds the lock. */
MUST_USE enum status redis_files_save(struct redis_files *f, struct error *err);
/* fs_sync for one of the folders. */
MUST_USE enum status redis_files_sync(struct redis_files *f, struct fs *fs, struct error *err);

/* For `cairn-recover resolve`, on a locked folder. */
MUST_USE enum status redis_files_decide(struct fs *fs, enum decision decision, struct error *err);
