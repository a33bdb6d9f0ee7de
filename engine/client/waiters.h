/* Finds the clients that wait on a key or a channel, and the names that a client waits on. WATCH,
 * blocking and pub/sub each have their own index. */
#pragma once

#include "base/link.h"
#include "engine/struct/table.h"

struct waiter_index {
    struct table names;
    struct table members; /* by name and client, except each client's first few */
};

/* The clients that wait on one name. Freed when the last member leaves. */
struct waiters {
    struct waiter_index *waiter_index;
    struct link members; /* oldest first */
    size_t member_count;
    struct link queued; /* lets the index's owner keep this on a list of its own */
    bool is_told;       /* set by the index's owner once all members are told; a join clears it */
    size_t name_size;
    uint8_t name[];
};

struct member {
    struct link in_waiters, in_client;
    struct waiters *waiters; /* This and `client` are the key in the table of members. */
    struct client *client;
    bool is_indexed;
};

#define MEMBER_OF_WAITERS(link) CONTAINER_OF(link, struct member, in_waiters)
#define MEMBER_OF_CLIENT(link) CONTAINER_OF(link, struct member, in_client)

struct waiter_index *waiter_indexes_new(size_t count, const struct hash_secret *secret);
/* All members must have left. */
void waiter_indexes_free(struct waiter_index *indexes, size_t count);

static inline struct slice waiters_name(const struct waiters *waiters) {
    return slice_make(waiters->name, waiters->name_size);
}

static inline struct waiters *waiters_find(const struct waiter_index *index, struct slice name) {
    if (index->names.count == 0) return NULL;
    return table_get(&index->names, name);
}

/* `memberships` is a list of the client's. Returns false if it has joined already. */
bool waiters_join(struct waiter_index *index, struct slice name, struct client *client,
                  struct link *memberships);
/* Returns false if the client has not joined. */
bool waiters_leave(struct waiter_index *index, struct slice name, const struct client *client,
                   struct link *memberships);
void waiters_leave_all(struct link *memberships);
