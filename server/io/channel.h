/* MIGRATE's connections to other servers. They block the event loop, as they do in Redis, which is
 * what makes a migration atomic. So they are the system's own sockets, and not the transport's. */
#pragma once

#include "server/config/config.h"
#include "server/io/transport.h"

enum { CHANNELS_MAX = 8, CHANNEL_IDLE_MS = 10 * 1000 };

struct channel {
    struct endpoint target;
    int fd;
    struct ssl_st *ssl; /* or NULL */
    int timeout_ms;     /* for each wait */
    bool has_timed_out;
    struct buffer input;
    size_t taken;

    /* For its user. */
    bool has_db, has_logged_in;
    int64_t db, used_ms;
};

/* Those that are kept for the next MIGRATE, least recently used first. Start from all zeros. */
struct channel_cache {
    struct channel *channels[CHANNELS_MAX];
    size_t count;
};

/* Uses TLS if `tls-cluster` is on, with the transport's certificates. STATUS_IO if the connection
 * was refused, and another status if it could not be tried or took too long. On success the caller
 * owns `*out`. */
MUST_USE enum status channel_open(const struct transport *transport, const struct config *config,
                                  const struct endpoint *target, int timeout_ms,
                                  struct channel **out, struct error *err);
void channel_close(struct channel *c); /* Accepts NULL. */

/* After either has failed, the channel is only fit to be closed. */
MUST_USE bool channel_write(struct channel *c, struct slice bytes);
/* The line is without its ending, and good until the next call. */
MUST_USE bool channel_read_line(struct channel *c, struct slice *line);

/* Gives the caller the channel to `target`, or NULL. */
struct channel *channel_cache_take(struct channel_cache *cache, const struct endpoint *target);
void channel_cache_put(struct channel_cache *cache, struct channel *c, int64_t now_ms);
/* Closes those that have been idle for too long by `now_ms`. */
void channel_cache_sweep(struct channel_cache *cache, int64_t now_ms);
