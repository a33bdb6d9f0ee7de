/* What the parts of the engine share. Each owns the fields named after it. */
#pragma once

#include "base/hash.h"
#include "base/link.h"
#include "base/random.h"
#include "engine/core/effects.h"
#include "engine/core/settings.h"
#include "engine/core/stats.h"
#include "engine/core/visibility.h"

struct call;
struct client;
struct request;
struct denied_request;

/* What the store does for the engine. Each function may be NULL. */
struct engine_host {
    void *context;
    /* Calls release(garbage) soon, on any thread. Without it, big values are freed at once. */
    void (*dispose)(void *context, void (*release)(void *), void *garbage);
    /* Asked before a write that will log about `size` bytes. Returns NULL to admit it, or the error
     * reply that refuses it. It may set `*more` to admit that many bytes after it unasked. `grows`
     * is false for a write that can only remove or rearrange data: one without CMD_DENY_OOM, an
     * expiry or an eviction. */
    const char *(*admit_write)(void *context, size_t size, bool grows, size_t *more);
    /* Calls engine_set_time, so that a script can tell how long it has run. */
    void (*set_time)(void *context);
};

enum chore { CHORE_EXPIRY, CHORE_EVICTION, CHORE_COMPACTION };

/* Figures of the process that the engine is part of. */
struct host_memory {
    size_t peak_bytes, startup_bytes, resident_bytes, client_bytes;
};

/* What a server wants to hear of. Each function may be NULL. */
struct engine_listener {
    void *context; /* The handlers of the server's own commands find it here too. */
    /* A client got output, or stopped being blocked, outside a request of its own. Only note it:
     * the engine is in the middle of a command. */
    void (*wake)(void *context, struct client *client);
    /* Asked before a message is added to output that is already long. After a no, the client has
     * `lost_output`. */
    bool (*has_room)(void *context, struct client *client);
    /* A command is about to run, perhaps inside a transaction or a script. */
    void (*observe)(void *context, const struct call *call);
    /* A request is refused for its user's rules (dispatch/permission.h). */
    void (*denied)(void *context, const struct denied_request *denied);
    /* Called now and then once a script has passed `busy-reply-threshold`. It may run other
     * clients' requests, which get BUSY unless their command allows otherwise. */
    void (*interrupt)(void *context);
    /* A script's redis.log; `level` is from 0, debug, to 3, warning. */
    void (*log)(void *context, unsigned level, struct slice text);
    struct host_memory (*measure_memory)(void *context);
    /* PUBLISH or SPUBLISH has run. */
    void (*published)(void *context, const struct call *call, bool to_shard);
    /* Takes the place of WAIT's handler once it has its arguments. Returns false if that fails. */
    bool (*wait_for_replicas)(struct call *call, int64_t count, int64_t deadline_ms);

    /* Times what the server does not call for itself. These four are set together or not at all.
     * `*ticks` is the reading from before the work, and becomes the present one. */
    uint64_t (*read_ticks)(void *context);
    /* A command has run in a transaction or a script, or after it was blocked. */
    void (*ran)(void *context, const struct request *request, size_t reply_bytes, uint64_t *ticks);
    /* A blocked command ends without running again. */
    void (*wait_ended)(void *context, struct client *client, bool failed);
    void (*worked)(void *context, enum chore chore, uint64_t *ticks);
};

/* While any reason holds, engine_tick changes no data, and a host that can make clients wait
 * keeps their writes back. */
struct pause {
    int64_t until_ms; /* CLIENT PAUSE, on the steady clock */
    bool reads_too;
    bool for_checkpoint; /* which needs what is left of a small disk */
    bool for_failover;
};

/* A sweep goes through the databases in turn, for what was due when it began. */
struct sweep {
    int64_t began_ms;
    uint32_t db;
    bool under_way;
};

enum engine_role {
    ROLE_PRIMARY, /* takes clients' writes, and expires and evicts keys by itself */
    ROLE_REPLICA, /* changes only as its primary says; its readers do not see what is due */
    ROLE_LOADING, /* its data is not all there: clients may run only CMD_LOADING commands */
};

/* The error replies with which a server's role refuses clients' commands; NULL to let them run. */
struct refusals {
    const char *write;
    const char *read; /* for all without CMD_STALE; set only along with `write` */
};

struct engine {
    enum engine_role role;
    struct refusals refusals;
    struct engine_settings settings;
    struct engine_host host;
    struct engine_listener listener;
    struct engine_stats stats;
    struct effects effects;
    struct visibility visibility;
    struct link unit_listeners; /* clients that the unit under way has sent a message */
    size_t admitted_bytes;      /* how big the pending effects may get before the host is asked */
    uint64_t changes;           /* to keys, ever; the `save` rules count these */
    uint64_t flushes;           /* of databases that had keys, ever */
    uint64_t flushalls;         /* ever; each is a reason to save */

