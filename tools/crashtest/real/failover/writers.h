/* A client on each machine, in a thread of its own. Like Sentinel's usual clients, it asks that
 * machine's Sentinel for the primary, and stays with it until an error or a timeout.
 *
 * Its Nth write sets bit N of its key. So no write hides the loss of another, and one GET shows the
 * fate of all. */
#pragma once

#include "tools/crashtest/real/failover/cluster.h"

struct audit {
    uint64_t acknowledged, lost;
    uint64_t wrong; /* writes that are there, though they were refused or never sent */
};

struct writers;

/* With `awaited_replicas`, a write counts as acknowledged only once WAIT has counted that many. */
struct writers *writers_start(struct cluster *c, unsigned awaited_replicas, uint64_t seed);
void writers_stop(struct writers *all);

/* Waits until every client gets a write through, and all servers agree on the writes before it.
 * Then adds what is new since the last audit to `found`. Each audit looks at every write. */
MUST_USE enum status writers_audit(struct writers *all, struct audit *found, struct error *err);
