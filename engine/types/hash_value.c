#include "engine/types/hash_value.h"

#include <assert.h>

#include "base/alloc.h"
#include "engine/types/collection.h"

enum { DEADLINE_SIZE = 6, SWEEP_BATCH = 128 };

/* The parts of an item. Its deadline, if it has one, follows its value. */
struct item_parts {
    struct slice name, value;
    bool has_deadline;
};

static inline struct item_parts split_item(const void *item) {
    uint64_t marked_size, value_size;
    const uint8_t *name = load_varint(load_varint(item, &marked_size), &value_size);
    return (struct item_parts){.name = slice_make(name, marked_size / 2),
                               .value = slice_make(name + marked_size / 2, value_size),
                               .has_deadline = marked_size % 2};
}

static struct slice item_name(const void *item) {
    return split_item(item).name;
}

static int64_t item_deadline_ms(const void *item) {
    struct item_parts parts = split_item(item);
    if (!parts.has_deadline) return NO_DEADLINE;
    return (int64_t)load_le(parts.value.data + parts.value.size, DEADLINE_SIZE);
}

static size_t item_size(const void *item) {
    struct item_parts parts = split_item(item);
    return (size_t)(parts.value.data - (const uint8_t *)item) + parts.value.size +
           (parts.has_deadline ? DEADLINE_SIZE : 0);
}

static void check_item(struct cursor *in) {
    uint64_t marked_size = cursor_varint(in), value_size = cursor_varint(in);
    cursor_take(in, marked_size / 2);
    cursor_take(in, value_size);
    if (marked_size % 2 == 0) return;
    uint64_t deadline_ms = cursor_le(in, DEADLINE_SIZE);
    if (deadline_ms == 0 || deadline_ms > FIELD_DEADLINE_MAX_MS) cursor_fail(in);
}

const struct item_type hash_item_type = {
    .table = {.key = item_name, .deadline_ms = item_deadline_ms},
    .size = item_size,
    .check = check_item,
};

static void *new_item(struct item_table *t, struct slice name, struct slice value,
                      int64_t deadline_ms) {
    bool has_deadline = deadline_ms != NO_DEADLINE;
    uint64_t marked_size = 2 * name.size + has_deadline;
    uint8_t *item =
        item_table_alloc(t, varint_size(marked_size) + varint_size(value.size) + name.size +
                                value.size + (has_deadline ? DEADLINE_SIZE : 0));
    uint8_t *to = store_varint(store_varint(item, marked_size), value.size);
    to = slice_copy(slice_copy(to, name), value);
    if (has_deadline) store_le(to, (uint64_t)deadline_ms, DEADLINE_SIZE);
    return item;
}

void hash_read_item(const void *item, struct field *field) {
    struct item_parts parts = split_item(item);
    field->name = parts.name;
    field->value = parts.value;
    field->deadline_ms = item_deadline_ms(item);
}

/* Returns whether the field is new. With `value` NULL it must exist, and keeps its value. */
static bool put_in_table(struct item_table *t, struct slice name, const struct slice *value,
                         int64_t deadline_ms) {
    uint64_t hash = table_hash(&t->table, name);
    struct table_slot slot;
    void *item = table_find(&t->table, name, hash, &slot);
    if (deadline_ms == KEEP_DEADLINE) deadline_ms = item ? item_deadline_ms(item) : NO_DEADLINE;
    if (!item) {
        assert(value);
        item_table_insert(t, new_item(t, name, *value, deadline_ms), hash);
        return true;
    }

    item_table_begin_edit(t, item, hash);
    struct item_parts old = split_item(item);
    bool has_deadline = deadline_ms != NO_DEADLINE;
    if (has_deadline) table_note_deadline(&t->table, slot, hash, deadline_ms);
    if (has_deadline != old.has_deadline || (value && value->size != old.value.size)) {
        void *replacement = new_item(t, name, value ? *value : old.value, deadline_ms);
        item_table_replace(t, slot, item, replacement);
        return false;
    }
    uint8_t *bytes = (uint8_t *)old.value.data;
    if (value) slice_copy(bytes, *value);
    if (has_deadline) store_le(bytes + old.value.size, (uint64_t)deadline_ms, DEADLINE_SIZE);
    return false;
}

/* The rest of these helpers work on listpacks, where a field is a row of elements. */

static int64_t deadline_of_element(struct element e) {
    return e.integer ? e.integer : NO_DEADLINE;
}

static int64_t row_deadline_ms(const struct listpack *lp, size_t row) {
    return deadline_of_element(listpack_get(lp, listpack_skip(lp, row, 2)));
}

