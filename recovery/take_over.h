/* Loads the data of a Redis's folder, choosing between its AOF and its dump where it has both. The
 * files are only read. */
#pragma once

#include "recovery/recover.h"
#include "recovery/redis/reader.h"

/* The store's settings of these names. The texts are borrowed. */
struct take_over_settings {
    const char *dbfilename, *appendfilename, *appenddirname;
    bool appendonly, appendonly_given, import_skip_unsupported, writes_dumps;
};

/* Fill in the first fields, and leave the rest zero. */
struct take_over {
    struct fs *fs; /* Redis's folder */
    const struct take_over_settings *settings;
    bool has_dump, has_aof; /* one at least */

    bool chose_dump;
    enum rdb_dialect dialect;
};

/* Replaces the engine of `r`. STATUS_INVALID, with advice, if the files cannot be taken. */
MUST_USE enum status take_over_run(struct take_over *t, struct recovery *r, struct error *err);

static inline struct redis_names redis_names_of(const struct take_over_settings *settings) {
    return (struct redis_names){settings->dbfilename, settings->appendfilename,
                                settings->appenddirname};
}
