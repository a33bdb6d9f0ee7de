#include "engine/client/broadcast.h"

#include <stdlib.h>

#include "base/alloc.h"

struct prefix_length {
    size_t size, member_count;
};

static struct slice name_of(const void *key) {
    return changed_key_name(key);
}

static const struct table_type changed_key_type = {.key = name_of};

void broadcast_init(struct broadcast *b, const struct hash_secret *secret) {
    *b = (struct broadcast){.prefixes = waiter_indexes_new(1, secret)};
    table_init(&b->changed, &changed_key_type, secret);
}

void broadcast_free(struct broadcast *b) {
    waiter_indexes_free(b->prefixes, 1);
    buffer_free(&b->lengths);
    table_clear(&b->changed, mem_free);
}

/* Adds it if it is new. */
static struct prefix_length *length_of(struct broadcast *b, size_t size) {
    struct prefix_length *lengths = ARRAY_ITEMS(&b->lengths, struct prefix_length);
    for (size_t i = 0; i < ARRAY_COUNT(&b->lengths, struct prefix_length); i++)
        if (lengths[i].size == size) return &lengths[i];
    struct prefix_length *added = ARRAY_PUSH(&b->lengths, struct prefix_length);
    *added = (struct prefix_length){.size = size};
    return added;
}

void broadcast_join(struct broadcast *b, struct slice prefix, struct client *client,
                    struct link *memberships) {
    if (waiters_join(b->prefixes, prefix, client, memberships))
        length_of(b, prefix.size)->member_count++;
}

void broadcast_leave_all(struct broadcast *b, struct link *memberships) {
    for (struct link *at = memberships->next; at != memberships; at = at->next) {
        struct prefix_length *length = length_of(b, MEMBER_OF_CLIENT(at)->waiters->name_size);
        if (--length->member_count) continue;
        b->lengths.size -= sizeof *length;
        memmove(length, b->lengths.data + b->lengths.size, sizeof *length);
    }
    waiters_leave_all(memberships);
}

/* Each prefix of `key` in turn, and then NULL. Start with `*at` as 0. */
static const struct waiters *next_prefix(const struct broadcast *b, struct slice key, size_t *at) {
    while (*at < ARRAY_COUNT(&b->lengths, struct prefix_length)) {
        size_t size = ARRAY_ITEMS(&b->lengths, struct prefix_length)[(*at)++].size;
        const struct waiters *prefix =
            size <= key.size ? waiters_find(b->prefixes, slice_prefix(key, size)) : NULL;
        if (prefix) return prefix;
    }
    return NULL;
}

void broadcast_note_change(struct broadcast *b, struct slice key, uint64_t by_id) {
    if (!next_prefix(b, key, &(size_t){0})) return;
    uint64_t hash = table_hash(&b->changed, key);
    struct changed_key *changed = table_find(&b->changed, key, hash, NULL);
    if (!changed) {
        changed = mem_alloc(sizeof *changed + key.size);
        changed->name_size = key.size;
        slice_copy(changed->name, key);
        table_insert(&b->changed, changed, hash);
    }
    changed->by_id = by_id;
}

static int by_prefix_and_key(const void *left, const void *right) {
    const struct prefix_match *a = left, *b = right;
    if (a->prefix != b->prefix)
        return slice_compare(waiters_name(a->prefix), waiters_name(b->prefix));
    return slice_compare(changed_key_name(a->key), changed_key_name(b->key));
}

void broadcast_flush(struct broadcast *b, broadcast_sender *send) {
    if (b->changed.count == 0) return;
    struct buffer list = {0};
    struct table_iterator it = {0};
    for (const struct changed_key *key; (key = table_next(&b->changed, &it));) {
        size_t at = 0;
        for (const struct waiters *prefix; (prefix = next_prefix(b, changed_key_name(key), &at));)
            *ARRAY_PUSH(&list, struct prefix_match) = (struct prefix_match){prefix, key};
    }
    struct prefix_match *matches = ARRAY_ITEMS(&list, struct prefix_match);
    size_t count = ARRAY_COUNT(&list, struct prefix_match);
    if (count > 1) qsort(matches, count, sizeof *matches, by_prefix_and_key);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && matches[end].prefix == matches[first].prefix) end++;
        send(matches + first, end - first);
    }
    buffer_free(&list);
    table_clear(&b->changed, mem_free);
}
