/* How commands reach keys. Every change goes through here, because this is the one place that
 * keeps snapshots whole, and that calls the hooks (hooks.h) for all who must hear of a key.
 *
 *     struct key key;
 *     if (!key_edit(call, call->argv[1], TYPE_SET, &key)) return STATUS_INVALID;
 *     if (!key.entry) key_set_value(call, &key, set_new(...));
 *     if (set_add(&key.value, ...)) key_changed(call, &key, EVENT_SET, "sadd");
 *
 * A `struct key` needs no closing, and stays good while other keys change. It goes stale when the
 * same key is changed through another one, so look out for commands that name a key twice. Between
 * commands any entry may move, and an inline value with it. */
#pragma once

#include "engine/client/event.h"
#include "engine/keyspace/db.h"

struct call;

/* These three remove the key first if it has expired, and fail the call with WRONGTYPE if it holds
 * another type than `type`. */

/* To read the value. Counts as a hit or a miss. */
MUST_USE bool key_read(struct call *call, struct slice name, enum type type, struct key *key);
/* To read the value, and then perhaps replace or delete it, but not to edit it in place. */
MUST_USE bool key_find(struct call *call, struct slice name, enum type type, struct key *key);
/* To do anything. */
MUST_USE bool key_edit(struct call *call, struct slice name, enum type type, struct key *key);

/* Like key_find for any type, in any database, without counting as a use of the key. */
void key_peek(struct call *call, struct db *db, struct slice name, struct key *key);
/* For an entry that was found without its name. The name is copied to `name`, so that it outlives
 * the entry. Nothing expires. */
void key_open_entry(struct db *db, struct entry *entry, struct buffer *name, struct key *key);
/* Counts a key that was peeked at as a hit or a miss. */
void key_count_read(struct call *call, const struct key *key);
/* Makes a key that was opened in another way as good as one from key_edit. */
void key_begin_edit(struct call *call, struct key *key);
/* Starts fetching keys that are about to be opened: `count` names, `step` apart. */
void key_prefetch_many(struct call *call, const struct slice *names, size_t count, size_t step);
/* For a loop over the keys argv[first] to before argv[end]: call it with each index `at`. */
void key_prefetch_from(struct call *call, size_t at, size_t first, size_t end, size_t step);

int64_t key_deadline_ms(const struct key *key); /* NO_DEADLINE if it has none or does not exist */

/* The changes. Follow them, and each edit in place of `key->value`, with key_changed. */

/* Creates or replaces the key, which takes `value` over and may then be edited in place. */
void key_put(struct call *call, struct key *key, struct value value, int64_t deadline_ms);
/* Gives a string new bytes, or creates it, keeping any deadline. */
void key_update_string(struct call *call, struct key *key, struct slice bytes);
void key_set_deadline(struct call *call, struct key *key, int64_t deadline_ms);
void key_delete(struct call *call, struct key *key); /* It must exist. */
/* For RENAME, COPY and RESTORE, whose key counts as new whatever it replaces. Deletes any value and
 * returns its type, or TYPE_ANY, which goes to key_notify_replaced after the command's own event.
 */
enum type key_vacate(struct call *call, struct key *key);
void key_notify_replaced(struct call *call, const struct key *key, enum type old_type,
                         enum type type);
/* Moves the value and the deadline to `to`, another key, replacing what is there. */
void key_move(struct call *call, struct key *from, struct key *to);
/* Creates a string or changes its size, padding with zeros. The key is open for editing. A paged
 * string cannot shrink. */
void key_resize_string(struct call *call, struct key *key, size_t size);

static inline void key_set_value(struct call *call, struct key *key, struct value value) {
    key_put(call, key, value, NO_DEADLINE);
}

/* Stores `key->value` back, marks the call for the log and tells all who wait for news of the key.
 * A short collection moves to its entry, so what pointed into it goes stale. One that is now empty
 * is deleted, with a "del" event. `event` may be NULL. */
void key_changed(struct call *call, struct key *key, enum event_class class, const char *event);
/* In its place for a change that neither breaks a WATCH nor wakes a reader, as in Redis one to a
 * stream's counters or groups. The value must not have moved. */
void key_changed_quietly(struct call *call, const struct key *key, enum event_class class,
                         const char *event);
/* Stores `key->value` back after an edit that moved it, perhaps leaving its content as it was. The
 * entry may move too. */
void key_store(struct key *key);
/* Tells the table when an existing key is next due. The calls above do this where it is needed. */
void key_note_due(const struct key *key);
/* One more event, for a command that has several; call it before key_changed. */
void key_notify(struct call *call, const struct key *key, enum event_class class,
                const char *event);

/* All that a ...STORE command does with its result, which this takes over: replaces the key `name`
 * or, if the result is empty or has no object, deletes it. Returns the result's count. */
size_t key_store_result(struct call *call, struct slice name, struct value result,
                        enum event_class class, const char *event);
