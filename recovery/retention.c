#include "recovery/retention.h"

/* So much log is read in a fraction of a second. */
#define USUAL_STRETCH_BYTES (256 * MIB)
enum { USUAL_CHECKPOINT_COUNT = 2 };

struct hearing {
    const struct retention *rules;
    const struct stretch *stretches;
    enum fate *fates;
    size_t history_count, loose_count; /* The first that many are history, and may go at all. */
    uint64_t log_bytes, freed_bytes;
};

static void drop(struct hearing *h, size_t i) {
    if (h->fates[i] == FATE_DROP) return;
    h->fates[i] = FATE_DROP;
    h->log_bytes -= h->stretches[i].log_bytes;
    h->freed_bytes += h->stretches[i].log_bytes + h->stretches[i].base_bytes;
}

/* An operator who asks for more spares than usual gets them at any age. */
static size_t count_mortal(const struct hearing *h) {
    if (h->rules->keep_ms == 0) return 0;
    return h->rules->checkpoint_count > USUAL_CHECKPOINT_COUNT ? h->history_count : h->loose_count;
}

static void drop_expired(struct hearing *h) {
    for (size_t i = 0; i < count_mortal(h); i++) {
        if (h->stretches[i].last_ms > h->rules->now_ms - h->rules->keep_ms) return;
        drop(h, i);
    }
}

static bool is_needed_room_short(const struct hearing *h) {
    return h->freed_bytes < h->rules->needed_bytes;
}

static void drop_for_size(struct hearing *h) {
    const struct retention *r = h->rules;
    size_t last_flush = 0;
    for (size_t i = 0; i < h->history_count; i++) {
        const struct stretch *stretch = &h->stretches[i];
        if (stretch->has_flush) last_flush = i;
        bool is_in_the_way = h->log_bytes > r->max_bytes || h->freed_bytes < r->wanted_bytes ||
                             is_needed_room_short(h);
        if (r->keep_ms == 0 || r->max_bytes == 0 || stretch->lacks_start ||
            (is_in_the_way && !stretch->has_flush))
            drop(h, i);
    }
    for (size_t i = 0; i < h->history_count; i++)
        if (is_needed_room_short(h) || (h->log_bytes > r->max_bytes && i < last_flush)) drop(h, i);
}

/* Bases should take less room than the log does, and the log should not give way all at once. A
 * stretch with a flush stays long, so it grows only to spare a base that would be bigger. */
static uint64_t longest_stretch_bytes(const struct retention *r, bool has_flush,
                                      uint64_t base_bytes) {
    uint64_t usual_bytes = has_flush ? 0 : MIN(USUAL_STRETCH_BYTES, r->max_bytes / 8);
    return MIN(MAX(usual_bytes, 3 * base_bytes), r->max_bytes / 2);
}

static void join_short_stretches(struct hearing *h) {
    const struct retention *r = h->rules;
    struct stretch joined = h->stretches[0];
    for (size_t i = 1; i < h->history_count; i++) {
        const struct stretch *next = &h->stretches[i];
        int64_t end_ms = next[1].first_ms ? next[1].first_ms : r->now_ms;
        joined.log_bytes += next->log_bytes;
        if (h->fates[i - 1] != FATE_DROP && h->fates[i] != FATE_DROP && !joined.is_broken &&
            !next->is_broken &&
            joined.log_bytes <= longest_stretch_bytes(r, joined.has_flush, next->base_bytes) &&
            end_ms - joined.first_ms <= retention_longest_stretch_ms(r->keep_ms))
            h->fates[i] = FATE_JOIN;
        else
            joined = *next;
        joined.has_flush |= next->has_flush;
    }
}

static int64_t next_expiry_ms(const struct hearing *h) {
    for (size_t i = 0; i < count_mortal(h); i++)
        if (h->fates[i] != FATE_DROP) return h->stretches[i].last_ms + h->rules->keep_ms;
    return INT64_MAX;
}

struct verdict retention_decide(const struct retention *r, const struct stretch *stretches,
                                size_t count, enum fate *fates) {
    struct hearing h = {.rules = r, .stretches = stretches, .fates = fates};
    for (size_t i = 0; i < count; i++) {
        fates[i] = FATE_KEEP;
        h.log_bytes += stretches[i].log_bytes;
        if (stretches[i].base_lsn <= r->floor_lsn) h.loose_count = i;
    }
    h.history_count = MIN(count - MIN(r->checkpoint_count, count), h.loose_count);

    drop_expired(&h);
    drop_for_size(&h);
    if (is_needed_room_short(&h) && h.freed_bytes == 0)
        for (size_t i = 0; i < h.loose_count; i++) drop(&h, i);
    join_short_stretches(&h);
    return (struct verdict){.drops_spare = fates[h.history_count] == FATE_DROP,
                            .next_expiry_ms = next_expiry_ms(&h)};
}
