/* A stream in a checkpoint, as stream_value.h describes it. */
#include "engine/struct/stream_version.h"
#include "engine/types/stream_value.h"

enum record_kind {
    RECORD_STREAM = 'S',
    RECORD_NODE = 'N',
    RECORD_GROUP = 'G',
    RECORD_CONSUMER = 'C',
    RECORD_PENDING = 'D',
    RECORD_OLD_PENDING = 'P',
    RECORD_PRODUCERS = 'K',
    RECORD_RECEIPT = 'R',
};

/* The cursor's `node` is the next node to save. After those, `ranks` tell how many groups have been
 * started, and how many consumers and pending entries of the latest have been saved. Last come
 * the receipts: `done` is one more than have been saved. */
enum { GROUPS, CONSUMERS, PENDING };

static void save_counters(const struct stream *s, struct buffer *out) {
    buffer_append_u8(out, RECORD_STREAM);
    buffer_append_stream_id(out, s->last_id);
    buffer_append_stream_id(out, s->max_deleted_id);
    buffer_append_varint(out, s->entries_added);
    const struct stream_producers *p = s->producers;
    if (!p) return;
    const uint64_t figures[] = {p->limits.duration_s, p->limits.count, p->added, p->duplicates};
    buffer_append_u8(out, RECORD_PRODUCERS);
    for (size_t i = 0; i < COUNT_OF(figures); i++) buffer_append_varint(out, figures[i]);
}

/* Returns whether nothing remains. */
static bool save_receipts(const struct stream *s, uint64_t *done, size_t full, struct buffer *out) {
    for (; s->producers && *done <= s->producers->by_age.count; ++*done) {
        if (out->size >= full) return false;
        struct receipt receipt = stream_receipt_at(s->producers, *done - 1);
        buffer_append_u8(out, RECORD_RECEIPT);
        buffer_append_sized(out, receipt.producer);
        buffer_append_sized(out, receipt.message);
        buffer_append_stream_id(out, receipt.id);
    }
    return true;
}

static void save_group(const struct stream_group *group, struct buffer *out) {
    buffer_append_u8(out, RECORD_GROUP);
    buffer_append_sized(out, stream_group_name(group));
    buffer_append_stream_id(out, group->last_id);
    buffer_append_varint(out, (uint64_t)group->entries_read);
}

static void save_consumer(const struct stream_consumer *consumer, struct buffer *out) {
    buffer_append_u8(out, RECORD_CONSUMER);
    buffer_append_sized(out, stream_consumer_name(consumer));
    buffer_append_varint(out, (uint64_t)consumer->seen_ms);
    buffer_append_varint(out, (uint64_t)consumer->active_ms);
}

static void save_pending(struct saved_pending pending, struct buffer *out) {
    buffer_append_u8(out, RECORD_PENDING);
    buffer_append_varint(
        out, pending.consumer_rank == STREAM_RANK_OF_NOBODY ? 0 : pending.consumer_rank + 1);
    buffer_append_stream_id(out, pending.id);
    buffer_append_varint(out, (uint64_t)pending.delivered_ms);
    buffer_append_varint(out, pending.delivery_count);
    buffer_append_varint(out, pending.turn);
}

/* Returns whether nothing remains. Otherwise it stopped because `out` has reached `full`. */
static bool save_groups(const struct stream *s, uint32_t *ranks, size_t full, struct buffer *out) {
    const struct stream_group *group =
        ranks[GROUPS] ? stream_group_at(&s->groups, ranks[GROUPS] - 1) : NULL;
    for (;;) {
        bool more_pending = group && ranks[PENDING] < group->pending.count;
        bool more_consumers = group && ranks[CONSUMERS] < group->consumers.count;
        if (!more_pending && !more_consumers && ranks[GROUPS] == s->groups.count) return true;
        if (out->size >= full) return false;
        if (more_consumers) {
            save_consumer(stream_consumer_at(group, ranks[CONSUMERS]++), out);
        } else if (more_pending) {
            const struct stream_pending *pending =
                stream_pending_at(&group->pending, ranks[PENDING]++);
            save_pending(
                stream_pending_to_save(pending, stream_consumer_rank(group, pending->consumer)),
                out);
        } else {
            group = stream_group_at(&s->groups, ranks[GROUPS]++);
            save_group(group, out);
            ranks[CONSUMERS] = ranks[PENDING] = 0;
        }
    }
}

