/* What the files of stream commands share.
 *
 * In the log, an added entry has its ID, a trim is the length that it left, and a claim names the
 * entries that it took. A read by a group is one XREADGROUP for each stream, with the count that it
 * gave. Deliveries and consumers get their times from the record. */
#pragma once

#include "engine/commands/argument.h"
#include "engine/types/stream_value.h"

extern const struct command stream_read_commands[], stream_group_commands[],
    stream_pending_commands[], stream_info_commands[];

/* Takes "ms-sequence", or "ms" alone with `default_sequence`. */
MUST_USE bool parse_stream_id(struct slice text, uint64_t default_sequence, struct stream_id *id);
MUST_USE bool arg_stream_id(struct call *call, struct slice arg, struct stream_id *id);
/* Checks the arguments from `first` on, so that parse_stream_id cannot fail on them. */
MUST_USE bool arg_stream_ids(struct call *call, size_t first);
/* Also takes "-" and "+". */
MUST_USE bool arg_stream_position(struct call *call, struct slice arg, uint64_t default_sequence,
                                  struct stream_id *id);
/* A range's bound: a position, or an ID after "(" to leave it out. */
enum stream_bound { STREAM_START, STREAM_END };
MUST_USE bool arg_stream_bound(struct call *call, struct slice arg, enum stream_bound bound,
                               struct stream_id *id);

enum status call_fail_newer_option(struct call *call, struct slice option);
/* For the key argv[2] and the group argv[3]. */
enum status call_fail_no_group(struct call *call);
#define NO_KEY_OR_GROUP_ERROR "NOGROUP No such key '%.*s' or consumer group '%.*s'"

static inline struct stream *stream_of(const struct key *key) { /* NULL if the key is missing */
    return key->entry ? key->value.object : NULL;
}

static inline struct stream_group *stream_key_group(const struct key *key, struct slice name) {
    return key->entry ? stream_group_find(&stream_of(key)->groups, name) : NULL;
}

/* Finds or creates the consumer, and notes that it was seen. That alone is no change to the key, so
 * polling costs no writes. */
struct stream_consumer *stream_visit_consumer(struct call *call, struct key *key,
                                              struct stream_group *group, struct slice name);

/* Never negative, although the clock may have been set back. */
static inline int64_t stream_idle_ms(const struct call *call, int64_t since_ms) {
    return call->engine->now_ms - MIN(MAX(since_ms, 0), call->engine->now_ms);
}

enum status reply_stream_id(struct reply *r, struct stream_id id);
enum status reply_stream_entry(struct reply *r, struct stream_entry *entry);
/* An array of the reader's next entries, up to `most`. */
enum status reply_stream_entries(struct reply *r, struct stream_reader *reader, size_t most);

/* A COUNT for which 0 or less means all. */
static inline size_t stream_count_or_all(int64_t count) {
    return count > 0 ? (size_t)count : SIZE_MAX;
}
