/* Apart from hash.c, which inlines xxHash for short keys. Long inputs gain more from the shared
 * library's vector code, which it chooses at run time. */
#include <xxhash.h>
#ifdef __x86_64__
#include <xxh_x86dispatch.h>
#endif

#include "base/hash.h"

uint64_t hash_checksum(uint64_t salt, struct slice bytes) {
    return XXH3_64bits_withSeed(bytes.data, bytes.size, salt);
}
