#include "engine/types/collection.h"

#include "base/alloc.h"
#include "engine/struct/item_version.h"

void collection_splice(struct value *v, size_t at, size_t removed, const struct element *added,
                       size_t count) {
    value_take_out(v);
    struct listpack *lp = v->object;
    listpack_splice(&lp, at, removed, added, count);
    v->object = lp;
}

bool collection_save_block(const struct value *v, struct buffer *out) {
    buffer_append_u8(out, v->encoding);
    buffer_append(out, value_type(v)->block(v));
    return true;
}

bool collection_save_table(const struct value *v, struct save_cursor *at, size_t budget,
                           struct buffer *out) {
    const struct item_table *t = v->object;
    if (at->done == 0) {
        buffer_append_u8(out, v->encoding);
        buffer_append_varint(out, t->table.count);
    }
    at->done += item_table_save(t, &at->items, budget, out);
    return at->done == t->table.count;
}

struct version *collection_freeze_table(const struct value *v, const struct save_cursor *at) {
    return item_version_new(v->object, at->items, at->done);
}

/* Enters the place of each row in a scratch table with linear probing. */
static bool rows_are_distinct(const struct listpack *lp, size_t rows, size_t stride,
                              const struct hash_secret *secret) {
    size_t mask = SIZE_MAX >> __builtin_clzll(2 * rows);
    uint32_t *places = mem_zalloc((mask + 1) * sizeof *places);
    bool distinct = true;
    for (size_t at = LISTPACK_FIRST; distinct && at < listpack_end(lp);
         at = listpack_skip(lp, at, stride)) {
        struct slice encoded = slice_make((const uint8_t *)lp + at, listpack_next(lp, at) - at);
        size_t i = hash_keyed(secret, encoded) & mask;
        for (; distinct && places[i]; i = (i + 1) & mask)
            distinct = !element_equal(listpack_get(lp, places[i]), listpack_get(lp, at));
        places[i] = (uint32_t)at;
    }
    mem_free(places);
    return distinct;
}

struct listpack *collection_load_listpack(struct cursor *in, size_t stride,
                                          const struct value_env *env) {
    const struct listpack *lp = listpack_view(cursor_take(in, in->left));
    if (!lp || listpack_size(lp) > 2 * GIB) return NULL; /* Deadlines may take it past 1 GiB. */
    size_t count = listpack_count(lp);
    if (count == 0 || count % stride != 0) return NULL;
    return rows_are_distinct(lp, count / stride, stride, env->secret) ? listpack_copy(lp) : NULL;
}

bool collection_load_table(struct value *v, const struct item_type *type, struct cursor *in,
                           size_t size_hint, const struct value_env *env) {
    if (!v->object) {
        uint64_t count = cursor_varint(in);
        if (in->left == 0 || count == 0 || (size_hint != LOAD_AS_IT_COMES && count > size_hint))
            return false;
        v->object = item_table_new(type, env->secret, MIN(count, size_hint));
    }
    return item_table_load(v->object, in);
}
