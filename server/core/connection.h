/* One client's socket, the bytes on their way in and out, and its life from accept to close. */
#pragma once

#include "engine/client/client.h"
#include "server/core/server.h"
#include "server/io/resp.h"

enum { BACK_PRESSURE_BYTES = 1024 * 1024 };

enum phase {
    PHASE_SERVING,
    PHASE_WAITING,  /* for the server: see waiting.h */
    PHASE_LINKED,   /* Its socket is another server's link, which replication reads and writes. */
    PHASE_DRAINING, /* runs nothing more, and closes when its output is sent */
    PHASE_CLOSED,
};

enum reply_mode { REPLIES_ON, REPLIES_OFF, REPLIES_SKIP_NEXT, REPLIES_SKIP_THIS };

/* Output up to `end` may leave once the log is committed up to `point`. */
struct hold {
    size_t end;
    struct commit_point point;
};

struct connection {
    struct source source;
    enum phase phase;
    enum reply_mode reply_mode;
    uint32_t events;  /* that epoll watches for */
    bool paused;      /* it may have whole requests that have not run */
    bool input_ended; /* the peer will send no more, but may still be reading */
    bool mute_wake;   /* it is blocked, and does not want the reply */
    bool no_evict;
    bool is_shaking_hands; /* of TLS */
    bool logged_in;        /* with AUTH, or because it came while none was needed */
    bool changes_roles;    /* it has sent REPLICAOF or FAILOVER, and may watch what follows */

    /* What has come and not run. It lies in `input`, or during a round perhaps in the round's
     * buffer. A client whose requests arrive whole never needs `input`. */
    struct slice unread;
    struct buffer input;
    struct resp_progress progress;
    struct round *round; /* that it is taking part in */

    /* Offsets in `client.reply.bytes`, which output.c explains. */
    size_t sent, sendable;
    struct hold first, last;

    size_t counted_bytes, kept_bytes; /* its shares of the server's `client_memory` */

    struct client client;
    struct link all, pending_write, held, ready, waiting, monitor;

    struct server_wait {
        enum { WAIT_SYNC, WAIT_SHUTDOWN, WAIT_PAUSE, WAIT_CHECKPOINT } kind;
        uint64_t lsn;
        int64_t deadline_ms; /* Unix time, or NO_DEADLINE */
        int64_t replica_count;
        bool is_for_disks, needs_own_disk; /* WAITAOF rather than WAIT; its first argument */
        const struct command *held_back;   /* by a pause; otherwise NULL */
    } wait;
    int64_t migrate_waits_until_ms; /* for a commit; on the steady clock */

    struct replica *replica;   /* from PHASE_LINKED on; otherwise NULL */
    struct greeting *greeting; /* NULL before any REPLCONF */
    union address peer;
    char *name, *library_name, *library_version; /* NULL if not set */
    int64_t opened_ms, active_ms, over_soft_limit_ms;
    uint64_t input_bytes, output_bytes, commands, reads;
    uint64_t pipelines, pipelined; /* as in server_stats */
};

/* Goes over one of the server's lists. The body may remove `c` from it. */
#define FOR_EACH_CONNECTION(c, list, member)                                                       \
    for (struct link *at_ = (list)->next, *next_ = at_->next; at_ != (list);                       \
         at_ = next_, next_ = at_->next)                                                           \
        for (struct connection * (c) = CONTAINER_OF(at_, struct connection, member); (c);          \
             (c) = NULL)

static inline struct connection *connection_of(struct client *client) {
    return CONTAINER_OF(client, struct connection, client);
}

static inline size_t connection_unsent_bytes(const struct connection *c) {
    return reply_size(&c->client.reply) - c->sent;
}

/* A client that hangs up while blocked loses its remaining requests. Waiting for a checkpoint does
 * not count, since the client did not ask to wait and expects its requests to run. */
static inline bool connection_is_blocked(const struct connection *c) {
    return c->client.blocked || (c->phase == PHASE_WAITING && c->wait.kind != WAIT_CHECKPOINT);
}

/* Back-pressure: requests wait while their client leaves replies unread. It is still read from,
 * since many clients write a whole pipeline before they read; and once its waiting requests take
 * more memory than its replies, they run after all. */
static inline bool connection_may_run(const struct connection *c, size_t unread_bytes) {
    size_t unsent = connection_unsent_bytes(c);
    return c->phase == PHASE_SERVING && !c->client.blocked &&
           (unsent <= BACK_PRESSURE_BYTES || unsent <= unread_bytes);
}

/* Queues the connection for the next output_flush. */
static inline void connection_queue_write(struct server *s, struct connection *c) {
    if (link_alone(&c->pending_write) && c->phase != PHASE_CLOSED)
        link_before(&s->pending_write, &c->pending_write);
}

void connection_accept(struct server *s, const struct listener *listener);
/* Runs no more of its requests, and closes it once its replies have left. */
void connection_finish(struct server *s, struct connection *c);
/* Drops its output too. The struct stays until connection_free_closed. */
void connection_close(struct server *s, struct connection *c, const char *reason);
void connection_free_closed(struct server *s);
/* Frees every connection, leaving their sockets open and appending them to `sockets`, as int. */
void connection_free_all(struct server *s, struct buffer *sockets);

/* Whether its output is under the hard limit. */
bool connection_has_room(const struct server *s, const struct connection *c);
/* Each ends a client that is past its limit. The second returns whether it is still open. */
void connection_check_input_limit(struct server *s, struct connection *c);
bool connection_check_output_limit(struct server *s, struct connection *c);
void connection_log_excess(const struct server *s, const struct connection *c, const char *setting,
                           size_t bytes);
/* Once a second: closes clients that have been idle or slow for too long, and frees buffers. */
void connection_sweep(struct server *s);

struct connection *connection_find(struct server *s, uint64_t id); /* or NULL */
struct address_text connection_peer_text(const struct server *s, const struct connection *c);
/* Replaces a name. An empty one is none. */
void connection_set_label(char **label, struct slice text);
