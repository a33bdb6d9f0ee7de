/* What simulated clients ask of a server. There are few keys, so that clients meet, and each value
 * is written once, so that it tells which write it came from. A reply that shows data depends on
 * nothing but the data and the time, and on what likeness.h allows for. */
#pragma once

#include "base/random.h"
#include "engine/engine.h"
#include "tools/crashtest/transcript.h"
#include "tools/workload/workload.h"

/* Of one life of the server. */
struct repertoire {
    struct random *random;
    struct workload *workload; /* Unless it is NULL, all reads and writes come from there. */
    unsigned colliding[2];     /* the numbers of two keys c# that share a visibility slot */
};

enum repertoire_part {
    REPERTOIRE_READS,
    REPERTOIRE_WRITES,        /* with all else that a worker does, such as blocking */
    REPERTOIRE_SUBSCRIBE,     /* to keyspace events, strings' values, or invalidations */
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

void repertoire_find_collision(struct repertoire *repertoire, const struct engine *engine);
/* Adds one exchange from that part to the transcript. */
void repertoire_add(const struct repertoire *repertoire, struct transcript *t,
                    enum repertoire_part part);

/* A request that reads every key of one database that can have a deadline. */
enum { REPERTOIRE_DATABASES = 2, REPERTOIRE_EXPIRING_WORDS = 4 };
extern const struct slice repertoire_touch_expiring[REPERTOIRE_EXPIRING_WORDS];
