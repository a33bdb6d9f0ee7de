/* The prefixes that clients track with BCAST, and the keys under them that the unit under way has
 * changed. Finding a key's prefixes takes one lookup for each length that a prefix has. */
#pragma once

#include "base/buffer.h"
#include "engine/client/waiters.h"

struct broadcast {
    struct waiter_index *prefixes;
    struct buffer lengths; /* of the prefixes, each once */
    struct table changed;  /* of struct changed_key */
};

struct changed_key {
    uint64_t by_id; /* the client that changed it last, or 0 */
    size_t name_size;
    uint8_t name[];
};

static inline struct slice changed_key_name(const struct changed_key *key) {
    return slice_make(key->name, key->name_size);
}

struct prefix_match {
    const struct waiters *prefix;
    const struct changed_key *key;
};

void broadcast_init(struct broadcast *b, const struct hash_secret *secret);
void broadcast_free(struct broadcast *b); /* All members must have left. */

void broadcast_join(struct broadcast *b, struct slice prefix, struct client *client,
                    struct link *memberships);
void broadcast_leave_all(struct broadcast *b, struct link *memberships);

void broadcast_note_change(struct broadcast *b, struct slice key, uint64_t by_id);
/* Gives `send` the matches of each prefix in turn, and forgets the changes. Both prefixes and keys
 * come in order. */
typedef void broadcast_sender(const struct prefix_match *matches, size_t count);
void broadcast_flush(struct broadcast *b, broadcast_sender *send);
