#include "engine/rdb/stream.h"

#include <stdlib.h>

#include "engine/rdb/packed.h"
#include "engine/types/stream_value.h"

/* Entries share their node's names. Written out for each, they may be this many times the node. */
enum { NAMES_EXPANSION_MAX = 1024 };

/* A pending entry, as its group lists it before any consumer has claimed it. */
struct delivery {
    struct stream_id id;
    int64_t time_ms;
    uint64_t count;
};

struct stream_decoder {
    struct wire *wire;
    enum rdb_form form;
    struct stream *stream;
    struct stream_id highest_id; /* of the entries so far */
    struct buffer room, producer;
    struct buffer names;         /* of struct element */
    struct buffer texts, digits; /* of struct slice and struct integer_text */
    struct buffer deliveries;
};

static struct stream_id take_id(struct wire *w) {
    uint64_t ms = wire_number(w);
    return (struct stream_id){ms, wire_number(w)};
}

static struct stream_id take_raw_id(struct cursor *in) {
    uint64_t ms = cursor_be(in, 8);
    return (struct stream_id){ms, cursor_be(in, 8)};
}

static size_t take_field_count(struct packed *node) {
    int64_t count = packed_take_integer(node);
    bool fits = count > 0 && (size_t)count <= node->in.left;
    return wire_require(node->wire, fits, "a stream's entry has a wrong count") ? (size_t)count : 0;
}

static struct stream_fields take_fields(struct stream_decoder *d, struct packed *node, bool named) {
    size_t count = named ? take_field_count(node) : ARRAY_COUNT(&d->names, struct element);
    d->texts.size = d->digits.size = 0;
    struct slice *texts = buffer_extend(&d->texts, 2 * count * sizeof *texts);
    struct integer_text *digits = buffer_extend(&d->digits, 2 * count * sizeof *digits);
    for (size_t i = 0; i < count; i++) {
        struct element name = named ? packed_take(node) : ARRAY_ITEMS(&d->names, struct element)[i];
        texts[2 * i] = element_text(name, &digits[2 * i]);
        texts[2 * i + 1] = packed_take_text(node, &digits[2 * i + 1]);
    }
    return (struct stream_fields){texts, count};
}

/* Returns whether the entry is live. Nodes stay as they were, so that trimming by whole nodes goes
 * on as it would have. */
static bool take_entry(struct stream_decoder *d, struct packed *node, struct stream_id base,
                       bool starts_node) {
    size_t first_element = node->count;
    int64_t flags = packed_take_integer(node);
    struct stream_id id = {.ms = base.ms + (uint64_t)packed_take_integer(node)};
    id.sequence = base.sequence + (uint64_t)packed_take_integer(node);
    struct stream_fields fields = take_fields(d, node, !(flags & STREAM_FLAG_NODE_NAMES));
    int64_t element_count = (int64_t)(node->count - first_element);
    wire_require(d->wire, packed_take_integer(node) == element_count,
                 "a stream's entry has a wrong count");
    if (flags & STREAM_FLAG_DELETED ||
        !wire_require(d->wire, stream_id_less(d->highest_id, id) && !stream_id_less(id, base),
                      "a stream's entries are out of order") ||
        !wire_require_limit(d->wire, stream_entry_size(fields) <= STREAM_ENTRY_MAX_SIZE,
                            "a stream's entry is larger than 1 GiB"))
        return false;
    d->highest_id = id;
    stream_log_append(&d->stream->log, (struct stream_limits){.node_entries = starts_node}, id,
                      fields);
    return true;
}

