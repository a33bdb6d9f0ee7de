/* When recent writes were made, from which the metrics tell how long a commit takes and how far a
 * replica is behind. It is told of LSNs only while `metrics-port` is set. */
#pragma once

#include <stdbool.h>

#include "base/histogram.h"

enum { WRITE_MARKS = 1024, LAG_STEP_US = 1000 * 1000 };

/* A queue. A mark is of the writes up to `lsn` since the mark before, and the time of the first. */
struct write_marks {
    struct write_mark {
        uint64_t lsn;
        int64_t time_us;
    } ring[WRITE_MARKS];
    size_t first, count;
};

struct write_progress {
    uint64_t lsn;         /* of the last write; it goes back if the data is replaced */
    uint64_t awaited_lsn; /* of the last that replies wait for, unlike an expiry */
    uint64_t committed_lsn;
};

/* Start from all zeros. Times are on the steady clock. */
struct write_ages {
    struct write_progress told;
    struct write_marks uncommitted; /* one for each round */
    struct write_marks recent;      /* at most one for each LAG_STEP_US */
    struct histogram commits;
};

static inline bool write_ages_have_news(const struct write_ages *a, struct write_progress now) {
    return now.lsn != a->told.lsn || now.committed_lsn != a->told.committed_lsn;
}

void write_ages_note(struct write_ages *a, struct write_progress now, int64_t now_us);
/* The age of the oldest write that is not committed, or 0. */
int64_t write_ages_uncommitted_us(const struct write_ages *a, int64_t now_us);
/* The age of the oldest write after `lsn`, or 0. It is up to LAG_STEP_US too high, and too low for
 * a write from before the oldest mark. */
int64_t write_ages_lag_us(const struct write_ages *a, uint64_t lsn, int64_t now_us);
