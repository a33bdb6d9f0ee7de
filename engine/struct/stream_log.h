/* A stream's entries, in order of ID: a chain of nodes, none of them empty, with an index. Finding
 * an ID takes O(log n). Adding at the end and trimming the start touch the index once per node. One
 * thread at a time. */
#pragma once

#include "engine/struct/stream_node.h"

/* All zeros is an empty log. */
struct stream_log {
    struct stream_node *head, *tail;
    struct rank_tree index; /* of every node but the head, so a short stream needs none */
    size_t count;
    /* The only node, if a trim by ID took its entries without passing its last ID. Redis goes on
     * filling such a node, which decides where later nodes end. It is neither copied nor saved. */
    struct stream_node *emptied;
    struct log_version *version; /* or NULL (stream_version.h) */
};

void stream_log_clear(struct stream_log *log);
void stream_log_copy(struct stream_log *empty, const struct stream_log *from);
size_t stream_log_memory(const struct stream_log *log); /* estimated from a few nodes */

static inline size_t stream_log_node_count(const struct stream_log *log) {
    return log->head ? log->index.count + 1 : 0;
}

/* The first node whose base is `id` or above, or NULL. */
const struct stream_node *stream_log_node_from(const struct stream_log *log, struct stream_id id);

/* `id` is above the last entry's, and the entry is within STREAM_ENTRY_MAX_SIZE. */
void stream_log_append(struct stream_log *log, struct stream_limits limits, struct stream_id id,
                       struct stream_fields fields);
/* Takes over a node whose base is above the last entry's ID. */
void stream_log_append_node(struct stream_log *log, struct stream_node *node);
bool stream_log_remove(struct stream_log *log, struct stream_id id); /* whether it was there */

/* Removes entries from the start until `keep` are left or, with `by_id`, none is below `below`. */
struct stream_trim {
    size_t keep;
    struct stream_id below;
    bool by_id;
    bool whole_nodes;
    size_t limit; /* the most entries to remove, in whole nodes; 0 for no limit */
    /* If set, it is asked about each entry, and one that it refuses stays. Then, as in Redis,
     * `whole_nodes` has no effect, and the trim ends with the first node that was not to go whole.
     */
    bool (*may_remove)(void *context, struct stream_id id);
    void *context;
};

size_t stream_log_trim(struct stream_log *log, const struct stream_trim *trim); /* how many went */

/* Good until the log changes. */
struct stream_reader {
    const struct stream_node *node;
    size_t index; /* of the next entry; in reverse, of the one after it */
    struct stream_id stop;
    bool reverse;
};

/* Over the entries from `low` to `high`, both included. */
struct stream_reader stream_log_range(const struct stream_log *log, struct stream_id low,
                                      struct stream_id high, bool reverse);
MUST_USE bool stream_read(struct stream_reader *reader, struct stream_entry *entry);

static inline struct stream_reader stream_log_all(const struct stream_log *log) {
    return (struct stream_reader){.node = log->head, .stop = STREAM_ID_MAX};
}

/* These return false if there is no such entry. */
MUST_USE bool stream_log_find(const struct stream_log *log, struct stream_id id,
                              struct stream_entry *entry);
MUST_USE bool stream_log_first(const struct stream_log *log, struct stream_entry *entry);
MUST_USE bool stream_log_last(const struct stream_log *log, struct stream_entry *entry);
