#include "engine/types/member_batch.h"

#include "engine/types/zset_value.h"

enum {
    JOIN_RATIO_MAX = 4, /* Past this ratio of sizes, searching the bigger table beats walking it. */
    CACHED_MAX = 32 * 1024, /* items in a table that is not worth prefetching */
};

/* NULL for a compact or missing value. */
static const struct table *table_of(const struct value *v) {
    if (!v->object || v->encoding != (v->type == TYPE_SET ? (int)SET_TABLE : (int)ZSET_TREE))
        return NULL;
    if (v->type == TYPE_SET) return &((const struct item_table *)v->object)->table;
    return &((const struct zset_tree *)v->object)->members->table;
}

static struct zset_entry entry_in(const struct value *v, const void *item) {
    if (v->type == TYPE_ZSET) return zset_item_entry(item);
    return (struct zset_entry){1, set_item_member(item)};
}

void member_batch_open(struct member_batch *b, const struct value *from) {
    b->from = from;
    b->at = (struct set_iterator){.set = from};
    b->join = (struct table_join){0};
}

bool member_batch_join(struct member_batch *b, const struct value *other) {
    const struct table *left = table_of(b->from), *right = table_of(other);
    if (left && right && left->count * JOIN_RATIO_MAX > right->count)
        b->join = (struct table_join){.left = left, .right = right};
    return b->join.left != NULL;
}

static size_t read_table(struct member_batch *b, const struct table *t) {
    void *items[MEMBER_BATCH];
    size_t count = b->join.left ? table_join_next(&b->join, items)
                                : table_next_many(t, &b->at.items, items, MEMBER_BATCH);
    for (size_t i = 0; i < count; i++) {
        struct zset_entry entry = entry_in(b->from, items[i]);
        b->members[i] = entry.member;
        b->scores[i] = entry.score;
    }
    return count;
}

static size_t read_compact_set(struct member_batch *b) {
    size_t count = 0;
    for (; count < MEMBER_BATCH && set_next(&b->at, &b->members[count]); count++) {
        b->scores[count] = 1;
        if (b->members[count].data != b->at.digits.bytes) continue;
        b->digits[count] = b->at.digits;
        b->members[count].data = b->digits[count].bytes;
    }
    return count;
}

static size_t read_packed_zset(struct member_batch *b) {
    const struct listpack *lp = b->from->object;
    size_t count = 0, *at = &b->at.at;
    for (*at = MAX(*at, (size_t)LISTPACK_FIRST); count < MEMBER_BATCH && *at < listpack_end(lp);
         count++) {
        struct zset_entry entry = zset_pack_take(lp, at, &b->digits[count]);
        b->members[count] = entry.member;
        b->scores[count] = entry.score;
    }
    return count;
}

bool member_batch_next(struct member_batch *b) {
    if (!b->from->object) return false;
    const struct table *t = table_of(b->from);
    b->hashed = false;
    b->count = t                           ? read_table(b, t)
               : b->from->type == TYPE_SET ? read_compact_set(b)
                                           : read_packed_zset(b);
    return b->count > 0;
}

void member_batch_aim(struct member_batch *b, const struct table *t) {
    for (size_t i = 0; !b->hashed && i < b->count; i++) b->hashes[i] = table_hash(t, b->members[i]);
    b->hashed = true;
    if (t->count <= CACHED_MAX) return;
    for (size_t i = 0; i < b->count; i++) table_prefetch_bucket(t, b->hashes[i]);
    for (size_t i = 0; i < b->count; i++) table_prefetch_item(t, b->hashes[i]);
}

static struct zset_place find_in_compact(const struct value *v, struct slice member) {
    if (v->type == TYPE_ZSET) return zset_find(v, member);
    return (struct zset_place){.found = set_contains(v, member), .score = 1};
}

void member_batch_sift(struct member_batch *b, const struct value *other, bool wanted_there,
                       double *scores_there) {
    if (!other->object) {
        if (wanted_there) b->count = 0;
        return;
    }
    const struct table *t = table_of(other);
    if (t) member_batch_aim(b, t);
    size_t kept = 0;
    for (size_t i = 0; i < b->count; i++) {
        struct zset_place place = {0};
        if (t) {
            const void *item = table_find(t, b->members[i], b->hashes[i], NULL);
            if (item)
                place = (struct zset_place){.found = true, .score = entry_in(other, item).score};
        } else {
            place = find_in_compact(other, b->members[i]);
        }
        if (scores_there) scores_there[kept] = place.score;
        if (b->hashed) b->hashes[kept] = b->hashes[i];
        b->members[kept] = b->members[i];
        b->scores[kept] = b->scores[i];
        kept += place.found == wanted_there;
    }
    b->count = kept;
}
