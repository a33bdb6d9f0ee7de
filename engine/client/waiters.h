/* Which clients care about which names, from either side. WATCH, blocking and pub/sub each keep
 * theirs in one of these. */
#pragma once

#include "base/link.h"
#include "engine/struct/table.h"

struct waiter_index {
    struct table names;
    struct table index; /* of members by topic and client, but for each client's first few */
};

/* A name that has a member. It goes with the last one. */
struct waiters {
    struct waiter_index *waiter_index;
    struct link members; /* oldest first */
    size_t member_count;
    struct link queued; /* for the roster's user, to keep topics on a list of its own */
    bool is_told; /* for the roster's user, to skip members who know already; a join clears it */
    size_t name_size;
    uint8_t name[];
};

struct member {
    struct link in_waiters, in_client;
    struct waiters *waiters; /* These two are its key in the index. */
    struct client *client;
    bool is_indexed;
};

#define MEMBER_OF_WAITERS(link) CONTAINER_OF(link, struct member, in_waiters)
#define MEMBER_OF_CLIENT(link) CONTAINER_OF(link, struct member, in_client)

struct waiter_index *waiter_indexes_new(size_t count, const struct hash_secret *secret);
void waiter_indexes_free(struct waiter_index *indexes,
                         size_t count); /* All members must have left. */

static inline struct slice waiters_name(const struct waiters *waiters) {
    return slice_make(waiters->name, waiters->name_size);
}

static inline struct waiters *waiters_find(const struct waiter_index *r, struct slice name) {
    if (r->names.count == 0) return NULL;
    return table_get(&r->names, name);
}

/* `memberships` is a list of the client's. Returns false if it has joined already. */
bool waiters_join(struct waiter_index *r, struct slice name, struct client *client,
                  struct link *memberships);
/* Returns false if the client has not joined. */
bool waiters_leave(struct waiter_index *r, struct slice name, const struct client *client,
                   struct link *memberships);
void waiters_leave_all(struct link *memberships);