size_t hash_read_place(const struct value *hash, size_t place, struct field *field) {
    const struct listpack *lp = hash->object;
    field->place = place;
    field->name = element_text(listpack_take(lp, &place), &field->name_digits);
    field->value = element_text(listpack_take(lp, &place), &field->value_digits);
    field->deadline_ms = NO_DEADLINE;
    if (hash->encoding == HASH_LISTPACK_EX)
        field->deadline_ms = deadline_of_element(listpack_take(lp, &place));
    return place;
}

static size_t find_row(const struct value *hash, struct element name) {
    return listpack_find(hash->object, name, hash_stride(hash));
}

/* The place of the first row whose deadline is no earlier. It is sought from both ends at once,
 * since each walk mostly waits for its own loads. */
static size_t place_for_deadline(const struct listpack *lp, int64_t deadline_ms) {
    size_t front = LISTPACK_FIRST, back = listpack_end(lp);
    while (front < back) {
        size_t last = listpack_previous(lp, back);
        if (deadline_of_element(listpack_get(lp, last)) < deadline_ms) return back;
        back = listpack_previous(lp, listpack_previous(lp, last));
        size_t next = listpack_next(lp, listpack_next(lp, front));
        if (deadline_of_element(listpack_take(lp, &next)) >= deadline_ms) return front;
        front = next;
    }
    return front;
}

/* Puts a new row before the first whose deadline is no earlier, or last if it has no deadline. */
static void insert_row(struct value *hash, struct element name, struct element value,
                       int64_t deadline_ms) {
    bool timed = deadline_ms != NO_DEADLINE;
    struct element row[] = {name, value, element_of_integer(timed ? deadline_ms : 0)};
    size_t at = timed ? place_for_deadline(hash->object, deadline_ms) : listpack_end(hash->object);
    collection_splice(hash, at, 0, row, hash_stride(hash));
}

static bool put_in_listpack(struct value *hash, struct element name, struct element value,
                            int64_t deadline_ms) {
    bool sets_deadline = deadline_ms != KEEP_DEADLINE && deadline_ms != NO_DEADLINE;
    if (sets_deadline) hash_allow_deadlines(hash);
    size_t row = find_row(hash, name);
    if (row) {
        bool clears_deadline = deadline_ms == NO_DEADLINE && hash->encoding == HASH_LISTPACK_EX &&
                               row_deadline_ms(hash->object, row) != NO_DEADLINE;
        if (!sets_deadline && !clears_deadline) {
            size_t at = listpack_next(hash->object, row);
            if (!listpack_overwrite(hash->object, at, value))
                collection_splice(hash, at, 1, &value, 1);
            return false;
        }
        collection_splice(hash, row, hash_stride(hash), NULL, 0);
    }
    insert_row(hash, name, value, sets_deadline ? deadline_ms : NO_DEADLINE);
    return !row;
}

static void convert_to_table(struct value *hash, size_t expected, const struct value_env *env) {
    struct item_table *t = item_table_new(&hash_item_type, env->secret, expected);
    struct hash_iterator it = {.hash = hash};
    for (struct field field; hash_next(&it, &field);)
        put_in_table(t, field.name, &field.value, field.deadline_ms);
    value_free(hash);
    hash->object = t;
    hash->encoding = HASH_TABLE;
}

struct value hash_new(void) {
    return (struct value){.object = listpack_new(), .type = TYPE_HASH, .encoding = HASH_LISTPACK};
}

void hash_expect(struct value *hash, size_t incoming, const struct value_env *env) {
    if (hash->encoding != HASH_TABLE && incoming > (size_t)env->settings->hash_max_listpack_entries)
        convert_to_table(hash, incoming, env);
}

void hash_allow_deadlines(struct value *hash) {
    if (hash->encoding != HASH_LISTPACK) return;
    const struct listpack *pairs = hash->object;
    struct buffer rows = {0};
    for (size_t at = LISTPACK_FIRST; at < listpack_end(pairs);) {
        *ARRAY_PUSH(&rows, struct element) = listpack_take(pairs, &at);
        *ARRAY_PUSH(&rows, struct element) = listpack_take(pairs, &at);
        *ARRAY_PUSH(&rows, struct element) = element_of_integer(0);
    }
    struct listpack *triples = listpack_new();
    listpack_append(&triples, ARRAY_ITEMS(&rows, struct element),
                    ARRAY_COUNT(&rows, struct element));
    buffer_free(&rows);
    value_free(hash);
    hash->object = triples;
    hash->encoding = HASH_LISTPACK_EX;
}

size_t hash_count(const struct value *hash) {
    switch (hash->encoding) {
    case HASH_LISTPACK: return listpack_count(hash->object) / 2;
    case HASH_LISTPACK_EX: return listpack_count(hash->object) / 3;
    default: return ((const struct item_table *)hash->object)->table.count;
    }
}

bool hash_find(const struct value *hash, struct slice name, struct field *field) {
    if (hash->encoding == HASH_TABLE) {
        const struct item_table *t = hash->object;
        const void *item = table_get(&t->table, name);
        if (item) hash_read_item(item, field);
        return item != NULL;
    }
    size_t row = find_row(hash, element_of(name));
    if (row) hash_read_place(hash, row, field);
    return row != 0;
}

