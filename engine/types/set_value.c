#include "engine/types/set_value.h"

#include "base/data.h"
#include "engine/struct/intset.h"
#include "engine/types/collection.h"

enum { INTSET_MAX_COUNT = 1 << 30 }; /* whatever the setting: its header counts in 32 bits */

static size_t item_size(const void *item) {
    struct slice member = set_item_member(item);
    return (size_t)(member.data - (const uint8_t *)item) + member.size;
}

static void check_item(struct cursor *in) {
    cursor_sized(in);
}

static const struct item_type set_item_type = {
    .table = {.key = set_item_member},
    .size = item_size,
    .check = check_item,
};

static struct value make(enum set_encoding encoding, void *object) {
    return (struct value){.object = object, .type = TYPE_SET, .encoding = encoding};
}

static struct value new_table(size_t expected, const struct value_env *env) {
    return make(SET_TABLE, item_table_new(&set_item_type, env->secret, expected));
}

/* The most members that a compact encoding may have. */
static size_t max_count(enum set_encoding encoding, const struct value_env *env) {
    if (encoding == SET_LISTPACK) return (size_t)env->settings->set_max_listpack_entries;
    return (size_t)MIN(env->settings->set_max_intset_entries, INTSET_MAX_COUNT);
}

static struct value new_for_strings(size_t expected, const struct value_env *env) {
    if (expected > max_count(SET_LISTPACK, env)) return new_table(expected, env);
    return make(SET_LISTPACK, listpack_new());
}

struct value set_new(size_t expected, const struct value_env *env) {
    if (expected > max_count(SET_INTSET, env)) return new_for_strings(expected, env);
    return make(SET_INTSET, intset_new());
}

struct value set_new_for(struct slice first, size_t expected, const struct value_env *env) {
    int64_t number;
    return parse_int64(first, &number) ? set_new(expected, env) : new_for_strings(expected, env);
}

/* Moves the members of a compact set to the empty set `to`, which takes its place. */
static void convert(struct value *set, struct value to, const struct value_env *env) {
    struct set_iterator it = {.set = set};
    for (struct slice member; set_next(&it, &member);) set_add(&to, member, env);
    value_free(set);
    *set = to;
}

void set_expect(struct value *set, size_t incoming, const struct value_env *env) {
    if (set->encoding != SET_TABLE && incoming > max_count(set->encoding, env))
        convert(set, new_table(incoming, env), env);
}

size_t set_count(const struct value *set) {
    switch (set->encoding) {
    case SET_INTSET: return intset_count(set->object);
    case SET_LISTPACK: return listpack_count(set->object);
    default: return ((const struct item_table *)set->object)->table.count;
    }
}

bool set_contains(const struct value *set, struct slice member) {
    if (set->encoding == SET_TABLE) {
        const struct item_table *t = set->object;
        return table_get(&t->table, member) != NULL;
    }
    if (set->encoding == SET_LISTPACK)
        return listpack_find(set->object, element_of(member), 1) != 0;
    int64_t number;
    return parse_int64(member, &number) && intset_contains(set->object, number);
}

static bool add_to_table(struct item_table *t, struct slice member) {
    uint64_t hash = table_hash(&t->table, member);
    if (table_find(&t->table, member, hash, NULL)) return false;
    uint8_t *item = item_table_alloc(t, varint_size(member.size) + member.size);
    store_sized(item, member);
    item_table_insert(t, item, hash);
    return true;
}

static bool add_to_listpack(struct value *set, struct slice member, const struct value_env *env) {
    const struct listpack *lp = set->object;
    struct element element = element_of(member);
    if (listpack_find(lp, element, 1)) return false;
    size_t count = listpack_count(lp);
    if (count >= max_count(SET_LISTPACK, env) ||
        member.size > (size_t)env->settings->set_max_listpack_value ||
        !collection_has_room(lp, member.size)) {
        convert(set, new_table(count + 1, env), env);
        return add_to_table(set->object, member);
    }
    collection_splice(set, listpack_end(lp), 0, &element, 1);
    return true;
}

/* Returns whether the number came or went. */
static bool edit_intset(struct value *set, int64_t number, bool adding) {
    if (set->inline_size > 0 && intset_contains(set->object, number) == adding) return false;
    value_take_out(set);
    struct intset *numbers = set->object;
    bool changed = adding ? intset_add(&numbers, number) : intset_remove(&numbers, number);
    set->object = numbers;
    return changed;
}

