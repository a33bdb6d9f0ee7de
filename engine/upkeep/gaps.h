/* The gaps that freed values leave in the heap's pages. Only values of the same size can fill them,
 * so when sizes shift they are memory that holds nothing. Moving the values that remain to fuller
 * pages closes them; that is possible for a value that is one block with no pointers.
 *
 * Gaps among the keys themselves are in slabs, and compaction.h sees to those. */
#pragma once

#include "engine/core/state.h"
#include "engine/keyspace/db.h"

/* Starts as zeros. */
struct gaps {
    size_t bytes;         /* as last measured */
    size_t settled_bytes; /* what the last pass could not close */
    bool is_closing;      /* A pass over all keys is under way, and has come this far: */
    uint32_t db;
    uint64_t position;
};

/* Takes tens of microseconds. Starts a pass if the gaps have grown by `allowance` since the last.
 */
void gaps_measure(struct gaps *gaps, const struct engine *engine, size_t allowance);
/* Goes on with a pass until it has moved about `budget` bytes. Returns how many it went through. */
size_t gaps_close(struct gaps *gaps, struct engine *engine, size_t budget);
/* Moves one value, if that helps, and returns the bytes moved. Only between commands. */
size_t gaps_move_value(const struct engine *engine, const struct db *db, struct entry *entry);
