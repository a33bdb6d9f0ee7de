#include "engine/rdb/stream.h"

#include <stdlib.h>

#include "engine/struct/listpack.h"

/* A listpack being written. Appending to a real one would reallocate it for each element. */
struct node_writer {
    struct buffer bytes;
    size_t count;
};

static void put_element(struct node_writer *w, struct element e) {
    buffer_commit(&w->bytes, element_write(buffer_reserve(&w->bytes, element_encoded_size(e)), e));
    w->count++;
}

static void put_integer(struct node_writer *w, uint64_t integer) {
    put_element(w, element_of_integer((int64_t)integer));
}

static void put_fields(struct node_writer *w, struct stream_entry entry, bool names, bool values) {
    if (names) put_integer(w, entry.field_count);
    for (size_t i = 0; i < entry.field_count; i++) {
        struct slice name, value;
        stream_entry_next_field(&entry, &name, &value);
        if (names) put_element(w, element_of(name));
        if (values) put_element(w, element_of(value));
    }
}

static bool have_same_names(struct stream_entry a, struct stream_entry b) {
    bool same = a.field_count == b.field_count;
    for (size_t i = 0; same && i < a.field_count; i++) {
        struct slice name_a, name_b, value;
        stream_entry_next_field(&a, &name_a, &value);
        stream_entry_next_field(&b, &name_b, &value);
        same = slice_equal(name_a, name_b);
    }
    return same;
}

static void put_entry(struct node_writer *w, struct stream_entry entry, struct stream_entry first) {
    size_t count_before = w->count;
    bool shares_names = have_same_names(entry, first);
    put_integer(w, shares_names ? STREAM_FLAG_NODE_NAMES : 0);
    put_integer(w, entry.id.ms - first.id.ms);
    put_integer(w, entry.id.sequence - first.id.sequence);
    put_fields(w, entry, !shares_names, true);
    put_integer(w, w->count - count_before);
}

static void put_id(struct buffer *out, struct stream_id id) {
    wire_put_number(out, id.ms);
    wire_put_number(out, id.sequence);
}

static void put_raw_id(struct buffer *out, struct stream_id id) {
    store_be(buffer_extend(out, 8), id.ms, 8);
    store_be(buffer_extend(out, 8), id.sequence, 8);
}

struct slice rdb_encode_stream_node(const struct stream_node *node, struct buffer *scratch,
                                    struct buffer *out) {
    struct node_writer writer = {.bytes = *scratch}, *w = &writer;
    struct stream_entry first, entry;
    stream_node_read(node, 0, &first);
    w->bytes.size = 0;
    buffer_extend(&w->bytes, LISTPACK_FIRST);
    put_integer(w, stream_node_count(node));
    put_integer(w, 0);
    put_fields(w, first, true, false);
    put_integer(w, 0);
    for (size_t i = 0; i < stream_node_count(node); i++) {
        stream_node_read(node, i, &entry);
        put_entry(w, entry, first);
    }
    buffer_append_u8(&w->bytes, UINT8_MAX);
    store_le(w->bytes.data, w->bytes.size, 4);
    store_le(w->bytes.data + 4, MIN(w->count, UINT16_MAX), 2);

    wire_put_number(out, STREAM_RAW_ID_SIZE);
    put_raw_id(out, first.id);
    *scratch = w->bytes;
    return buffer_slice(scratch);
}

static void put_pending(const struct rank_tree *list, bool with_details, struct buffer *out) {
    for (size_t i = 0; i < list->count; i++) {
        const struct stream_pending *pending = stream_pending_at(list, i);
        put_raw_id(out, stream_pending_id(pending));
        if (!with_details) continue;
        buffer_append_le(out, (uint64_t)pending->delivered_ms, 8);
        wire_put_number(out, pending->delivery_count);
    }
}

/* The pending entries of `more`, which may be NULL, are listed as its own. */
static void put_consumer(const struct stream_consumer *consumer, const struct stream_consumer *more,
                         struct buffer *out) {
    wire_put_string(out, stream_consumer_name(consumer));
    buffer_append_le(out, (uint64_t)consumer->seen_ms, 8);
    buffer_append_le(out, (uint64_t)consumer->active_ms, 8);
    wire_put_number(out, consumer->pending.count + (more ? more->pending.count : 0));
    put_pending(&consumer->pending, false, out);
    if (more) put_pending(&more->pending, false, out);
}