static bool add_to_intset(struct value *set, struct slice member, const struct value_env *env) {
    int64_t number;
    if (!parse_int64(member, &number)) {
        convert(set, new_for_strings(set_count(set) + 1, env), env);
        return set_add(set, member, env);
    }
    if (!edit_intset(set, number, true)) return false;
    set_expect(set, set_count(set), env);
    return true;
}

bool set_add(struct value *set, struct slice member, const struct value_env *env) {
    switch (set->encoding) {
    case SET_INTSET: return add_to_intset(set, member, env);
    case SET_LISTPACK: return add_to_listpack(set, member, env);
    default: return add_to_table(set->object, member);
    }
}

bool set_remove(struct value *set, struct slice member) {
    if (set->encoding == SET_TABLE) {
        struct item_table *t = set->object;
        return item_table_remove(t, member, table_hash(&t->table, member));
    }
    if (set->encoding == SET_LISTPACK) {
        size_t place = listpack_find(set->object, element_of(member), 1);
        if (place) collection_splice(set, place, 1, NULL, 0);
        return place != 0;
    }
    int64_t number;
    return parse_int64(member, &number) && edit_intset(set, number, false);
}

bool set_next(struct set_iterator *it, struct slice *member) {
    const void *object = it->set->object;
    if (it->set->encoding == SET_TABLE) {
        const void *item = table_next(&((const struct item_table *)object)->table, &it->items);
        if (item) *member = set_item_member(item);
        return item != NULL;
    }
    if (it->set->encoding == SET_LISTPACK) {
        it->at = MAX(it->at, (size_t)LISTPACK_FIRST);
        if (it->at == listpack_end(object)) return false;
        *member = element_text(listpack_take(object, &it->at), &it->digits);
        return true;
    }
    if (it->at == intset_count(object)) return false;
    *member = integer_text(&it->digits, intset_get(object, it->at++));
    return true;
}

static const char *encoding_name(const struct value *set) {
    static const char *const names[] = {"intset", "listpack", "hashtable"};
    return names[set->encoding];
}

static size_t memory(const struct value *set) {
    return set->encoding == SET_TABLE ? item_table_memory(set->object) : data_size(set->object);
}

static struct slice block(const struct value *set) {
    switch (set->encoding) {
    case SET_INTSET: return intset_bytes(set->object);
    case SET_LISTPACK: return listpack_bytes(set->object);
    default: return (struct slice){0};
    }
}

static void free_set(struct value *set) {
    if (set->encoding == SET_TABLE)
        item_table_free(set->object);
    else
        data_free(set->object);
}

static struct value copy(const struct value *set, const struct value_env *env) {
    switch (set->encoding) {
    case SET_INTSET: return make(SET_INTSET, intset_copy(set->object));
    case SET_LISTPACK: return make(SET_LISTPACK, listpack_copy(set->object));
    default: return make(SET_TABLE, item_table_copy(set->object, env->secret));
    }
}

static uint64_t digest(const struct value *set) {
    uint64_t sum = 0;
    struct set_iterator it = {.set = set};
    for (struct slice member; set_next(&it, &member);) sum += digest_bytes(0, member);
    return sum;
}

static bool save(const struct value *set, struct save_cursor *at, size_t budget,
                 struct buffer *out) {
    if (set->encoding == SET_TABLE) return collection_save_table(set, at, budget, out);
    return collection_save_block(set, out);
}

static struct version *version(const struct value *set) {
    return set->encoding == SET_TABLE ? ((struct item_table *)set->object)->version : NULL;
}

static bool load(struct value *set, struct cursor *in, size_t size_hint,
                 const struct value_env *env) {
    if (!set->object) *set = make(cursor_u8(in), NULL);
    if (set->encoding == SET_TABLE)
        return collection_load_table(set, &set_item_type, in, size_hint, env);
    if (set->object) return false;
    if (set->encoding == SET_LISTPACK) {
        set->object = collection_load_listpack(in, 1, env);
    } else if (set->encoding == SET_INTSET) {
        const struct intset *numbers = intset_view(cursor_take(in, in->left));
        if (numbers && intset_count(numbers) > 0) set->object = intset_copy(numbers);
    }
    return set->object != NULL;
}

const struct value_type set_type = {
    .name = "set",
    .encoding_name = encoding_name,
    .count = set_count,
    .memory = memory,
    .block = block,
    .free = free_set,
    .copy = copy,
    .digest = digest,
    .save = save,
    .freeze = collection_freeze_table,
    .version = version,
    .load = load,
};
