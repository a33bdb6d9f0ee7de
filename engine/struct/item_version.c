#include "engine/struct/item_version.h"

#include <assert.h>

enum {
    STEP_ITEMS_MAX = 256,
    PASSED_MAX = 4096, /* items that a chunk passes over before it ends early */
};

struct item_version {
    struct version base;
    struct item_table *live;
    struct item_table *old;     /* items of the cut that have changed or gone */
    struct item_table *skipped; /* the keys of live items that are new, changed or saved */
    uint64_t position;          /* All before it has been saved. */
    size_t left, item_size;     /* how many items are still to save, and their mean size */

    struct buffer *out; /* These two are of the chunk at hand. */
    size_t passed;
};

static struct slice skipped_key(const void *item) {
    return load_sized(item);
}

static size_t skipped_size(const void *item) {
    size_t size = skipped_key(item).size;
    return varint_size(size) + size;
}

static const struct item_type skipped_type = {.table = {.key = skipped_key}, .size = skipped_size};

static void skip(struct item_version *v, struct slice key, uint64_t hash) {
    uint8_t *item = item_table_alloc(v->skipped, varint_size(key.size) + key.size);
    store_sized(item, key);
    item_table_insert(v->skipped, item, hash);
}

void item_version_note(struct item_table *t, const void *item, uint64_t hash,
                       enum item_change change) {
    struct item_version *v = (struct item_version *)t->version;
    if (table_position(hash) < v->position) return;
    int64_t *account = data_charge_to(v->base.account);
    struct slice key = t->table.type->key(item);
    if (change == ITEM_ADDED) {
        skip(v, key, hash);
    } else if (!table_find(&v->skipped->table, key, hash, NULL)) {
        item_table_insert_copy(v->old, item, hash);
        if (change == ITEM_EDITED) skip(v, key, hash);
    } else if (change == ITEM_REMOVED) {
        item_table_remove(v->skipped, key, hash);
    }
    data_charge_to(account);
}

static void visit_old(void *context, void *item, uint64_t hash) {
    (void)hash;
    struct item_version *v = context;
    buffer_append(v->out, item_table_bytes(v->live, item));
    v->left--;
}

static void visit_live(void *context, void *item, uint64_t hash) {
    struct item_version *v = context;
    if (table_find(&v->skipped->table, v->live->table.type->key(item), hash, NULL))
        v->passed++;
    else
        visit_old(v, item, hash);
}

static bool save(struct version *base, size_t budget, struct buffer *out) {
    struct item_version *v = (struct item_version *)base;
    size_t start = out->size, step = MAX(MIN(budget / v->item_size, (size_t)STEP_ITEMS_MAX), 1);
    v->out = out;
    v->passed = 0;
    while (v->left > 0 &&
           (out->size == start || (out->size - start < budget && v->passed < PASSED_MAX))) {
        assert(v->position < TABLE_END);
        uint64_t to = MIN(table_range_end(&v->live->table, v->position, step),
                          table_range_end(&v->old->table, v->position, step));
        table_scan_range(&v->old->table, v->position, to, visit_old, v);
        table_scan_range(&v->live->table, v->position, to, visit_live, v);
        v->position = to;
    }
    return v->left == 0;
}

static void free_version(struct version *base) {
    struct item_version *v = (struct item_version *)base;
    v->live->version = NULL;
    item_table_free(v->old);
    item_table_free(v->skipped);
    data_free(v);
}

static const struct version_type type = {.save = save, .free = free_version};

struct version *item_version_new(struct item_table *t, struct table_iterator at, size_t saved) {
    const struct table *table = &t->table;
    struct item_version *v = data_alloc(sizeof *v);
    *v = (struct item_version){.base = version_make(&type),
                               .live = t,
                               .old = item_table_new(item_table_type(t), table->secret, 0),
                               .skipped = item_table_new(&skipped_type, table->secret, 0),
                               .position = (uint64_t)at.row << (32 - table->depth),
                               .left = table->count - saved,
                               .item_size = item_table_memory(t) / table->count + 1};
    /* Items within a segment are not in order of position, so the segment that the save had reached
     * is walked again from its start. */
    struct table_iterator it = {.row = at.row};
    while (it.bucket != at.bucket || it.index != at.index) {
        struct slice key = table->type->key(table_next(table, &it));
        skip(v, key, table_hash(table, key));
    }
    return t->version = &v->base;
}
