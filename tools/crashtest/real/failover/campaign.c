#include "tools/crashtest/real/failover/campaign.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/alloc.h"
#include "base/cli/format.h"
#include "base/cli/terminal.h"
#include "base/clock.h"

struct campaign {
    const struct failover_options *options;
    int64_t start_ms;

    pthread_mutex_t lock; /* of the rest */
    uint64_t rounds_begun;
    struct failover_result *result;
    struct progress_line progress;
    enum status status;
    struct error *err;
};

static bool claim_round(struct campaign *c, uint64_t *round) {
    const struct failover_options *o = c->options;
    int64_t elapsed_ms = clock_steady_ms(&system_clock) - c->start_ms;
    pthread_mutex_lock(&c->lock);
    *round = c->rounds_begun++;
    bool goes_on = c->status == STATUS_OK && !*o->is_interrupted &&
                   (!o->rounds || *round < o->rounds) &&
                   (!o->seconds || elapsed_ms < (int64_t)o->seconds * 1000);
    pthread_mutex_unlock(&c->lock);
    return goes_on;
}

static void add_round(struct tally *t, struct tally round) {
    t->rounds += round.rounds;
    t->failovers += round.failovers;
    t->lossy_rounds += round.lossy_rounds;
    t->stuck_rounds += round.stuck_rounds;
    t->writes.acknowledged += round.writes.acknowledged;
    t->writes.lost += round.writes.lost;
    t->writes.wrong += round.writes.wrong;
}

static struct tally play(struct campaign *c, struct cluster *cluster, struct writers *writers,
                         uint64_t round) {
    const struct fault *fault = c->options->only ? c->options->only : &faults[round % FAULT_COUNT];
    struct random random = {c->options->seed + round};
    struct tally t = {.rounds = 1};
    struct error err;
    unsigned old_primary = cluster->primary;
    cluster_tell(cluster, "round %" PRIu64 ": %s", round + 1, fault->summary);
    fault->inflict(cluster, &random);
    enum status st = cluster_mend(cluster, &err);
    /* A primary that takes writes is a better sign of calm than what the Sentinels say at first. */
    if (st == STATUS_OK) st = writers_audit(writers, &t.writes, &err);
    if (st == STATUS_OK) st = cluster_settle(cluster, &err);
    if (st == STATUS_OK) st = writers_audit(writers, &t.writes, &err);
    t.stuck_rounds = st != STATUS_OK;
    t.lossy_rounds = t.writes.lost > 0;
    t.failovers = st == STATUS_OK && cluster->primary != old_primary;
    cluster_tell(cluster, "%" PRIu64 " acknowledged, %" PRIu64 " lost, %" PRIu64 " wrong",
                 t.writes.acknowledged, t.writes.lost, t.writes.wrong);

    pthread_mutex_lock(&c->lock);
    struct failover_result *result = c->result;
    add_round(&result->by_fault[fault - faults], t);
    add_round(&result->total, t);
    if (st != STATUS_OK)
        buffer_printf(&result->findings, "no recovery from round %" PRIu64 " (%s): %s\n", round + 1,
                      fault->name, err.message);
    progress_line_show(&c->progress, "%s, %s lost", counted(result->total.rounds, "round").text,
                       counted(result->total.writes.lost, "write").text);
    pthread_mutex_unlock(&c->lock);
    return t;
}

/* Plays `round` and later ones on a new cluster. Returns true if that got stuck. */
static bool live(struct campaign *c, uint64_t round) {
    struct cluster cluster;
    struct tally life = {0};
    struct error err;
    enum status st = cluster_start(&cluster, &c->options->cluster, &err);
    if (st == STATUS_OK) {
        struct writers *writers = writers_start(&cluster, (unsigned)c->options->awaited_replicas,
                                                c->options->seed + round);
        struct audit before = {0};
        st = writers_audit(writers, &before, &err);
        if (st == STATUS_OK) do
                add_round(&life, play(c, &cluster, writers, round));
            while (!life.stuck_rounds && claim_round(c, &round));
        writers_stop(writers);
        pthread_mutex_lock(&c->lock);
        add_round(&c->result->total, (struct tally){.writes = before});
        pthread_mutex_unlock(&c->lock);
    }

    bool keeps_logs = st != STATUS_OK || life.stuck_rounds || life.writes.lost || life.writes.wrong;
    pthread_mutex_lock(&c->lock);
    if (keeps_logs && cluster.logs_path.size)
        buffer_printf(&c->result->findings, "logs kept in %s\n", buffer_string(&cluster.logs_path));
    if (st != STATUS_OK && c->status == STATUS_OK)
        c->status = error_set(c->err, st, "the cluster did not start: %s", err.message);
    pthread_mutex_unlock(&c->lock);
    cluster_destroy(&cluster, keeps_logs);
    return life.stuck_rounds;
}

static void *run_clusters(void *context) {
    uint64_t round;
    while (claim_round(context, &round) && live(context, round)) continue;
    return NULL;
}

enum status failover_campaign(const struct failover_options *options,
                              struct failover_result *result, struct error *err) {
    struct campaign c = {.options = options,
                         .start_ms = clock_steady_ms(&system_clock),
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .result = result,
                         .err = err};
    pthread_t threads[MOST_CLUSTERS];
    uint64_t count = options->clusters;
    for (uint64_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, run_clusters, &c)) mem_fail("cannot start a thread");
    for (uint64_t i = 0; i < count; i++) pthread_join(threads[i], NULL);
    progress_line_clear(&c.progress);
    return c.status;
}
