#include "engine/struct/item_table.h"

#include <assert.h>

#include "base/data.h"
#include "engine/struct/arena.h"
#include "engine/struct/item_version.h"
#include "engine/struct/pool.h"

/* A pool has a part-filled slab for each size of item, so it pays only for many items. The gap
 * between the two keeps a table from moving back and forth. */
enum { POOLED_FROM = 32 * 1024, POOLED_DOWN_TO = 8 * 1024 };
enum { ARENA_FROM = 100, ARENA_ITEM_MAX = 128 };

static struct pool *new_pool(void) {
    struct pool *pool = data_alloc(sizeof *pool);
    pool_init_for_elements(pool);
    return pool;
}

static bool is_in_arena(const struct item_table *t, size_t size) {
    return t->arena && size <= ARENA_ITEM_MAX;
}

static bool is_on_heap(const struct item_table *t, size_t size) {
    return !t->pool && !is_in_arena(t, size);
}

/* All but the items on the heap. */
static void free_storage(const struct item_table *t) {
    if (t->pool) pool_clear(t->pool);
    data_free(t->pool);
    if (t->arena) arena_clear(t->arena);
    data_free(t->arena);
}

struct item_table *item_table_new(const struct item_type *type, const struct hash_secret *secret,
                                  size_t expected) {
    struct item_table *t = data_zalloc(sizeof *t);
    table_init_for_data(&t->table, &type->table, secret);
    if (expected > 0) table_reserve(&t->table, expected, 0);
    if (expected >= POOLED_FROM)
        t->pool = new_pool();
    else if (expected >= ARENA_FROM)
        t->arena = data_zalloc(sizeof *t->arena);
    return t;
}

void item_table_free(struct item_table *t) {
    assert(!t->version);
    struct table_iterator at = {0};
    for (void *item; t->heap_bytes > 0 && (item = table_next(&t->table, &at));)
        if (!t->arena || is_on_heap(t, item_table_type(t)->size(item))) data_free(item);
    table_clear(&t->table, NULL);
    free_storage(t);
    data_free(t);
}

size_t item_table_memory(const struct item_table *t) {
    size_t items = t->pool ? data_size(t->pool) + pool_memory(t->pool) : t->heap_bytes;
    if (t->arena) items += data_size(t->arena) + t->arena->held_bytes;
    return data_size(t) + table_memory(&t->table) + items;
}

void *item_table_alloc(struct item_table *t, size_t size) {
    if (t->pool) return pool_alloc(t->pool, size);
    if (is_in_arena(t, size)) return arena_alloc(t->arena, size);
    t->heap_bytes += mem_good_size(size);
    return data_alloc(size);
}

static void *copy_item(struct item_table *t, struct slice bytes) {
    void *item = item_table_alloc(t, bytes.size);
    slice_copy(item, bytes);
    return item;
}

static struct table_slot slot_of(const struct item_table *t, const void *item, uint64_t hash) {
    struct table_slot slot;
    const void *found = table_find(&t->table, t->table.type->key(item), hash, &slot);
    assert(found == item);
    return slot;
}

/* Points the table at `to`, a copy of the item `from`. */
static void follow_item(void *context, void *from, void *to) {
    struct item_table *t = context;
    table_replace(slot_of(t, from, table_hash(&t->table, t->table.type->key(from))), to);
    if (item_table_type(t)->moved) item_table_type(t)->moved(t->owner, from, to);
}

/* Moves every item to `pool`, or with NULL to the heap. */
static void rehouse(struct item_table *t, struct pool *pool) {
    const struct item_table old = *t;
    *t = (struct item_table){
        .table = old.table, .pool = pool, .owner = old.owner, .version = old.version};
    struct table_iterator at = {0};
    for (void *item; (item = table_next(&t->table, &at));) {
        struct slice bytes = item_table_bytes(t, item);
        if (!pool && is_on_heap(&old, bytes.size)) {
            t->heap_bytes += mem_good_size(bytes.size);
            continue;
        }
        follow_item(t, item, copy_item(t, bytes));
        if (is_on_heap(&old, bytes.size)) data_free(item);
    }
    free_storage(&old);
}

/* Frees an item that the table no longer points at. Follow with tidy. */
static void release(struct item_table *t, void *item) {
    size_t size = item_table_type(t)->size(item);
    if (t->pool) {
        pool_free(t->pool, item, size);
        t->freed_bytes += pool_room(size);
    } else if (is_in_arena(t, size)) {
        t->freed_bytes += size;
    } else {
        t->heap_bytes -= mem_good_size(size);
        data_free(item);
    }
}

