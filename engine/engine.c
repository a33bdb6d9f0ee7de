#include "engine/engine.h"

#include <assert.h>

#include "base/alloc.h"
#include "engine/call/hiding.h"
#include "engine/call/registry.h"
#include "engine/client/blocking.h"
#include "engine/client/pubsub.h"
#include "engine/client/tracking.h"
#include "engine/client/watch.h"
#include "engine/commands/families.h"
#include "engine/dispatch/dispatch.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/disposal.h"
#include "engine/keyspace/heat.h"
#include "engine/keyspace/sliced_copy.h"
#include "engine/script/libraries.h"
#include "engine/script/scripts.h"
#include "engine/upkeep/compaction.h"
#include "engine/upkeep/eviction.h"
#include "engine/upkeep/sweep.h"

struct engine *engine_new(const struct engine_settings *settings, const struct hash_secret *secret,
                          uint64_t seed, struct engine_host host) {
    struct engine *engine = mem_alloc(sizeof *engine);
    *engine = (struct engine){
        .settings = *settings,
        .host = host,
        .secret = *secret,
        .env = {.secret = &engine->secret, .settings = &engine->settings},
        .random.state = seed,
        .dbs = mem_alloc((size_t)settings->databases * sizeof *engine->dbs),
        .registry = registry_new(engine_families),
        .disposal = disposal_new(),
        .eviction = eviction_new(),
        .heat = mem_zalloc(sizeof *engine->heat),
    };
    effects_init(&engine->effects);
    visibility_init(&engine->visibility, (size_t)settings->databases);
    link_init(&engine->unit_listeners);
    for (uint32_t i = 0; i < settings->databases; i++) engine->dbs[i] = db_new(engine, i);
    engine->blocking = blocking_new(engine);
    engine->pubsub = pubsub_new(engine);
    engine->watches = watches_new(engine);
    engine->libraries = libraries_new(engine);
    return engine;
}

void engine_free(struct engine *engine) {
    if (!engine) return;
    assert(!engine->snapshot);
    data_charge_to(disposal_account(engine->disposal));
    hiding_release(engine);
    scripts_free(engine->scripts);
    libraries_free(engine->libraries);
    for (uint32_t i = 0; i < engine->settings.databases; i++) db_free(engine->dbs[i]);
    mem_free(engine->dbs);
    watches_free(engine->watches);
    pubsub_free(engine->pubsub);
    blocking_free(engine->blocking);
    disposal_free(engine->disposal);
    eviction_free(engine->eviction);
    mem_free(engine->heat);
    registry_free(engine->registry);
    visibility_free(&engine->visibility);
    effects_free(&engine->effects);
    buffer_free(&engine->event_subkeys);
    buffer_free(&engine->checked_keys);
    /* A start may load twice, and the heap would not use these pages for the second time. */
    if (engine->settings.maxmemory) mem_purge();
    mem_free(engine);
}

void engine_begin_loading(struct engine *engine) {
    engine->role = ROLE_LOADING;
}

void engine_end_loading(struct engine *engine) {
    engine->role = ROLE_PRIMARY;
    engine->now_ms = engine->clock_us / 1000; /* Replay sets it to each record's time. */
    engine->stats = (struct engine_stats){0};
    registry_reset_stats(engine->registry);
}

/* Returns when it is next due. */
static int64_t do_chore(struct engine *engine, enum chore chore, int64_t (*tick)(struct engine *),
                        uint64_t *ticks) {
    int64_t next_ms = tick(engine);
    if (engine->listener.worked) engine->listener.worked(engine->listener.context, chore, ticks);
    return next_ms;
}

int64_t engine_tick(struct engine *engine) {
    data_charge_to(disposal_account(engine->disposal));
    if (engine->running) return engine->now_ms + SWEEP_PERIOD_MS;
    sliced_copy_tick(engine);
    if (engine->tracking && tracking_tick(engine)) return engine->now_ms;
    if (UNLIKELY(engine->hiding.copies.size)) hiding_release(engine);
    if (engine->role == ROLE_REPLICA) {
        int64_t eviction_ms = eviction_tick(engine), compaction_ms = compaction_tick(engine);
        int64_t timeout_ms = blocking_tick(engine);
        return MIN(timeout_ms, MIN(eviction_ms, compaction_ms));
    }
    if (engine->role != ROLE_PRIMARY || engine_is_paused(engine)) return blocking_tick(engine);
    uint64_t ticks = engine_read_ticks(engine);
    int64_t expiry_ms = do_chore(engine, CHORE_EXPIRY, sweep_tick, &ticks);
    int64_t eviction_ms = do_chore(engine, CHORE_EVICTION, eviction_tick, &ticks);
    int64_t compaction_ms = do_chore(engine, CHORE_COMPACTION, compaction_tick, &ticks);
    dispatch_serve_blocked(engine);
    int64_t timeout_ms = blocking_tick(engine);
    return MIN(MIN(timeout_ms, expiry_ms), MIN(eviction_ms, compaction_ms));
}

uint64_t engine_keys_digest(const struct engine *engine) {
    uint64_t sum = 0;
    for (uint32_t i = 0; i < engine->settings.databases; i++) {
        struct table_iterator it = {0};
        for (const struct entry *e; (e = table_next(&engine->dbs[i]->entries, &it));) {
            struct value v = entry_value(e);
            uint64_t digest = digest_bytes(digest_integer(i, v.type), entry_key(e));
            digest = digest_integer(digest, (uint64_t)entry_deadline_ms(e));
            sum += digest_integer(digest, value_type(&v)->digest(&v));
        }
    }
    return sum;
}

uint64_t engine_digest(const struct engine *engine) {
    return engine_keys_digest(engine) + libraries_digest(engine->libraries);
}
