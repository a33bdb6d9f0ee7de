#include "recovery/redis/rdb_values.h"

#include <assert.h>

#include "engine/rdb/lzf_pack.h"
#include "engine/rdb/stream.h"
#include "engine/types/hash_value.h"
#include "engine/types/set_value.h"
#include "engine/types/string_value.h"
#include "engine/types/zset_value.h"
#include "recovery/redis/window.h"

enum {
    /* Releases differ on how a listpack ends an element of this size, and of some greater ones. */
    DISPUTED_ELEMENT_SIZE = 16383,
    STRING_PIECE_SIZE = 64 * 1024,
    EARLIEST_DEADLINE_MS = 1, /* from which Redis's form counts a hash's deadlines */
};

static inline void put_text(struct rdb_values *v, struct slice text) {
    if (v->format.uncompressed)
        wire_put_uncompressed(&v->out.pending, text);
    else
        wire_put_string(&v->out.pending, text);
}

static inline void put_number(struct rdb_values *v, uint64_t number) {
    wire_put_number(&v->out.pending, number);
}

static inline void put_key(struct rdb_values *v, enum rdb_form form, struct slice key) {
    buffer_append_u8(&v->out.pending, (uint8_t)form);
    put_text(v, key);
}

static struct slice take_rest(struct cursor *in) {
    return cursor_take(in, in->left);
}

static void leave_count(struct rdb_values *v) {
    v->count = 0;
    v->gap_offset = rdb_output_leave_gap(&v->out, WIRE_WIDE_NUMBER_SIZE);
}

static void fill_in_count(struct rdb_values *v) {
    uint8_t bytes[WIRE_WIDE_NUMBER_SIZE];
    wire_store_wide_number(bytes, (uint32_t)v->count);
    rdb_output_fill_gap(&v->out, v->gap_offset, slice_make(bytes, sizeof bytes));
}

/* Strings. The pages of a big one are gathered in `scratch`, since they pack better together. */

static void put_gathered(struct rdb_values *v) {
    struct buffer *pending = &v->out.pending;
    struct slice text = buffer_slice(&v->scratch);
    if (v->string.is_packed)
        buffer_commit(pending, lzf_pack(buffer_reserve(pending, lzf_pack_room(text.size)), text));
    else
        buffer_append(pending, text);
    v->scratch.size = 0;
    rdb_output_drain(&v->out);
}

static void gather_zeros_until(struct rdb_values *v, uint64_t offset) {
    while (v->string.done_bytes < offset) {
        size_t size = MIN(offset - v->string.done_bytes, (uint64_t)STRING_PIECE_SIZE);
        memset(buffer_extend(&v->scratch, size), 0, size);
        v->string.done_bytes += size;
        if (v->scratch.size >= STRING_PIECE_SIZE) put_gathered(v);
    }
}

static void add_pages(struct rdb_values *v, struct cursor in) {
    cursor_u8(&in);
    cursor_varint(&in);
    while (in.left) {
        gather_zeros_until(v, cursor_varint(&in));
        struct slice page = cursor_sized(&in);
        buffer_append(&v->scratch, page);
        v->string.done_bytes += page.size;
        if (v->scratch.size >= STRING_PIECE_SIZE) put_gathered(v);
    }
}

static void end_pages(struct rdb_values *v) {
    gather_zeros_until(v, v->string.size);
    put_gathered(v);
    v->count = rdb_output_offset(&v->out) - v->string.packed_from;
    if (v->string.is_packed) fill_in_count(v);
}

/* What does not pack grows by a 32nd, which is cheaper than finding that out first. */
static void begin_string(struct rdb_values *v, struct slice key, struct cursor in) {
    struct cursor whole = in;
    put_key(v, FORM_STRING, key);
    if (LIKELY(cursor_u8(&in) != STRING_PAGED)) {
        put_text(v, take_rest(&in));
        return;
    }
    v->string.size = cursor_varint(&in);
    v->string.done_bytes = v->scratch.size = 0;
    v->string.is_packed = !v->format.uncompressed && v->string.size > 0 &&
                          lzf_pack_room(v->string.size) <= STRING_SIZE_MAX;
    if (v->string.is_packed) {
        buffer_append_u8(&v->out.pending, WIRE_TAG_LZF);
        leave_count(v);
    }
    put_number(v, v->string.size);
    v->string.packed_from = rdb_output_offset(&v->out);
    v->add = add_pages;
    v->end = end_pages;
    add_pages(v, whole);
}

