#include "engine/struct/stream_group.h"

#include "base/data.h"
#include "engine/struct/stream_version.h"

#define ITEM_OF(part) stream_part_item(part, sizeof *(part))

struct stream_group *stream_group_add(struct rank_tree *groups, struct slice name,
                                      struct stream_id last_id, int64_t entries_read) {
    if (stream_group_find(groups, name)) return NULL;
    struct stream_group *group = stream_part_named(sizeof *group, name);
    group->last_id = last_id;
    group->entries_read = entries_read;
    rank_tree_insert(groups, ITEM_OF(group));
    return group;
}

struct stream_consumer *stream_consumer_add(struct stream_group *group, struct slice name,
                                            int64_t seen_ms) {
    if (stream_consumer_find(group, name)) return NULL;
    struct stream_consumer *consumer = stream_part_named(sizeof *consumer, name);
    consumer->seen_ms = seen_ms;
    consumer->active_ms = STREAM_UNKNOWN;
    rank_tree_insert(&group->consumers, ITEM_OF(consumer));
    return consumer;
}

size_t stream_consumer_rank(const struct stream_group *group,
                            const struct stream_consumer *consumer) {
    return rank_tree_rank(&group->consumers, ITEM_OF(consumer));
}

struct stream_pending *stream_pending_add(struct stream_group *group,
                                          struct stream_consumer *consumer, struct stream_id id) {
    /* Entries are mostly delivered in order, which needs no search. */
    const struct stream_pending *last =
        stream_pending_at(&group->pending, group->pending.count - 1);
    bool is_last = !last || stream_id_less(stream_pending_id(last), id);
    if (!is_last && stream_pending_find(group, id)) return NULL;
    if (UNLIKELY(group->version)) pending_version_note(group->version, id, NULL);
    struct stream_pending *pending = stream_part_numbered(sizeof *pending, id);
    struct rank_item *item = ITEM_OF(pending);
    pending->consumer = consumer;
    if (is_last) {
        rank_tree_append(&group->pending, &item, 1);
        rank_tree_append(&consumer->pending, &item, 1);
    } else {
        rank_tree_insert(&group->pending, item);
        rank_tree_insert(&consumer->pending, item);
    }
    return pending;
}

void stream_pending_begin_edit(struct stream_group *group, const struct stream_pending *pending) {
    if (UNLIKELY(group->version))
        pending_version_note(group->version, stream_pending_id(pending), pending);
}

void stream_pending_move(struct stream_pending *pending, struct stream_consumer *to) {
    if (pending->consumer == to) return;
    rank_tree_remove(&pending->consumer->pending, ITEM_OF(pending));
    rank_tree_insert(&to->pending, ITEM_OF(pending));
    pending->consumer = to;
}

void stream_pending_remove(struct stream_group *group, struct stream_pending *pending) {
    stream_pending_begin_edit(group, pending);
    rank_tree_remove(&group->pending, ITEM_OF(pending));
    rank_tree_remove(&pending->consumer->pending, ITEM_OF(pending));
    data_free(pending);
}

/* Empties a tree of parts of `size` bytes. */
static void release_all(struct rank_tree *tree, size_t size, void (*release)(void *part)) {
    for (size_t i = 0; i < tree->count; i++) release(stream_index_at(tree, size, i));
    rank_tree_clear(tree);
}

static void consumer_free(void *part) {
    struct stream_consumer *consumer = part;
    release_all(&consumer->pending, sizeof(struct stream_pending), data_free);
    data_free(consumer);
}

static void group_free(void *part) {
    struct stream_group *group = part;
    rank_tree_clear(&group->pending);
    release_all(&group->consumers, sizeof(struct stream_consumer), consumer_free);
    data_free(group);
}

void stream_consumer_remove(struct stream_group *group, struct stream_consumer *consumer) {
    const struct stream_pending *pending;
    for (size_t i = 0; (pending = stream_pending_at(&consumer->pending, i)); i++) {
        stream_pending_begin_edit(group, pending);
        rank_tree_remove(&group->pending, ITEM_OF(pending));
    }
    rank_tree_remove(&group->consumers, ITEM_OF(consumer));
    consumer_free(consumer);
}

void stream_group_remove(struct rank_tree *groups, struct stream_group *group) {
    if (group->version) pending_version_detach(group->version);
    rank_tree_remove(groups, ITEM_OF(group));
    group_free(group);
}

void stream_groups_clear(struct rank_tree *groups) {
    release_all(groups, sizeof(struct stream_group), group_free);
}

static void copy_contents(struct stream_group *to, const struct stream_group *from) {
    const struct stream_consumer *consumer;
    for (size_t i = 0; (consumer = stream_consumer_at(from, i)); i++)
        stream_consumer_add(to, stream_consumer_name(consumer), consumer->seen_ms)->active_ms =
            consumer->active_ms;
    const struct stream_pending *pending;
    for (size_t i = 0; (pending = stream_pending_at(&from->pending, i)); i++) {
        struct stream_consumer *owner =
            stream_consumer_at(to, stream_consumer_rank(from, pending->consumer));
        struct stream_pending *copy = stream_pending_add(to, owner, stream_pending_id(pending));
        copy->delivered_ms = pending->delivered_ms;
        copy->delivery_count = pending->delivery_count;
    }
}

void stream_groups_copy(struct rank_tree *empty, const struct rank_tree *from) {
    const struct stream_group *group;
    for (size_t g = 0; (group = stream_group_at(from, g)); g++) {
        struct stream_group *copy =
            stream_group_add(empty, stream_group_name(group), group->last_id, group->entries_read);
        copy_contents(copy, group);
    }
}

size_t stream_group_memory(const struct stream_group *group) {
    const struct stream_consumer *consumer = stream_consumer_at(group, 0);
    const struct stream_pending *pending = stream_pending_at(&group->pending, 0);
    size_t size = data_size(group) + group->consumers.memory;
    if (consumer) size += group->consumers.count * data_size(consumer);
    /* The consumers' trees together are about as big as the group's. */
    if (pending) size += group->pending.count * data_size(pending) + 2 * group->pending.memory;
    return size;
}
