/* Edits a heap block that records its size but no capacity: its capacity is its size class. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/data.h"

/* Moves the bytes from offset `from` up to `size` so that they start at offset `to`, and returns
 * the block, grown or shrunk to fit. The block must have been allocated for `size` bytes, or
 * returned by this function. */
static inline void *block_shift(void *block, size_t size, size_t from, size_t to) {
    if (from == to) return block;
    size_t new_size = size - from + to;
    uint8_t *bytes = block;
    if (to > from && new_size > mem_good_size(size)) bytes = data_realloc(bytes, new_size);
    memmove(bytes + to, bytes + from, size - from);
    if (to < from && mem_good_size(new_size) < size) bytes = data_realloc(bytes, new_size);
    return bytes;
}
