/* What a data folder remembers of Redis's files: which ones cairn has read or written, and whether
 * a client has written since the take-over. That is what tells a file that someone has put there,
 * or that a Redis has gone on writing, from one that cairn's data already covers.
 *
 * It is one small file, replaced whole. docs/formats.md has the bytes. */
#pragma once

#include "aof/segment.h"
#include "engine/rdb/rdb.h"
#include "recovery/redis/fingerprint.h"

#define KNOWN_FILES_NAME "REDIS-FILES"
#define NO_CLIENT_WRITE UINT64_MAX
enum { KNOWN_FILES_LIMIT = 1024 };

/* Where a file is. The second is for a server with no `dir`, where Redis would have used that. */
enum place { IN_DATA_FOLDER, IN_WORKING_DIRECTORY, PLACE_COUNT };

struct known_file {
    enum place place;
    struct fs_name name;
    struct fingerprint print;
    uint64_t lsn; /* whose data it holds; 0 if that is unknown */
    bool is_own;  /* cairn wrote it, so it need not be kept when it is replaced */
};

/* The operator's answer to a refusal, which the next start acts on and forgets. */
enum decision { UNDECIDED, KEEP_CAIRNS_DATA, KEEP_REDIS_DATA, DECISION_COUNT };

/* All zeros knows no file, and takes every write for a client's. */
struct known_files {
    struct folder_id folder; /* or unknown, which fits any */
    uint64_t quiet_lsn;      /* clients may have made the writes after it; or NO_CLIENT_WRITE */
    enum decision decision;
    enum rdb_dialect dialect; /* of the server that the data came from */
    /* `dbfilename` at the last start, and as CONFIG SET left it. A config may have either. */
    struct fs_name dump_names[2];
    struct buffer files; /* of struct known_file. A dump that is being replaced is there twice. */
};

void known_files_free(struct known_files *k);

void known_files_encode(const struct known_files *k, struct buffer *out);
/* Takes any bytes. STATUS_DAMAGED, or STATUS_INVALID for another version; `k` is then all zeros. */
MUST_USE enum status known_files_decode(struct slice bytes, struct known_files *k,
                                        struct error *err);
/* The same from a folder. STATUS_NOT_FOUND if it remembers nothing. */
MUST_USE enum status known_files_load(struct fs *fs, struct known_files *k, struct error *err);
/* All or nothing. It is durable once the caller has synced the folder. */
MUST_USE enum status known_files_save(struct fs *fs, const struct known_files *k,
                                      struct error *err);

enum acquaintance { FILE_IS_MISSING, FILE_IS_NEW, FILE_HAS_CHANGED, FILE_IS_KNOWN };

/* Looks at the file that the place and name of `file` give, and fills in the rest. */
enum acquaintance known_files_examine(const struct known_files *k, struct fs *fs,
                                      const struct observer *observer, struct known_file *file);
/* The latest entry of that place and name, or NULL. */
const struct known_file *known_files_find(const struct known_files *k, enum place place,
                                          const char *name);
/* Adds an entry beside any of the same name. At the limit the oldest gives way. */
void known_files_add(struct known_files *k, const struct known_file *file);
/* Adds an entry in place of those. */
void known_files_put(struct known_files *k, const struct known_file *file);
/* Drops the entries of files that are gone. A place whose folder is NULL is left alone. */
void known_files_prune(struct known_files *k, struct fs *const folders[PLACE_COUNT]);
