/* Which clients care about which names, from either side. WATCH, blocking and pub/sub each keep
 * theirs in one of these. */
#pragma once

#include "engine/base/link.h"
#include "engine/struct/table.h"

struct roster {
    struct table topics;
    struct table index; /* of members by topic and client, but for each client's first few */
};

/* A name that has a member. It goes with the last one. */
struct topic {
    struct roster *roster;
    struct link members; /* oldest first */
    size_t member_count;
    struct link queued; /* for the roster's user, to keep topics on a list of its own */
    bool is_told; /* for the roster's user, to skip members who know already; a join clears it */
    size_t name_size;
    uint8_t name[];
};

struct member {
    struct link in_topic, in_client;
    struct topic *topic; /* These two are its key in the index. */
    struct client *client;
    bool is_indexed;
};

#define MEMBER_OF_TOPIC(link) CONTAINER_OF(link, struct member, in_topic)
#define MEMBER_OF_CLIENT(link) CONTAINER_OF(link, struct member, in_client)

struct roster *rosters_new(size_t count, const struct hash_secret *secret);
void rosters_free(struct roster *rosters, size_t count); /* All members must have left. */

static inline struct slice topic_name(const struct topic *topic) {
    return slice_make(topic->name, topic->name_size);
}

static inline struct topic *roster_find(const struct roster *r, struct slice name) {
    if (r->topics.count == 0) return NULL;
    return table_get(&r->topics, name);
}

/* `memberships` is a list of the client's. Returns false if it has joined already. */
bool roster_join(struct roster *r, struct slice name, struct client *client,
                 struct link *memberships);
/* Returns false if the client has not joined. */
bool roster_leave(struct roster *r, struct slice name, const struct client *client,
                  struct link *memberships);
void roster_leave_all(struct link *memberships);
