#include "server/replication/places.h"

#include "server/replication/state.h"

/* A replica that has come back can have two links until the old one times out. */
static struct replica_place *place_at(struct buffer *places, const struct endpoint *address) {
    struct replica_place *known = ARRAY_ITEMS(places, struct replica_place);
    for (size_t i = 0; i < ARRAY_COUNT(places, struct replica_place); i++)
        if (endpoint_equal(&known[i].address, address)) return &known[i];
    struct replica_place *place = ARRAY_PUSH(places, struct replica_place);
    *place = (struct replica_place){.address = *address};
    return place;
}

void replication_list_replicas(const struct replication *r, struct buffer *places) {
    FOR_EACH_REPLICA(p, r) {
        if (!replication_is_fed(p) || !peer_is_sound(&p->peer)) continue;
        struct replica_place *place = place_at(places, &p->address);
        place->lsn = MAX(place->lsn, p->ack.lsn);
    }
}

bool replication_follows_primary(const struct replication *r) {
    return upstream_is_up(r);
}