bool stream_save(const struct value *v, struct save_cursor *at, size_t budget, struct buffer *out) {
    const struct stream *s = v->object;
    size_t full = out->size + MIN(MAX(budget, 1), SIZE_MAX - out->size);
    if (at->done == 0) {
        at->done = 1;
        save_counters(s, out);
        at->node = s->log.head;
    }
    for (const struct stream_node *node; (node = at->node); at->node = node->next) {
        if (out->size >= full) return false;
        buffer_append_u8(out, RECORD_NODE);
        stream_node_save(node, out);
    }
    return save_groups(s, at->ranks, full, out) && save_receipts(s, &at->done, full, out);
}

/* Groups and consumers are few, so their records are written out at once. */
struct group_version {
    struct buffer records;
    struct pending_version pending;
};

struct stream_version {
    struct version base;
    struct stream *live;
    struct log_version nodes;
    struct buffer receipts; /* Their records are written out at once too. */
    size_t saved_groups, group_count;
    struct group_version groups[];
};

static bool has_more(struct stream_version *v) {
    for (; v->saved_groups < v->group_count; v->saved_groups++) {
        const struct group_version *group = &v->groups[v->saved_groups];
        if (group->records.size || group->pending.left) return true;
    }
    return !log_version_is_done(&v->nodes) || v->receipts.size;
}

static bool save_version(struct version *base, size_t budget, struct buffer *out) {
    struct stream_version *v = (struct stream_version *)base;
    for (size_t start = out->size; has_more(v) && out->size - start < budget;) {
        struct group_version *group = &v->groups[v->saved_groups];
        if (!log_version_is_done(&v->nodes)) {
            buffer_append_u8(out, RECORD_NODE);
            log_version_save_node(&v->nodes, out);
        } else if (v->receipts.size) {
            buffer_append(out, buffer_slice(&v->receipts));
            buffer_free(&v->receipts);
        } else if (group->records.size) {
            buffer_append(out, buffer_slice(&group->records));
            buffer_free(&group->records);
        } else {
            save_pending(pending_version_next(&group->pending), out);
        }
    }
    return !has_more(v);
}

static void free_version(struct version *base) {
    struct stream_version *v = (struct stream_version *)base;
    v->live->version = NULL;
    log_version_end(&v->nodes);
    buffer_free(&v->receipts);
    for (size_t i = 0; i < v->group_count; i++) {
        buffer_free(&v->groups[i].records);
        pending_version_end(&v->groups[i].pending);
    }
    data_free(v);
}

static const struct version_type version_type = {.save = save_version, .free = free_version};

struct version *stream_freeze(const struct value *v, const struct save_cursor *at) {
    struct stream *s = v->object;
    size_t started = at->ranks[GROUPS], first = started - (started > 0);
    size_t count = s->groups.count - first;
    struct stream_version *version = data_zalloc(sizeof *version + count * sizeof *version->groups);
    version->base = version_make(&version_type);
    version->live = s;
    version->group_count = count;
    log_version_begin(&version->nodes, &version->base, &s->log, at->node);
    save_receipts(s, &(uint64_t){at->done}, SIZE_MAX, &version->receipts);
    for (size_t i = 0; i < count; i++) {
        struct stream_group *group = stream_group_at(&s->groups, first + i);
        struct group_version *kept = &version->groups[i];
        bool is_begun = first + i < started;
        if (!is_begun) save_group(group, &kept->records);
        for (size_t c = is_begun ? at->ranks[CONSUMERS] : 0; c < group->consumers.count; c++)
            save_consumer(stream_consumer_at(group, c), &kept->records);
        pending_version_begin(&kept->pending, &version->base, group,
                              is_begun ? at->ranks[PENDING] : 0);
    }
    return s->version = &version->base;
}