    int64_t clock_us;  /* Unix time, as the host last set it */
    int64_t now_ms;    /* the same, but frozen while an atomic unit runs */
    int64_t steady_us; /* never steps back; for durations. The host sets it with the time. */
    int64_t uptime_ms; /* how far `now_ms` has gone forward since the time was first set */

    struct hash_secret secret;
    struct value_env env;
    struct random random;

    struct db **dbs; /* settings.databases of them */
    struct snapshot *snapshot;
    struct sliced_copy *copy; /* or NULL */
    struct disposal *disposal;
    struct eviction *eviction;
    struct heat *heat;
    int64_t compacted_ms; /* when compaction last had nothing more to do */
    struct registry *registry;
    struct blocking *blocking;
    struct pubsub *pubsub;
    struct watches *watches;
    struct tracking *tracking; /* NULL while no client tracks keys */
    struct scripts *scripts;
    struct libraries *libraries;
    struct buffer event_subkeys; /* for the next event, as sized bytes */
    struct buffer checked_keys;  /* room for the key list of a permission check */

    struct client *running; /* the client whose atomic unit is under way, or NULL */
    bool runs_function;     /* That unit is inside an FCALL. */
    uint64_t last_client_id;
    struct sweep sweep;
    struct {
        struct buffer copies; /* of struct value */
        uint64_t command;     /* the count of commands when they were made */
    } hiding;
    bool has_many_timed_parts; /* or has had: in one value, more than expiry removes at once */
    struct pause pause;
    bool never_sweeps; /* DEBUG SET-ACTIVE-EXPIRE 0 */
};

/* Call before each batch of requests and each tick. */
static inline void engine_set_time(struct engine *engine, int64_t unix_us) {
    bool is_first = engine->clock_us == 0;
    engine->clock_us = unix_us;
    if (engine->running) return;
    if (!is_first) engine->uptime_ms += MAX(unix_us / 1000 - engine->now_ms, 0);
    engine->now_ms = unix_us / 1000;
}

static inline uint64_t engine_read_ticks(const struct engine *engine) {
    const struct engine_listener *listener = &engine->listener;
    return listener->read_ticks ? listener->read_ticks(listener->context) : 0;
}

/* Timeouts and pauses go by this. The deadlines of keys and fields are Unix times. */
static inline int64_t engine_steady_ms(const struct engine *engine) {
    return engine->steady_us / 1000;
}

static inline bool engine_clients_are_paused(const struct engine *engine) {
    return engine->pause.until_ms && engine_steady_ms(engine) < engine->pause.until_ms;
}

static inline bool engine_is_paused(const struct engine *engine) {
    return engine->pause.for_checkpoint || engine->pause.for_failover ||
           engine_clients_are_paused(engine);
}

/* The reply to other clients while a script runs. */
static inline const char *engine_busy_error(const struct engine *engine) {
    return engine->runs_function ? "BUSY Redis is busy running a script. You can only call "
                                   "FUNCTION KILL or SHUTDOWN NOSAVE."
                                 : "BUSY Redis is busy running a script. You can only call SCRIPT "
                                   "KILL or SHUTDOWN NOSAVE.";
}

/* ---- The effects, for the host ---- */

static inline uint64_t engine_lsn(const struct engine *engine) {
    return engine->effects.lsn;
}

/* Of the effects that the host has not yet taken. */
static inline size_t engine_pending_bytes(const struct engine *engine) {
    return effects_pending_bytes(&engine->effects);
}

/* Whether an atomic unit has changed something and not ended. */
static inline bool engine_unit_is_open(const struct engine *engine) {
    return engine->effects.unit_open;
}

/* ---- Room in the log ---- */

/* NULL if a write may log about `size` more bytes, or else the error reply that refuses it. */
static inline const char *engine_admit_to_log(struct engine *engine, size_t size, bool grows) {
    const struct engine_host *host = &engine->host;
    size_t needed = engine_pending_bytes(engine) + size, more = 0;
    if (LIKELY(needed <= engine->admitted_bytes) || !host->admit_write) return NULL;
    const char *refusal = host->admit_write(host->context, size, grows, &more);
    engine->admitted_bytes = more ? needed + more : 0;
    return refusal;
}

/* Withdraws what the host has admitted ahead, so that it is asked about the next write. */
static inline void engine_readmit(struct engine *engine) {
    engine->admitted_bytes = 0;
}