/* Lists. */

static void put_listpack_node(struct rdb_values *v, struct slice elements, size_t count) {
    if (count == 0) return;
    v->scratch.size = 0;
    buffer_append_le(&v->scratch, LISTPACK_EMPTY_SIZE + elements.size, 4);
    buffer_append_le(&v->scratch, count, 2);
    buffer_append(&v->scratch, elements);
    buffer_append_u8(&v->scratch, UINT8_MAX);
    put_number(v, NODE_PACKED);
    put_text(v, buffer_slice(&v->scratch));
    v->count++;
}

static void put_list_node(struct rdb_values *v, struct slice elements) {
    size_t count = 0;
    for (size_t at = 0; at < elements.size;) {
        size_t size = element_size_at(elements.data + at);
        if (LIKELY(size < DISPUTED_ELEMENT_SIZE)) {
            at += size;
            count++;
            continue;
        }
        struct integer_text unused;
        put_listpack_node(v, slice_prefix(elements, at), count);
        put_number(v, NODE_PLAIN);
        put_text(v, element_text(element_read(elements.data + at), &unused));
        v->count++;
        elements = slice_after(elements, at + size);
        at = count = 0;
    }
    put_listpack_node(v, elements, count);
}

static void add_list_nodes(struct rdb_values *v, struct cursor in) {
    while (in.left) put_list_node(v, cursor_sized(&in));
}

static void begin_list(struct rdb_values *v, struct slice key, struct cursor in) {
    cursor_u8(&in);
    put_key(v, FORM_LIST_LISTPACKS, key);
    leave_count(v);
    v->add = add_list_nodes;
    v->end = fill_in_count;
    add_list_nodes(v, in);
}

/* Sets and sorted sets. */

static void add_members(struct rdb_values *v, struct cursor in) {
    while (in.left) put_text(v, cursor_sized(&in));
}

static void put_elements(struct rdb_values *v, const struct listpack *lp) {
    struct integer_text digits;
    put_number(v, listpack_count(lp));
    for (size_t at = LISTPACK_FIRST; at < listpack_end(lp);)
        put_text(v, element_text(listpack_take(lp, &at), &digits));
}

static void begin_set(struct rdb_values *v, struct slice key, struct cursor in) {
    uint8_t encoding = cursor_u8(&in);
    if (encoding == SET_TABLE) {
        put_key(v, FORM_SET, key);
        put_number(v, cursor_varint(&in));
        v->add = add_members;
        add_members(v, in);
    } else if (encoding == SET_INTSET || in.left < DISPUTED_ELEMENT_SIZE) {
        put_key(v, encoding == SET_INTSET ? FORM_SET_INTSET : FORM_SET_LISTPACK, key);
        put_text(v, take_rest(&in));
    } else {
        put_key(v, FORM_SET, key);
        put_elements(v, (const struct listpack *)in.next);
    }
}

static void put_scored(struct rdb_values *v, struct slice member, uint64_t score_bits) {
    put_text(v, member);
    buffer_append_le(&v->out.pending, score_bits, 8);
}

static void add_scored(struct rdb_values *v, struct cursor in) {
    while (in.left) {
        uint64_t score_bits = cursor_u64(&in);
        put_scored(v, cursor_sized(&in), score_bits);
    }
}

static void begin_zset(struct rdb_values *v, struct slice key, struct cursor in) {
    put_key(v, FORM_ZSET, key);
    if (cursor_u8(&in) == ZSET_TREE) {
        put_number(v, cursor_varint(&in));
        v->add = add_scored;
        add_scored(v, in);
        return;
    }
    const struct listpack *lp = (const struct listpack *)in.next;
    struct integer_text digits;
    put_number(v, listpack_count(lp) / 2);
    for (size_t at = LISTPACK_FIRST; at < listpack_end(lp);) {
        struct zset_entry entry = zset_pack_take(lp, &at, &digits);
        put_scored(v, entry.member, double_to_bits(entry.score));
    }
}

