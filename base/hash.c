#include "base/hash.h"

#define XXH_INLINE_ALL /* A call into the shared library costs as much as hashing a key. */
#include <xxhash.h>

uint64_t hash_keyed(const struct hash_secret *secret, struct slice bytes) {
    return XXH3_64bits_withSecret(bytes.data, bytes.size, secret->bytes, sizeof secret->bytes);
}
