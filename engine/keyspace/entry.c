#include "engine/keyspace/entry.h"

static unsigned deadline_form(int64_t deadline_ms) {
    if (deadline_ms == NO_DEADLINE) return 0;
    return (uint64_t)deadline_ms >> 48 ? 2 : 1;
}

static bool is_inline(const struct value *v) {
    return v->inline_size > 0 || string_is_inline(v);
}

static size_t payload_size(const struct value *v) {
    if (is_inline(v)) return v->inline_size;
    return sizeof v->object + (v->type == TYPE_STRING ? sizeof(struct string_notes) : 0);
}

static void store_deadline(struct entry *e, int64_t deadline_ms) {
    if (e->deadline_form == 1) store_le(e->rest, (uint64_t)deadline_ms, 6);
    if (e->deadline_form == 2) store_le(e->rest, (uint64_t)deadline_ms, 8);
}

/* A new string for a key is as hot as the old one, but may compress where that did not. */
static struct string_notes notes_for(const struct entry *e, struct value value) {
    if (!entry_has_notes(e)) return (struct string_notes){0};
    struct string_notes notes = *entry_notes(e);
    if (entry_value(e).object != value.object) notes.is_incompressible = false;
    return notes;
}

static void store_pointer(struct entry *e, struct value value, struct string_notes notes) {
    e->type = value.type;
    e->encoding = value.encoding;
    e->value_size = payload_size(&value);
    memcpy(entry_payload(e), &value.object, sizeof value.object);
    if (value.type != TYPE_STRING) return;
    notes.is_packed = value.encoding == STRING_PACKED;
    if (notes.is_packed) e->encoding = STRING_FLAT;
    *entry_notes(e) = notes;
}

static inline void store_payload(struct entry *e, uint8_t *payload, struct value value) {
    if (!is_inline(&value)) {
        store_pointer(e, value, notes_for(e, value));
        return;
    }
    e->type = value.type;
    e->encoding = value.encoding;
    e->value_size = value.inline_size;
    if (value.object != payload) slice_copy(payload, slice_make(value.object, value.inline_size));
}

struct entry *entry_new(struct pool *pool, struct slice key, struct value value,
                        int64_t deadline_ms) {
    struct entry header = {.deadline_form = deadline_form(deadline_ms),
                           .key_size = (uint8_t)MIN(key.size, (size_t)ENTRY_LONG_KEY)};
    size_t before_key = entry_deadline_size(&header) + (key.size >= ENTRY_LONG_KEY ? 4 : 0);
    struct entry *e = pool_alloc(pool, sizeof *e + before_key + key.size + payload_size(&value));
    *e = header;
    store_deadline(e, deadline_ms);
    if (key.size >= ENTRY_LONG_KEY) store_le(e->rest + before_key - 4, key.size, 4);
    store_payload(e, slice_copy(e->rest + before_key, key), value);
    return e;
}

bool entry_overwrite(struct entry *e, struct value value, int64_t deadline_ms) {
    if (e->deadline_form != deadline_form(deadline_ms)) return false;
    uint8_t *payload = entry_payload(e);
    size_t before = (size_t)(payload - (uint8_t *)e), size = payload_size(&value);
    if (size != e->value_size && !pool_same_room(before + e->value_size, before + size))
        return false;
    store_deadline(e, deadline_ms);
    store_payload(e, payload, value);
    return true;
}

void entry_store_value(struct entry *e, struct value value) {
    store_pointer(e, value, entry_has_notes(e) ? *entry_notes(e) : (struct string_notes){0});
}

void entry_store_packed(struct entry *e, struct value packed) {
    memcpy(entry_payload(e), &packed.object, sizeof packed.object);
    entry_notes(e)->is_packed = true;
}

static NO_INLINE int64_t first_part_deadline_ms(const struct entry *e) {
    struct value v = entry_value(e);
    return value_type(&v)->deadline_ms(&v);
}

inline int64_t entry_due_ms(const struct entry *e) {
    int64_t deadline_ms = entry_deadline_ms(e);
    if (e->type == TYPE_STRING || !value_types[e->type]->deadline_ms) return deadline_ms;
    int64_t part_ms = first_part_deadline_ms(e);
    return MIN(deadline_ms, part_ms);
}

size_t entry_value_memory(const struct entry *e) {
    struct value v = entry_value(e);
    return is_inline(&v) ? 0 : value_type(&v)->memory(&v);
}

size_t entry_memory(const struct entry *e) {
    return TABLE_BYTES_PER_ITEM + pool_room(entry_size(e)) + entry_value_memory(e);
}

static struct slice key_of(const void *item) {
    return entry_key(item);
}

static int64_t due_of(const void *item) {
    return entry_due_ms(item);
}

const struct table_type entry_table_type = {.key = key_of, .deadline_ms = due_of};
