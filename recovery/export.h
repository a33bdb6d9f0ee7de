/* Writes an engine's data as Redis's files. */
#pragma once

#include "base/observer.h"
#include "recovery/redis/rdb_writer.h"
#include "recovery/redis/reader.h"

struct redis_export {
    struct engine *engine; /* that nothing else is using */
    struct rdb_format format;
    struct observer observer;
    struct rdb_summary summary; /* the result */
};

/* `name` appears, or is replaced, only once it is whole and durable. */
MUST_USE enum status redis_export_file(struct redis_export *e, struct fs *fs, const char *name,
                                       struct error *err);
/* Makes a folder that has the data twice, as a dump and as the base of an AOF. It appears at
 * `path`, which must be missing or empty, only once it is whole and durable. */
MUST_USE enum status redis_export_folder(struct redis_export *e, const char *path,
                                         struct redis_names names, struct error *err);
