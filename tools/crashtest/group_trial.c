/* Spells of trouble, after each of which only a bare majority is mended, and must take writes. Now
 * and then all is mended, and every node must have the same data and all that clients were shown.
 */
#include "tools/crashtest/group_trial.h"

#include <errno.h>

#include "base/alloc.h"
#include "tools/crashtest/group_world.h"

enum {
    SPELLS = 6,
    EVENTS_PER_SPELL = 40,
    USUAL_DELAY_US = 300,
    SENTINEL_PATIENCE_US = 3000000,
    DEADLINE_US = 40000000,
};

static uint64_t below(struct group_world *w, uint64_t limit) {
    return random_below(&w->random, limit);
}

static struct node *any_node(struct group_world *w) {
    return &w->nodes[below(w, w->size)];
}

/* More often than the others, one that has just taken a step, or the primary. */
static struct node *any_victim(struct group_world *w) {
    if (w->news && below(w, 3)) return w->news;
    struct node *n = any_node(w);
    for (int tries = 0; tries < 2; tries++)
        if (!n->is_running || replication_primary(n->server.replication)) n = any_node(w);
    return n;
}

/* ---- Sentinel ---- */

static void send_as_sentinel(struct group_world *w, const struct node *n, const char *target) {
    char text[200];
    group_world_trace(w, "Sentinel tells node %u SLAVEOF %s", n->index + 1, target);
    snprintf(text, sizeof text,
             "MULTI\r\nSLAVEOF %s\r\nCONFIG REWRITE\r\nCLIENT KILL TYPE normal\r\n"
             "CLIENT KILL TYPE pubsub\r\nEXEC\r\n",
             target);
    group_world_tell(w, n->index, text);
}

static void nominate(struct group_world *w, const struct node *n) {
    w->totals->nominations++;
    send_as_sentinel(w, n, "NO ONE");
}

static void nominate_anyone(struct group_world *w) {
    nominate(w, any_node(w));
}

static void point_anywhere(struct group_world *w) {
    char target[32];
    snprintf(target, sizeof target, "10.0.0.%u 6379", any_node(w)->index + 1);
    send_as_sentinel(w, any_node(w), target);
}

static void hand_over(struct group_world *w) {
    group_world_trace(w, "FAILOVER");
    group_world_tell(w, w->primary, "FAILOVER TIMEOUT 500\r\n");
}

static void take_checkpoint(struct group_world *w) {
    group_world_tell(w, any_node(w)->index, "BGREWRITEAOF\r\n");
}

/* ---- Machines ---- */

/* Half of the crashes come in the middle of the disk's work. */
static void crash(struct group_world *w) {
    struct node *n = any_victim(w);
    if (!n->is_running || n->disk.dies_in) return;
    n->crash = below(w, 2) ? SIM_POWER_CUT : SIM_KILL;
    *(n->crash == SIM_KILL ? &w->totals->kills : &w->totals->power_cuts) += 1;
    if (below(w, 2))
        n->disk.dies_in = 1 + below(w, below(w, 2) ? 8 : 60);
    else
        node_crash(n);
}

static void cut_all_power(struct group_world *w) {
    for (struct node *n = w->nodes; n < w->nodes + w->size; n++) {
        n->crash = SIM_POWER_CUT;
        w->totals->power_cuts += n->is_running;
        if (n->is_running) node_crash(n);
        if (below(w, 4)) node_start(n);
    }
}

static unsigned count_without_state(const struct group_world *w) {
    unsigned count = 0;
    for (unsigned i = 0; i < w->size; i++) count += w->nodes[i].lacks_state;
    return count;
}

static void mend_node(struct node *n) {
    n->is_paused = false;
    n->disk.write_errno = 0;
    if (!n->is_running) node_start(n);
}

static void mend_nodes(struct group_world *w) {
    group_world_trace(w, "most nodes are mended");
    for (struct node *n = w->nodes; n < w->nodes + w->size; n++)
        if (below(w, 4)) mend_node(n);
}

static void pause_node(struct group_world *w) {
    struct node *n = any_victim(w);
    group_world_trace(w, "node %u is paused", n->index + 1);
    n->is_paused = true;
    w->totals->pauses++;
}

static void fill_disk(struct group_world *w) {
    struct node *n = any_node(w);
    group_world_trace(w, "the disk of node %u is full", n->index + 1);
    n->disk.write_errno = n->is_running ? ENOSPC : 0;
    w->totals->full_disks += n->is_running;
}

/* ---- Links ---- */

static void cut(struct group_world *w, unsigned from, unsigned to) {
    if (from == to || w->network.is_cut[from][to]) return;
    group_world_trace(w, "the link from %u to %u is cut", from + 1, to + 1);
    w->network.is_cut[from][to] = true;
    w->totals->cuts++;
}

