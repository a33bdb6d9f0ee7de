#include "engine/keyspace/access.h"

enum {
    ACCESS_MASK = (1 << ENTRY_ACCESS_BITS) - 1,
    FIRST_FREQUENCY = 5, /* so that a new key is not the first to go */
};

/* Counts uptime, so that loaded keys count as used at the start, and no use lies in the future
 * after the clock is set back. The offset, 2^32 minutes, leaves room for RESTORE to give an idle
 * time longer than the uptime. */
static int64_t use_time_ms(const struct engine *engine) {
    return ((int64_t)60000 << 32) + engine->uptime_ms;
}

static uint32_t tick_at(int64_t time_ms) {
    return (uint32_t)((uint64_t)time_ms / ACCESS_TICK_MS) & ACCESS_MASK;
}

static uint16_t minute_now(const struct engine *engine) {
    return (uint16_t)(use_time_ms(engine) / 60000);
}

static uint32_t used_now(const struct engine *engine, uint32_t frequency) {
    return (uint32_t)minute_now(engine) << 8 | frequency;
}

uint32_t access_initial(const struct engine *engine) {
    return access_counts_uses(engine) ? used_now(engine, FIRST_FREQUENCY)
                                      : tick_at(use_time_ms(engine));
}

int64_t access_idle_ms(const struct engine *engine, const struct entry *e) {
    return (int64_t)((tick_at(use_time_ms(engine)) - entry_access(e)) & ACCESS_MASK) *
           ACCESS_TICK_MS;
}

uint32_t access_frequency(const struct engine *engine, const struct entry *e) {
    uint32_t frequency = entry_access(e) & UINT8_MAX;
    uint16_t idle_minutes = (uint16_t)(minute_now(engine) - (entry_access(e) >> 8));
    if (idle_minutes == 0 || engine->settings.lfu_decay_time == 0) return frequency;
    return frequency - MIN(frequency, (uint32_t)(idle_minutes / engine->settings.lfu_decay_time));
}

static NO_INLINE void count_use(struct engine *engine, struct entry *e) {
    uint32_t frequency = access_frequency(engine, e);
    uint64_t earned = frequency - MIN(frequency, (uint32_t)FIRST_FREQUENCY);
    uint64_t chances = earned * (uint64_t)engine->settings.lfu_log_factor + 1;
    if (frequency < UINT8_MAX && random_one_in(&engine->random, chances)) frequency++;
    entry_set_access(e, used_now(engine, frequency));
}

void access_note_use(struct engine *engine, struct entry *e, bool changing) {
    enum eviction_policy policy = engine->settings.maxmemory_policy;
    if (changing != (policy == EVICT_ALLKEYS_LRM || policy == EVICT_VOLATILE_LRM)) return;
    if (access_counts_uses(engine))
        count_use(engine, e);
    else
        entry_set_access(e, tick_at(use_time_ms(engine)));
}

void access_set_idle_ms(const struct engine *engine, struct entry *e, int64_t idle_ms) {
    int64_t longest_ms = (int64_t)(ACCESS_MASK / 2) * ACCESS_TICK_MS;
    if (!access_counts_uses(engine))
        entry_set_access(e, tick_at(use_time_ms(engine) - MIN(idle_ms, longest_ms)));
}

void access_set_frequency(const struct engine *engine, struct entry *e, uint8_t frequency) {
    if (access_counts_uses(engine)) entry_set_access(e, used_now(engine, frequency));
}
