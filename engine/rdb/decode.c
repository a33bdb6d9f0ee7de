/* Values are built through their types' own calls, so they take the encodings that this engine's
 * settings give, whatever the writer's were. */
#include "engine/rdb/rdb.h"

#include <math.h>

#include "base/real.h"
#include "engine/rdb/packed.h"
#include "engine/rdb/stream.h"
#include "engine/types/hash_value.h"
#include "engine/types/list_value.h"
#include "engine/types/set_value.h"
#include "engine/types/string_value.h"
#include "engine/types/zset_value.h"

struct decoder {
    struct wire wire;
    enum rdb_form form;
    enum packing packing;
    const struct value_env *env;
    struct value value;

    /* The run of elements being read: `packed`, or else `left` more items on the wire. */
    struct packed packed;
    size_t left;
    struct buffer *scratch;
    struct text_room {
        struct buffer bytes;
        struct integer_text digits;
    } name, content;
};

/* Returns about how many items of `stride` elements the run has. */
static size_t begin_run(struct decoder *d, size_t stride) {
    if (!d->packing) return d->left = wire_count(&d->wire);
    d->packed = packed_open(&d->wire, d->packing, wire_string(&d->wire, d->scratch));
    return d->packed.stated_count / stride;
}

static bool next_item(struct decoder *d) {
    return d->packing ? packed_has_more(&d->packed) : wire_ok(&d->wire) && d->left-- > 0;
}

static struct slice take_text(struct decoder *d, struct text_room *room) {
    return d->packing ? packed_take_text(&d->packed, &room->digits)
                      : wire_string(&d->wire, &room->bytes);
}

static void push(struct decoder *d, struct slice text) {
    if (wire_ok(&d->wire)) list_push(&d->value, LIST_TAIL, &text, 1, d->env);
}

static void decode_list(struct decoder *d) {
    d->value = list_new();
    bool has_nodes = d->form == FORM_LIST_ZIPLISTS || d->form == FORM_LIST_LISTPACKS;
    for (size_t left = has_nodes ? wire_count(&d->wire) : 1; left && wire_ok(&d->wire); left--) {
        uint64_t node = d->form == FORM_LIST_LISTPACKS ? wire_number(&d->wire) : NODE_PACKED;
        if (node == NODE_PLAIN)
            push(d, wire_string(&d->wire, d->scratch));
        else if (wire_require(&d->wire, node == NODE_PACKED, "a list's node is of no known kind"))
            for (begin_run(d, 1); next_item(d);) push(d, take_text(d, &d->content));
    }
}

static void decode_set(struct decoder *d) {
    size_t expected = begin_run(d, 1);
    while (next_item(d)) {
        struct slice member = take_text(d, &d->name);
        if (!wire_ok(&d->wire)) return;
        if (!d->value.object) d->value = set_new_for(member, expected, d->env);
        wire_require(&d->wire, set_add(&d->value, member, d->env), "a member comes twice");
    }
}

static double parse_score(struct slice text) {
    double score;
    return text.size && !memchr(text.data, 0, text.size) && parse_double_loosely(text, &score)
               ? score
               : NAN;
}

static double take_score(struct decoder *d) {
    if (d->form == FORM_ZSET) return double_from_bits(cursor_u64(&d->wire.in));
    if (d->packing) {
        struct element e = packed_take(&d->packed);
        return e.data ? parse_score(slice_make(e.data, e.size)) : (double)e.integer;
    }
    uint8_t size = cursor_u8(&d->wire.in);
    if (size < SCORE_NAN) return parse_score(cursor_take(&d->wire.in, size));
    return size == SCORE_NAN ? NAN : size == SCORE_INFINITY ? INFINITY : -INFINITY;
}

static void decode_zset(struct decoder *d) {
    d->value = zset_new(begin_run(d, 2), d->env);
    while (next_item(d)) {
        struct zset_entry entry = {.member = take_text(d, &d->name)};
        entry.score = take_score(d);
        if (wire_require(&d->wire, !isnan(entry.score), "a score is not a number"))
            wire_require(&d->wire, zset_add(&d->value, entry, d->env), "a member comes twice");
    }
}

