/* Compresses into LZF, the format of Redis's packed strings. liblzf unpacks it, but packs a byte at
 * a time, which would be most of the work of a dump. LZF is a run of
 *
 *   000nnnnn                      n + 1 bytes follow, as they are
 *   lllddddd dddddddd             l + 2 bytes repeat from d + 1 bytes back, for l of 1 to 6
 *   111ddddd llllllll dddddddd    l + 9 bytes do
 *
 * So texts that are packed apart can be joined. */
#pragma once

#include "base/slice.h"

/* The room that lzf_pack needs, which is more than it leaves used. */
static inline size_t lzf_pack_room(size_t size) {
    return size + size / 16 + 64;
}

/* Returns the end of what it wrote. */
uint8_t *lzf_pack(uint8_t *to, struct slice text);
