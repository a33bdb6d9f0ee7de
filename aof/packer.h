/* lz4, only where it pays. It costs more than writing the same bytes does, so its result is used
 * only if it halves them. After a miss the packer rests, which keeps its cost on data that does not
 * compress to a small part of one percent. */
#pragma once

#include "base/buffer.h"

enum { LZ4_MOST_EXPANSION = 255 }; /* no packed byte stands for more than this many */

/* All zeros is a new one; free `packed` when done. */
struct aof_packer {
    struct buffer packed;
    uint64_t resting_bytes; /* to let by before trying again */
};

/* Returns `bytes` itself, or something smaller in the packer's memory, good until the next call. */
struct slice aof_pack(struct aof_packer *packer, struct slice bytes);
/* Replaces the contents of `out`. Neither `packed` nor `size` need be trusted. */
MUST_USE bool aof_unpack(struct slice packed, uint64_t size, struct buffer *out);