bool hash_put(struct value *hash, struct slice name, struct slice value, int64_t deadline_ms,
              const struct value_env *env) {
    if (hash->encoding != HASH_TABLE) {
        if (MAX(name.size, value.size) <= (size_t)env->settings->hash_max_listpack_value &&
            collection_has_room(hash->object, name.size + value.size)) {
            bool added = put_in_listpack(hash, element_of(name), element_of(value), deadline_ms);
            hash_expect(hash, hash_count(hash), env);
            return added;
        }
        convert_to_table(hash, hash_count(hash) + 1, env);
    }
    return put_in_table(hash->object, name, &value, deadline_ms);
}

void hash_set_deadline(struct value *hash, const struct field *field, int64_t deadline_ms) {
    if (hash->encoding == HASH_TABLE) {
        put_in_table(hash->object, field->name, NULL, deadline_ms);
        return;
    }
    if (deadline_ms == NO_DEADLINE && field->deadline_ms == NO_DEADLINE) return;
    assert(hash->encoding == HASH_LISTPACK_EX);
    const struct listpack *lp = hash->object;
    size_t size = listpack_skip(lp, field->place, 2) - field->place;
    uint8_t *pair = memcpy(mem_alloc(size), (const uint8_t *)lp + field->place, size);
    collection_splice(hash, field->place, hash_stride(hash), NULL, 0);
    insert_row(hash, element_read(pair), element_read(pair + element_size_at(pair)), deadline_ms);
    mem_free(pair);
}

bool hash_remove(struct value *hash, struct slice name) {
    if (hash->encoding == HASH_TABLE) {
        struct item_table *t = hash->object;
        return item_table_remove(t, name, table_hash(&t->table, name));
    }
    size_t row = find_row(hash, element_of(name));
    if (row) collection_splice(hash, row, hash_stride(hash), NULL, 0);
    return row != 0;
}

int64_t hash_earliest_ms(const struct value *hash) {
    if (hash->encoding == HASH_TABLE)
        return ((const struct item_table *)hash->object)->table.earliest_ms;
    if (hash->encoding == HASH_LISTPACK || listpack_end(hash->object) == LISTPACK_FIRST)
        return NO_DEADLINE;
    return row_deadline_ms(hash->object, LISTPACK_FIRST);
}

static size_t remove_due_items(struct item_table *t, int64_t now_ms, size_t limit,
                               struct buffer *names) {
    size_t removed = 0;
    /* A sweep that finds little still counts in full, since it may have searched long. */
    for (size_t work = 0; work < limit && t->table.earliest_ms < now_ms; work += SWEEP_BATCH) {
        void *due[SWEEP_BATCH];
        size_t count = table_sweep(&t->table, now_ms, due, SWEEP_BATCH);
        for (size_t i = 0; i < count; i++) buffer_append_sized(names, item_name(due[i]));
        item_table_remove_items(t, due, count);
        removed += count;
    }
    return removed;
}

bool hash_list_survivors(const struct item_table *t, int64_t now_ms, struct buffer *survivors) {
    struct table_iterator at = {0};
    void *items[SWEEP_BATCH];
    size_t seen = 0;
    for (size_t count; (count = table_next_many(&t->table, &at, items, SWEEP_BATCH)) > 0;) {
        for (size_t i = 0; i < count; i++)
            if (item_deadline_ms(items[i]) >= now_ms) *ARRAY_PUSH(survivors, void *) = items[i];
        seen += count; /* They come in no order, so these are a fair sample. */
        if (ARRAY_COUNT(survivors, void *) > seen / 8) return false;
    }
    return true;
}

size_t hash_remove_due(struct value *hash, int64_t now_ms, size_t limit, struct buffer *names) {
    if (hash->encoding == HASH_TABLE) return remove_due_items(hash->object, now_ms, limit, names);
    size_t count = 0;
    struct hash_iterator it = {.hash = hash};
    for (struct field field; count < limit && hash_next(&it, &field) && field.deadline_ms < now_ms;
         count++)
        buffer_append_sized(names, field.name);
    collection_splice(hash, LISTPACK_FIRST, count * hash_stride(hash), NULL, 0);
    return count;
}

bool hash_next(struct hash_iterator *it, struct field *field) {
    const void *object = it->hash->object;
    if (it->hash->encoding == HASH_TABLE) {
        const void *item = table_next(&((const struct item_table *)object)->table, &it->items);
        if (item) hash_read_item(item, field);
        return item != NULL;
    }
    it->at = MAX(it->at, (size_t)LISTPACK_FIRST);
    if (it->at == listpack_end(object)) return false;
    it->at = hash_read_place(it->hash, it->at, field);
    return true;
}
