/* Which files hold a Redis's data, and in what order. Each function appends to `files`, an array of
 * struct redis_file, leaving their sizes 0; and gives STATUS_NOT_FOUND if there are none. */
#pragma once

#include "recovery/redis/reader.h"

/* As Redis would: a manifest's files, or else a single AOF, or else a dump. */
MUST_USE enum status redis_locate(struct fs *fs, struct redis_names names, struct buffer *files,
                                  struct error *err);
/* In a folder that is itself an appendonlydir. */
MUST_USE enum status redis_locate_parts(struct fs *fs, struct buffer *files, struct error *err);
/* For one file, going by its first bytes: itself, or those that it lists. */
MUST_USE enum status redis_locate_file(struct fs *fs, const char *name, struct buffer *files,
                                       struct error *err);

/* Whether a file's name or first bytes suggest that it is Redis's. */
bool redis_file_is_likely(struct fs *fs, const char *name);