static void cut_one_way(struct group_world *w) {
    unsigned a = any_victim(w)->index, b = any_node(w)->index;
    if (below(w, 2))
        cut(w, a, b);
    else
        cut(w, b, a);
}

static void mend_link(struct group_world *w, unsigned from, unsigned to) {
    w->network.is_cut[from][to] = false;
    w->network.delay_us[from][to] = USUAL_DELAY_US;
}

static void mend_links(struct group_world *w) {
    group_world_trace(w, "all links are mended");
    for (unsigned a = 0; a < w->size; a++)
        for (unsigned b = 0; b < w->size; b++) mend_link(w, a, b);
}

/* A minority is cut off in place of whatever was, and perhaps one of the rest is nominated. */
static void partition(struct group_world *w) {
    unsigned a = any_victim(w)->index, b = w->size > 3 ? any_node(w)->index : a;
    struct node *nominee = any_node(w);
    mend_links(w);
    for (unsigned i = 0; i < w->size; i++) {
        if (i == a || i == b) continue;
        cut(w, a, i), cut(w, i, a);
        cut(w, b, i), cut(w, i, b);
    }
    if (below(w, 2)) nominate(w, nominee);
}

static void slow_link(struct group_world *w) {
    unsigned a = any_node(w)->index, b = any_node(w)->index;
    w->network.delay_us[a][b] = below(w, 4) ? 50000 : 1500000;
    group_world_trace(w, "the link from %u to %u is slow", a + 1, b + 1);
}

/* Two that cannot hear of each other are nominated at once. */
static void duel(struct group_world *w) {
    struct node *a = any_node(w), *b = any_node(w);
    cut(w, a->index, b->index);
    nominate(w, a);
    nominate(w, b);
}

/* Never so many that a majority has lost its disk. */
static void wipe(struct group_world *w) {
    struct node *n = any_victim(w);
    if (count_without_state(w) + !n->lacks_state > w->size / 2) return;
    if (n->is_running) node_crash(n);
    node_wipe(n);
    node_start(n);
    for (unsigned i = 0; i < w->size; i++) {
        mend_link(w, i, n->index), mend_link(w, n->index, i);
        if (below(w, 3) == 0) cut(w, n->index, i);
    }
    w->totals->wipes++;
}

static void wait_us(struct group_world *w, int64_t span_us) {
    for (int64_t end_us = w->now_us + span_us; w->now_us < end_us;) group_world_step(w, end_us);
}

/* A primary that is cut off restarts, and takes a checkpoint of what it could not commit. */
static void strand_primary(struct group_world *w) {
    struct node *n = &w->nodes[w->primary];
    mend_links(w);
    for (unsigned i = 0; i < w->size; i++) cut(w, n->index, i);
    wait_us(w, 100000);
    if (n->is_running) node_crash(n);
    node_start(n);
    struct error err; /* It refuses BGREWRITEAOF now, but a `save` rule could fire. */
    if (w->verdict == STATUS_OK && store_request_checkpoint(n->server.store, &err) == STATUS_OK)
        nominate_anyone(w);
}

/* ---- The course of a trial ---- */

static const struct {
    void (*happen)(struct group_world *w);
    unsigned weight;
} events[] = {
    {nominate_anyone, 22}, {duel, 5},       {point_anywhere, 2}, {hand_over, 2},
    {take_checkpoint, 8},  {crash, 8},      {cut_all_power, 1},  {wipe, 5},
    {mend_nodes, 18},      {pause_node, 2}, {fill_disk, 1},      {cut_one_way, 6},
    {partition, 12},       {slow_link, 3},  {strand_primary, 2}, {mend_links, 8},
};

static void let_something_happen(struct group_world *w) {
    unsigned total = 0, i = 0;
    for (size_t j = 0; j < COUNT_OF(events); j++) total += events[j].weight;
    for (uint64_t left = below(w, total); left >= events[i].weight; i++) left -= events[i].weight;
    events[i].happen(w);
}

/* Often it stops short, just after a server has changed its role or its data. */
static void pass_time(struct group_world *w) {
    static const int64_t spans_us[] = {1000, 10000, 60000, 60000, 60000, 300000, 300000, 2500000};
    int64_t span_us = spans_us[below(w, COUNT_OF(spans_us))];
    int64_t end_us = w->now_us + (int64_t)below(w, (uint64_t)span_us);
    w->pace_us = MAX(span_us / 5, 5000);
    w->news = NULL;
    while (w->now_us < end_us && w->verdict == STATUS_OK) {
        group_world_step(w, end_us);
        if (w->news && random_one_in(&w->random, 16)) return;
        w->news = NULL;
    }
}

