/* The two long parts of a stream's version (version.h): its nodes, and a group's pending entries.
 * Each is read in order of ID, from the live ones and from a tree of those that have changed or
 * gone, which hide any live one with the same ID. */
#pragma once

#include "engine/struct/stream_group.h"
#include "engine/struct/stream_log.h"
#include "engine/struct/version.h"

struct log_version {
    struct version *whole;
    struct stream_log *live;
    struct stream_id from, to; /* Live nodes with a base from here up to there are of the cut. */
    struct rank_tree kept;     /* of nodes; the last of the cut is always among them */
};

/* `next` is the first node to save, or NULL. */
void log_version_begin(struct log_version *v, struct version *whole, struct stream_log *log,
                       const struct stream_node *next);
void log_version_end(struct log_version *v);
void log_version_save_node(struct log_version *v, struct buffer *out);

static inline bool log_version_is_done(const struct log_version *v) {
    return v->kept.count == 0;
}

/* For the log, before it changes or adds a node. */
void log_version_note_edit(struct log_version *v, const struct stream_node *node);
void log_version_note_added(struct log_version *v, const struct stream_node *node);
/* For a node that has left the log. Returns whether the version took it over. */
MUST_USE bool log_version_take(struct log_version *v, struct stream_node *node);

/* A pending entry as it is saved. */
struct saved_pending {
    struct stream_id id;
    size_t consumer_rank;
    int64_t delivered_ms;
    uint64_t delivery_count, turn;
};

static inline struct saved_pending stream_pending_to_save(const struct stream_pending *pending,
                                                          size_t consumer_rank) {
    return (struct saved_pending){.id = stream_pending_id(pending),
                                  .consumer_rank = consumer_rank,
                                  .delivered_ms = pending->delivered_ms,
                                  .delivery_count = pending->delivery_count,
                                  .turn = pending->turn};
}

struct pending_version {
    struct version *whole;
    struct stream_group *live; /* NULL once it has gone */
    struct stream_id from, last;
    size_t left;
    struct rank_tree kept;
};

/* The first `saved` entries have been saved. */
void pending_version_begin(struct pending_version *v, struct version *whole,
                           struct stream_group *group, size_t saved);
void pending_version_end(struct pending_version *v);
struct saved_pending pending_version_next(struct pending_version *v); /* Some must be `left`. */

/* The group calls this before it changes or removes `pending`, and with NULL before it adds
 * `id`. */
void pending_version_note(struct pending_version *v, struct stream_id id,
                          const struct stream_pending *pending);
/* Before the whole group goes. */
void pending_version_detach(struct pending_version *v);
