#include "engine/types/zset_value.h"

#include <assert.h>
#include <math.h>

#include "base/data.h"
#include "engine/types/collection.h"
#include "engine/types/zset_version.h"

static bool is_packed(const struct value *zset) {
    return zset->encoding == ZSET_LISTPACK;
}

static struct zset_tree *tree_of(const struct value *zset) {
    return zset->object;
}

static struct version *zset_version(const struct value *zset) {
    return is_packed(zset) ? NULL : tree_of(zset)->version;
}

static struct value packed_value(struct listpack *lp) {
    return (struct value){.object = lp, .type = TYPE_ZSET, .encoding = ZSET_LISTPACK};
}

static bool count_fits_listpack(size_t count, const struct value_env *env) {
    return count <= (size_t)env->settings->zset_max_listpack_entries;
}

static bool member_fits_listpack(const struct listpack *lp, struct slice member,
                                 const struct value_env *env) {
    return member.size <= (size_t)env->settings->zset_max_listpack_value &&
           collection_has_room(lp, member.size);
}

struct value zset_new_tree(size_t expected, const struct value_env *env) {
    return (struct value){
        .object = zset_tree_new(env->secret, expected), .type = TYPE_ZSET, .encoding = ZSET_TREE};
}

struct value zset_new(size_t expected, const struct value_env *env) {
    return count_fits_listpack(expected, env) ? packed_value(listpack_new())
                                              : zset_new_tree(expected, env);
}

static void zset_free(struct value *zset) {
    if (is_packed(zset))
        data_free(zset->object);
    else
        zset_tree_free(zset->object);
}

size_t zset_count(const struct value *zset) {
    return is_packed(zset) ? listpack_count(zset->object) / 2 : tree_of(zset)->order.count;
}

/* Reading in order */

void zset_iterate(struct zset_iterator *it, const struct value *zset, size_t rank, size_t count,
                  bool backwards) {
    it->zset = zset;
    it->backwards = backwards;
    it->left = count;
    it->at = backwards ? rank + count : rank;
    it->batch_size = it->batch_used = 0;
    if (is_packed(zset) && count > 0) it->at = listpack_seek(zset->object, 2 * it->at);
}

static struct zset_entry next_packed(struct zset_iterator *it) {
    const struct listpack *lp = it->zset->object;
    if (!it->backwards) return zset_pack_take(lp, &it->at, &it->digits);
    size_t at = it->at = listpack_previous(lp, listpack_previous(lp, it->at));
    return zset_pack_take(lp, &at, &it->digits);
}

static void read_batch(struct zset_iterator *it) {
    it->batch_size = MIN(it->left, ZSET_BATCH);
    it->batch_used = 0;
    if (it->backwards) it->at -= it->batch_size;
    rank_tree_read(&tree_of(it->zset)->order, it->at, it->batch_size, it->batch);
    if (!it->backwards) it->at += it->batch_size;
}

bool zset_next(struct zset_iterator *it, struct zset_entry *entry) {
    if (it->left == 0) return false;
    if (is_packed(it->zset)) {
        *entry = next_packed(it);
    } else {
        if (it->batch_used == it->batch_size) read_batch(it);
        size_t used = it->batch_used++;
        *entry = zset_item_entry(it->batch[it->backwards ? it->batch_size - 1 - used : used]);
    }
    it->left--;
    return true;
}

size_t zset_count_below_score(const struct value *zset, double score, bool or_equal) {
    if (score == (or_equal ? INFINITY : -INFINITY)) return or_equal ? zset_count(zset) : 0;
    return is_packed(zset) ? zset_pack_count_below_score(zset->object, score, or_equal)
                           : rank_tree_count_below_score(&tree_of(zset)->order, score, or_equal);
}

size_t zset_count_below_member(const struct value *zset, struct slice member, bool or_equal) {
    return is_packed(zset) ? zset_pack_count_below_member(zset->object, member, or_equal)
                           : rank_tree_count_below_member(&tree_of(zset)->order, member, or_equal);
}

/* Copying */