static void take_node(struct stream_decoder *d) {
    struct wire *w = d->wire;
    struct cursor key = cursor_over(wire_string(w, &d->room));
    struct stream_id base = take_raw_id(&key);
    wire_require(w, cursor_finished(&key), "a stream's node has no ID");
    struct packed node = packed_open(w, PACKING_LISTPACK, wire_string(w, &d->room));
    int64_t stated_live = packed_take_integer(&node), stated_deleted = packed_take_integer(&node);
    size_t names_size = node.in.left;
    d->names.size = 0;
    for (size_t left = take_field_count(&node); left > 0 && wire_ok(w); left--)
        *ARRAY_PUSH(&d->names, struct element) = packed_take(&node);
    names_size -= node.in.left;
    wire_require(w, packed_take_integer(&node) == 0, "a stream's node is malformed");

    int64_t live = 0, all = 0;
    for (; packed_has_more(&node); all++)
        if (wire_require_limit(w, (size_t)all * names_size <= NAMES_EXPANSION_MAX * node.bytes.size,
                               "a stream's node repeats long field names too often"))
            live += take_entry(d, &node, base, live == 0);
    wire_require(w, live == stated_live && all - live == stated_deleted,
                 "a stream's node has a wrong count");
}

static void take_figures(struct stream_decoder *d) {
    struct stream *s = d->stream;
    uint64_t length = wire_number(d->wire);
    s->last_id = take_id(d->wire);
    s->entries_added = length;
    if (d->form >= FORM_STREAM_COUNTERS) {
        take_id(d->wire); /* the first, which the entries tell */
        s->max_deleted_id = take_id(d->wire);
        s->entries_added = wire_number(d->wire);
    }
    wire_require(d->wire, length == s->log.count && stream_is_sound(s),
                 "a stream's counters do not fit its entries");
}

/* The oldest form has no such figure, but it follows from a group's place at either end. */
static int64_t infer_entries_read(const struct stream *s, struct stream_id last_read) {
    if (s->log.count == 0 || stream_id_equal(last_read, s->last_id)) return (int64_t)s->log.count;
    struct stream_id first = stream_first_id(s);
    return stream_id_less(first, last_read) ? STREAM_UNKNOWN : stream_id_equal(first, last_read);
}

static int64_t take_time(struct wire *w) {
    int64_t time_ms = (int64_t)cursor_u64(&w->in);
    wire_require(w, time_ms >= STREAM_UNKNOWN, "a stream's group has a negative time");
    return time_ms;
}

static void take_deliveries(struct stream_decoder *d) {
    struct wire *w = d->wire;
    d->deliveries.size = 0;
    for (size_t i = 0, count = wire_count(w); i < count && wire_ok(w); i++) {
        struct delivery *delivery = ARRAY_PUSH(&d->deliveries, struct delivery);
        delivery->id = take_raw_id(&w->in);
        delivery->time_ms = take_time(w);
        delivery->count = wire_number(w);
        wire_require(w, i == 0 || stream_id_less(delivery[-1].id, delivery->id),
                     "a group's pending entries are out of order");
    }
}

static int compare_with_delivery(const void *wanted, const void *delivery) {
    struct stream_id a = *(const struct stream_id *)wanted;
    struct stream_id b = ((const struct delivery *)delivery)->id;
    return stream_id_less(b, a) - stream_id_less(a, b);
}

/* Deliveries of one time take their turns by ID, and released entries as they are listed. */
static bool add_pending(const struct stream_decoder *d, struct stream_group *group,
                        struct stream_consumer *consumer, const struct delivery *delivery) {
    struct stream_pending like = {
        consumer, delivery->time_ms, delivery->count,
        (uint64_t)(delivery - ARRAY_ITEMS(&d->deliveries, struct delivery))};
    if (consumer == group->nobody)
        like = (struct stream_pending){consumer, 0, delivery->count, group->turns + 1};
    return stream_pending_add(group, delivery->id, like) != NULL;
}

static void take_pending(struct stream_decoder *d, struct stream_group *group,
                         struct stream_consumer *consumer, size_t count) {
    size_t listed = ARRAY_COUNT(&d->deliveries, struct delivery);
    for (; count > 0; count--) {
        struct stream_id id = take_raw_id(&d->wire->in);
        const struct delivery *delivery = listed ? bsearch(&id, d->deliveries.data, listed,
                                                           sizeof *delivery, compare_with_delivery)
                                                 : NULL;
        if (!delivery || !add_pending(d, group, consumer, delivery)) {
            wire_fail(d->wire, "a consumer's pending entry is not its own");
            return;
        }
    }
}

