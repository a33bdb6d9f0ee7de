/* Fills an empty engine from a checkpoint's blocks, on several threads at once.
 *
 * loader_reserve divides a database's positions into equal parts. Each thread makes a loader and
 * takes whole parts, giving it every block whose range meets the part. When all threads are done,
 * the engine's thread finishes every loader, even after a failure. */
#pragma once

#include "engine/core/state.h"
#include "engine/keyspace/block.h"

/* Sizes the database for `key_count` keys, a figure that the caller has found plausible, and
 * returns the number of parts: a power of two from 1 to 64, above 1 only if `size_bytes`, about the
 * size of the data, makes sharing the work worthwhile. */
uint32_t loader_reserve(struct engine *engine, uint32_t db, uint64_t key_count,
                        uint64_t size_bytes);

struct loader *loader_new(struct engine *engine, struct chunk_source source);
/* For each further thread. Big strings that were copies of each other share their pages again
 * among all the loaders that stem from one `first`. */
struct loader *loader_new_beside(struct loader *first, struct chunk_source source);
/* Adds those records of `block` whose position is from `from` up to but excluding `to`. */
MUST_USE enum status loader_add_block(struct loader *l, uint32_t db, uint64_t from, uint64_t to,
                                      struct slice block, struct error *err);
/* Hands the keys over and frees the loader. Returns how many keys it loaded. */
uint64_t loader_finish(struct loader *l);
