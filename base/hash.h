/* XXH3: keyed by a secret for tables, so that a client cannot choose keys that collide; seeded for
 * checksums. */
#pragma once

#include "base/slice.h"

/* Random bytes, chosen once for a data folder. Checkpoints are ordered by the hashes it gives. */
struct hash_secret {
    uint8_t bytes[192];
};

uint64_t hash_keyed(const struct hash_secret *secret, struct slice bytes);
uint64_t hash_checksum(uint64_t salt, struct slice bytes);
