/* Collections are written in the plain forms, an element at a time. Every release of Redis reads
 * these forms, and packs the elements as its own settings say. */
#include "engine/rdb/rdb.h"

#include "engine/rdb/crc64.h"
#include "engine/rdb/form.h"
#include "engine/rdb/stream.h"
#include "engine/types/hash_value.h"
#include "engine/types/list_value.h"
#include "engine/types/set_value.h"
#include "engine/types/string_value.h"
#include "engine/types/zset_value.h"

enum { VERSION_PLAIN = 9, VERSION_SIZE = 2, CHECKSUM_SIZE = 8 };

/* Exact, which hash_earliest_ms need not be. */
static int64_t earliest_field_ms(const struct value *hash) {
    int64_t earliest_ms = NO_DEADLINE;
    if (hash_earliest_ms(hash) == NO_DEADLINE) return earliest_ms;
    struct hash_iterator it = {.hash = hash};
    for (struct field field; hash_next(&it, &field);)
        earliest_ms = MIN(earliest_ms, field.deadline_ms);
    return earliest_ms;
}

struct rdb_choice rdb_choose(const struct value *v) {
    static const uint8_t plain_forms[] = {[TYPE_STRING] = FORM_STRING,
                                          [TYPE_LIST] = FORM_LIST,
                                          [TYPE_SET] = FORM_SET,
                                          [TYPE_ZSET] = FORM_ZSET,
                                          [TYPE_HASH] = FORM_HASH};
    if (v->type == TYPE_STREAM) return rdb_choose_for_stream(v->object);
    if (v->type == TYPE_HASH && earliest_field_ms(v) != NO_DEADLINE)
        return (struct rdb_choice){FORM_HASH_DEADLINES, RDB_VERSION_FIELD_DEADLINES};
    return (struct rdb_choice){plain_forms[v->type], VERSION_PLAIN};
}

static void encode_string(const struct value *string, struct buffer *out) {
    struct buffer scratch = {0};
    wire_put_string(out, string_flatten(string, &scratch));
    buffer_free(&scratch);
}

static void encode_list(const struct value *list, struct buffer *out) {
    wire_put_number(out, list_count(list));
    struct quicklist_reader reader = quicklist_reader_from(list->object, LIST_HEAD);
    struct integer_text digits;
    for (size_t left = list_count(list); left > 0; left--)
        wire_put_string(out, element_text(quicklist_read(&reader), &digits));
    quicklist_reader_close(&reader);
}

static void encode_set(const struct value *set, struct buffer *out) {
    wire_put_number(out, set_count(set));
    struct set_iterator it = {.set = set};
    for (struct slice member; set_next(&it, &member);) wire_put_string(out, member);
}

/* Highest first, which is the quick order for a skiplist to take. */
static void encode_zset(const struct value *zset, struct buffer *out) {
    wire_put_number(out, zset_count(zset));
    struct zset_iterator it;
    zset_iterate(&it, zset, 0, zset_count(zset), true);
    for (struct zset_entry entry; zset_next(&it, &entry);) {
        wire_put_string(out, entry.member);
        buffer_append_le(out, double_to_bits(entry.score), 8);
    }
}

static void encode_hash(const struct value *hash, bool with_deadlines, struct buffer *out) {
    int64_t earliest_ms = with_deadlines ? earliest_field_ms(hash) : 0;
    if (with_deadlines) buffer_append_le(out, (uint64_t)earliest_ms, 8);
    wire_put_number(out, hash_count(hash));
    struct hash_iterator it = {.hash = hash};
    for (struct field field; hash_next(&it, &field);) {
        bool expires = field.deadline_ms != NO_DEADLINE;
        if (with_deadlines)
            wire_put_number(out, expires ? (uint64_t)(field.deadline_ms - earliest_ms + 1) : 0);
        wire_put_string(out, field.name);
        wire_put_string(out, field.value);
    }
}

void rdb_encode(const struct value *v, struct rdb_choice choice, struct buffer *out) {
    switch (v->type) {
    case TYPE_STRING: encode_string(v, out); break;
    case TYPE_LIST: encode_list(v, out); break;
    case TYPE_SET: encode_set(v, out); break;
    case TYPE_ZSET: encode_zset(v, out); break;
    case TYPE_HASH: encode_hash(v, choice.form == FORM_HASH_DEADLINES, out); break;
    default: rdb_encode_stream(v, choice.form, out);
    }
}

void rdb_seal(struct buffer *out, size_t start, unsigned version) {
    buffer_append_le(out, version, VERSION_SIZE);
    buffer_append_le(out, crc64_update(0, slice_after(buffer_slice(out), start)), CHECKSUM_SIZE);
}

void rdb_dump(const struct value *v, struct buffer *out) {
    size_t start = out->size;
    struct rdb_choice choice = rdb_choose(v);
    buffer_append_u8(out, choice.form);
    rdb_encode(v, choice, out);
    rdb_seal(out, start, choice.version);
}

void rdb_dump_serialized(const struct rdb_value *serialized, unsigned version, struct buffer *out) {
    size_t start = out->size;
    buffer_append_u8(out, serialized->form);
    buffer_append(out, serialized->body);
    rdb_seal(out, start, version);
}

bool rdb_unseal(struct slice payload, struct slice *contents, enum rdb_dialect *dialect) {
    if (payload.size < VERSION_SIZE + CHECKSUM_SIZE) return false;
    struct cursor in = cursor_over(payload);
    *contents = cursor_take(&in, in.left - VERSION_SIZE - CHECKSUM_SIZE);
    uint64_t version = cursor_le(&in, VERSION_SIZE);
    *dialect = version == RDB_VERSION_VALKEY ? RDB_VALKEY : RDB_REDIS;
    return (version <= RDB_VERSION_NEWEST || version == RDB_VERSION_VALKEY) &&
           cursor_u64(&in) == crc64_update(0, slice_prefix(payload, payload.size - CHECKSUM_SIZE));
}

bool rdb_open_dump(struct slice payload, struct rdb_value *out) {
    struct slice contents;
    enum rdb_dialect dialect;
    if (!rdb_unseal(payload, &contents, &dialect) || contents.size == 0) return false;
    *out = (struct rdb_value){
        .dialect = dialect, .form = contents.data[0], .body = slice_after(contents, 1)};
    return true;
}
