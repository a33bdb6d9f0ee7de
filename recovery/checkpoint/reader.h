/* Reads a checkpoint and never writes. Once it is open, any number of threads may read it, each
 * with a view of its own. */
#pragma once

#include "base/parallel.h"
#include "engine/keyspace/block.h"
#include "recovery/checkpoint/format.h"

/* An entry of LMDB. Both point into its map. */
struct checkpoint_entry {
    const uint8_t *key; /* PIECE_KEY_SIZE bytes */
    struct slice piece;
};

struct checkpoint {
    struct manifest manifest;
    uint64_t size_bytes;

    struct file *file;
    struct MDB_env *env;
    struct MDB_txn *txn;
    struct buffer blocks, chunks; /* of struct checkpoint_entry, in order of key */
    struct buffer sections;       /* expanded, for engine/sections.h */
};

/* Verifies the whole file before LMDB sees it. STATUS_DAMAGED if it is bad, or is named after
 * another LSN than it holds; STATUS_INVALID if it has an unknown format version. Borrows `fs`. */
MUST_USE enum status checkpoint_open(struct fs *fs, const char *name,
                                     const struct parallel *parallel, struct checkpoint **out,
                                     struct error *err);
void checkpoint_close(struct checkpoint *c); /* Accepts NULL. */
/* Stops the pages that have been read from counting as this process's memory. Slices stay good. */
void checkpoint_release_pages(const struct checkpoint *c);

/* For the writer: whether LMDB finds that many blocks in a new file, and its chunks, intact. */
MUST_USE enum status checkpoint_verify_pieces(struct file *file, uint64_t block_count,
                                              struct error *err);

/* Set `checkpoint` and leave the rest zero. What it gives is good until its next use. */
struct checkpoint_view {
    const struct checkpoint *checkpoint;
    struct buffer block, chunk;
    struct slice mapped; /* the part of the file that it has read lately */
};

void checkpoint_view_free(struct checkpoint_view *v);
struct chunk_source checkpoint_view_chunks(struct checkpoint_view *v);

struct block_range {
    size_t next, end;
};

/* The blocks that may hold keys of `db` with positions from `from` up to but excluding `to`. */
struct block_range checkpoint_find_blocks(const struct checkpoint *c, uint32_t db, uint64_t from,
                                          uint64_t to);
/* The records of one of them (engine/keyspace/block.h). */
MUST_USE enum status checkpoint_read_block(struct checkpoint_view *v, size_t index,
                                           struct slice *records, struct error *err);
/* Looks up one key without loading the rest. STATUS_NOT_FOUND if it is not there. For its value,
 * pass the record and checkpoint_view_chunks to block_load_value. */
MUST_USE enum status checkpoint_find_key(struct checkpoint_view *v, uint32_t db, struct slice key,
                                         struct block_record *record, struct error *err);
