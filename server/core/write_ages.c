#include "server/core/write_ages.h"

static size_t place_of(const struct write_marks *m, size_t index) {
    return (m->first + index) % WRITE_MARKS;
}

static struct write_mark *newest(struct write_marks *m) {
    return &m->ring[place_of(m, m->count - 1)];
}

static void push(struct write_marks *m, uint64_t lsn, int64_t now_us) {
    m->ring[place_of(m, m->count++)] = (struct write_mark){lsn, now_us};
}

static struct write_mark pop(struct write_marks *m) {
    struct write_mark oldest = m->ring[m->first];
    m->first = place_of(m, 1);
    m->count--;
    return oldest;
}

static void note_uncommitted(struct write_marks *m, uint64_t lsn, int64_t now_us) {
    if (m->count == WRITE_MARKS)
        newest(m)->lsn = lsn;
    else
        push(m, lsn, now_us);
}

static void note_recent(struct write_marks *m, uint64_t lsn, int64_t now_us) {
    if (m->count && now_us < newest(m)->time_us + LAG_STEP_US) {
        newest(m)->lsn = lsn;
        return;
    }
    if (m->count == WRITE_MARKS) pop(m);
    push(m, lsn, now_us);
}

void write_ages_note(struct write_ages *a, struct write_progress now, int64_t now_us) {
    struct write_marks *waiting = &a->uncommitted;
    if (now.lsn < a->told.lsn) waiting->count = a->recent.count = 0;
    if (now.lsn > a->told.lsn) note_recent(&a->recent, now.lsn, now_us);
    if (now.awaited_lsn > a->told.awaited_lsn) note_uncommitted(waiting, now.awaited_lsn, now_us);
    while (waiting->count && waiting->ring[waiting->first].lsn <= now.committed_lsn)
        histogram_add(&a->commits, now_us - pop(waiting).time_us);
    a->told = now;
}

int64_t write_ages_uncommitted_us(const struct write_ages *a, int64_t now_us) {
    const struct write_marks *waiting = &a->uncommitted;
    return waiting->count ? now_us - waiting->ring[waiting->first].time_us : 0;
}

int64_t write_ages_lag_us(const struct write_ages *a, uint64_t lsn, int64_t now_us) {
    for (size_t i = 0; i < a->recent.count; i++) {
        const struct write_mark *mark = &a->recent.ring[place_of(&a->recent, i)];
        if (mark->lsn > lsn) return now_us - mark->time_us;
    }
    return 0;
}
