/* Which of a folder's past stays. No I/O here.
 *
 * The last `checkpoint_count` stretches are there for recovery: all but the last are *spares*.
 * Those before them are *history*. From the oldest on, things give way in this order:
 *
 *   To                What goes
 *   age               every stretch whose last write is `keep_ms` old; even the usual one spare
 *   `max_bytes`       history; then history with a flush, except the last such stretch
 *   `wanted_bytes`    history without a flush
 *   `needed_bytes`    history; then history with a flush; then the spares
 *
 * Short stretches of history are joined by removing the base between them, so that few bases stay
 * and yet no point is far from one. */
#pragma once

#include "recovery/stretch.h"

struct retention {
    uint64_t checkpoint_count;
    int64_t now_ms, keep_ms; /* With `keep_ms` 0 there is no history, and spares do not age. */
    uint64_t max_bytes;      /* of the whole log */
    uint64_t wanted_bytes, needed_bytes; /* to be freed on a disk that is filling, and is short */
    uint64_t floor_lsn; /* The data as of here and later stays within reach, whatever else holds. */
};

enum fate { FATE_KEEP, FATE_JOIN /* only its base goes */, FATE_DROP };

/* A deleted value is in the stretch of its deletion, which ends within this time and goes
 * `keep_ms` after that. */
static inline int64_t retention_longest_stretch_ms(int64_t keep_ms) {
    return keep_ms / 2;
}

struct verdict {
    bool drops_spare;       /* for age or room */
    int64_t next_expiry_ms; /* no later than when one that stays is too old; or INT64_MAX */
};

/* Fills in one fate for each of the stretches, of which there is at least one. */
struct verdict retention_decide(const struct retention *r, const struct stretch *stretches,
                                size_t count, enum fate *fates);