static void tidy(struct item_table *t) {
    if (t->pool && t->table.count < POOLED_DOWN_TO) rehouse(t, NULL);
    if (t->arena && t->freed_bytes > t->arena->held_bytes / 4) rehouse(t, NULL);
    if (!t->pool) return;
    /* Two tries for each slab's worth that is freed keep up, and bound the cost of failed tries. */
    for (; t->freed_bytes >= SLAB_SIZE / 2; t->freed_bytes -= SLAB_SIZE / 2) {
        if (t->pool->used_bytes < t->pool->held_bytes / 2 && pool_compact(t->pool, follow_item, t))
            continue;
        t->freed_bytes = 0;
        return;
    }
}

void item_table_insert(struct item_table *t, void *item, uint64_t hash) {
    if (UNLIKELY(t->version)) item_version_note(t, item, hash, ITEM_ADDED);
    table_insert(&t->table, item, hash);
    if (UNLIKELY(!item_table_stays_put(t, 0))) rehouse(t, new_pool());
}

void item_table_insert_copy(struct item_table *t, const void *item, uint64_t hash) {
    item_table_insert(t, copy_item(t, item_table_bytes(t, item)), hash);
}

void item_table_begin_edit(struct item_table *t, const void *item, uint64_t hash) {
    if (UNLIKELY(t->version)) item_version_note(t, item, hash, ITEM_EDITED);
}

bool item_table_stays_put(const struct item_table *t, size_t count) {
    return t->pool || t->table.count + count < POOLED_FROM;
}

void item_table_replace(struct item_table *t, struct table_slot slot, void *old, void *item) {
    table_replace(slot, item);
    release(t, old);
    tidy(t);
}

bool item_table_remove(struct item_table *t, struct slice key, uint64_t hash) {
    void *item = table_take(&t->table, key, hash);
    if (!item) return false;
    if (UNLIKELY(t->version)) item_version_note(t, item, hash, ITEM_REMOVED);
    release(t, item);
    tidy(t);
    return true;
}

void item_table_remove_items(struct item_table *t, void *const *items, size_t count) {
    for (size_t first = 0; first < count; first += ITEM_TABLE_BATCH) {
        size_t taken = MIN(count - first, (size_t)ITEM_TABLE_BATCH);
        uint64_t hashes[ITEM_TABLE_BATCH];
        for (size_t i = 0; i < taken; i++) {
            hashes[i] = table_hash(&t->table, t->table.type->key(items[first + i]));
            table_prefetch_bucket(&t->table, hashes[i]);
        }
        for (size_t i = 0; i < taken; i++) {
            if (UNLIKELY(t->version))
                item_version_note(t, items[first + i], hashes[i], ITEM_REMOVED);
            table_remove(&t->table, slot_of(t, items[first + i], hashes[i]), hashes[i]);
            release(t, items[first + i]);
        }
    }
    tidy(t);
}

struct item_table *item_table_copy(const struct item_table *t, const struct hash_secret *secret) {
    struct item_table *copy = item_table_new(item_table_type(t), secret, t->table.count);
    struct table_iterator at = {0};
    for (const void *item; (item = table_next(&t->table, &at));) {
        uint64_t hash = table_hash(&copy->table, t->table.type->key(item));
        item_table_insert_copy(copy, item, hash);
    }
    return copy;
}

void item_table_prefetch(const struct item_table *t, const struct slice *keys, size_t count,
                         size_t step) {
    assert(count <= ITEM_TABLE_BATCH);
    if (!t->pool) return; /* It is small enough to stay in the cache. */
    uint64_t hashes[ITEM_TABLE_BATCH];
    for (size_t i = 0; i < count; i++) {
        hashes[i] = table_hash(&t->table, keys[i * step]);
        table_prefetch_bucket(&t->table, hashes[i]);
    }
    for (size_t i = 0; i < count; i++) table_prefetch_item(&t->table, hashes[i]);
}

size_t item_table_save(const struct item_table *t, struct table_iterator *at, size_t budget,
                       struct buffer *out) {
    size_t start = out->size, count = 0;
    for (const void *item; (item = table_next(&t->table, at));) {
        buffer_append(out, item_table_bytes(t, item));
        count++;
        if (out->size - start >= budget) break;
    }
    return count;
}

bool item_table_load(struct item_table *t, struct cursor *in) {
    while (in->left > 0) {
        struct slice items[ITEM_TABLE_BATCH];
        uint64_t hashes[ITEM_TABLE_BATCH];
        size_t count = 0;
        for (; count < ITEM_TABLE_BATCH && in->left > 0; count++) {
            const uint8_t *item = in->next;
            item_table_type(t)->check(in);
            if (in->failed) return false;
            items[count] = slice_make(item, (size_t)(in->next - item));
            hashes[count] = table_hash(&t->table, t->table.type->key(item));
            table_prefetch_bucket(&t->table, hashes[count]);
        }
        for (size_t i = 0; i < count; i++) {
            if (table_find(&t->table, t->table.type->key(items[i].data), hashes[i], NULL))
                return false;
            item_table_insert(t, copy_item(t, items[i]), hashes[i]);
        }
    }
    return !in->failed;
}