static int compare_turns(const void *a, const void *b) {
    const struct stream_pending *const *x = a, *const *y = b;
    return ((*x)->turn > (*y)->turn) - ((*x)->turn < (*y)->turn);
}

static void put_released(const struct stream_group *group, struct buffer *out) {
    size_t count = stream_released_count(group);
    wire_put_number(out, count);
    if (count == 0) return;
    const struct stream_pending **list = mem_alloc(count * sizeof *list);
    for (size_t i = 0; i < count; i++) list[i] = stream_pending_at(&group->nobody->pending, i);
    qsort(list, count, sizeof *list, compare_turns);
    for (size_t i = 0; i < count; i++) put_raw_id(out, stream_pending_id(list[i]));
    mem_free(list);
}

static void put_group(const struct stream_group *group, enum rdb_form form, struct buffer *out) {
    wire_put_string(out, stream_group_name(group));
    put_id(out, group->last_id);
    wire_put_number(out, (uint64_t)group->entries_read);
    wire_put_number(out, group->pending.count);
    put_pending(&group->pending, true, out);

    const struct stream_consumer *nobody =
        form < FORM_STREAM_RELEASED && stream_released_count(group) ? group->nobody : NULL;
    const struct stream_consumer *nameless = stream_consumer_find(group, SLICE(""));
    wire_put_number(out, group->consumers.count + (nobody && !nameless));
    if (nobody && !nameless) put_consumer(nobody, NULL, out);
    const struct stream_consumer *consumer;
    for (size_t i = 0; (consumer = stream_consumer_at(group, i)); i++)
        put_consumer(consumer, consumer == nameless ? nobody : NULL, out);
    if (form >= FORM_STREAM_RELEASED) put_released(group, out);
}

static void put_producers(const struct stream *s, struct buffer *out) {
    const struct stream_producers none = {.limits = USUAL_RECEIPT_LIMITS};
    const struct stream_producers *p = s->producers ? s->producers : &none;
    struct buffer list = {0};
    wire_put_number(out, p->limits.duration_s);
    wire_put_number(out, p->limits.count);
    wire_put_number(out, p->by_name.count);
    for (size_t rank = 0; rank < p->by_name.count; rank++) {
        size_t count = stream_receipts_of(p, rank, &list);
        const struct receipt *receipts = ARRAY_ITEMS(&list, struct receipt);
        wire_put_string(out, receipts->producer);
        wire_put_number(out, count);
        for (size_t i = 0; i < count; i++) {
            wire_put_string(out, receipts[i].message);
            put_id(out, receipts[i].id);
        }
    }
    wire_put_number(out, p->added);
    wire_put_number(out, p->duplicates);
    buffer_free(&list);
}

void rdb_encode_stream_end(const struct stream *s, uint64_t length, struct stream_id first_id,
                           enum rdb_form form, struct buffer *out) {
    wire_put_number(out, length);
    put_id(out, s->last_id);
    put_id(out, first_id);
    put_id(out, s->max_deleted_id);
    wire_put_number(out, s->entries_added);
    wire_put_number(out, s->groups.count);
    for (size_t i = 0; i < s->groups.count; i++)
        put_group(stream_group_at(&s->groups, i), form, out);
    if (form >= FORM_STREAM_PRODUCERS) put_producers(s, out);
}

struct rdb_choice rdb_choose_for_stream(const struct stream *s) {
    for (size_t i = 0; i < s->groups.count; i++)
        if (stream_released_count(stream_group_at(&s->groups, i)))
            return (struct rdb_choice){FORM_STREAM_RELEASED, RDB_VERSION_RELEASED_ENTRIES};
    return s->producers ? (struct rdb_choice){FORM_STREAM_PRODUCERS, RDB_VERSION_PRODUCERS}
                        : (struct rdb_choice){FORM_STREAM_ACTIVE_TIMES, RDB_VERSION_PORTABLE};
}

void rdb_encode_stream(const struct value *stream, enum rdb_form form, struct buffer *out) {
    const struct stream *s = stream->object;
    struct buffer scratch = {0};
    wire_put_number(out, stream_log_node_count(&s->log));
    for (const struct stream_node *node = s->log.head; node; node = node->next)
        wire_put_string(out, rdb_encode_stream_node(node, &scratch, out));
    buffer_free(&scratch);
    rdb_encode_stream_end(s, s->log.count, stream_first_id(s), form, out);
}
