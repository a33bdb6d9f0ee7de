/* Reads the files of Redis and Valkey as one series of keys and commands: a dump.rdb, an AOF with
 * or without an RDB preamble, or the base and increments that a manifest lists. It only reads, and
 * a server may be appending meanwhile. Memory follows the largest key or command, not the file.
 *
 * SELECT, MULTI, EXEC and annotations are not items; they set the fields of those that follow. A
 * transaction's commands come only once its EXEC is known to be there. One thread at a time. */
#pragma once

#include "aof/fs.h"
#include "engine/rdb/rdb.h"

enum redis_item_kind {
    REDIS_COMMAND,
    REDIS_KEY,
    REDIS_LIBRARY,
    REDIS_FOREIGN, /* what an RDB file holds that cairn cannot, such as a module's data */
};

/* Its slices are good until the next call on the reader, and `file` until that is closed. */
struct redis_item {
    enum redis_item_kind kind;
    const char *file;
    uint64_t offset, size;
    /* Counts atomic units from 1, as an LSN does: a command or a transaction. 0 in an RDB part. */
    uint64_t unit;
    bool in_transaction;
    int64_t time_ms; /* of the last "#TS:" annotation or the RDB part's making; 0 if unknown */
    uint32_t db;

    /* A command. argv[0] is its name, in any letter case. */
    const struct slice *argv;
    size_t argc;

    /* A key. Only the value's outline has been checked: rdb_decode checks the rest. */
    struct slice key;
    int64_t deadline_ms; /* or NO_DEADLINE */
    struct rdb_value value;
    unsigned rdb_version;

    struct slice code;       /* of a function library */
    const char *description; /* of what is foreign, fit to print: `data of the module type x` */
};

/* Where and why reading ended. */
struct redis_stop {
    const char *file;
    uint64_t offset;
    /* The last file ends in half a command or an open transaction of this size, from `offset`. */
    uint64_t torn_bytes;
    const char *cause; /* of damage or a torn tail; otherwise empty */
};

#define USUAL_DBFILENAME "dump.rdb"
#define USUAL_APPENDFILENAME "appendonly.aof"
#define USUAL_APPENDDIRNAME "appendonlydir"

/* The names that redis.conf gives. NULL stands for Redis's default. */
struct redis_names {
    const char *dbfilename, *appendfilename, *appenddirname;
};

/* One of the files that a reader goes through. */
struct redis_file {
    struct fs_name name; /* within the folder */
    uint64_t size;       /* when it was opened */
};

struct redis_reader;

/* Reads what Redis would find in the folder, which is borrowed: the AOF if there is one, and
 * otherwise the dump. STATUS_NOT_FOUND if there is neither. On failure `*out` is NULL. */
MUST_USE enum status redis_reader_open_folder(struct fs *fs, struct redis_names names,
                                              struct redis_reader **out, struct error *err);
/* One file of the folder, or those that it lists. STATUS_NOT_FOUND if it is not Redis's. */
MUST_USE enum status redis_reader_open_file(struct fs *fs, const char *name,
                                            struct redis_reader **out, struct error *err);
/* `path` is such a folder, an appendonlydir, a manifest, an AOF or an RDB file. STATUS_NOT_FOUND if
 * it is missing or none of these, which a file's first bytes decide. */
MUST_USE enum status redis_reader_open(const char *path, struct redis_reader **out,
                                       struct error *err);
void redis_reader_close(struct redis_reader *r); /* Accepts NULL. */

/* STATUS_NOT_FOUND at the end, torn or not; a later call gives what has since been appended to the
 * last file. STATUS_DAMAGED, with "FILE: byte N: cause", and STATUS_INVALID, for a version or a
 * type that cannot be read, are final. An RDB part's checksum is checked at its end. */
MUST_USE enum status redis_reader_next(struct redis_reader *r, const struct redis_item **item,
                                       struct error *err);
/* After redis_reader_next has given anything but STATUS_OK. */
const struct redis_stop *redis_reader_stop(const struct redis_reader *r);

/* For the RDB of a full sync, once it is read: the database that the stream begins in. */
uint32_t redis_reader_stream_db(const struct redis_reader *r);

size_t redis_reader_file_count(const struct redis_reader *r);
const struct redis_file *redis_reader_file(const struct redis_reader *r, size_t index);
/* For showing progress. */
uint64_t redis_reader_done_bytes(const struct redis_reader *r);
uint64_t redis_reader_total_bytes(const struct redis_reader *r);
