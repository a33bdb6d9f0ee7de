/* Writes an engine's data as an RDB file. */
#pragma once

#include "aof/fs.h"
#include "engine/engine.h"

struct redis_export {
    unsigned version; /* the lowest that holds the data, from RDB_VERSION_PORTABLE */
    uint64_t key_count, size_bytes;
    uint64_t hashes_with_deadlines; /* which need RDB_VERSION_FIELD_DEADLINES */
};

/* `name` appears, or is replaced, only once it is whole and durable. */
MUST_USE enum status redis_export_run(const struct engine *engine, struct fs *fs, const char *name,
                                      struct redis_export *out, struct error *err);
