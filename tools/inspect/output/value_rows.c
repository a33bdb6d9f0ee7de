#include "tools/inspect/output/value_rows.h"

#include <stdlib.h>

#include "base/real.h"
#include "engine/types/hash_value.h"
#include "engine/types/list_value.h"
#include "engine/types/set_value.h"
#include "engine/types/stream_value.h"
#include "engine/types/string_value.h"
#include "engine/types/zset_value.h"

static void add_word(struct value_rows *r, struct slice word) {
    buffer_append_sized(&r->words, word);
}

/* Ends a row of the words that have been added. */
static void end_row(struct value_rows *r, struct slice order, int64_t deadline_ms) {
    buffer_append_sized(&r->bytes, order);
    buffer_append_sized(&r->bytes, buffer_slice(&r->words));
    buffer_append_varint(&r->bytes, (uint64_t)deadline_ms);
    r->words.size = 0;
}

static void add_string(struct value_rows *r, const struct value *string) {
    add_word(r, string_flatten(string, &r->order));
    end_row(r, SLICE(""), NO_DEADLINE);
}

static void add_list(struct value_rows *r, const struct value *list) {
    struct quicklist_reader reader = quicklist_reader_from(list->object, LIST_HEAD);
    struct integer_text digits;
    for (size_t left = list_count(list); left > 0; left--) {
        add_word(r, element_text(quicklist_read(&reader), &digits));
        end_row(r, SLICE(""), NO_DEADLINE);
    }
    quicklist_reader_close(&reader);
}

static void add_set(struct value_rows *r, const struct value *set) {
    struct set_iterator it = {.set = set};
    for (struct slice member; set_next(&it, &member);) {
        add_word(r, member);
        end_row(r, member, NO_DEADLINE);
    }
}

static void add_zset(struct value_rows *r, const struct value *zset) {
    struct zset_iterator it;
    struct double_text score;
    zset_iterate(&it, zset, 0, zset_count(zset), false);
    for (struct zset_entry entry; zset_next(&it, &entry);) {
        add_word(r, entry.member);
        add_word(r, double_text(&score, entry.score));
        end_row(r, entry.member, NO_DEADLINE);
    }
}

static void add_hash(struct value_rows *r, const struct value *hash) {
    struct hash_iterator it = {.hash = hash};
    for (struct field field; hash_next(&it, &field);) {
        add_word(r, field.name);
        add_word(r, field.value);
        end_row(r, field.name, field.deadline_ms);
    }
}

static void add_id(struct value_rows *r, struct stream_id id) {
    struct stream_id_text room;
    add_word(r, stream_id_text(&room, id));
}

static void add_number(struct value_rows *r, int64_t number) {
    struct integer_text digits;
    add_word(r, integer_text(&digits, number));
}

/* Such rows come after the entries, whose order starts with a zero. */
static void end_other_row(struct value_rows *r) {
    end_row(r, buffer_slice(&r->words), NO_DEADLINE);
}

static void add_group(struct value_rows *r, const struct stream_group *group) {
    add_word(r, SLICE("group"));
    add_word(r, stream_group_name(group));
    add_id(r, group->last_id);
    end_other_row(r);
    const struct stream_consumer *consumer;
    for (size_t i = 0; (consumer = stream_consumer_at(group, i)); i++) {
        add_word(r, SLICE("consumer"));
        add_word(r, stream_group_name(group));
        add_word(r, stream_consumer_name(consumer));
        end_other_row(r);
    }
    const struct stream_pending *pending;
    for (size_t i = 0; (pending = stream_pending_at(&group->pending, i)); i++) {
        add_word(r, SLICE("pending"));
        add_word(r, stream_group_name(group));
        add_id(r, stream_pending_id(pending));
        add_word(r, stream_consumer_name(pending->consumer));
        add_number(r, (int64_t)pending->delivery_count);
        end_other_row(r);
    }
}

static void add_stream(struct value_rows *r, const struct value *value) {
    const struct stream *stream = value->object;
    struct stream_reader reader = stream_log_all(&stream->log);
    for (struct stream_entry entry; stream_read(&reader, &entry);) {
        add_id(r, entry.id);
        for (size_t i = 0; i < entry.field_count; i++) {
            struct slice name, text;
            stream_entry_next_field(&entry, &name, &text);
            add_word(r, name);
            add_word(r, text);
        }
        uint8_t order[1 + 2 * sizeof(uint64_t)] = {0};
        store_be(order + 1, entry.id.ms, sizeof(uint64_t));
        store_be(order + 1 + sizeof(uint64_t), entry.id.sequence, sizeof(uint64_t));
        end_row(r, slice_make(order, sizeof order), NO_DEADLINE);
    }
    add_word(r, SLICE("last-id"));
    add_id(r, stream->last_id);
    end_other_row(r);
    const struct stream_group *group;
    for (size_t i = 0; (group = stream_group_at(&stream->groups, i)); i++) add_group(r, group);
}

