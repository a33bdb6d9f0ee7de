#include "tools/crashtest/sim_client.h"

enum {
    PIPELINE_MAX = 5,
    BURST = 520, /* enough to fill a round, after which the server leaves syncs to its worker */
    STALL_TURNS_MAX = 20,
    NARROW_WINDOW_BYTES = 40,
};

void sim_client_connect(struct sim_client *c, struct sim_network *network, bool uses_relaxed_keys,
                        const struct repertoire *repertoire) {
    struct random *r = repertoire->random;
    bool subscribes = random_one_in(r, 3);
    *c = (struct sim_client){.socket = sim_network_connect(network),
                             .repertoire = repertoire,
                             .transcript.protocol = subscribes ? 3 : 2,
                             .uses_relaxed_keys = uses_relaxed_keys,
                             .only_reads = random_one_in(r, 3),
                             .busy_percent = (unsigned)random_below(r, subscribes ? 15 : 60)};
    if (subscribes) repertoire_add(c->repertoire, &c->transcript, REPERTOIRE_SUBSCRIBE);
    c->transcript.is_monitor = !subscribes && random_one_in(r, 12);
    if (!c->transcript.is_monitor) return;
    c->busy_percent = 0;
    repertoire_add(c->repertoire, &c->transcript, REPERTOIRE_MONITOR);
}

static void send_some(struct sim_client *c, size_t size) {
    struct slice unsent = slice_after(buffer_slice(&c->transcript.requests), c->sent_bytes);
    buffer_append(&c->socket->input, slice_prefix(unsent, size));
    c->sent_bytes += MIN(size, unsent.size);
}

static enum repertoire_part choose_part(const struct sim_client *c, struct random *r) {
    bool reads = c->only_reads || random_one_in(r, 4);
    if (c->uses_relaxed_keys && random_one_in(r, 2))
        return reads ? REPERTOIRE_RELAXED_READS : REPERTOIRE_RELAXED_WRITES;
    return reads ? REPERTOIRE_READS : REPERTOIRE_WRITES;
}

static void ask(struct sim_client *c, struct random *r) {
    if (!c->repertoire->workload && random_one_in(r, 100))
        for (int i = 0; i < BURST; i++)
            repertoire_add(c->repertoire, &c->transcript, REPERTOIRE_PING);
    for (uint64_t left = random_one_in(r, 2) ? 1 : 1 + random_below(r, PIPELINE_MAX); left; left--)
        repertoire_add(c->repertoire, &c->transcript, choose_part(c, r));
}

/* Whether it has yet to finish sending a transaction that begins with WATCH. */
static bool is_watching(const struct sim_client *c) {
    const struct transcript *t = &c->transcript;
    size_t count = ARRAY_COUNT(&t->exchanges, struct exchange);
    return c->sent_bytes < t->requests.size &&
           ARRAY_ITEMS(&t->exchanges, struct exchange)[count - 1].kind == SHOWS_WATCHED_DATA;
}

void sim_client_act(struct sim_client *c, struct random *r) {
    if (c->stalled_turns > 0)
        c->stalled_turns--;
    else if (random_one_in(r, 40))
        c->stalled_turns = (unsigned)random_below(r, STALL_TURNS_MAX);
    size_t window = random_one_in(r, 8) ? random_below(r, NARROW_WINDOW_BYTES) : SIZE_MAX;
    c->socket->window = c->stalled_turns ? 0 : window;
    if (!sim_client_is_connected(c)) return;

    if (!is_watching(c) && random_below(r, 100) < c->busy_percent) ask(c, r);
    size_t unsent = c->transcript.requests.size - c->sent_bytes;
    if (is_watching(c) && !random_one_in(r, 3)) unsent--; /* Others get time to break the watch. */
    send_some(c, random_one_in(r, 4) ? random_below(r, unsent + 1) : unsent);
    if (random_one_in(r, 80)) c->socket->hangup = random_one_in(r, 2) ? SIM_RESET : SIM_HALF_CLOSED;
}

void sim_client_cooperate(struct sim_client *c) {
    c->socket->window = SIZE_MAX;
    if (sim_client_is_connected(c)) send_some(c, SIZE_MAX);
}

size_t sim_client_count_answered(const struct sim_client *c) {
    return transcript_count_answered(&c->transcript, buffer_slice(&c->socket->output));
}
