/* A consumer group: how far it has read, its consumers, and the entries that they were given and
 * have not acknowledged. All three are parts (stream_index.h). A pending entry is in two trees, its
 * group's and its consumer's, and whatever touches one takes O(log n). One thread at a time.
 *
 * To walk a tree:  for (size_t i = 0; (pending = stream_pending_at(&group->pending, i)); i++) */
#pragma once

#include "engine/struct/stream_index.h"

enum { STREAM_UNKNOWN = -1 };

struct stream_group {
    struct stream_id last_id; /* of the last entry delivered */
    int64_t entries_read;     /* entries ever added up to `last_id`, or STREAM_UNKNOWN */
    struct rank_tree consumers, pending;
    /* Holds the pending entries that XNACK took from their consumers. It has an empty name, and is
     * not among `consumers`. NULL until it is needed. */
    struct stream_consumer *nobody;
    uint64_t turns; /* deliveries so far, which orders those of one time */
    /* The pending entries again, longest idle first, from the time that this was first asked for.
     */
    struct rank_tree *by_idleness;
    struct pending_version *version; /* or NULL (stream_version.h) */
};

struct stream_consumer {
    int64_t seen_ms;   /* when it last asked for entries */
    int64_t active_ms; /* when it last got any, or STREAM_UNKNOWN */
    struct rank_tree pending;
    size_t rank_at_cut; /* for its group's version */
};

#define STREAM_RANK_OF_NOBODY SIZE_MAX

/* Change one only through the functions below. */
struct stream_pending {
    struct stream_consumer *consumer;
    int64_t delivered_ms; /* 0 if its consumer is `nobody` */
    uint64_t delivery_count;
    uint64_t turn;
};

/* Each of the three `add` functions returns NULL if the name or ID is taken. */
struct stream_group *stream_group_add(struct rank_tree *groups, struct slice name,
                                      struct stream_id last_id, int64_t entries_read);
struct stream_consumer *stream_consumer_add(struct stream_group *group, struct slice name,
                                            int64_t seen_ms);
/* With all that `like` has, for a pending entry that is loaded or copied. */
struct stream_pending *stream_pending_add(struct stream_group *group, struct stream_id id,
                                          struct stream_pending like);
/* Gives the entry to a consumer, as the group's latest turn. `pending` is the one with that ID,
 * or NULL if the caller has none at hand. */
void stream_pending_deliver(struct stream_group *group, struct stream_id id,
                            struct stream_pending *pending, struct stream_consumer *to,
                            int64_t time_ms, uint64_t delivery_count);
struct stream_consumer *stream_group_nobody(struct stream_group *group);
/* Longest idle first, so those of `nobody` lead. NULL past the end. The first call on a group takes
 * O(n log n). */
struct stream_pending *stream_pending_by_idleness(struct stream_group *group, size_t rank);

static inline bool stream_pending_is_released(const struct stream_group *group,
                                              const struct stream_pending *pending) {
    return pending->consumer == group->nobody;
}

static inline size_t stream_released_count(const struct stream_group *group) {
    return group->nobody ? group->nobody->pending.count : 0;
}

static inline uint64_t stream_one_more_delivery(uint64_t count) {
    return count + (count < INT64_MAX);
}

/* Each frees the part, and the parts that belong to it. */
void stream_group_remove(struct rank_tree *groups, struct stream_group *group);
void stream_consumer_remove(struct stream_group *group, struct stream_consumer *consumer);
void stream_pending_remove(struct stream_group *group, struct stream_pending *pending);

void stream_groups_clear(struct rank_tree *groups);
void stream_groups_copy(struct rank_tree *empty, const struct rank_tree *from);
size_t stream_group_memory(const struct stream_group *group); /* an estimate, in O(1) */

/* The `find` and `at` functions return NULL if there is no such part. */
static inline struct stream_group *stream_group_find(const struct rank_tree *groups,
                                                     struct slice name) {
    return stream_index_find_name(groups, sizeof(struct stream_group), name);
}

static inline struct stream_group *stream_group_at(const struct rank_tree *groups, size_t rank) {
    return stream_index_at(groups, sizeof(struct stream_group), rank);
}

static inline struct slice stream_group_name(const struct stream_group *group) {
    return stream_part_name(group, sizeof *group);
}

static inline struct stream_consumer *stream_consumer_find(const struct stream_group *group,
                                                           struct slice name) {
    return stream_index_find_name(&group->consumers, sizeof(struct stream_consumer), name);
}

static inline struct stream_consumer *stream_consumer_at(const struct stream_group *group,
                                                         size_t rank) {
    return stream_index_at(&group->consumers, sizeof(struct stream_consumer), rank);
}

/* STREAM_RANK_OF_NOBODY for that one. */
size_t stream_consumer_rank(const struct stream_group *group,
                            const struct stream_consumer *consumer);

static inline struct slice stream_consumer_name(const struct stream_consumer *consumer) {
    return stream_part_name(consumer, sizeof *consumer);
}

static inline struct stream_pending *stream_pending_find(const struct stream_group *group,
                                                         struct stream_id id) {
    return stream_index_find_id(&group->pending, sizeof(struct stream_pending), id);
}

/* `list` is a group's or a consumer's `pending`. */
static inline struct stream_pending *stream_pending_at(const struct rank_tree *list, size_t rank) {
    return stream_index_at(list, sizeof(struct stream_pending), rank);
}

static inline struct stream_id stream_pending_id(const struct stream_pending *pending) {
    return stream_part_id(pending, sizeof *pending);
}
