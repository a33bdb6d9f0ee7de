/* CLIENT TRACKING: tells the clients that cache keys when to drop them.
 *
 * By default a client is told once about each key that it has read. With TRACK_BROADCAST it is told
 * about every key under its prefixes, at the end of each atomic unit. Keys go by name alone, in
 * whichever database. `engine->tracking` is NULL while nobody tracks, and the functions that take
 * an engine are only called while it is set. */
#pragma once

#include "engine/client/client.h"

enum tracking_option {
    TRACK_BROADCAST = 1 << 0,
    TRACK_OPT_IN = 1 << 1,  /* only the reads after CLIENT CACHING count */
    TRACK_OPT_OUT = 1 << 2, /* all but those do */
    TRACK_NO_LOOP = 1 << 3, /* not told of its own changes */
};

/* Of a client that tracks or has tracked, or that others redirect to. */
struct tracker {
    struct client *client;
    bool is_on;
    unsigned options;
    const struct command *caching; /* CLIENT, while a CLIENT CACHING holds; otherwise NULL */
    struct link prefixes;          /* of struct member */

    uint64_t redirect_id;     /* of the client that is told in its place, or 0 */
    struct tracker *redirect; /* NULL once that client has gone */
    bool is_broken;           /* since which an invalidation was lost */
    struct link in_sources;
    struct link sources; /* the trackers that redirect to this one */
};

static inline bool tracking_is_on(const struct client *client) {
    return client->tracker && client->tracker->is_on;
}

/* Starts tracking, or changes the options of a client that tracks. `redirect` may be NULL. */
void tracking_start(struct client *client, unsigned options, struct client *redirect);
void tracking_add_prefix(struct client *client, struct slice prefix);
/* Appends the client's prefixes to `names` as slices, good until it stops. */
void tracking_list_prefixes(const struct client *client, struct buffer *names);
void tracking_stop(struct client *client);
/* For a client that is going away: it stops, and redirections to it break. */
void tracking_forget(struct client *client);
/* For client_move. The other engine has other data, so every tracker is told to drop all. */
void tracking_move(struct client *client, struct engine *to);

/* Whether what the client reads now is to be remembered, with tracking_remember. */
bool tracking_wants_reads(const struct client *client);
void tracking_remember(struct client *client, struct slice key);

/* `by` made the change, and may be a script's client. It is NULL for an expiry or an eviction. */
void tracking_key_changed(struct engine *engine, struct slice key, const struct client *by);
void tracking_invalidate_all(struct engine *engine);
/* Sends the broadcasts of the unit that is ending. */
void tracking_end_unit(struct engine *engine);
/* Between units: invalidates some of the keys beyond `tracking-table-max-keys`, and returns whether
 * there are more. */
bool tracking_tick(struct engine *engine);

struct tracking_totals {
    size_t clients, keys, items, prefixes; /* An item is one client's read of one key. */
};

struct tracking_totals tracking_totals(const struct engine *engine); /* at any time */

/* The id that its invalidations go to: 0 if they go to itself, and -1 if it does not track. */
static inline int64_t tracking_redirect_id(const struct client *client) {
    return tracking_is_on(client) ? (int64_t)client->tracker->redirect_id : -1;
}
