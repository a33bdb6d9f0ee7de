/* What the keyspace needs of a hash. */
#include "base/data.h"
#include "engine/types/collection.h"
#include "engine/types/hash_value.h"

static const char *encoding_name(const struct value *hash) {
    static const char *const names[] = {"listpack", "listpackex", "hashtable"};
    return names[hash->encoding];
}

static size_t memory(const struct value *hash) {
    return hash->encoding == HASH_TABLE ? item_table_memory(hash->object) : data_size(hash->object);
}

static struct slice block(const struct value *hash) {
    return hash->encoding == HASH_TABLE ? (struct slice){0} : listpack_bytes(hash->object);
}

static void free_hash(struct value *hash) {
    if (hash->encoding == HASH_TABLE)
        item_table_free(hash->object);
    else
        data_free(hash->object);
}

static struct value copy(const struct value *hash, const struct value_env *env) {
    struct value twin = {.type = TYPE_HASH, .encoding = hash->encoding};
    if (hash->encoding == HASH_TABLE)
        twin.object = item_table_copy(hash->object, env->secret);
    else
        twin.object = listpack_copy(hash->object);
    return twin;
}

static uint64_t digest(const struct value *hash) {
    uint64_t sum = 0;
    struct hash_iterator it = {.hash = hash};
    for (struct field field; hash_next(&it, &field);)
        sum += digest_integer(digest_bytes(digest_bytes(0, field.name), field.value),
                              (uint64_t)field.deadline_ms);
    return sum;
}

static bool save(const struct value *hash, struct save_cursor *at, size_t budget,
                 struct buffer *out) {
    if (hash->encoding == HASH_TABLE) return collection_save_table(hash, at, budget, out);
    return collection_save_block(hash, out);
}

static struct version *version(const struct value *hash) {
    return hash->encoding == HASH_TABLE ? ((struct item_table *)hash->object)->version : NULL;
}

/* Whether the third element of each row is a deadline or 0, and they are in order. */
static bool deadlines_are_sound(const struct listpack *lp) {
    int64_t previous_ms = 0;
    for (size_t at = LISTPACK_FIRST; at < listpack_end(lp);) {
        at = listpack_skip(lp, at, 2);
        struct element e = listpack_take(lp, &at);
        if (!element_is_integer(e) || e.integer > FIELD_DEADLINE_MAX_MS) return false;
        int64_t deadline_ms = e.integer ? e.integer : NO_DEADLINE;
        if (deadline_ms < previous_ms) return false;
        previous_ms = deadline_ms;
    }
    return true;
}

static bool load(struct value *hash, struct cursor *in, size_t size_hint,
                 const struct value_env *env) {
    if (!hash->object) *hash = (struct value){.type = TYPE_HASH, .encoding = cursor_u8(in)};
    if (hash->encoding == HASH_TABLE)
        return collection_load_table(hash, &hash_item_type, in, size_hint, env);
    if (hash->object || hash->encoding > HASH_TABLE) return false;
    hash->object = collection_load_listpack(in, hash_stride(hash), env);
    return hash->object && (hash->encoding == HASH_LISTPACK || deadlines_are_sound(hash->object));
}

const struct value_type hash_type = {
    .name = "hash",
    .encoding_name = encoding_name,
    .count = hash_count,
    .memory = memory,
    .block = block,
    .free = free_hash,
    .copy = copy,
    .digest = digest,
    .save = save,
    .freeze = collection_freeze_table,
    .version = version,
    .load = load,
    .deadline_ms = hash_earliest_ms,
};
