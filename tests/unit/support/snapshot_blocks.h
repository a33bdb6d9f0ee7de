/* Collects a snapshot's blocks in a buffer, and loads them again. */
#pragma once

#include "engine/keyspace/snapshot.h"

/* Adds the next block, or returns false at the end. */
bool snapshot_blocks_take(struct buffer *blocks, struct snapshot *snapshot);
/* The digest of an engine that has loaded them. It takes each block for its stated range only, so a
 * wrong range loses keys. Frees the blocks. */
uint64_t snapshot_blocks_digest(struct buffer *blocks, const struct snapshot *snapshot);