static struct stream_group *latest_group(const struct stream *s) {
    return stream_group_at(&s->groups, s->groups.count - 1);
}

static bool load_counters(struct stream *s, struct cursor *in) {
    bool is_first = cursor_u8(in) == RECORD_STREAM;
    s->last_id = cursor_stream_id(in);
    s->max_deleted_id = cursor_stream_id(in);
    s->entries_added = cursor_varint(in);
    return is_first;
}

static bool load_node(struct stream *s, struct cursor *in) {
    struct stream_node *node = stream_node_load(in);
    if (!node) return false;
    struct stream_entry last;
    if (stream_log_last(&s->log, &last) && !stream_id_less(last.id, stream_node_base(node))) {
        stream_node_free(node);
        return false;
    }
    stream_log_append_node(&s->log, node);
    return true;
}

static bool load_group(struct stream *s, struct cursor *in) {
    struct slice name = cursor_sized(in);
    struct stream_id last_id = cursor_stream_id(in);
    struct stream_group *group =
        stream_group_add(&s->groups, name, last_id, (int64_t)cursor_varint(in));
    return group && group == latest_group(s);
}

static bool load_consumer(struct stream_group *group, struct cursor *in) {
    if (!group) return false;
    struct slice name = cursor_sized(in);
    struct stream_consumer *consumer = stream_consumer_add(group, name, (int64_t)cursor_varint(in));
    if (!consumer) return false;
    consumer->active_ms = (int64_t)cursor_varint(in);
    return consumer == stream_consumer_at(group, group->consumers.count - 1);
}

static bool load_pending(struct stream_group *group, struct cursor *in, bool is_old) {
    if (!group) return false;
    uint64_t number = cursor_varint(in) + is_old;
    struct stream_pending like = {.consumer = number ? stream_consumer_at(group, number - 1)
                                                     : stream_group_nobody(group)};
    struct stream_id id = cursor_stream_id(in);
    like.delivered_ms = (int64_t)cursor_varint(in);
    like.delivery_count = cursor_varint(in);
    like.turn = is_old ? group->turns + 1 : cursor_varint(in);
    return like.consumer && stream_pending_add(group, id, like);
}

static bool load_producers(struct stream *s, struct cursor *in) {
    struct receipt_limits limits;
    uint64_t duration_s = cursor_varint(in);
    if (!receipt_limits_make(duration_s, cursor_varint(in), &limits) || s->producers) return false;
    s->producers = stream_producers_new(limits);
    s->producers->added = cursor_varint(in);
    s->producers->duplicates = cursor_varint(in);
    return true;
}

static bool load_receipt(struct stream_producers *p, struct cursor *in) {
    struct receipt receipt = {.producer = cursor_sized(in)};
    receipt.message = cursor_sized(in);
    receipt.id = cursor_stream_id(in);
    if (!p || in->failed) return false;
    stream_receipt_put(p, receipt);
    return true;
}

static bool load_record(struct stream *s, struct cursor *in) {
    switch (cursor_u8(in)) {
    case RECORD_NODE: return load_node(s, in);
    case RECORD_GROUP: return load_group(s, in);
    case RECORD_CONSUMER: return load_consumer(latest_group(s), in);
    case RECORD_PENDING: return load_pending(latest_group(s), in, false);
    case RECORD_OLD_PENDING: return load_pending(latest_group(s), in, true);
    case RECORD_PRODUCERS: return load_producers(s, in);
    case RECORD_RECEIPT: return load_receipt(s->producers, in);
    default: return false;
    }
}

bool stream_load(struct value *v, struct cursor *in, size_t size_hint,
                 const struct value_env *env) {
    (void)size_hint;
    (void)env;
    if (!v->object) {
        *v = stream_new();
        if (!load_counters(v->object, in)) return false;
    }
    while (in->left > 0)
        if (!load_record(v->object, in)) return false;
    return !in->failed && stream_is_sound(v->object);
}
