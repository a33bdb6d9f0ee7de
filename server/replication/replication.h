/* A server's part in replication, as the event loop and the commands see it. One thread at a time.
 *
 *   replication.c     the role, and what follows from it for clients and for the commit point
 *   upstream.c        a replica's link to its primary
 *   redis_upstream.c  the same where that is a Redis
 *   feed.c            the links to this server's replicas
 *   redis_feed.c      those of them that speak Redis's protocol
 *   members.c         the links within a group, which drive the state machine in group.c
 *   failover.c        FAILOVER, and the wait before a shutdown
 *   describe.c        INFO and ROLE
 *
 * Commands only note what is wanted. It is carried out in replication_tick, between atomic units.
 */
#pragma once

#include "engine/client/reply.h"
#include "server/io/logger.h"
#include "server/replication/peer.h"
#include "server/to_redis/release.h"
#include "store/replicated.h"

struct replication;
struct replica;

/* The pointers are borrowed. */
struct replication_host {
    struct transport *transport;
    const struct platform *platform;
    const struct logger *log;
    struct server_settings *settings;

    void *context;
    /* The server has stopped being a primary, and writes after this LSN may never be committed.
     * `was_replaced` means that it has heard of another's promotion, as Sentinel's come about. */
    void (*stepped_down)(void *context, uint64_t lsn, bool was_replaced);
    /* Is to close the connection that replication_accept was given. */
    void (*close)(void *context, void *connection, const char *reason);
};

struct replication *replication_new(const struct replication_host *host);
/* Before the store is closed, and after the connections. Accepts NULL. */
void replication_free(struct replication *r);
/* Takes up the role that the folder and the settings give. Until then it only describes itself. */
MUST_USE enum status replication_start(struct replication *r, struct store *store,
                                       struct error *err);

/* ---- Each turn ---- */

/* Whether it has anything to do with another server. If not, the next two need not be called. */
bool replication_is_active(const struct replication *r);
/* Before the store's tick: hears the other servers, and acts. */
void replication_tick(struct replication *r);
/* After the log has moved: sends what there is. Returns `wait_ms`, or less if it needs a turn. */
int replication_flush(struct replication *r, int wait_ms);

/* How the data must be replaced before the next turn, or NULL. The host then calls the next two
 * around store_reopen. In between, it only describes itself. */
struct replacement *replication_replacement(struct replication *r);
void replication_leave_store(struct replication *r);
void replication_resume(struct replication *r, struct store *store);
/* A few times a second between those two. */
void replication_keep_alive(struct replication *r);

/* ---- Commands. Those that return text give the error reply, or NULL. ---- */

/* Makes a link of a connection that has the right to replicate and no output left. */
struct replica *replication_accept(struct replication *r, void *connection, int fd,
                                   const union address *address);

struct redis_request {
    struct greeting greeting;
    bool is_psync;
    struct slice id; /* as PSYNC has given them */
    uint64_t offset;
};

/* Right after that, for a connection that has asked as a Redis does. */
void replication_speak_redis(struct replica *p, const struct redis_request *request);
/* For when the host closes that connection. */
void replication_forget(struct replica *p);
/* Whether the link is a replica's, rather than one within a group. */
bool replication_is_fed(const struct replica *p);

/* The link to the primary, as CLIENT LIST shows it. */
struct primary_link {
    uint64_t client_id;
    int fd;
    union address address;
    int64_t opened_ms, heard_ms;
};

/* Returns whether it is up. */
MUST_USE bool replication_primary_link(const struct replication *r, struct primary_link *link);
/* Returns whether there was a link to the primary to close, up or not. */
bool replication_break_link(struct replication *r);

/* With `consents`, the data may be given up for any primary's. */
const char *replication_follow(struct replication *r, const struct endpoint *primary,
                               bool consents);
const char *replication_promote(struct replication *r, bool is_forced);
/* The config file now has `replicaof` as it is. */
void replication_note_rewrite(struct replication *r);
void replication_apply_settings(struct replication *r);

struct failover_request {
    struct endpoint target; /* or none, for the first that has caught up */
    int64_t timeout_ms;     /* or 0 */
    bool is_forced;
};

const char *replication_begin_failover(struct replication *r, const struct failover_request *f);
const char *replication_abort_failover(struct replication *r);
bool replication_is_failing_over(const struct replication *r);

/* Each turn before a shutdown. Returns whether that should wait for a replica that lags, for which
 * writes stay paused until the second is called. */
bool replication_drain(struct replication *r);
void replication_end_draining(struct replication *r);

/* Passes a message on to the replicas, whose subscribers get it once its `lsn` is committed. */
void replication_publish(struct replication *r, const struct message *publish);
/* How many replicas have that LSN, or with `on_disk` have synced it. */
size_t replication_count_holders(const struct replication *r, uint64_t lsn, bool on_disk);
/* Hurries what such a count is waiting for. */
void replication_hurry(struct replication *r, uint64_t lsn, bool on_disk);

/* The primary that it is a replica of, or NULL. */
const struct endpoint *replication_primary(const struct replication *r);
void replication_write_info(const struct replication *r, struct buffer *out);
void replication_write_stats(const struct replication *r, struct buffer *out);
void replication_reset_stats(struct replication *r);
/* The memory of the links to its replicas. */
size_t replication_buffer_bytes(const struct replication *r);
void replication_reply_role(const struct replication *r, struct reply *reply);
