#include "engine/types/stream_value.h"

#include "base/data.h"

struct value stream_new(void) {
    return (struct value){.object = data_zalloc(sizeof(struct stream)), .type = TYPE_STREAM};
}

bool stream_is_sound(const struct stream *s) {
    struct stream_entry last;
    if (stream_log_last(&s->log, &last) && stream_id_less(s->last_id, last.id)) return false;
    return s->log.count <= s->entries_added;
}

struct stream_id stream_first_id(const struct stream *s) {
    struct stream_entry first;
    return stream_log_first(&s->log, &first) ? first.id : STREAM_ID_MIN;
}

bool stream_delete(struct stream *s, struct stream_id id) {
    if (!stream_log_remove(&s->log, id)) return false;
    if (stream_id_less(s->max_deleted_id, id)) s->max_deleted_id = id;
    return true;
}

bool stream_is_referred_to(const struct stream *s, struct stream_id id) {
    const struct stream_group *group;
    for (size_t i = 0; (group = stream_group_at(&s->groups, i)); i++)
        if (stream_id_less(group->last_id, id) || stream_pending_find(group, id)) return true;
    return false;
}

bool stream_drop_references(struct stream *s, struct stream_id id) {
    bool was_pending = false;
    struct stream_group *group;
    for (size_t i = 0; (group = stream_group_at(&s->groups, i)); i++) {
        struct stream_pending *pending = stream_pending_find(group, id);
        if (pending) stream_pending_remove(group, pending);
        was_pending |= pending != NULL;
    }
    return was_pending;
}

/* Whether the group's own count still holds for what it has yet to read: no deletion lies there. */
static bool count_holds(const struct stream *s, const struct stream_group *group) {
    return group->entries_read != STREAM_UNKNOWN &&
           (stream_id_is_zero(s->max_deleted_id) ||
            stream_id_less(s->max_deleted_id, group->last_id));
}

/* How many entries had ever been added up to `id`, in a stream that is not empty. The counters tell
 * that only at its two ends. */
static int64_t count_added_through(const struct stream *s, struct stream_id id) {
    if (!stream_id_is_zero(id) && stream_id_less(id, s->max_deleted_id)) return STREAM_UNKNOWN;
    if (stream_id_equal(id, s->last_id)) return (int64_t)s->entries_added;
    struct stream_id first = stream_first_id(s);
    if (stream_id_less(first, id) || !stream_id_less(s->max_deleted_id, first))
        return STREAM_UNKNOWN;
    return (int64_t)(s->entries_added - s->log.count + stream_id_equal(id, first));
}

void stream_advance_group(const struct stream *s, struct stream_group *group, struct stream_id id) {
    if (count_holds(s, group) && !stream_id_less(group->last_id, stream_first_id(s)))
        group->entries_read = (int64_t)((uint64_t)group->entries_read + 1);
    else
        group->entries_read = count_added_through(s, id);
    group->last_id = id;
}

bool stream_group_lag(const struct stream *s, const struct stream_group *group, int64_t *lag) {
    struct stream_id first = stream_first_id(s);
    if (s->log.count == 0 ||
        (stream_id_less(group->last_id, first) && stream_id_less(s->max_deleted_id, first))) {
        *lag = (int64_t)s->log.count;
        return true;
    }
    int64_t read =
        count_holds(s, group) ? group->entries_read : count_added_through(s, group->last_id);
    *lag = (int64_t)(s->entries_added - (uint64_t)read);
    return read != STREAM_UNKNOWN;
}

static const char *stream_encoding_name(const struct value *v) {
    (void)v;
    return "stream";
}

static size_t stream_count(const struct value *v) {
    const struct stream *s = v->object;
    return s->log.count;
}

static size_t stream_memory(const struct value *v) {
    const struct stream *s = v->object;
    size_t size = data_size(s) + stream_log_memory(&s->log) + s->groups.memory;
    for (size_t i = 0; i < s->groups.count; i++)
        size += stream_group_memory(stream_group_at(&s->groups, i));
    return size + (s->producers ? stream_producers_memory(s->producers) : 0);
}

static void stream_free(struct value *v) {
    struct stream *s = v->object;
    stream_log_clear(&s->log);
    stream_groups_clear(&s->groups);
    stream_producers_free(s->producers);
    data_free(s);
}

static struct value stream_copy(const struct value *v, const struct value_env *env) {
    (void)env;
    const struct stream *from = v->object;
    struct value copy = stream_new();
    struct stream *to = copy.object;
    to->last_id = from->last_id;
    to->max_deleted_id = from->max_deleted_id;
    to->entries_added = from->entries_added;
    stream_log_copy(&to->log, &from->log);
    stream_groups_copy(&to->groups, &from->groups);
    if (from->producers) to->producers = stream_producers_copy(from->producers);
    return copy;
}

static uint64_t digest_id(uint64_t digest, struct stream_id id) {
    return digest_bytes(digest, slice_make(&id, sizeof id));
}

/* Without `seen_ms`: a poll that finds nothing moves it, and is not logged. */
static uint64_t digest_consumer(uint64_t digest, const struct stream_consumer *consumer) {
    digest = digest_bytes(digest, stream_consumer_name(consumer));
    digest = digest_integer(digest, (uint64_t)consumer->active_ms);
    const struct stream_pending *pending;
    for (size_t i = 0; (pending = stream_pending_at(&consumer->pending, i)); i++) {
        digest = digest_id(digest, stream_pending_id(pending));
        digest = digest_integer(digest, (uint64_t)pending->delivered_ms);
        digest = digest_integer(digest, pending->delivery_count);
    }
    return digest;
}

static uint64_t stream_digest(const struct value *v) {
    const struct stream *s = v->object;
    uint64_t digest = digest_id(digest_id(s->entries_added, s->last_id), s->max_deleted_id);
    struct stream_reader reader = stream_log_all(&s->log);
    for (struct stream_entry entry; stream_read(&reader, &entry);) {
        digest = digest_id(digest, entry.id);
        for (size_t i = 0; i < entry.field_count; i++) {
            struct slice name, value;
            stream_entry_next_field(&entry, &name, &value);
            digest = digest_bytes(digest_bytes(digest, name), value);
        }
    }
    const struct stream_group *group;
    for (size_t g = 0; (group = stream_group_at(&s->groups, g)); g++) {
        digest = digest_id(digest_bytes(digest, stream_group_name(group)), group->last_id);
        digest = digest_integer(digest, (uint64_t)group->entries_read);
        for (size_t c = 0; c < group->consumers.count; c++)
            digest = digest_consumer(digest, stream_consumer_at(group, c));
        if (stream_released_count(group)) digest = digest_consumer(digest, group->nobody);
    }
    return s->producers ? digest_integer(digest, stream_producers_digest(s->producers)) : digest;
}

static struct version *stream_version(const struct value *v) {
    return ((const struct stream *)v->object)->version;
}

const struct value_type stream_type = {
    .name = "stream",
    .encoding_name = stream_encoding_name,
    .count = stream_count,
    .may_be_empty = true,
    .memory = stream_memory,
    .free = stream_free,
    .copy = stream_copy,
    .digest = stream_digest,
    .save = stream_save,
    .freeze = stream_freeze,
    .version = stream_version,
    .load = stream_load,
};
