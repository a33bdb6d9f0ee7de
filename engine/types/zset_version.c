#include "engine/types/zset_version.h"

#include <assert.h>

enum { PASSED_MAX = 4096 }; /* new entries that a chunk passes over before it ends early */

struct zset_version {
    struct version base;
    struct value live, added, gone; /* all trees */
    struct rank_item *last;         /* a copy of the last entry saved */
    size_t left;
};

static void set_last(struct zset_version *v, struct zset_entry entry) {
    data_free(v->last);
    v->last = rank_item_init(data_alloc(rank_item_size(entry.member)), entry.score, entry.member);
}

static void add_if_unsaved(struct zset_version *v, struct value *to, struct zset_entry entry) {
    if (!zset_entry_precedes(zset_item_entry(v->last), entry)) return;
    struct zset_tree *tree = to->object;
    zset_tree_insert(tree, entry, table_hash(&tree->members->table, entry.member));
}

void zset_version_note_added(struct zset_tree *t, struct zset_entry entry) {
    struct zset_version *v = (struct zset_version *)t->version;
    int64_t *account = data_charge_to(v->base.account);
    add_if_unsaved(v, &v->added, entry);
    data_charge_to(account);
}

void zset_version_note_removed(struct zset_tree *t, struct zset_entry entry) {
    struct zset_version *v = (struct zset_version *)t->version;
    int64_t *account = data_charge_to(v->base.account);
    if (!zset_remove(&v->added, entry.member)) add_if_unsaved(v, &v->gone, entry);
    data_charge_to(account);
}

static struct zset_entry entry_at(const struct value *zset, size_t rank) {
    struct rank_item *item;
    rank_tree_read(&((const struct zset_tree *)zset->object)->order, rank, 1, &item);
    return zset_item_entry(item);
}

static size_t first_unsaved_rank(const struct zset_version *v, const struct value *zset) {
    const struct zset_tree *tree = zset->object;
    return rank_tree_count_below(&tree->order, v->last->score, rank_item_member(v->last), true);
}

/* How many live entries in a row, from these ranks on, are added ones. */
static size_t count_added_run(const struct zset_version *v, size_t live_rank, size_t added_rank) {
    size_t low = 0, high = zset_count(&v->added) - added_rank;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (slice_equal(entry_at(&v->live, live_rank + middle).member,
                        entry_at(&v->added, added_rank + middle).member))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* One of the three sets, with its next entry at hand. */
struct source {
    struct zset_iterator it;
    struct zset_entry entry;
    bool has_entry;
};

static void advance(struct source *s) {
    s->has_entry = zset_next(&s->it, &s->entry);
}

static void start_at(struct source *s, const struct value *zset, size_t rank) {
    zset_iterate(&s->it, zset, rank, zset_count(zset) - rank, false);
    advance(s);
}

static bool save(struct version *base, size_t budget, struct buffer *out) {
    struct zset_version *v = (struct zset_version *)base;
    size_t live_rank = first_unsaved_rank(v, &v->live);
    size_t added_rank = first_unsaved_rank(v, &v->added);
    size_t run = count_added_run(v, live_rank, added_rank), start = out->size, passed = 0;
    struct source live, added, gone;
    start_at(&live, &v->live, live_rank + run);
    start_at(&added, &v->added, added_rank + run);
    start_at(&gone, &v->gone, first_unsaved_rank(v, &v->gone));

    struct zset_entry last = {0};
    do {
        if (added.has_entry && slice_equal(live.entry.member, added.entry.member)) {
            advance(&live);
            advance(&added);
            passed++;
            continue;
        }
        bool has_gone =
            gone.has_entry && (!live.has_entry || zset_entry_precedes(gone.entry, live.entry));
        struct source *next = has_gone ? &gone : &live;
        assert(next->has_entry);
        last = next->entry;
        zset_save_entry(last, out);
        advance(next);
        v->left--;
    } while (v->left > 0 && out->size - start < budget && passed < PASSED_MAX);
    set_last(v, last);
    return v->left == 0;
}

static void free_version(struct version *base) {
    struct zset_version *v = (struct zset_version *)base;
    ((struct zset_tree *)v->live.object)->version = NULL;
    value_free(&v->added);
    value_free(&v->gone);
    data_free(v->last);
    data_free(v);
}

static const struct version_type type = {.save = save, .free = free_version};

struct version *zset_version_new(const struct value *zset, const struct save_cursor *at) {
    struct zset_tree *tree = zset->object;
    const struct value_env env = {.secret = tree->members->table.secret};
    struct zset_version *v = data_alloc(sizeof *v);
    *v = (struct zset_version){.base = version_make(&type),
                               .live = *zset,
                               .added = zset_new_tree(0, &env),
                               .gone = zset_new_tree(0, &env),
                               .left = zset_count(zset) - at->done};
    set_last(v, entry_at(zset, at->done - 1));
    return tree->version = &v->base;
}
