/* The keyspace as it was at one moment, read a block at a time while commands go on changing it.
 *
 * A walk goes through each database in order of position. The first change to a key that is still
 * ahead of the walk saves its record, or its absence, in a side table that the walk merges in, so
 * the extra memory follows the keys changed. A big value is walked in chunks and never copied:
 * one that is deleted or replaced meanwhile is handed over, and one that is edited or moved gets a
 * version (version.h), which keeps just the pieces that change.
 *
 * The engine's thread only, between atomic units, and one snapshot at a time. */
#pragma once

#include "engine/core/state.h"
#include "engine/types/value.h"

struct snapshot_block {
    /* 0 for a block of records (block.h). Otherwise `bytes` is one more chunk of a big value.
     * Chunks come in order of `value_id` and then of `chunk_number`. */
    uint64_t value_id;
    uint32_t chunk_number;

    /* Records are of one database and lie within these positions, both included. Blocks come in
     * order of database, then of both positions; neighbours' ranges may overlap or be the same. */
    uint32_t db;
    uint32_t first_position, last_position;
    uint32_t record_count;

    struct buffer bytes;
};

struct snapshot *snapshot_begin(struct engine *engine);
/* How many records a database will have. */
uint64_t snapshot_key_count(const struct snapshot *s, uint32_t db);
/* Fills in the next block, of about 64 KB, or returns false at the end. It swaps `block->bytes`, a
 * buffer of the caller's, for a full one. */
MUST_USE bool snapshot_next(struct snapshot *s, struct snapshot_block *block);
/* Right after a chunk was given: the records that wait for the next block, which has `db`. That of
 * the chunk's value is among them. Good until the next call on the snapshot. */
struct slice snapshot_waiting_records(const struct snapshot *s, uint32_t *db);
void snapshot_end(struct snapshot *s); /* At any point. Accepts NULL. */

/* What it holds beyond the live data, in bytes. Accepts NULL. */
size_t snapshot_memory(const struct snapshot *s);

/* For the keyspace, before it changes a key; `entry` is NULL if the key does not exist. */
struct key;
void snapshot_before_retime(struct snapshot *s, const struct key *key); /* The value stays. */
void snapshot_before_edit(struct snapshot *s, const struct key *key);
void snapshot_before_move(struct snapshot *s, const struct key *key, struct db *to);
/* Returns whether the snapshot has taken the old value over. */
bool snapshot_before_drop(struct snapshot *s, const struct key *key);
/* The same for a value that an edit has replaced. The engine need not have a snapshot. */
bool snapshot_take_frozen(struct engine *engine, struct value value);
/* Takes over a database that is being flushed while its `walk` is set. */
void snapshot_adopt_db(struct db *db);
/* For a key that may soon change, while its database's `walk` is set. */
void snapshot_prefetch(const struct db *db, uint64_t hash);
