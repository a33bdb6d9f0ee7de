#include "tools/inspect/report/timeline.h"

#include "engine/core/effects.h"

int64_t wider_interval_ms(int64_t width_ms) {
    enum { S = 1000, M = 60 * S, H = 60 * M };
    static const int64_t ladder[] = {5,      10, 50,    100,    500,    S, 5 * S, 10 * S,
                                     30 * S, M,  5 * M, 10 * M, 30 * M, H, 3 * H, 6 * H};
    for (size_t i = 0; i < COUNT_OF(ladder); i++)
        if (ladder[i] > width_ms) return ladder[i];
    return 2 * width_ms;
}

static void widen(struct timeline *t) {
    struct timeline wider = {.width_ms = wider_interval_ms(t->width_ms)};
    for (int64_t bin = t->first; bin < t->first + t->count; bin++)
        timeline_add(&wider, bin * t->width_ms, timeline_at(t, bin));
    *t = wider;
}

void timeline_add(struct timeline *t, int64_t time_ms, uint64_t commands) {
    for (;; widen(t)) {
        int64_t bin = MIN(MAX(time_ms, 0), (int64_t)RECORD_TIME_MAX_MS) / t->width_ms;
        int64_t first = t->count ? MIN(t->first, bin) : bin;
        int64_t end = MAX(t->first + t->count, bin + 1);
        if (end - first > TIMELINE_BINS) continue;
        t->first = first;
        t->count = end - first;
        t->bins[bin % TIMELINE_BINS] += commands;
        return;
    }
}
