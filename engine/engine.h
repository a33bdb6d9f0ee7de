/* The in-memory database: keys, commands and clients, with no files, sockets, threads or clock.
 *
 * A host drives it from one thread at a time. It sets the time, runs clients' requests
 * (client/dispatch.h), calls engine_tick, and takes the effects (effects.h) to its log. */
#pragma once

#include "base/hash.h"
#include "base/link.h"
#include "base/random.h"
#include "engine/core/effects.h"
#include "engine/call/expiry.h"
#include "engine/types/value.h"
#include "engine/core/settings.h"

struct call;
struct client;

/* What the store does for the engine. Each function may be NULL. */
struct engine_host {
    void *context;
    /* Calls release(garbage) soon, on any thread. Without it, big values are freed at once. */
    void (*dispose)(void *context, void (*release)(void *), void *garbage);
    /* Asked before a write when the pending effects and `size` more bytes would exceed
     * `effects.room`. Returns NULL to admit it, or the error reply that refuses it. `grows` is
     * false for a write that can only remove or rearrange data: one without CMD_DENY_OOM, an expiry
     * or an eviction. */
    const char *(*admit_write)(void *context, size_t size, bool grows);
    /* Calls engine_set_time, so that a script can tell how long it has run. */
    void (*set_time)(void *context);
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
    /* Called now and then once a script has passed `busy-reply-threshold`. It may run other
     * clients' requests, which get BUSY unless their command allows otherwise. */
    void (*interrupt)(void *context);
    /* A script's redis.log; `level` is from 0, debug, to 3, warning. */
    void (*log)(void *context, unsigned level, struct slice text);
};

struct engine_stats {
    uint64_t commands, error_replies;
    uint64_t keyspace_hits, keyspace_misses;
    uint64_t expired_keys, expired_fields, evicted_keys;
    uint64_t disposed_values;
};

/* While either reason holds, engine_tick changes no data, and a host that can make clients wait
 * keeps their writes back. */
struct pause {
    int64_t until_ms; /* CLIENT PAUSE, on the steady clock */
    bool reads_too;
    bool for_checkpoint; /* which needs what is left of a small disk */
};

struct engine {
    struct engine_settings settings;
    struct engine_host host;
    struct engine_listener listener;
    struct engine_stats stats;
    struct effects effects;
    uint64_t changes;   /* to keys, ever; the `save` rules count these */
    uint64_t flushalls; /* ever; each is a reason to save */

    int64_t clock_us;  /* Unix time, as the host last set it */
    int64_t now_ms;    /* the same, but frozen while an atomic unit runs */
    int64_t steady_us; /* never steps back; for durations. The host sets it with the time. */
    int64_t uptime_ms; /* how far `now_ms` has gone forward since the time was first set */
    bool loading;   /* It stands in for one that is being loaded: only CMD_LOADING commands run. */
    bool replaying; /* then nothing expires, and no limit applies */

    struct hash_secret secret;
    struct value_env env;
    struct random random;

    struct db **dbs; /* settings.databases of them */
    struct snapshot *snapshot;
    struct sliced_copy *copy; /* or NULL */
    struct disposal *disposal;
    struct eviction *eviction;
    int64_t compacted_ms; /* when compaction last had nothing more to do */
    struct registry *registry;
    struct blocking *blocking;
    struct pubsub *pubsub;
    struct watches *watches;
    struct scripts *scripts;
    struct buffer event_subkeys; /* for the next event, as sized bytes */

    struct client *running; /* the client whose atomic unit is under way, or NULL */
    uint64_t last_client_id;
    struct sweep sweep;
    bool has_many_timed_parts; /* or has had: in one value, more than expiry removes at once */
    struct pause pause;
};

/* Copies `settings` and `secret`. `seed` decides every random choice. */
struct engine *engine_new(const struct engine_settings *settings, const struct hash_secret *secret,
                          uint64_t seed, struct engine_host host);
/* Its clients and any snapshot must be gone. Accepts NULL. */
void engine_free(struct engine *engine);

/* Call before each batch of requests and each tick. */
static inline void engine_set_time(struct engine *engine, int64_t unix_us) {
    bool is_first = engine->clock_us == 0;
    engine->clock_us = unix_us;
    if (engine->running) return;
    if (!is_first) engine->uptime_ms += MAX(unix_us / 1000 - engine->now_ms, 0);
    engine->now_ms = unix_us / 1000;
}

/* Timeouts and pauses go by this. The deadlines of keys and fields are Unix times. */
static inline int64_t engine_steady_ms(const struct engine *engine) {
    return engine->steady_us / 1000;
}

static inline bool engine_clients_are_paused(const struct engine *engine) {
    return engine->pause.until_ms && engine_steady_ms(engine) < engine->pause.until_ms;
}

static inline bool engine_is_paused(const struct engine *engine) {
    return engine->pause.for_checkpoint || engine_clients_are_paused(engine);
}

/* Does under a millisecond of what is due: timeouts of blocked clients, expiry, eviction and
 * compaction. Returns the Unix time in ms at which to call again, the present if more is due, or
 * NO_DEADLINE. Commands can bring that forward, so call it on each turn of the event loop; it costs
 * little when idle. */
int64_t engine_tick(struct engine *engine);

/* Counts an error reply for INFO. */
void engine_count_error(struct engine *engine, struct slice message);

/* A fingerprint of every database's keys, deadlines and values, whatever their encodings, the
 * secret and the time. Keys that are due but not yet removed count, so two engines at the same LSN
 * agree. It is 0 when there are no keys. */
uint64_t engine_digest(const struct engine *engine);
