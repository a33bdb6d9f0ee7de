/* What simulated clients ask of a server. There are few keys, so that clients meet, and each value
 * is written once, so that it tells which write it came from. A reply that shows data depends on
 * nothing but the data and the time. */
#pragma once

#include "base/random.h"
#include "tools/crashtest/transcript.h"

enum repertoire_part {
    REPERTOIRE_READS,
    REPERTOIRE_WRITES,    /* with all else that a worker does, such as blocking */
    REPERTOIRE_SUBSCRIBE, /* to keyspace events, and to each string's value on its own channel */
    REPERTOIRE_RELAXED_READS, /* of keys r# */
    REPERTOIRE_RELAXED_WRITES,
    REPERTOIRE_MONITOR,
    REPERTOIRE_PING,
    REPERTOIRE_EVICT, /* sets a memory limit that no key fits under, and perhaps lifts it */
    REPERTOIRE_LIFT_LIMIT,
    REPERTOIRE_OVERRUN, /* logs far more than its arguments, which a full disk cannot foresee */
};

/* A value that is first written by a strict unit begins with the mark and hexadecimal digits. */
#define REPERTOIRE_VALUE_MARK "@v"
enum { REPERTOIRE_VALUE_SIZE = 12 };

/* Adds one exchange from that part to the transcript. */
void repertoire_add(struct transcript *t, enum repertoire_part part, struct random *r);

/* A request that reads every key of one database that can have a deadline. */
enum { REPERTOIRE_DATABASES = 2, REPERTOIRE_EXPIRING_WORDS = 4 };
extern const struct slice repertoire_touch_expiring[REPERTOIRE_EXPIRING_WORDS];
