#include "aof/packing_policy.h"

#include "base/macros.h"

enum {
    ALLOWED_BYTES_PER_MS = 32 * 1000, /* about a twentieth of the command thread */
    ALLOWED_BURST_BYTES = 8 * MIB,
    LZ4_BYTES_PER_US = 800,     /* roughly, on JSON */
    MIN_TIMED_BYTES = 32 * KIB, /* The time of a smaller sync is mostly noise. */
    MAX_LAG_MS = 250,
    SPARE_SEGMENTS = 4,
};

#define SPARE_BYTES ((uint64_t)4096 * MIB)

void disk_speed_note_sync(struct disk_speed *speed, uint64_t bytes, int64_t took_us) {
    took_us = MAX(took_us, 1);
    if (!speed->quickest_sync_us || took_us < speed->quickest_sync_us)
        speed->quickest_sync_us = took_us;
    else if (bytes >= MIN_TIMED_BYTES) {
        speed->bytes += bytes - speed->bytes / 8;
        speed->transfer_us +=
            (uint64_t)(took_us - speed->quickest_sync_us) - speed->transfer_us / 8;
    }
}

/* A disk that works while commands run need not be as fast as one that they wait for. */
static bool disk_is_the_limit(const struct packing_facts *facts) {
    uint64_t slow_bytes_per_us = facts->reply_waits ? LZ4_BYTES_PER_US : LZ4_BYTES_PER_US / 2;
    return facts->speed.bytes <= facts->speed.transfer_us * slow_bytes_per_us ||
           facts->unsynced_since_ms <= facts->now_ms - MAX_LAG_MS ||
           facts->free_bytes < SPARE_BYTES + SPARE_SEGMENTS * facts->segment_bytes;
}

bool packing_policy_decide(struct packing_policy *policy, const struct packing_facts *facts) {
    uint64_t earned_bytes = (uint64_t)(facts->now_ms - policy->spent_ms) * ALLOWED_BYTES_PER_MS;
    policy->spent_bytes -= MIN(policy->spent_bytes, earned_bytes);
    policy->spent_ms = facts->now_ms;
    if (disk_is_the_limit(facts)) return true;
    if (policy->spent_bytes >= ALLOWED_BURST_BYTES) return false;
    policy->spent_bytes += facts->payload_bytes;
    return true;
}