/* It has promised itself a term of which the others may never hear. */
static void lose_nominee(struct group_world *w) {
    struct node *n = any_node(w);
    nominate(w, n);
    for (int64_t end_us = w->now_us + 100000; w->now_us < end_us && n->phase != GROUP_CANVASSING;)
        group_world_step(w, end_us);
    n->crash = SIM_POWER_CUT;
    w->totals->power_cuts += n->is_running;
    if (n->is_running) node_crash(n);
}

/* Members that have state, or all of them while those are too few. Returns how many. */
static unsigned choose_healthy(struct group_world *w, bool wants_all, struct node **chosen) {
    unsigned count = 0, wanted = w->size / 2 + 1, first = (unsigned)below(w, w->size);
    wants_all |= count_without_state(w) > w->size / 2;
    for (unsigned i = 0; i < w->size && (wants_all || count < wanted); i++) {
        struct node *n = &w->nodes[(first + i) % w->size];
        if (wants_all || !n->lacks_state) chosen[count++] = n;
    }
    for (unsigned a = 0; a < count; a++) {
        group_world_trace(w, "node %u is among the healthy", chosen[a]->index + 1);
        mend_node(chosen[a]);
        chosen[a]->disk.dies_in = 0;
        for (unsigned b = 0; b < count; b++) mend_link(w, chosen[a]->index, chosen[b]->index);
    }
    return count;
}

/* Sentinel tries one of the healthy after another, for as long as no write is acknowledged. */
static void expect_writes(struct group_world *w, bool mends_all) {
    struct node *healthy[MACHINES_MAX];
    unsigned count = choose_healthy(w, mends_all, healthy);
    int64_t began_us = w->now_us, nominate_us = began_us + (int64_t)below(w, SENTINEL_PATIENCE_US);
    w->pace_us = 200000;
    while (w->acknowledged_us <= began_us && w->verdict == STATUS_OK) {
        group_world_step(w, nominate_us);
        if (w->now_us > began_us + DEADLINE_US)
            group_world_fail(w, "writes do not resume, although a majority can talk");
        if (w->now_us < nominate_us) continue;
        nominate(w, healthy[below(w, count)]);
        nominate_us = w->now_us + SENTINEL_PATIENCE_US;
    }
    w->totals->recoveries++;
}

static bool all_are_level(const struct group_world *w) {
    const struct node *first = w->nodes;
    unsigned primaries = 0;
    for (const struct node *n = first; n < first + w->size; n++) {
        const struct server *s = &n->server;
        if (!n->is_running || n->lacks_state || s->engine->refusals.read ||
            engine_lsn(s->engine) != engine_lsn(first->server.engine) ||
            !terms_equal(&store_role(s->store)->terms, &store_role(first->server.store)->terms))
            return false;
        primaries += s->engine->role == ROLE_PRIMARY;
    }
    return primaries == 1;
}

static void expect_agreement(struct group_world *w) {
    int64_t began_us = w->now_us;
    /* A nomination that was under way may yet depose the primary in favour of a wiped member. */
    for (int round = 0; round < 2; round++) {
        expect_writes(w, true);
        w->pace_us = 0;
        if (round == 0) wait_us(w, SENTINEL_PATIENCE_US);
    }
    while (w->verdict == STATUS_OK && !all_are_level(w)) {
        group_world_step(w, INT64_MAX);
        if (w->now_us > began_us + 3 * (int64_t)DEADLINE_US)
            group_world_fail(w, "the nodes do not come level, although all is mended");
    }
    for (struct node *n = w->nodes; n < w->nodes + w->size && w->verdict == STATUS_OK; n++) {
        group_clients_audit(w, n);
        if (engine_digest(n->server.engine) != engine_digest(w->nodes[0].server.engine))
            group_world_fail(w, "nodes 1 and %u end with other data", n->index + 1);
    }
}

enum status group_trial_run(uint64_t seed, FILE *trace, struct group_totals *totals,
                            struct error *err) {
    struct group_world *w = mem_alloc(sizeof *w);
    group_world_init(w, seed, trace, totals);
    mend_links(w);
    for (unsigned i = 0; i < w->size; i++) node_start(&w->nodes[i]);
    for (int spell = 0; spell < SPELLS && w->verdict == STATUS_OK; spell++) {
        for (int i = 0; i < EVENTS_PER_SPELL && w->verdict == STATUS_OK; i++) {
            pass_time(w);
            let_something_happen(w);
        }
        if (random_one_in(&w->random, 3)) lose_nominee(w);
        if (spell == SPELLS - 1 || random_one_in(&w->random, 3))
            expect_agreement(w);
        else
            expect_writes(w, false);
    }
    enum status st = w->verdict;
    *err = w->error;
    group_world_destroy(w);
    mem_free(w);
    return st;
}