static void take_consumer(struct stream_decoder *d, struct stream_group *group) {
    struct slice name = wire_string(d->wire, &d->room);
    struct stream_consumer *consumer = stream_consumer_add(group, name, take_time(d->wire));
    if (!consumer) {
        wire_fail(d->wire, "a consumer comes twice");
        return;
    }
    consumer->active_ms =
        d->form >= FORM_STREAM_ACTIVE_TIMES ? take_time(d->wire) : consumer->seen_ms;
    take_pending(d, group, consumer, wire_count(d->wire));
}

static void take_released(struct stream_decoder *d, struct stream_group *group) {
    size_t count = wire_count(d->wire);
    if (count > 0) take_pending(d, group, stream_group_nobody(group), count);
}

static void take_group(struct stream_decoder *d) {
    struct wire *w = d->wire;
    struct slice name = wire_string(w, &d->room);
    struct stream_id last_id = take_id(w);
    int64_t entries_read = d->form >= FORM_STREAM_COUNTERS ? (int64_t)wire_number(w)
                                                           : infer_entries_read(d->stream, last_id);
    if (!wire_require(w, entries_read >= STREAM_UNKNOWN, "a group has a negative counter")) return;
    struct stream_group *group = stream_group_add(&d->stream->groups, name, last_id, entries_read);
    if (!group) {
        wire_fail(w, "a group comes twice");
        return;
    }
    take_deliveries(d);
    for (size_t left = wire_count(w); left > 0 && wire_ok(w); left--) take_consumer(d, group);
    if (d->form >= FORM_STREAM_RELEASED) take_released(d, group);
    wire_require(w, group->pending.count == ARRAY_COUNT(&d->deliveries, struct delivery),
                 "a pending entry has no consumer");
}

static void take_receipts(struct stream_decoder *d, struct stream_producers *p) {
    struct wire *w = d->wire;
    struct receipt receipt = {.producer = wire_string(w, &d->producer)};
    for (size_t left = wire_count(w); left > 0 && wire_ok(w); left--) {
        receipt.message = wire_string(w, &d->room);
        receipt.id = take_id(w);
        if (wire_ok(w)) stream_receipt_put(p, receipt);
    }
}

static void take_producers(struct stream_decoder *d) {
    struct wire *w = d->wire;
    struct receipt_limits limits;
    uint64_t duration_s = wire_number(w);
    if (!wire_require(w, receipt_limits_make(duration_s, wire_number(w), &limits),
                      "a stream's limits for producers are out of range"))
        return;
    struct stream_producers *p = stream_producers_new(limits);
    for (size_t left = wire_count(w); left > 0 && wire_ok(w); left--) take_receipts(d, p);
    p->added = wire_number(w);
    p->duplicates = wire_number(w);
    if (stream_producers_are_blank(p))
        stream_producers_free(p);
    else
        d->stream->producers = p;
}

struct value rdb_decode_stream(struct wire *w, const struct rdb_value *serialized) {
    struct value value = stream_new();
    struct stream_decoder d = {.wire = w, .form = serialized->form, .stream = value.object};
    for (size_t left = wire_count(w); left > 0 && wire_ok(w); left--) take_node(&d);
    take_figures(&d);
    for (size_t left = wire_count(w); left > 0 && wire_ok(w); left--) take_group(&d);
    if (d.form >= FORM_STREAM_PRODUCERS) take_producers(&d);
    struct buffer *owned[] = {&d.room, &d.producer, &d.names, &d.texts, &d.digits, &d.deliveries};
    for (size_t i = 0; i < COUNT_OF(owned); i++) buffer_free(owned[i]);
    return value;
}
