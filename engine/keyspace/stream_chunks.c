/* A stream in a checkpoint, as stream_value.h describes it. */
#include "engine/keyspace/stream_value.h"

enum record_kind {
    RECORD_STREAM = 'S',
    RECORD_NODE = 'N',
    RECORD_GROUP = 'G',
    RECORD_CONSUMER = 'C',
    RECORD_PENDING = 'P',
};

/* The cursor's `node` is the next node to save. After those, `ranks` tell how many groups have been
 * started, and how many consumers and pending entries of the latest have been saved. */
enum { GROUPS, CONSUMERS, PENDING };

static void save_counters(const struct stream *s, struct buffer *out) {
    buffer_append_u8(out, RECORD_STREAM);
    buffer_append_stream_id(out, s->last_id);
    buffer_append_stream_id(out, s->max_deleted_id);
    buffer_append_varint(out, s->entries_added);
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

static void save_pending(const struct stream_group *group, const struct stream_pending *pending,
                         struct buffer *out) {
    buffer_append_u8(out, RECORD_PENDING);
    buffer_append_varint(out, stream_consumer_rank(group, pending->consumer));
    buffer_append_stream_id(out, stream_pending_id(pending));
    buffer_append_varint(out, (uint64_t)pending->delivered_ms);
    buffer_append_varint(out, pending->delivery_count);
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
            save_pending(group, stream_pending_at(&group->pending, ranks[PENDING]++), out);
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
    if (at->done++ == 0) {
        save_counters(s, out);
        at->node = s->log.head;
    }
    for (const struct stream_node *node; (node = at->node); at->node = node->next) {
        if (out->size >= full) return false;
        buffer_append_u8(out, RECORD_NODE);
        stream_node_save(node, out);
    }
    return save_groups(s, at->ranks, full, out);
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

static bool load_pending(struct stream_group *group, struct cursor *in) {
    struct stream_consumer *consumer = group ? stream_consumer_at(group, cursor_varint(in)) : NULL;
    if (!consumer) return false;
    struct stream_pending *pending = stream_pending_add(group, consumer, cursor_stream_id(in));
    if (!pending) return false;
    pending->delivered_ms = (int64_t)cursor_varint(in);
    pending->delivery_count = cursor_varint(in);
    return true;
}

static bool load_record(struct stream *s, struct cursor *in) {
    switch (cursor_u8(in)) {
    case RECORD_NODE: return load_node(s, in);
    case RECORD_GROUP: return load_group(s, in);
    case RECORD_CONSUMER: return load_consumer(latest_group(s), in);
    case RECORD_PENDING: return load_pending(latest_group(s), in);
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
