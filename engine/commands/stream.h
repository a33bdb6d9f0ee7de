/* What the files of stream commands share.
 *
 * In the log, an added entry has its ID, a trim is the length that it left or, with ACKED, the ID
 * that it reached, and a claim names the entries that it took. A read by a group is one XREADGROUP
 * for each stream, with the count that it gave. Deliveries and consumers get their times from the
 * record. */
#pragma once

#include "engine/commands/argument.h"
#include "engine/types/stream_value.h"

extern const struct command stream_read_commands[], stream_group_commands[],
    stream_pending_commands[], stream_info_commands[], stream_delete_commands[],
    stream_producer_commands[];

/* Takes "ms-sequence", or "ms" alone with `default_sequence`. */
MUST_USE bool parse_stream_id(struct slice text, uint64_t default_sequence, struct stream_id *id);
MUST_USE bool arg_stream_id(struct call *call, struct slice arg, struct stream_id *id);
/* Checks the arguments from `first` up to `end`, after which stream_id_at gives each. */
MUST_USE bool arg_stream_ids(struct call *call, size_t first, size_t end);
struct stream_id stream_id_at(const struct call *call, size_t index);
/* Also takes "-" and "+". */
MUST_USE bool arg_stream_position(struct call *call, struct slice arg, uint64_t default_sequence,
                                  struct stream_id *id);
/* A range's bound: a position, or an ID after "(" to leave it out. */
enum stream_bound { STREAM_START, STREAM_END };
MUST_USE bool arg_stream_bound(struct call *call, struct slice arg, enum stream_bound bound,
                               struct stream_id *id);

/* What removing an entry does about the groups that have yet to read or acknowledge it. */
enum stream_references {
    REFERENCES_UNSTATED,
    REFERENCES_KEEP,
    REFERENCES_DELETE,
    REFERENCES_PROTECT
};
#define REFERENCES_SYNTAX "[<KEEPREF|DELREF|ACKED>]"
/* Takes one of those words, if none has been stated yet. */
MUST_USE bool parse_stream_references(struct slice word, enum stream_references *references);
struct slice stream_references_word(enum stream_references references);

/* Whether it ran before, and must now owe nothing to the settings. */
static inline bool stream_call_is_recorded(const struct call *call) {
    return call->policy & POLICY_NO_LIMITS;
}

/* Gives a new stream the settings' limits for producers. Its creation must be logged already. */
void stream_apply_settings(struct call *call, const struct key *key);
/* Remembers and logs it. The entry must be logged already, and not yet its trimming. */
void stream_note_receipt(struct call *call, const struct key *key, struct receipt receipt);

struct stream_content_id {
    uint8_t bytes[16];
};

/* IDMPAUTO's ID for a message: a hash of its fields, whatever their order. */
struct slice stream_content_id(struct stream_content_id *room, struct stream_fields fields);

/* Logs that the consumer, by name, was handed those entries, an array of struct stream_id, now. */
void stream_log_handover(struct call *call, const struct key *key,
                         const struct slice *group_and_consumer, const struct buffer *ids);

/* A reader that waits with CLAIM may now have something to take, or a new time to wait for. */
void stream_wake_claimers(struct call *call, const struct key *key);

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
enum status reply_stream_fields(struct reply *r, struct stream_entry *entry);
enum status reply_stream_entry(struct reply *r, struct stream_entry *entry);
/* An array of the reader's next entries, up to `most`. */
enum status reply_stream_entries(struct reply *r, struct stream_reader *reader, size_t most);

/* A COUNT for which 0 or less means all. */
static inline size_t stream_count_or_all(int64_t count) {
    return count > 0 ? (size_t)count : SIZE_MAX;
}
