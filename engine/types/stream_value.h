/* Streams. `object` is a struct stream, which never moves, and `encoding` is always 0.
 *
 * To build one from another format: stream_new, stream_log_append for each entry, the three
 * counters, the `add` functions of stream_group.h, and last stream_is_sound.
 *
 * Saved, a stream is a series of records, each whole within a chunk and starting with a letter.
 * IDs are two varints, names are a varint size and the bytes, and all else is a varint.
 *
 *   S  last ID, highest deleted ID, entries added     first, and only once
 *   N  a node, as stream_node.h describes it          in order of ID
 *   G  name, last ID, entries read                    a group
 *   C  name, seen time, active time                   a consumer of the latest group
 *   D  consumer, ID, delivery time, count, turn       a pending entry of the latest group
 *   P  consumer, ID, delivery time, count             the same in version 1
 *   K  duration, count, added, duplicates             the limits and counters of `producers`
 *   R  producer, message, ID                          a receipt, after K, oldest first
 *
 * Groups, and the consumers of each, come in order of name, and a pending entry gives its
 * consumer's number in that order: in D from 1, with 0 for nobody, and in P from 0. Pending entries
 * load fastest in order of ID. */
#pragma once

#include "engine/struct/stream_group.h"
#include "engine/struct/stream_log.h"
#include "engine/struct/stream_producers.h"
#include "engine/types/value.h"

struct stream {
    struct stream_log log;
    struct stream_id last_id;        /* New entries must be above it. */
    struct stream_id max_deleted_id; /* by XDEL; trimming does not count */
    uint64_t entries_added;          /* ever */
    struct rank_tree groups;
    struct stream_producers *producers; /* NULL for the usual limits and nothing to remember */
    struct version *version;            /* or NULL */
};

struct value stream_new(void);

static inline struct stream_limits stream_limits(const struct value_env *env) {
    return (struct stream_limits){.node_bytes = (size_t)env->settings->stream_node_max_bytes,
                                  .node_entries = (size_t)env->settings->stream_node_max_entries};
}

/* Whether the counters fit the entries: no entry is above `last_id`, and no more are there than
 * were ever added. */
MUST_USE bool stream_is_sound(const struct stream *s);

struct stream_id stream_first_id(const struct stream *s); /* 0-0 if it has no entries */

static inline struct receipt_limits stream_receipt_limits(const struct stream *s) {
    return s->producers ? s->producers->limits : USUAL_RECEIPT_LIMITS;
}

bool stream_delete(struct stream *s, struct stream_id id); /* Returns whether it was there. */
/* Whether any group has yet to read that ID, or to acknowledge it. */
bool stream_is_referred_to(const struct stream *s, struct stream_id id);
/* Makes it pending in no group, and returns whether it was in any. */
bool stream_drop_references(struct stream *s, struct stream_id id);

/* Moves a group on to `id`, the next entry after its last one. */
void stream_advance_group(const struct stream *s, struct stream_group *group, struct stream_id id);
/* How many entries the group has yet to read. False if deletions have made that unknown. */
MUST_USE bool stream_group_lag(const struct stream *s, const struct stream_group *group,
                               int64_t *lag);

/* The type's `save`, `freeze` and `load`. */
bool stream_save(const struct value *v, struct save_cursor *at, size_t budget, struct buffer *out);
struct version *stream_freeze(const struct value *v, const struct save_cursor *at);
bool stream_load(struct value *v, struct cursor *in, size_t size_hint, const struct value_env *env);
