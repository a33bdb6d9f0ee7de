/* A stream in a checkpoint, as stream_value.h describes it. */
#include "engine/struct/stream_version.h"
#include "engine/types/stream_value.h"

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

static void save_pending(struct saved_pending pending, struct buffer *out) {
    buffer_append_u8(out, RECORD_PENDING);
    buffer_append_varint(out, pending.consumer_rank);
    buffer_append_stream_id(out, pending.id);
    buffer_append_varint(out, (uint64_t)pending.delivered_ms);
    buffer_append_varint(out, pending.delivery_count);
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

/* Groups and consumers are few, so their records are written out at once. */
struct group_version {
    struct buffer records;
    struct pending_version pending;
};

struct stream_version {
    struct version base;
    struct stream *live;
    struct log_version nodes;
    size_t saved_groups, group_count;
    struct group_version groups[];
};

static bool has_more(struct stream_version *v) {
    for (; v->saved_groups < v->group_count; v->saved_groups++) {
        const struct group_version *group = &v->groups[v->saved_groups];
        if (group->records.size || group->pending.left) return true;
    }
    return !log_version_is_done(&v->nodes);
}

static bool save_version(struct version *base, size_t budget, struct buffer *out) {
    struct stream_version *v = (struct stream_version *)base;
    for (size_t start = out->size; has_more(v) && out->size - start < budget;) {
        struct group_version *group = &v->groups[v->saved_groups];
        if (!log_version_is_done(&v->nodes)) {
            buffer_append_u8(out, RECORD_NODE);
            log_version_save_node(&v->nodes, out);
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
