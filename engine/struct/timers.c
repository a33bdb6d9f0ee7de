#include "engine/struct/timers.h"

struct slot {
    int64_t deadline_ms;
    struct timer *timer;
};

static struct slot *slot_at(const struct timers *t, size_t place) {
    return &ARRAY_ITEMS(&t->heap, struct slot)[place - 1];
}

static void put(struct timers *t, size_t place, struct slot slot) {
    *slot_at(t, place) = slot;
    slot.timer->place = place;
}

/* Moves the free `place` up or down to where `slot` belongs, and fills it. */
static void settle(struct timers *t, size_t place, struct slot slot) {
    size_t count = ARRAY_COUNT(&t->heap, struct slot);
    for (; place > 1 && slot.deadline_ms < slot_at(t, place / 2)->deadline_ms; place /= 2)
        put(t, place, *slot_at(t, place / 2));
    for (size_t child; (child = 2 * place) <= count; place = child) {
        if (child < count && slot_at(t, child + 1)->deadline_ms < slot_at(t, child)->deadline_ms)
            child++;
        if (slot.deadline_ms <= slot_at(t, child)->deadline_ms) break;
        put(t, place, *slot_at(t, child));
    }
    put(t, place, slot);
}

void timers_free(struct timers *t) {
    buffer_free(&t->heap);
}

void timers_add(struct timers *t, struct timer *timer, int64_t deadline_ms) {
    buffer_extend(&t->heap, sizeof(struct slot));
    settle(t, ARRAY_COUNT(&t->heap, struct slot), (struct slot){deadline_ms, timer});
}

void timers_remove(struct timers *t, struct timer *timer) {
    if (!timer->place) return;
    struct slot last = *slot_at(t, ARRAY_COUNT(&t->heap, struct slot));
    t->heap.size -= sizeof last;
    if (last.timer != timer) settle(t, timer->place, last);
    timer->place = 0;
}

struct timer *timers_first(const struct timers *t) {
    return t->heap.size ? slot_at(t, 1)->timer : NULL;
}
