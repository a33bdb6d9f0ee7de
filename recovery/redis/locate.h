/* Which files hold a Redis's data, and in what order. Each function appends to `files`, an array of
 * struct redis_file, leaving their sizes 0; and gives STATUS_NOT_FOUND if there are none. */
#pragma once

#include "recovery/redis/reader.h"

/* A dump of cairn's has this name until it is whole. */
#define DUMP_DRAFT_NAME "cairn-dump.tmp"

struct redis_names redis_names_with_defaults(struct redis_names names);

/* As Redis would: a manifest's files, or else a single AOF, or else a dump. An empty
 * `appendfilename` passes over the AOF. */
MUST_USE enum status redis_locate(struct fs *fs, struct redis_names names, struct buffer *files,
                                  struct error *err);
/* In a folder that is itself an appendonlydir. */
MUST_USE enum status redis_locate_parts(struct fs *fs, struct buffer *files, struct error *err);
/* The files that one file stands for, going by its first bytes: those listed if it is a manifest,
 * and otherwise the file itself. */
MUST_USE enum status redis_locate_file(struct fs *fs, const char *name, struct buffer *files,
                                       struct error *err);

/* All the names that make up the AOF, its manifest's too, whether or not they are there or sound.
 */
void redis_list_aof(struct fs *fs, struct redis_names names, struct buffer *files);

bool redis_file_exists(struct fs *fs, const char *name); /* even if it cannot be read */
/* Whether a file's name or first bytes suggest that it is Redis's. */
bool redis_file_is_likely(struct fs *fs, const char *name);
