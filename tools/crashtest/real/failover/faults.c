#include "tools/crashtest/real/failover/faults.h"

#include <unistd.h>

static void rest(struct random *r, unsigned least_ms, unsigned most_ms) {
    usleep((useconds_t)(least_ms + random_below(r, most_ms - least_ms)) * 1000);
}

static unsigned any_replica(const struct cluster *c, struct random *r) {
    return (c->primary + 1 + (unsigned)random_below(r, c->options->size - 1)) % c->options->size;
}

/* So that the successor has taken writes by the time that the old primary is back. */
static void outlast_failover(struct cluster *c, struct random *r) {
    cluster_await_successor(c, c->primary);
    rest(r, 0, 500);
}

static void kill_primary(struct cluster *c, struct random *r) {
    cluster_kill(c, &c->servers[c->primary]);
    if (random_one_in(r, 2)) cluster_kill(c, &c->sentinels[c->primary]);
    outlast_failover(c, r);
}

static void freeze_primary(struct cluster *c, struct random *r) {
    cluster_freeze(c, &c->servers[c->primary]);
    outlast_failover(c, r);
}

static void isolate_primary(struct cluster *c, struct random *r) {
    uint32_t minority = places_of_machine(c->primary);
    if (c->options->size > 3 && random_one_in(r, 2))
        minority |= places_of_machine(any_replica(c, r));
    network_cut(c->network, minority, ~minority);
    outlast_failover(c, r);
}

static void cut_one_way(struct cluster *c, struct random *r) {
    uint32_t own = places_of_machine(c->primary), senders = random_one_in(r, 2) ? own : ~own;
    cluster_tell(c, "the primary's machine cannot %s", senders == own ? "send" : "hear");
    network_cut_one_way(c->network, senders, ~senders);
    outlast_failover(c, r);
}

static void kill_with_unsent_writes(struct cluster *c, struct random *r) {
    uint32_t primary = only_place(RESIDENT_SERVER, c->primary);
    network_cut(c->network, primary, places_of_kind(RESIDENT_SERVER) & ~primary);
    rest(r, 50, 400);
    kill_primary(c, r);
}

/* The Sentinels see only the replica that lacks the last writes. */
static void promote_laggard(struct cluster *c, struct random *r) {
    unsigned machine = any_replica(c, r);
    uint32_t primary = only_place(RESIDENT_SERVER, c->primary);
    uint32_t laggard = only_place(RESIDENT_SERVER, machine);
    cluster_tell(c, "%s lags", c->servers[machine].name);
    network_cut(c->network, primary, laggard);
    network_cut(c->network, places_of_kind(RESIDENT_SENTINEL),
                places_of_kind(RESIDENT_SERVER) & ~primary & ~laggard);
    rest(r, 600, 1200);
    kill_primary(c, r);
}

static void restart_primary(struct cluster *c, struct random *r) {
    cluster_kill(c, &c->servers[c->primary]);
    rest(r, 0, 1000); /* Sentinel may or may not have begun to replace it. */
}

static void wipe_primary(struct cluster *c, struct random *r) {
    (void)r;
    cluster_kill(c, &c->servers[c->primary]);
    cluster_wipe(c, &c->servers[c->primary]);
}

static void order_failover(struct cluster *c, struct random *r) {
    struct process *sentinel = &c->sentinels[random_below(r, c->options->size)];
    redisReply *reply = process_ask(sentinel, "SENTINEL FAILOVER " CLUSTER_NAME);
    cluster_tell(c, "%s answers %s", sentinel->name, reply && reply->str ? reply->str : "nothing");
    if (reply && reply->type == REDIS_REPLY_STATUS) outlast_failover(c, r);
    freeReplyObject(reply);
}

static void kill_successor_too(struct cluster *c, struct random *r) {
    cluster_kill(c, &c->servers[c->primary]);
    unsigned successor = cluster_await_successor(c, c->primary);
    rest(r, 0, 500);
    cluster_kill(c, &c->servers[successor]);
    rest(r, 0, 500);
}

static void kill_all(struct cluster *c, struct random *r) {
    unsigned first = (unsigned)random_below(r, c->options->size);
    for (unsigned i = 0; i < c->options->size; i++) {
        cluster_kill(c, &c->servers[(first + i) % c->options->size]);
        rest(r, 0, 200);
    }
}

static void cut_at_random(struct cluster *c, struct random *r) {
    for (unsigned spell = 0; spell < 3; spell++) {
        network_heal(c->network);
        for (unsigned place = 0; place < PLACE_COUNT; place++) {
            uint32_t half = (uint32_t)random_next(r), quarter = half & (uint32_t)random_next(r);
            network_cut_one_way(c->network, 1U << place, quarter & ~(1U << place));
        }
        rest(r, 500, 2000);
    }
}

const struct fault faults[FAULT_COUNT] = {
    {"kill", "the primary is killed", kill_primary},
    {"stop", "the primary is stopped, and goes on later", freeze_primary},
    {"isolate", "the primary's machine is cut off", isolate_primary},
    {"one-way", "it cannot send, or cannot hear", cut_one_way},
    {"unsent", "the primary loses its replicas, and is killed", kill_with_unsent_writes},
    {"laggard", "Sentinel sees only a replica that lags", promote_laggard},
    {"restart", "the primary restarts within a second", restart_primary},
    {"wipe", "the primary restarts at once, empty", wipe_primary},
    {"manual", "SENTINEL FAILOVER", order_failover},
    {"twice", "the primary is killed, and then its successor", kill_successor_too},
    {"all", "every server is killed", kill_all},
    {"random", "links are cut at random", cut_at_random},
};
