/* One user of the engine, such as a connection: its state between commands and its output. */
#pragma once

#include "engine/client/reply.h"
#include "engine/client/user.h"
#include "engine/core/state.h"

struct transaction {
    bool open;
    bool dirty_exec;            /* a command could not be queued */
    bool dirty_watch;           /* a watched key has changed */
    bool watches_quiet_changes; /* too: see key_changed_quietly */
    unsigned flags;             /* of the queued commands together */
    size_t count;
    struct buffer queued;
    struct link watches;
};

enum subscription_kind {
    SUBSCRIBE_CHANNEL,
    SUBSCRIBE_PATTERN,
    SUBSCRIBE_SHARD,
    SUBSCRIPTION_KINDS
};

/* How far the work ahead of a client's next request has come (dispatch_work_ahead). */
struct work_progress {
    int64_t goal_ms; /* Parts that were due by then are being removed. */
    unsigned passes;
    unsigned copies_begun;
    /* RANDOMKEY's search for a key that is not due. */
    uint64_t position, searched;
    const struct db *empty_db; /* where it found none, */
    uint64_t empty_at;         /* and the engine's `changes` then */
};

/* The ways in which a call may differ from an ordinary client's. */
enum policy {
    POLICY_NO_LOG = 1 << 0,     /* its effects are in a log already */
    POLICY_NO_EXPIRY = 1 << 1,  /* it sees what is due, and stores deadlines that have passed */
    POLICY_NO_LIMITS = 1 << 2,  /* the settings do not limit the size of a value */
    POLICY_NO_REPLY = 1 << 3,   /* only an error is read, so a long reply may be left out */
    POLICY_HAS_MEMORY = 1 << 4, /* it neither evicts nor gets OOM */
    POLICY_HAS_DISK = 1 << 5,   /* it is not refused for lack of room in the log */
    POLICY_READ_ONLY = 1 << 6,
    /* For a command that ran before, here or in Redis, and must now do just what it did then. */
    POLICY_RECORDED = POLICY_NO_LOG | POLICY_NO_EXPIRY | POLICY_NO_LIMITS | POLICY_NO_REPLY |
                      POLICY_HAS_MEMORY | POLICY_HAS_DISK,
};

struct client {
    struct engine *engine;
    uint64_t id;
    /* The owner takes bytes from the front between commands, once the log is committed as far as
     * `awaited` was after they were added. */
    struct reply reply;
    struct commit_point awaited;
    uint32_t db_index;
    unsigned policy;  /* of its calls */
    bool needs_auth;  /* Only CMD_NO_AUTH commands run while it is set. */
    bool may_block;   /* Otherwise blocking commands time out at once. */
    bool no_touch;    /* Its commands, but for TOUCH, do not count as uses of a key. */
    bool lost_output; /* It gets no more messages, and its owner is to close it. */
    bool is_muted;    /* Its owner drops its replies, so pushes wait in `held_pushes`. */
    const struct command *last_command;
    struct signature signature; /* The log names the host, unless the owner says otherwise. */
    /* Never NULL. Its address may serve another user later, so keep no copy between commands. */
    const struct user *user;

    struct work_progress progress;
    struct transaction transaction;
    struct blocked *blocked; /* While it is set, the owner runs no more of its requests. */
    struct link subscriptions[SUBSCRIPTION_KINDS];
    size_t subscription_counts[SUBSCRIPTION_KINDS];
    struct tracker *tracker;   /* or NULL */
    size_t membership_bytes;   /* for the names that it watches, waits for or subscribes to */
    struct link listening;     /* in the engine's `unit_listeners` */
    struct buffer held_pushes; /* that came while its own reply was being written */
};

/* The owner embeds the struct, which must then stay where it is. */
void client_init(struct client *c, struct engine *engine);
/* Closes the transaction, if there is one, and ends all watches. */
void client_discard_transaction(struct client *client);
/* Ends any transaction, watch, block, subscription and tracking, and returns to database 0 and
 * RESP2. */
void client_reset(struct client *c);
void client_destroy(struct client *c);
/* Makes it a client of `to`, with all its state. That engine must have as many databases, and the
 * registry that its commands came from. Not while it is blocked or running. */
void client_move(struct client *c, struct engine *to);

static inline bool client_is_subscribed(const struct client *c) {
    const size_t *counts = c->subscription_counts;
    return (counts[SUBSCRIBE_CHANNEL] | counts[SUBSCRIBE_PATTERN] | counts[SUBSCRIBE_SHARD]) != 0;
}

static inline void client_await(struct client *c, struct commit_point point) {
    c->awaited = commit_point_max(c->awaited, point);
}

/* Adds an error to its output outside any call, and counts it. */
void client_reply_error(struct client *c, struct slice message);
/* Tells the listener that the client has news. */
void client_wake(struct client *c);
