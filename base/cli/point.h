/* A point in a log's history, as a person types it. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

struct point {
    bool is_time;
    uint64_t lsn; /* also set for a bare number that was taken as a time */
    int64_t time_ms;
    /* How the text was read, for the user to see, when something had to be assumed: the zone of a
     * time that names none, or that a bare number is a Unix time. Otherwise empty. */
    char assumption[128];
};

/* Takes, in any letter case:
 *
 *   12345  lsn:12345                an LSN
 *   @1767225600  @1767225600.5      Unix time, in seconds
 *   1767225600  1767225600500       the same, in seconds or ms, if within ten years of `now_ms`
 *   2026-01-01  2026-01-01 14:05    ISO 8601, with T or a space; optional seconds and fraction;
 *   2026-01-01T14:05:09.5+01:00       then Z, UTC or an offset, or else it is local time
 *   14:05  yesterday 14:05:09       today, or the day before
 *   10 minutes ago  1h 30m ago  now
 */
MUST_USE enum status point_parse(const char *text, int64_t now_ms, struct point *point,
                                 struct error *err);
/* Refuses a bare number that was taken as a time, if a log that ends at `last_lsn` has that LSN. */
MUST_USE enum status point_check_unambiguous(const struct point *point, const char *text,
                                             uint64_t last_lsn, struct error *err);
/* "20ms", "1.5s" or "2 minutes" */
MUST_USE bool point_parse_duration(const char *text, int64_t *ms);
/* "100" or "100-120" */
MUST_USE enum status point_parse_range(const char *text, uint64_t *first_lsn, uint64_t *last_lsn,
                                       struct error *err);

/* False if one is a time and the other is not. */
static inline bool point_is_after(const struct point *a, const struct point *b) {
    return a->is_time == b->is_time && (a->is_time ? a->time_ms > b->time_ms : a->lsn > b->lsn);
}