/* Hashes. */

static void put_hash_head(struct rdb_values *v, struct slice key) {
    bool is_valkeys = v->format.dialect == RDB_VALKEY;
    enum rdb_form with_deadlines = is_valkeys ? FORM_VALKEY_HASH_DEADLINES : FORM_HASH_DEADLINES;
    put_key(v, v->hash.has_deadlines ? with_deadlines : FORM_HASH, key);
    if (v->hash.has_deadlines && !is_valkeys)
        buffer_append_le(&v->out.pending, EARLIEST_DEADLINE_MS, 8);
    put_number(v, v->hash.field_count);
    v->hashes_with_deadlines += v->hash.has_deadlines;
}

static void put_before_field(struct rdb_values *v, int64_t deadline_ms) {
    if (!v->hash.has_deadlines || v->format.dialect != RDB_REDIS) return;
    put_number(v,
               deadline_ms == NO_DEADLINE ? 0 : (uint64_t)deadline_ms - EARLIEST_DEADLINE_MS + 1);
}

static void put_after_field(struct rdb_values *v, int64_t deadline_ms) {
    if (!v->hash.has_deadlines || v->format.dialect != RDB_VALKEY) return;
    buffer_append_le(&v->out.pending,
                     deadline_ms == NO_DEADLINE ? UINT64_MAX : (uint64_t)deadline_ms, 8);
}

static void put_field(struct rdb_values *v, const struct field *field) {
    put_before_field(v, field->deadline_ms);
    put_text(v, field->name);
    put_text(v, field->value);
    put_after_field(v, field->deadline_ms);
}

/* The next field in the file, as it was written: two strings. Empty after a failure. */
static struct slice take_written_field(struct rdb_output *out, struct window *window) {
    while (out->status == STATUS_OK) {
        struct slice bytes = window_unparsed(window);
        struct wire w = {.in = cursor_over(bytes), .unseen_bytes = window_unseen_bytes(window)};
        outline_skip(&w, "ss");
        if (wire_ok(&w)) {
            window->used += bytes.size - w.in.left;
            return slice_prefix(bytes, bytes.size - w.in.left);
        }
        error_set(&out->error, STATUS_IO, "%s does not read back", file_name(out->file));
        out->status = window_extend(window, bytes.size + 1, &out->error);
    }
    return (struct slice){0};
}

/* A big hash has turned out to have a deadline after `count` fields without one. Those are written
 * again, in the other form, from a copy that lies beyond where they will now end. */
static void rewrite_with_deadlines(struct rdb_values *v) {
    uint64_t spare_offset = rdb_output_offset(&v->out) + 8 * (v->count + 1);
    struct window window = {.file = v->out.file,
                            .start = spare_offset + v->hash.fields_from - v->hash.start.offset};
    rdb_output_rewind(&v->out, v->hash.start, spare_offset);
    v->hash.has_deadlines = true;
    put_hash_head(v, buffer_slice(&v->hash.key));
    for (uint64_t i = 0; i < v->count; i++) {
        put_before_field(v, NO_DEADLINE);
        buffer_append(&v->out.pending, take_written_field(&v->out, &window));
        put_after_field(v, NO_DEADLINE);
        rdb_output_drain(&v->out);
    }
    buffer_free(&window.bytes);
}

static bool take_field(struct cursor *in, struct field *field) {
    if (in->left == 0) return false;
    hash_read_item(cursor_take(in, hash_item_type.size(in->next)).data, field);
    return true;
}

static void add_fields(struct rdb_values *v, struct cursor in) {
    for (struct field field; take_field(&in, &field); v->count++) {
        if (UNLIKELY(field.deadline_ms != NO_DEADLINE) && !v->hash.has_deadlines)
            rewrite_with_deadlines(v);
        put_field(v, &field);
    }
}

