/* Loads Redis's files into an engine, as Redis would load them. */
#pragma once

#include <stdatomic.h>

#include "base/observer.h"
#include "engine/engine.h"
#include "recovery/redis/reader.h"

/* Fill in the first fields, and leave the rest zero. */
struct redis_import {
    struct redis_reader *reader; /* borrowed, and not yet read */
    struct observer observer;    /* is warned of a torn tail, and of what is left out */
    bool skip_unsupported;
    bool keeps_due;               /* for a replica, whose primary will delete them */
    const atomic_bool *is_futile; /* or NULL. Another thread may set it, to end the import. */

    uint64_t loaded_keys, replayed_commands, left_out;
    enum rdb_dialect dialect; /* of the keys */
    bool met_unsupported;     /* and stopped there */
};

/* `engine` is empty. Nothing expires while the files load, since an AOF has its own deletes; what
 * is due at `now_us` goes afterwards. The result counts as LSN 1. STATUS_DAMAGED for bad bytes;
 * STATUS_INVALID for what cairn cannot hold, or `databases` does not allow. */
MUST_USE enum status redis_import_run(struct redis_import *import, struct engine *engine,
                                      int64_t now_us, struct error *err);
