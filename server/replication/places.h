/* How far the servers at the other ends have come, for the metrics. */
#pragma once

#include "server/replication/replication.h"

struct replica_place {
    struct endpoint address; /* where it listens */
    uint64_t lsn;            /* that it has acknowledged */
};

/* Appends one for each address that a replica is connected from. */
void replication_list_replicas(const struct replication *r, struct buffer *places);
bool replication_follows_primary(const struct replication *r);
