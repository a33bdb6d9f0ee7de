/* Turns a snapshot's blocks into an RDB file, on any one thread. No value is built on the way, so
 * its memory does not follow the data's, but for a stream's pending entries.
 *
 * The file is of RDB_VERSION_PORTABLE unless a hash has field deadlines, for which Redis and Valkey
 * have no form in common. */
#pragma once

#include "aof/fs.h"
#include "engine/keyspace/snapshot.h"
#include "engine/rdb/rdb.h"

struct rdb_format {
    enum rdb_dialect dialect; /* for field deadlines */
    bool uncompressed, unsummed;
    unsigned least_version; /* of Redis's, to keep releases that are older from loading it; or 0 */
    bool has_plain_streams; /* as Valkey's dialect always has */
};

struct rdb_summary {
    unsigned version;
    uint64_t key_count, size_bytes;
    uint64_t hashes_with_deadlines;
    uint64_t newer_streams; /* with producers or released entries, which Valkey's format lacks */
    uint64_t checksum;      /* of all but the last 8 bytes */
};

/* A snapshot's block, with what the writer must know before a big value's first chunk. */
struct rdb_input {
    const struct snapshot_block *block;
    uint32_t db;
    struct buffer record; /* of the value, as in a block */
};

/* On the engine's thread, for the block that snapshot_next has just given. */
void rdb_input_set(struct rdb_input *input, const struct snapshot *s,
                   const struct snapshot_block *block);

struct rdb_writer;

/* On the engine's thread, at the cut. Does no I/O. */
struct rdb_writer *rdb_writer_new(const struct engine *engine, struct rdb_format format);
void rdb_writer_free(struct rdb_writer *w); /* Accepts NULL. */

/* `file` is empty, and borrowed until the writer is freed. */
void rdb_writer_begin(struct rdb_writer *w, struct file *file);
MUST_USE enum status rdb_writer_add(struct rdb_writer *w, const struct rdb_input *input,
                                    struct error *err);
uint64_t rdb_writer_size(const struct rdb_writer *w); /* so far */
/* Completes the file, but does not sync it. */
MUST_USE enum status rdb_writer_finish(struct rdb_writer *w, struct rdb_summary *out,
                                       struct error *err);

/* Appends a whole file that has the engine's function libraries and no keys. With NULL it is empty.
 */
void rdb_write_without_keys(const struct engine *engine, struct buffer *out);
