/* Which clients have read which keys, for CLIENT TRACKING. Clients go by their ids, so one that
 * leaves costs nothing at the time: its id is dropped when a key's list would have to grow. */
#pragma once

#include "engine/struct/table.h"

struct read_key {
    uint32_t count, capacity;
    size_t name_size;
    uint64_t ids[]; /* `count` in rising order; after `capacity` of them comes the name */
};

struct read_keys {
    struct table table;
    size_t id_count;
};

static inline struct slice read_key_name(const struct read_key *key) {
    return slice_make(key->ids + key->capacity, key->name_size);
}

void read_keys_init(struct read_keys *keys, const struct hash_secret *secret);
/* `readers` has an item for each id that is still of use, with its eight bytes as the key. */
void read_keys_add(struct read_keys *keys, struct slice name, uint64_t id,
                   const struct table *readers);
/* Removes the key, which the caller frees with mem_free. NULL if nobody has read it. */
struct read_key *read_keys_take(struct read_keys *keys, struct slice name);
/* Empties `keys`. What it held is freed by read_keys_free_garbage, on any thread. */
void *read_keys_take_all(struct read_keys *keys);
void read_keys_free_garbage(void *garbage);