/* Valkey allows later deadlines than a field can have here, which is past the year 4000. */
static int64_t field_deadline(struct decoder *d, __int128 time_ms) {
    wire_require(&d->wire, time_ms >= 0 && time_ms <= INT64_MAX, "a field's deadline is no time");
    return (int64_t)MAX(1, MIN(time_ms, FIELD_DEADLINE_MAX_MS));
}

/* For the forms that have it after the field's value. */
static int64_t take_field_deadline(struct decoder *d) {
    bool is_valkeys = d->form == FORM_VALKEY_HASH_DEADLINES;
    if (!is_valkeys && d->form != FORM_HASH_LISTPACK_DEADLINES) return NO_DEADLINE;
    int64_t time_ms =
        is_valkeys ? (int64_t)cursor_u64(&d->wire.in) : packed_take_integer(&d->packed);
    return time_ms == (is_valkeys ? -1 : 0) ? NO_DEADLINE : field_deadline(d, time_ms);
}

static void decode_hash(struct decoder *d) {
    bool has_earliest = d->form >= FORM_HASH_DEADLINES;
    __int128 earliest_ms = has_earliest ? cursor_u64(&d->wire.in) : 0;
    d->value = hash_new();
    hash_expect(&d->value, begin_run(d, has_earliest ? 3 : 2), d->env);
    while (next_item(d)) {
        /* 0 for none, and 1 for the earliest */
        uint64_t later_ms = d->form == FORM_HASH_DEADLINES ? wire_number(&d->wire) : 0;
        struct slice name = take_text(d, &d->name);
        struct slice content = take_text(d, &d->content);
        int64_t deadline_ms =
            later_ms ? field_deadline(d, earliest_ms + later_ms - 1) : take_field_deadline(d);
        if (wire_ok(&d->wire))
            wire_require(&d->wire, hash_put(&d->value, name, content, deadline_ms, d->env),
                         "a field comes twice");
    }
}

static void decode(struct decoder *d, const struct rdb_value *serialized) {
    switch (rdb_value_type(serialized)) {
    case TYPE_LIST: decode_list(d); break;
    case TYPE_SET: decode_set(d); break;
    case TYPE_ZSET: decode_zset(d); break;
    case TYPE_HASH: decode_hash(d); break;
    case TYPE_STREAM: d->value = rdb_decode_stream(&d->wire, serialized); break;
    default: {
        struct slice bytes = wire_string(&d->wire, d->scratch);
        d->value = string_make(bytes.size ? bytes : SLICE(""));
    }
    }
}

enum status rdb_decode(const struct rdb_value *serialized, const struct value_env *env,
                       struct buffer *scratch, struct value *out, struct error *err) {
    *out = (struct value){0};
    const struct form *form = form_find(serialized->dialect, serialized->form);
    if (!form || form->type == TYPE_ANY)
        return error_set(err, STATUS_INVALID, "cairn has no type for form %u", serialized->form);
    struct decoder d = {.wire = {.in = cursor_over(serialized->body)},
                        .form = serialized->form,
                        .packing = form->packing,
                        .env = env,
                        .scratch = scratch};
    decode(&d, serialized);
    buffer_free(&d.name.bytes);
    buffer_free(&d.content.bytes);
    if (!wire_require(&d.wire, d.wire.in.left == 0, "bytes follow the value")) {
        value_free(&d.value);
        return error_set(err, d.wire.beyond_limits ? STATUS_INVALID : STATUS_DAMAGED, "%s",
                         d.wire.fault ? d.wire.fault : "the value ends early");
    }
    if (d.value.object && form->type != TYPE_STRING && !value_type(&d.value)->may_be_empty &&
        value_count(&d.value) == 0)
        value_free(&d.value);
    *out = d.value;
    return STATUS_OK;
}