static void begin_hash_table(struct rdb_values *v, const struct block_record *record,
                             struct cursor in) {
    v->hash.field_count = cursor_varint(&in);
    struct cursor ahead = in;
    for (struct field field; !v->hash.has_deadlines && take_field(&ahead, &field);)
        v->hash.has_deadlines = field.deadline_ms != NO_DEADLINE;
    if (record->value_id) {
        rdb_output_flush(&v->out); /* which makes the mark cheap */
        v->hash.start = rdb_output_mark(&v->out);
        v->hash.key.size = 0;
        buffer_append(&v->hash.key, record->key);
    }
    put_hash_head(v, record->key);
    v->hash.fields_from = rdb_output_offset(&v->out);
    v->count = 0;
    v->add = add_fields;
    add_fields(v, in);
}

static void begin_hash(struct rdb_values *v, const struct block_record *record, struct cursor in) {
    uint8_t encoding = cursor_u8(&in);
    v->hash.has_deadlines = false;
    if (encoding == HASH_TABLE) {
        begin_hash_table(v, record, in);
    } else if (encoding == HASH_LISTPACK && in.left < DISPUTED_ELEMENT_SIZE) {
        put_key(v, FORM_HASH_LISTPACK, record->key);
        put_text(v, take_rest(&in));
    } else {
        struct value hash = {.object = (void *)in.next, .type = TYPE_HASH, .encoding = encoding};
        v->hash.field_count = hash_count(&hash);
        v->hash.has_deadlines = hash_earliest_ms(&hash) != NO_DEADLINE;
        put_hash_head(v, record->key);
        struct hash_iterator it = {.hash = &hash};
        for (struct field field; hash_next(&it, &field);) put_field(v, &field);
    }
}

/* Streams. */

static void add_stream_records(struct rdb_values *v, struct cursor in) {
    bool sound = stream_load(&v->stream.rest, &in, 0, NULL);
    assert(sound);
    struct stream *s = v->stream.rest.object;
    if (v->stream.length == 0) v->stream.first_id = stream_first_id(s);
    v->stream.length += s->log.count;
    for (const struct stream_node *node = s->log.head; node; node = node->next, v->count++)
        put_text(v, rdb_encode_stream_node(node, &v->scratch, &v->out.pending));
    stream_log_clear(&s->log);
}

static void end_stream(struct rdb_values *v) {
    fill_in_count(v);
    struct rdb_choice choice = rdb_choose_for_stream(v->stream.rest.object);
    v->newer_streams += choice.version > RDB_VERSION_PORTABLE;
    if (v->format.dialect == RDB_VALKEY || v->format.has_plain_streams)
        choice.form = FORM_STREAM_ACTIVE_TIMES;
    else
        v->streams_version = MAX(v->streams_version, choice.version);
    rdb_output_fill_gap(&v->out, v->stream.form_offset, slice_make(&choice.form, 1));
    rdb_encode_stream_end(v->stream.rest.object, v->stream.length, v->stream.first_id, choice.form,
                          &v->out.pending);
    value_free(&v->stream.rest);
}

static void begin_stream(struct rdb_values *v, struct slice key, struct cursor in) {
    v->stream.form_offset = rdb_output_leave_gap(&v->out, 1); /* Only its end tells the form. */
    put_text(v, key);
    leave_count(v);
    v->stream.length = 0;
    v->add = add_stream_records;
    v->end = end_stream;
    add_stream_records(v, in);
}

void rdb_values_begin(struct rdb_values *v, const struct block_record *record) {
    struct cursor in = cursor_over(record->chunk);
    v->add = NULL;
    v->end = NULL;
    switch (record->type) {
    case TYPE_STRING: begin_string(v, record->key, in); break;
    case TYPE_LIST: begin_list(v, record->key, in); break;
    case TYPE_SET: begin_set(v, record->key, in); break;
    case TYPE_ZSET: begin_zset(v, record->key, in); break;
    case TYPE_HASH: begin_hash(v, record, in); break;
    default: begin_stream(v, record->key, in);
    }
}

void rdb_values_add(struct rdb_values *v, struct slice chunk) {
    v->add(v, cursor_over(chunk));
}

void rdb_values_end(struct rdb_values *v) {
    if (v->end) v->end(v);
}

void rdb_values_free(struct rdb_values *v) {
    value_free(&v->stream.rest);
    buffer_free(&v->out.pending);
    buffer_free(&v->hash.key);
    buffer_free(&v->scratch);
}