static void add_group_details(struct value_rows *r, const struct stream_group *group) {
    struct slice name = stream_group_name(group);
    add_word(r, SLICE("entries-read"));
    add_word(r, name);
    add_number(r, group->entries_read);
    end_other_row(r);
    const struct stream_consumer *consumer;
    for (size_t i = 0; (consumer = stream_consumer_at(group, i)); i++) {
        add_word(r, SLICE("active"));
        add_word(r, name);
        add_word(r, stream_consumer_name(consumer));
        add_number(r, consumer->active_ms);
        end_other_row(r);
    }
    const struct stream_pending *pending;
    for (size_t i = 0; (pending = stream_pending_at(&group->pending, i)); i++) {
        add_word(r, SLICE("delivered"));
        add_word(r, name);
        add_id(r, stream_pending_id(pending));
        add_number(r, pending->delivered_ms);
        end_other_row(r);
    }
}

static void add_producers(struct value_rows *r, const struct stream_producers *producers) {
    add_word(r, SLICE("idmp-limits"));
    add_number(r, producers->limits.duration_s);
    add_number(r, producers->limits.count);
    end_other_row(r);
    add_word(r, SLICE("idmp-added"));
    add_number(r, (int64_t)producers->added);
    end_other_row(r);
    for (size_t i = 0; i < producers->by_age.count; i++) {
        struct receipt receipt = stream_receipt_at(producers, i);
        add_word(r, SLICE("receipt"));
        add_word(r, receipt.producer);
        add_word(r, receipt.message);
        add_id(r, receipt.id);
        end_other_row(r);
    }
}

static void add_stream_details(struct value_rows *r, const struct stream *stream) {
    add_word(r, SLICE("entries-added"));
    add_number(r, (int64_t)stream->entries_added);
    end_other_row(r);
    add_word(r, SLICE("max-deleted-id"));
    add_id(r, stream->max_deleted_id);
    end_other_row(r);
    const struct stream_group *group;
    for (size_t i = 0; (group = stream_group_at(&stream->groups, i)); i++)
        add_group_details(r, group);
    if (stream->producers) add_producers(r, stream->producers);
}

static int compare_rows(const void *a, const void *b) {
    return slice_compare(((const struct value_row *)a)->order,
                         ((const struct value_row *)b)->order);
}

void value_rows_fill(struct value_rows *r, const struct value *value, bool with_details) {
    static void (*const adders[TYPE_COUNT])(struct value_rows *, const struct value *) = {
        [TYPE_STRING] = add_string, [TYPE_LIST] = add_list, [TYPE_SET] = add_set,
        [TYPE_ZSET] = add_zset,     [TYPE_HASH] = add_hash, [TYPE_STREAM] = add_stream};
    r->bytes.size = r->index.size = 0;
    r->type = value ? value->type : TYPE_ANY;
    if (value) adders[value->type](r, value);
    if (with_details && r->type == TYPE_STREAM) add_stream_details(r, value->object);
    for (struct cursor in = cursor_over(buffer_slice(&r->bytes)); in.left > 0;) {
        struct value_row *row = ARRAY_PUSH(&r->index, struct value_row);
        row->order = cursor_sized(&in);
        row->words = cursor_sized(&in);
        row->deadline_ms = (int64_t)cursor_varint(&in);
    }
    r->rows = ARRAY_ITEMS(&r->index, struct value_row);
    r->element_count = r->count = ARRAY_COUNT(&r->index, struct value_row);
    if (r->type == TYPE_STREAM)
        r->element_count = ((const struct stream *)value->object)->log.count;
    if (r->count > 1 && r->type != TYPE_LIST)
        qsort(r->rows, r->count, sizeof *r->rows, compare_rows);
}

void value_rows_free(struct value_rows *r) {
    buffer_free(&r->bytes);
    buffer_free(&r->index);
    buffer_free(&r->order);
    buffer_free(&r->words);
}