static struct value copy_to_tree(const struct value *zset, size_t rank, size_t count,
                                 const struct value_env *env) {
    struct value copy = zset_new_tree(count, env);
    struct zset_iterator it;
    zset_iterate(&it, zset, rank, count, false);
    size_t most = is_packed(zset) ? 1 : ZSET_BATCH; /* A listpack's members do not all last. */
    while (it.left > 0) {
        struct zset_entry entries[ZSET_BATCH];
        size_t taken = 0;
        while (taken < most && zset_next(&it, &entries[taken])) taken++;
        bool appended = zset_tree_append(copy.object, entries, taken);
        assert(appended);
    }
    return copy;
}

struct value zset_copy_range(const struct value *zset, size_t rank, size_t count,
                             const struct value_env *env) {
    if (!count_fits_listpack(count, env)) return copy_to_tree(zset, rank, count, env);
    struct listpack *lp = listpack_new();
    struct zset_iterator it;
    zset_iterate(&it, zset, rank, count, false);
    for (struct zset_entry entry; zset_next(&it, &entry);) {
        if (!member_fits_listpack(lp, entry.member, env)) {
            data_free(lp);
            return copy_to_tree(zset, rank, count, env);
        }
        zset_pack_append(&lp, entry);
    }
    return packed_value(lp);
}

static struct value zset_copy(const struct value *zset, const struct value_env *env) {
    if (is_packed(zset)) return packed_value(listpack_copy(zset->object));
    return copy_to_tree(zset, 0, zset_count(zset), env);
}

static void move_to_tree(struct value *zset, const struct value_env *env) {
    struct value tree = copy_to_tree(zset, 0, zset_count(zset), env);
    value_free(zset);
    *zset = tree;
}

void zset_fit(struct value *zset, size_t expected, const struct value_env *env) {
    size_t count = zset_count(zset);
    if (count > expected / 3 && !count_fits_listpack(count, env)) return;
    struct value fitted = zset_copy_range(zset, 0, count, env);
    value_free(zset);
    *zset = fitted;
}

void zset_expect(struct value *zset, size_t incoming, const struct value_env *env) {
    if (is_packed(zset) && !count_fits_listpack(incoming, env)) move_to_tree(zset, env);
}

/* Single members */

void zset_look_ahead(const struct value *zset, const struct slice *members, size_t i, size_t count,
                     size_t step) {
    if (!is_packed(zset)) item_table_look_ahead(tree_of(zset)->members, members, i, count, step);
}

struct zset_place zset_find(const struct value *zset, struct slice member) {
    if (is_packed(zset)) {
        size_t at = listpack_find(zset->object, element_of(member), 2);
        return (struct zset_place){
            .found = at > 0, .score = at ? zset_pack_score(zset->object, at) : 0, .at = at};
    }
    const struct table *table = &tree_of(zset)->members->table;
    uint64_t hash = table_hash(table, member);
    struct rank_item *item = table_find(table, member, hash, NULL);
    return (struct zset_place){
        .found = item, .score = item ? item->score : 0, .item = item, .hash = hash};
}

size_t zset_rank(const struct value *zset, const struct zset_place *place) {
    return is_packed(zset) ? zset_pack_rank(zset->object, place->at)
                           : rank_tree_rank(&tree_of(zset)->order, place->item);
}

void zset_put(struct value *zset, const struct zset_place *place, struct zset_entry entry,
              const struct value_env *env) {
    if (!is_packed(zset)) {
        if (UNLIKELY(zset_version(zset))) {
            if (place->found) zset_version_note_removed(zset->object, zset_item_entry(place->item));
            zset_version_note_added(zset->object, entry);
        }
        if (place->found)
            zset_tree_rescore(zset->object, place->item, entry.score);
        else
            zset_tree_insert(zset->object, entry, place->hash);
        return;
    }
    if (place->found || (count_fits_listpack(zset_count(zset) + 1, env) &&
                         member_fits_listpack(zset->object, entry.member, env))) {
        value_take_out(zset);
        struct listpack *lp = zset->object;
        zset_pack_put(&lp, place->at, entry);
        zset->object = lp;
        return;
    }
    move_to_tree(zset, env);
    zset_add(zset, entry, env);
}

bool zset_add(struct value *zset, struct zset_entry entry, const struct value_env *env) {
    struct zset_place place = zset_find(zset, entry.member);
    zset_put(zset, &place, entry, env);
    return !place.found;
}

