/* Finds the incidents in a log, whatever other traffic comes between their commands.
 *
 * A *burst* is one connection's deletes, overwrites, and edits that lose what a key held, with no
 * pause of over two seconds. It counts each key that was there before it began. Bursts of one
 * client that run side by side, as in a pool, or one after another, as in a shell loop, make one
 * incident. Where the log does not say who, a burst is a run of consecutive deletes. Memory is
 * bounded. */
#pragma once

#include "tools/inspect/report/hazard.h"
#include "tools/inspect/report/key_ages.h"

enum { INCIDENTS_KEPT = 20, FEWEST_OVERWRITES = 10 };

struct bursts {
    struct buffer incidents; /* of struct hazard: the largest, in order of size */
    uint64_t incident_count; /* kept or not */

    struct key_ages ages;
    struct sketch of_connections, of_clients; /* that later commands or bursts may continue */
    struct sketch names;
    int64_t swept_ms;
};

struct bursts bursts_make(void);
void bursts_free(struct bursts *b);

void bursts_add(struct bursts *b, const struct change *c, const struct footprint *f,
                uint64_t lacks_through);
/* Call at a gap in the log. */
void bursts_end_all(struct bursts *b);
void bursts_finish(struct bursts *b);
