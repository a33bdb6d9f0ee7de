#include "engine/client/read_keys.h"

#include "base/alloc.h"

static struct slice name_of(const void *key) {
    return read_key_name(key);
}

static const struct table_type read_key_type = {.key = name_of};

void read_keys_init(struct read_keys *keys, const struct hash_secret *secret) {
    keys->id_count = 0;
    table_init(&keys->table, &read_key_type, secret);
}

static struct read_key *read_key_new(struct slice name, uint32_t capacity) {
    struct read_key *key = mem_alloc(sizeof *key + capacity * sizeof *key->ids + name.size);
    *key = (struct read_key){.capacity = capacity, .name_size = name.size};
    slice_copy((uint8_t *)(key->ids + capacity), name);
    return key;
}

/* Of the first id that is not below `id`. */
static size_t place_of(const struct read_key *key, uint64_t id) {
    size_t low = 0, high = key->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (key->ids[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns a copy, without the ids of no more use, and with room for as many again. */
static struct read_key *make_room(struct read_keys *keys, struct read_key *full,
                                  const struct table *readers) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < full->count; i++)
        if (table_get(readers, slice_make(&full->ids[i], sizeof *full->ids)))
            full->ids[kept++] = full->ids[i];
    keys->id_count -= full->count - kept;
    struct read_key *key = read_key_new(read_key_name(full), MAX(2 * kept, 1u));
    key->count = kept;
    memcpy(key->ids, full->ids, kept * sizeof *key->ids);
    mem_free(full);
    return key;
}

void read_keys_add(struct read_keys *keys, struct slice name, uint64_t id,
                   const struct table *readers) {
    uint64_t hash = table_hash(&keys->table, name);
    struct table_slot slot;
    struct read_key *key = table_find(&keys->table, name, hash, &slot);
    if (!key) {
        key = read_key_new(name, 1);
        slot = table_insert(&keys->table, key, hash);
    }
    size_t place = place_of(key, id);
    if (place < key->count && key->ids[place] == id) return;
    if (key->count == key->capacity) {
        key = make_room(keys, key, readers);
        table_replace(slot, key);
        place = place_of(key, id);
    }
    memmove(key->ids + place + 1, key->ids + place, (key->count - place) * sizeof *key->ids);
    key->ids[place] = id;
    key->count++;
    keys->id_count++;
}

struct read_key *read_keys_take(struct read_keys *keys, struct slice name) {
    if (keys->table.count == 0) return NULL;
    struct read_key *key = table_take(&keys->table, name, table_hash(&keys->table, name));
    if (key) keys->id_count -= key->count;
    return key;
}

void *read_keys_take_all(struct read_keys *keys) {
    struct table *garbage = mem_alloc(sizeof *garbage);
    *garbage = keys->table;
    read_keys_init(keys, garbage->secret);
    return garbage;
}

void read_keys_free_garbage(void *garbage) {
    table_clear(garbage, mem_free);
    mem_free(garbage);
}
