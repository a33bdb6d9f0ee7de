#include "engine/keyspace/block.h"

enum { RECORD_TYPE_MASK = 0x0f, RECORD_HAS_DEADLINE = 0x10, RECORD_HAS_MORE = 0x20 };

void block_append(struct buffer *block, const struct block_record *record) {
    bool has_deadline = record->deadline_ms != NO_DEADLINE;
    size_t most = 1 + 4 * VARINT_MAX_SIZE + record->key.size + record->chunk.size;
    uint8_t *to = buffer_reserve(block, most);
    *to++ = (uint8_t)(record->type | (has_deadline ? RECORD_HAS_DEADLINE : 0) |
                      (record->value_id ? RECORD_HAS_MORE : 0));
    to = store_sized(to, record->key);
    if (has_deadline) to = store_varint(to, (uint64_t)record->deadline_ms);
    if (record->value_id) to = store_varint(to, record->value_id);
    buffer_commit(block, store_sized(to, record->chunk));
}

bool block_next(struct cursor *in, struct block_record *record) {
    if (in->left == 0) return false;
    uint8_t head = cursor_u8(in);
    record->type = head & RECORD_TYPE_MASK;
    record->key = cursor_sized(in);
    record->deadline_ms = head & RECORD_HAS_DEADLINE ? (int64_t)cursor_varint(in) : NO_DEADLINE;
    record->value_id = head & RECORD_HAS_MORE ? cursor_varint(in) : 0;
    record->chunk = cursor_sized(in);
    if (head >= 2 * RECORD_HAS_MORE || record->type >= TYPE_COUNT || !value_types[record->type] ||
        record->deadline_ms < 0)
        cursor_fail(in);
    return !in->failed;
}

static enum status add_chunk(struct value *value, struct slice chunk, size_t size_hint,
                             const struct value_env *env, struct error *err) {
    struct cursor in = cursor_over(chunk);
    const struct value_type *type = value_type(value);
    if (type->load(value, &in, size_hint, env) && cursor_finished(&in) && value->object)
        return STATUS_OK;
    return error_set(err, STATUS_DAMAGED, "a %s is malformed", type->name);
}

static enum status add_other_chunks(struct value *value, uint64_t value_id,
                                    const struct chunk_source *source, const struct value_env *env,
                                    struct error *err) {
    for (uint32_t number = 0;; number++) {
        struct slice chunk;
        enum status st = source->fetch(source->context, value_id, number, &chunk, err);
        if (st == STATUS_NOT_FOUND)
            return number ? STATUS_OK : error_set(err, STATUS_DAMAGED, "a value's rest is missing");
        if (st == STATUS_OK) st = add_chunk(value, chunk, source->size_hint, env, err);
        if (st != STATUS_OK) return st;
    }
}

enum status block_load_value(const struct block_record *record, const struct chunk_source *source,
                             const struct value_env *env, struct value *value, struct error *err) {
    *value = (struct value){.type = (uint8_t)record->type};
    size_t size_hint = record->chunk.size + (record->value_id ? source->size_hint : 0);
    enum status st = add_chunk(value, record->chunk, size_hint, env, err);
    if (st == STATUS_OK && record->value_id)
        st = add_other_chunks(value, record->value_id, source, env, err);
    if (st == STATUS_OK && value->type != TYPE_STRING && !value_type(value)->may_be_empty &&
        value_count(value) == 0)
        st = error_set(err, STATUS_DAMAGED, "a %s is empty", value_type(value)->name);
    if (st != STATUS_OK) value_free(value);
    return st;
}
