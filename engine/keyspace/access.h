/* What an entry's 24 access bits say, which depends on `maxmemory-policy`.
 *
 * Under an LFU policy: the minute of the last use (16 bits) and a counter that grows with the
 * logarithm of the uses and falls with idle time (8 bits). Otherwise: the time of the last use, or
 * under an LRM policy of the last change, in quarters of a second, which wraps after 48 days. */
#pragma once

#include "engine/core/state.h"
#include "engine/keyspace/entry.h"

enum { ACCESS_TICK_MS = 250 };

static inline bool access_counts_uses(const struct engine *engine) {
    enum eviction_policy policy = engine->settings.maxmemory_policy;
    return policy == EVICT_ALLKEYS_LFU || policy == EVICT_VOLATILE_LFU;
}

/* The bits for a key that is made now. */
uint32_t access_initial(const struct engine *engine);
/* Told of each opening of a key, and again with `changing` of each change. */
void access_note_use(struct engine *engine, struct entry *e, bool changing);

int64_t access_idle_ms(const struct engine *engine, const struct entry *e);
uint32_t access_frequency(const struct engine *engine, const struct entry *e);
/* For RESTORE. The idle time is ignored under an LFU policy, and the frequency under any other. */
void access_set_idle_ms(const struct engine *engine, struct entry *e, int64_t idle_ms);
void access_set_frequency(const struct engine *engine, struct entry *e, uint8_t frequency);