bool zset_remove(struct value *zset, struct slice member) {
    struct zset_place place = zset_find(zset, member);
    if (!place.found) return false;
    if (UNLIKELY(zset_version(zset)))
        zset_version_note_removed(zset->object, zset_item_entry(place.item));
    if (is_packed(zset))
        collection_splice(zset, place.at, 2, NULL, 0);
    else
        zset_tree_remove(zset->object, place.item, place.hash);
    return true;
}

void zset_remove_range(struct value *zset, size_t rank, size_t count) {
    if (UNLIKELY(zset_version(zset))) {
        struct zset_iterator it;
        zset_iterate(&it, zset, rank, count, false);
        for (struct zset_entry entry; zset_next(&it, &entry);)
            zset_version_note_removed(zset->object, entry);
    }
    if (is_packed(zset))
        collection_splice(zset, listpack_seek(zset->object, 2 * rank), 2 * count, NULL, 0);
    else
        zset_tree_remove_range(zset->object, rank, count);
}

/* What the keyspace needs */

static const char *zset_encoding_name(const struct value *zset) {
    return is_packed(zset) ? "listpack" : "skiplist";
}

static size_t zset_memory(const struct value *zset) {
    return is_packed(zset) ? data_size(zset->object) : zset_tree_memory(zset->object);
}

static struct slice zset_block(const struct value *zset) {
    return is_packed(zset) ? listpack_bytes(zset->object) : (struct slice){0};
}

static uint64_t zset_digest(const struct value *zset) {
    uint64_t digest = 0;
    struct zset_iterator it;
    zset_iterate(&it, zset, 0, zset_count(zset), false);
    /* The sum turns -0 into 0, as one encoding does. */
    for (struct zset_entry entry; zset_next(&it, &entry);)
        digest =
            digest_integer(digest_bytes(digest, entry.member), double_to_bits(entry.score + 0.0));
    return digest;
}

static bool zset_save(const struct value *zset, struct save_cursor *at, size_t budget,
                      struct buffer *out) {
    if (is_packed(zset)) return collection_save_block(zset, out);
    size_t start = out->size, count = zset_count(zset);
    if (at->done == 0) {
        buffer_append_u8(out, ZSET_TREE);
        buffer_append_varint(out, count);
    }
    struct zset_iterator it;
    zset_iterate(&it, zset, at->done, count - at->done, false);
    for (struct zset_entry entry; zset_next(&it, &entry);) {
        zset_save_entry(entry, out);
        at->done++;
        if (out->size - start >= budget) break;
    }
    return at->done == count;
}

static bool load_packed(struct value *zset, struct cursor *in, const struct value_env *env) {
    *zset = packed_value(collection_load_listpack(in, 2, env));
    if (!zset->object || !zset_pack_is_ordered(zset->object)) return false;
    zset_expect(zset, zset_count(zset), env);
    return true;
}

static bool load_items(struct zset_tree *tree, struct cursor *in) {
    do {
        struct zset_entry entries[ZSET_BATCH];
        size_t count = 0;
        do {
            entries[count].score = double_from_bits(cursor_u64(in));
            entries[count].member = cursor_sized(in);
            if (in->failed || isnan(entries[count++].score)) return false;
        } while (count < ZSET_BATCH && in->left > 0);
        if (!zset_tree_append(tree, entries, count)) return false;
    } while (in->left > 0);
    return true;
}

static bool zset_load(struct value *zset, struct cursor *in, size_t size_hint,
                      const struct value_env *env) {
    if (!zset->object) {
        uint8_t encoding = cursor_u8(in);
        if (encoding != ZSET_TREE) return encoding == ZSET_LISTPACK && load_packed(zset, in, env);
        size_t count = cursor_varint(in), most = size_hint / rank_item_size(SLICE(""));
        *zset = zset_new_tree(MIN(count, most), env);
    }
    return !is_packed(zset) && load_items(zset->object, in);
}

const struct value_type zset_type = {
    .name = "zset",
    .encoding_name = zset_encoding_name,
    .count = zset_count,
    .memory = zset_memory,
    .block = zset_block,
    .free = zset_free,
    .copy = zset_copy,
    .digest = zset_digest,
    .save = zset_save,
    .freeze = zset_version_new,
    .version = zset_version,
    .load = zset_load,
};
