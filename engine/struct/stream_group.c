#include "engine/struct/stream_group.h"

#include <math.h>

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
    if (consumer == group->nobody) return STREAM_RANK_OF_NOBODY;
    return rank_tree_rank(&group->consumers, ITEM_OF(consumer));
}

struct stream_consumer *stream_group_nobody(struct stream_group *group) {
    if (!group->nobody) {
        group->nobody = stream_part_named(sizeof *group->nobody, SLICE(""));
        group->nobody->rank_at_cut = STREAM_RANK_OF_NOBODY;
    }
    return group->nobody;
}

/* An item of `by_idleness`. Its score is the time, and its member the turn and the address. */
struct idle_item {
    uint8_t bytes[sizeof(struct rank_item) + 1 + 2 * sizeof(uint64_t)];
};

static struct rank_item *idle_item_init(struct idle_item *room, const struct stream_group *group,
                                        const struct stream_pending *pending) {
    uint8_t member[2 * sizeof(uint64_t)];
    store_be(member, pending->turn, sizeof(uint64_t));
    memcpy(member + sizeof(uint64_t), (const void *)&pending, sizeof(uint64_t));
    double time =
        stream_pending_is_released(group, pending) ? -INFINITY : (double)pending->delivered_ms;
    return rank_item_init(room, time, slice_make(member, sizeof member));
}

static void list_as_idle(struct stream_group *group, const struct stream_pending *pending) {
    if (UNLIKELY(group->by_idleness))
        rank_tree_insert(group->by_idleness,
                         idle_item_init(data_alloc(sizeof(struct idle_item)), group, pending));
}

static void unlist_as_idle(struct stream_group *group, const struct stream_pending *pending) {
    struct idle_item room;
    const struct rank_item *like = idle_item_init(&room, group, pending);
    size_t rank =
        rank_tree_count_below(group->by_idleness, like->score, rank_item_member(like), false);
    struct rank_item *item = stream_index_at(group->by_idleness, 0, rank);
    rank_tree_remove_range(group->by_idleness, rank, 1);
    data_free(item);
}

struct stream_pending *stream_pending_by_idleness(struct stream_group *group, size_t rank) {
    if (!group->by_idleness) {
        group->by_idleness = data_zalloc(sizeof *group->by_idleness);
        for (size_t i = 0; i < group->pending.count; i++)
            list_as_idle(group, stream_pending_at(&group->pending, i));
    }
    const struct rank_item *item = stream_index_at(group->by_idleness, 0, rank);
    struct stream_pending *pending = NULL;
    if (item)
        memcpy((void *)&pending, rank_item_member(item).data + sizeof(uint64_t), sizeof(uint64_t));
    return pending;
}

struct stream_pending *stream_pending_add(struct stream_group *group, struct stream_id id,
                                          struct stream_pending like) {
    /* Entries are mostly delivered in order, which needs no search. */
    const struct stream_pending *last =
        stream_pending_at(&group->pending, group->pending.count - 1);
    bool is_last = !last || stream_id_less(stream_pending_id(last), id);
    if (!is_last && stream_pending_find(group, id)) return NULL;
    if (UNLIKELY(group->version)) pending_version_note(group->version, id, NULL);
    struct stream_pending *pending = stream_part_numbered(sizeof *pending, id);
    struct rank_item *item = ITEM_OF(pending);
    struct stream_consumer *consumer = like.consumer;
    *pending = like;
    group->turns = MAX(group->turns, like.turn);
    list_as_idle(group, pending);
    if (is_last) {
        rank_tree_append(&group->pending, &item, 1);
        rank_tree_append(&consumer->pending, &item, 1);
    } else {
        rank_tree_insert(&group->pending, item);
        rank_tree_insert(&consumer->pending, item);
    }
    return pending;
}

/* Before it is changed or removed. */
static void withdraw(struct stream_group *group, const struct stream_pending *pending) {
    if (UNLIKELY(group->version))
        pending_version_note(group->version, stream_pending_id(pending), pending);
    if (UNLIKELY(group->by_idleness)) unlist_as_idle(group, pending);
}

void stream_pending_deliver(struct stream_group *group, struct stream_id id,
                            struct stream_pending *pending, struct stream_consumer *to,
                            int64_t time_ms, uint64_t delivery_count) {
    struct stream_pending delivered = {to, time_ms, delivery_count, ++group->turns};
    if (!pending && stream_pending_add(group, id, delivered)) return;
    if (!pending) pending = stream_pending_find(group, id);
    withdraw(group, pending);
    if (pending->consumer != to) {
        rank_tree_remove(&pending->consumer->pending, ITEM_OF(pending));
        rank_tree_insert(&to->pending, ITEM_OF(pending));
    }
    *pending = delivered;
    list_as_idle(group, pending);
}

void stream_pending_remove(struct stream_group *group, struct stream_pending *pending) {
    withdraw(group, pending);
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
    if (group->by_idleness) release_all(group->by_idleness, 0, data_free);
    data_free(group->by_idleness);
    if (group->nobody) consumer_free(group->nobody);
    release_all(&group->consumers, sizeof(struct stream_consumer), consumer_free);
    data_free(group);
}

void stream_consumer_remove(struct stream_group *group, struct stream_consumer *consumer) {
    const struct stream_pending *pending;
    for (size_t i = 0; (pending = stream_pending_at(&consumer->pending, i)); i++) {
        withdraw(group, pending);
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
        struct stream_pending like = *pending;
        like.consumer = stream_pending_is_released(from, pending)
                            ? stream_group_nobody(to)
                            : stream_consumer_at(to, stream_consumer_rank(from, pending->consumer));
        stream_pending_add(to, stream_pending_id(pending), like);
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
    if (group->by_idleness)
        size += group->by_idleness->memory + group->pending.count * sizeof(struct idle_item);
    return size;
}
