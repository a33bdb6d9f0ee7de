/* A dump that is made to be sent somewhere. It is written like any other, between checkpoints and
 * off the engine's thread, but into a file with no name. It counts as no save. */
#pragma once

#include "base/link.h"
#include "recovery/redis/rdb_writer.h"
#include "store/store.h"

struct loose_dump {
    struct link waiting;
    struct rdb_format format;
    bool is_released;

    /* STATUS_BUSY until it has ended, in some store_tick. The rest is then set. */
    enum status status;
    struct error error;
    struct file *file;
    uint64_t lsn; /* which may not be committed yet */
    struct rdb_summary summary;
};

/* For a store with a folder. `format` is NULL for that of `dbfilename`; whether strings are packed
 * and the file is summed is up to the settings either way. */
struct loose_dump *store_request_loose_dump(struct store *s, const struct rdb_format *format);
/* At any stage, and before the store is closed. Accepts NULL. */
void store_release_loose_dump(struct store *s, struct loose_dump *dump);
