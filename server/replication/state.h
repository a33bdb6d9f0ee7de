/* The inside of replication, shared by its files. */
#pragma once

#include "server/replication/dialer.h"
#include "server/replication/redis_upstream.h"
#include "server/replication/replication.h"

enum {
    HEARTBEAT_MS = 100,
    LATELY_MS = 1000, /* A link that has been silent for longer says nothing of the present. */
};

enum feed_stage {
    FEED_NEW, /* Nothing but QUESTIONs has come. */
    FEED_ASKED,
    FEED_OFFERED,
    FEED_AWAITING_CHECKPOINT,
    FEED_COPYING,
    FEED_COPIED,
    FEED_STREAMING,
};

/* A link that another server has opened. */
struct replica {
    struct link all;
    struct peer peer;
    void *connection; /* the host's; NULL once that is closed */
    enum feed_stage stage;
    struct endpoint address;  /* where it listens */
    uint8_t member;           /* or NOBODY */
    struct redis_feed *redis; /* NULL unless it speaks Redis's protocol */

    struct acknowledgement ack;
    bool has_acked;
    bool is_awaited;       /* Outside a group: commits wait for it. */
    int64_t owes_since_ms; /* since when it has lacked a write and made no progress; or 0 */
    uint64_t mark_lsn;     /* It is caught up if it acknowledges this soon after */
    int64_t mark_ms;       /* this time, when it had been sent all there was; or 0. */

    struct aof_tail tail;
    uint64_t told_commit_lsn, hurried_lsn;
    struct buffer notices; /* messages that wait for the log, each after the u64 LSN it follows */
    size_t notices_sent;
    bool has_lost_notices;

    struct file *checkpoint;
    uint64_t least_lsn, least_completed; /* what the checkpoint must reach; and their count */
    uint64_t failures_seen;
    uint64_t copied_bytes, checkpoint_bytes;
};

enum upstream_stage {
    UPSTREAM_DIALING,
    UPSTREAM_ASKING,
    UPSTREAM_STARTING,
    UPSTREAM_COPYING,
    UPSTREAM_STREAMING,
    UPSTREAM_LEAVING, /* This server has been promoted, and has said so. */
    UPSTREAM_HALTED,  /* until the next REPLICAOF */
};

struct upstream {
    struct dialer dialer;
    enum upstream_stage stage;
    uint64_t client_id; /* for CLIENT LIST */
    int64_t opened_ms;
    bool consents;
    enum start_kind next_start;         /* more than the log, after a failure */
    int64_t down_since_ms;              /* 0 if it has never been up */
    char trouble[sizeof(struct error)]; /* why it is not up, as last logged */

    struct terms offered;
    uint64_t offered_lsn;
    struct aof_assembler frames;
    struct acknowledgement acked;
    struct file *incoming;
    uint64_t received_bytes, incoming_bytes;

    struct replacement replacement;
    bool wants_replacement;

    struct redis_upstream redis;
};

struct members {
    struct group group;
    uint64_t group_id, run_id;
    struct member_link {
        struct dialer dialer;
        struct endpoint name; /* as INFO gives it, which is how REPLICAOF last did */
        int64_t asked_ms;     /* of the question that is not answered yet, or 0 */
        int64_t next_ask_ms;
        bool has_warned;
    } links[GROUP_SIZE_MAX];

    /* What the links and the disk have been made to fit. */
    struct promise promise;
    enum group_phase phase;
    uint8_t source;
    bool is_settled; /* and that is the group's state */

    bool is_established; /* A majority holds this leader's term. */
    bool is_forced;      /* It leads without a majority, until it has one. */
    int64_t majority_ms; /* when a majority was last heard from */
};

struct failover {
    enum { FAILOVER_NONE, FAILOVER_WAITING, FAILOVER_HANDING_OVER } stage;
    struct failover_request request;
    int64_t deadline_ms; /* or 0 */
};

struct replication {
    struct replication_host host;
    const struct replication_settings *settings;
    struct dial_context dialing;
    struct store *store; /* NULL while the data loads */
    int64_t now_ms;

    /* The role as it is wanted. Until the folder has it too, the server takes no writes. */
    struct endpoint primary;
    struct endpoint configured;
    bool is_promoting, is_forcing;
    bool has_stepped_down;
    bool was_replaced; /* That was for a replica which FAILOVER had not chosen. */
    bool has_warned_of_disk;

    uint64_t commit_lsn; /* on a replica, as its primary has said */
    uint64_t doubt_lsn; /* The data up to here shows to nobody until it is known to be committed. */

