/* A client of the simulated server. It pipelines, sends requests in pieces, stops reading for a
 * while, and may hang up at any moment. */
#pragma once

#include "tools/crashtest/repertoire.h"
#include "tools/crashtest/sim_network.h"

struct sim_client {
    struct sim_socket *socket;
    const struct repertoire *repertoire;
    struct transcript transcript;
    size_t sent_bytes; /* of the transcript's requests */
    bool only_reads;   /* so that its replies never wait behind its own writes */
    bool uses_relaxed_keys;
    unsigned busy_percent;
    unsigned stalled_turns;
    size_t traced_requests, traced_output; /* in bytes */
};

void sim_client_connect(struct sim_client *c, struct sim_network *network, bool uses_relaxed_keys,
                        const struct repertoire *repertoire);

static inline bool sim_client_is_connected(const struct sim_client *c) {
    return c->socket->hangup == SIM_CONNECTED;
}

/* What it does during one wait of the server's. */
void sim_client_act(struct sim_client *c, struct random *r);
/* Instead of that: asks nothing new, sends all that it has asked, and reads all that comes. */
void sim_client_cooperate(struct sim_client *c);
size_t sim_client_count_answered(const struct sim_client *c); /* of its exchanges */
