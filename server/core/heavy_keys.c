#include "server/core/heavy_keys.h"

#include <stdlib.h>

#include "base/alloc.h"

enum { KEYS_MAX = 4096, NAME_BYTES_MAX = 16 * 1024 * 1024 };

static struct slice name_of(const void *item) {
    const struct heavy_key *key = item;
    return slice_make(key->name, key->name_size);
}

static const struct table_type heavy_key_type = {.key = name_of};

void heavy_keys_init(struct heavy_keys *h, const struct hash_secret *secret) {
    h->name_bytes = 0;
    table_init(&h->table, &heavy_key_type, secret);
}

void heavy_keys_free(struct heavy_keys *h) {
    table_clear(&h->table, mem_free);
}

static int by_credit(const void *left, const void *right) {
    const struct heavy_key *a = *(struct heavy_key *const *)left,
                           *b = *(struct heavy_key *const *)right;
    return (a->credit > b->credit) - (a->credit < b->credit);
}

static int by_falling_total(const void *left, const void *right) {
    const struct heavy_key *a = *(struct heavy_key *const *)left,
                           *b = *(struct heavy_key *const *)right;
    if (a->total != b->total) return a->total > b->total ? -1 : 1;
    return slice_compare(name_of(a), name_of(b));
}

static void list_sorted(const struct heavy_keys *h, int (*order)(const void *, const void *),
                        struct buffer *list) {
    struct table_iterator it = {0};
    for (struct heavy_key *key; (key = table_next(&h->table, &it));)
        *ARRAY_PUSH(list, struct heavy_key *) = key;
    if (list->size) qsort(list->data, h->table.count, sizeof(struct heavy_key *), order);
}

static void drop_lighter_half(struct heavy_keys *h) {
    struct buffer list = {0};
    list_sorted(h, by_credit, &list);
    struct heavy_key **keys = ARRAY_ITEMS(&list, struct heavy_key *);
    size_t count = h->table.count;
    uint64_t median = keys[(count - 1) / 2]->credit;
    for (size_t i = 0; i < count; i++) {
        struct heavy_key *key = keys[i];
        key->credit -= MIN(key->credit, median);
        if (key->credit) continue;
        table_take(&h->table, name_of(key), table_hash(&h->table, name_of(key)));
        h->name_bytes -= key->name_size;
        mem_free(key);
    }
    buffer_free(&list);
}

void heavy_keys_add(struct heavy_keys *h, struct slice name, uint64_t weight) {
    uint64_t hash = table_hash(&h->table, name);
    struct heavy_key *key = table_find(&h->table, name, hash, NULL);
    if (!key) {
        while (h->table.count >= KEYS_MAX || h->name_bytes > NAME_BYTES_MAX) drop_lighter_half(h);
        key = mem_alloc(sizeof *key + name.size);
        *key = (struct heavy_key){.name_size = name.size};
        slice_copy(key->name, name);
        table_insert(&h->table, key, hash);
        h->name_bytes += name.size;
    }
    key->total += weight;
    key->credit += weight;
}

void heavy_keys_rank(const struct heavy_keys *h, struct buffer *list) {
    list_sorted(h, by_falling_total, list);
}
