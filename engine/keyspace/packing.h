/* Packs cold strings when memory is short, and unpacks those that are edited or turn hot.
 *
 * Neither is a change to the key: nothing is logged, no one is told, and the access bits stay. The
 * value's object is replaced, so any other `struct key` for the same key goes stale. */
#pragma once

#include "engine/core/state.h"
#include "engine/keyspace/db.h"

/* Strings are packed while the data is over this. It lies a little under `maxmemory`, so that
 * packing has a start on a fast writer, and hot strings have room to be unpacked in. */
static inline size_t packing_threshold(const struct engine *engine) {
    return (size_t)(engine->settings.maxmemory - engine->settings.maxmemory / 16);
}

/* Packs until `wanted` bytes are saved, about `budget` bytes have been read, or nothing is left to
 * look at. Returns the bytes saved. Only between commands. */
size_t packing_pack_cold(struct engine *engine, size_t wanted, size_t budget);
/* Unpacks hot strings that fit in `room` more bytes, until it has written about `budget`. */
void packing_unpack_hot(struct engine *engine, size_t room, size_t budget);
/* For a key that holds a packed string. */
void packing_unpack_key(struct engine *engine, struct key *key);