    struct upstream upstream;
    struct link replicas;
    int64_t unsynced_since_ms; /* since when the log has been ahead of its syncs; or 0 */
    struct link redis_streams; /* of links that have ended: see redis_feed.c */
    struct members *members;   /* NULL outside a group */
    struct failover failover;
    int64_t drain_deadline_ms; /* while a shutdown waits for replicas; or 0 */
    struct replication_stats {
        uint64_t full_syncs, resumed, not_resumed, left_behind, redis_halts;
        struct traffic traffic;
    } stats;
};

/* The body may remove `p`. */
#define FOR_EACH_REPLICA(p, r)                                                                     \
    for (struct link *at_ = (r)->replicas.next, *next_ = at_->next; at_ != &(r)->replicas;         \
         at_ = next_, next_ = at_->next)                                                           \
        for (struct replica * (p) = CONTAINER_OF(at_, struct replica, all); (p); (p) = NULL)

#define NOTICE(r, ...) logger_write((r)->host.log, LEVEL_NOTICE, __VA_ARGS__)
#define WARN(r, ...) logger_write((r)->host.log, LEVEL_WARNING, __VA_ARGS__)
#define ENDPOINT_ARGS(e) (e).host, (unsigned)(e).port /* for "%s:%u" */

static inline struct engine *engine_of(const struct replication *r) {
    return store_engine(r->store);
}

static inline uint64_t own_lsn(const struct replication *r) {
    return engine_lsn(engine_of(r));
}

static inline bool is_replica(const struct replication *r) {
    return r->primary.host[0];
}

/* A primary whose term has begun. */
static inline bool is_leader(const struct replication *r) {
    return !is_replica(r) && (r->members ? r->members->is_established : !r->is_promoting);
}

static inline struct peer *upstream_peer(struct replication *r) {
    return &r->upstream.dialer.peer;
}

static inline bool upstream_is_up(const struct replication *r) {
    return r->upstream.stage == UPSTREAM_STREAMING;
}

/* replication.c */
/* The stored role, with the wanted `primary` and `configured`. */
struct role replication_wanted_role(const struct replication *r);
/* Logs the first of a run of failures to save the role. Returns whether `st` is STATUS_OK. */
bool replication_note_save(struct replication *r, enum status st, const struct error *err);
/* Changes whom it calls its primary, which may be none. */
void replication_set_primary(struct replication *r, const struct endpoint *primary);
/* Tells the engine what clients may do. */
void replication_update_engine(struct replication *r);
uint64_t replication_forced_term(const struct replication *r);

/* upstream.c */
void upstream_aim(struct replication *r, const struct endpoint *source);
void upstream_tick(struct replication *r);
int upstream_flush(struct replication *r, int wait_ms);
/* After a promotion: has the old primary hear of it, and lets go. */
void upstream_leave(struct replication *r);
void upstream_disconnect(struct replication *r);
void upstream_note_replaced(struct replication *r);
void upstream_note_up(struct replication *r);
/* Each closes the link, and says why in the log and INFO. Only the first tries again. */
void upstream_give_up(struct replication *r, const char *trouble);
void upstream_halt(struct replication *r, struct error *err);

/* feed.c */
void feed_tick(struct replication *r);
int feed_flush(struct replication *r, int wait_ms);
/* Ends the links of all replicas, since the terms that they were offered no longer hold. */
void feed_drop_all(struct replication *r, const char *reason);
void feed_close_all(struct replication *r);
void feed_refuse(struct replication *r, struct replica *p, const char *reason);
/* Why it may not be fed now, or NULL. */
const char *feed_find_refusal(struct replication *r, const struct membership *sender);
/* Returns whether the log has a term and holds every write, and otherwise works towards that. */
bool feed_prepare_log(struct replication *r);
/* The next message for a replica that has been given that LSN, good until the next call; or none.
 */
struct slice feed_take_notice(struct replication *r, struct replica *p, uint64_t given_lsn);
/* The last LSN that all awaited replicas have, or NO_COMMIT_LIMIT if there is none. */
uint64_t feed_awaited_lsn(const struct replication *r);
size_t feed_count_heard(const struct replication *r, int64_t within_ms);

/* members.c */
void members_start(struct replication *r);
void members_free(struct members *m);
void members_tick(struct replication *r);
int members_flush(struct replication *r, int wait_ms);
void members_disconnect(struct replication *r);
struct membership members_introduce(const struct replication *r);
void members_answer(struct replication *r, struct peer *peer, const struct message *question);
/* Why that sender of FOLLOW may not be fed, or NULL. */
const char *members_refusal(struct replication *r, const struct membership *sender);
void members_update_commit(struct replication *r);
const char *members_follow(struct replication *r, const struct endpoint *primary, bool consents);
const char *members_promote(struct replication *r, bool is_forced);

/* failover.c */
void failover_tick(struct replication *r);
void failover_end(struct replication *r);
void failover_hear_promoted(struct replication *r, struct replica *p);
