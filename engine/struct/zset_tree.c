#include "engine/struct/zset_tree.h"

#include <assert.h>

#include "base/data.h"
#include "engine/struct/radix.h"

static struct slice item_key(const void *item) {
    return rank_item_member(item);
}

static size_t item_size(const void *item) {
    return rank_item_size(rank_item_member(item));
}

static void item_moved(void *owner, const void *from, void *to) {
    struct rank_tree *order = owner;
    bool is_draft = order->count == 0;
    if (!is_draft) rank_tree_replace(order, from, to);
}

static const struct item_type member_type = {
    .table = {.key = item_key}, .size = item_size, .moved = item_moved};

struct zset_tree *zset_tree_new(const struct hash_secret *secret, size_t expected) {
    struct zset_tree *t = data_zalloc(sizeof *t);
    t->members = item_table_new(&member_type, secret, expected);
    t->members->owner = &t->order;
    return t;
}

void zset_tree_free(struct zset_tree *t) {
    assert(!t->version);
    rank_tree_clear(&t->order);
    item_table_free(t->members);
    data_free(t);
}

size_t zset_tree_memory(const struct zset_tree *t) {
    return data_size(t) + t->order.memory + item_table_memory(t->members);
}

static struct rank_item *new_item(struct zset_tree *t, struct zset_entry entry) {
    return rank_item_init(item_table_alloc(t->members, rank_item_size(entry.member)), entry.score,
                          entry.member);
}

void zset_tree_insert(struct zset_tree *t, struct zset_entry entry, uint64_t hash) {
    struct rank_item *item = new_item(t, entry);
    rank_tree_insert(&t->order, item); /* First, since the table may move it. */
    item_table_insert(t->members, item, hash);
}

static bool follow_in_order(const struct zset_tree *t, const struct zset_entry *entries,
                            size_t count) {
    for (size_t i = 1; i < count; i++)
        if (!zset_entry_precedes(entries[i - 1], entries[i])) return false;
    if (t->order.count == 0 || count == 0) return true;
    struct rank_item *last;
    rank_tree_read(&t->order, t->order.count - 1, 1, &last);
    return zset_entry_precedes(zset_item_entry(last), entries[0]);
}

bool zset_tree_append(struct zset_tree *t, const struct zset_entry *entries, size_t count) {
    const struct table *table = &t->members->table;
    uint64_t hashes[ZSET_BATCH];
    for (size_t i = 0; i < count; i++) {
        hashes[i] = table_hash(table, entries[i].member);
        table_prefetch_bucket(table, hashes[i]);
    }
    if (!follow_in_order(t, entries, count)) return false;

    struct rank_item *waiting[ZSET_BATCH]; /* for the tree */
    bool can_wait = item_table_stays_put(t->members, count);
    size_t waiting_count = 0, done = 0;
    for (; done < count && !table_find(table, entries[done].member, hashes[done], NULL); done++) {
        struct rank_item *item = new_item(t, entries[done]);
        if (can_wait)
            waiting[waiting_count++] = item;
        else
            rank_tree_append(&t->order, &item, 1);
        item_table_insert(t->members, item, hashes[done]);
    }
    if (waiting_count > 0) rank_tree_append(&t->order, waiting, waiting_count);
    return done == count;
}

void zset_tree_rescore(struct zset_tree *t, struct rank_item *item, double score) {
    rank_tree_remove(&t->order, item);
    item->score = score;
    rank_tree_insert(&t->order, item);
}

void zset_tree_remove(struct zset_tree *t, struct rank_item *item, uint64_t hash) {
    rank_tree_remove(&t->order, item);
    item_table_remove(t->members, rank_item_member(item), hash);
}

void zset_tree_remove_range(struct zset_tree *t, size_t rank, size_t count) {
    for (size_t taken; (taken = MIN(count, ZSET_BATCH)) > 0; count -= taken) {
        struct rank_item *items[ZSET_BATCH];
        void *gone[ZSET_BATCH];
        rank_tree_read(&t->order, rank, taken, items);
        rank_tree_remove_range(&t->order, rank, taken);
        for (size_t i = 0; i < taken; i++) gone[i] = items[i];
        item_table_remove_items(t->members, gone, taken);
    }
}

void zset_tree_draft(struct zset_tree *t, struct zset_entry entry, uint64_t hash) {
    item_table_insert(t->members, new_item(t, entry), hash);
}

void zset_tree_finish_draft(struct zset_tree *t) {
    const struct table *table = &t->members->table;
    struct radix_item *sorted = mem_alloc(table->count * sizeof *sorted), *next = sorted;
    struct table_iterator at = {0};
    void *found[4 * ZSET_BATCH];
    for (size_t count; (count = table_next_many(table, &at, found, COUNT_OF(found))) > 0;)
        for (size_t i = 0; i < count; i++)
            *next++ = (struct radix_item){double_to_ordered(((struct rank_item *)found[i])->score),
                                          found[i]};
    radix_sort(sorted, table->count, table->count, (struct radix_order){.text = item_key});

    for (size_t first = 0; first < table->count; first += COUNT_OF(found)) {
        struct rank_item *items[COUNT_OF(found)];
        size_t count = MIN(table->count - first, COUNT_OF(items));
        for (size_t i = 0; i < count; i++) {
            items[i] = sorted[first + i].thing;
            PREFETCH(items[i]);
        }
        rank_tree_append(&t->order, items, count);
    }
    mem_free(sorted);
}
