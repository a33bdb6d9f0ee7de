#include "server/replication/state.h"

#include <inttypes.h>

#include "base/alloc.h"

enum { LONGEST_REST_MS = 1000, CUT_OFF_MS = 2 * LATELY_MS };

static const char read_only[] = "READONLY You can't write against a read only replica.";
static const char too_few_replicas[] = "NOREPLICAS Not enough good replicas to write.";
static const char no_majority[] = "NOREPLICAS This primary cannot reach a majority of its group.";
static const char no_term[] =
    "MISCONF The promotion cannot be saved; the server log has the cause.";
static const char link_down[] =
    "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.";
static const char in_doubt[] =
    "MASTERDOWN Link with MASTER is down and the last writes are not known to be committed.";

/* ---- What clients may do ---- */

static bool lacks_replicas(const struct replication *r) {
    const struct replication_settings *settings = r->settings;
    return settings->min_replicas && settings->min_replicas_max_lag_s &&
           feed_count_heard(r, 1000 * settings->min_replicas_max_lag_s + 999) <
               (size_t)settings->min_replicas;
}

static struct refusals refusals_of_replica(const struct replication *r) {
    struct refusals refusals = {.write = read_only};
    if (r->commit_lsn < r->doubt_lsn) refusals.read = in_doubt;
    if (!upstream_is_up(r) && !r->settings->serves_stale_data) refusals.read = link_down;
    return refusals;
}

/* Once PING fails too, Sentinel looks for another primary. */
static struct refusals refusals_of_primary(const struct replication *r) {
    const struct members *m = r->members;
    int64_t alone_ms = m && !m->is_forced ? r->now_ms - m->majority_ms : 0;
    if (m && (!m->is_established || alone_ms > CUT_OFF_MS))
        return (struct refusals){no_majority, no_majority};
    if (alone_ms > LATELY_MS) return (struct refusals){.write = no_majority};
    if (r->is_promoting) return (struct refusals){.write = no_term};
    return (struct refusals){.write = lacks_replicas(r) ? too_few_replicas : NULL};
}

/* While a primary waits for a replica to be level, reads hide what is due as they do on a replica,
 * since removing it would move the goal. A transaction under way may still write. */
void replication_update_engine(struct replication *r) {
    struct engine *engine = engine_of(r);
    engine->pause.for_failover = r->failover.stage != FAILOVER_NONE || r->drain_deadline_ms;
    bool is_frozen = engine->pause.for_failover && !engine->running;
    engine->role = is_leader(r) && !is_frozen ? ROLE_PRIMARY : ROLE_REPLICA;
    engine->refusals = is_replica(r) ? refusals_of_replica(r) : refusals_of_primary(r);
}

/* Outside a group a replica has only what its primary had made safe, so with no primary to ask it
 * shows all of that. A member may have writes that the next primary will drop. News of commits
 * comes behind the frames, so a full disk keeps it out as a broken link does. */
static void update_commit_of_replica(struct replication *r) {
    if (r->commit_lsn >= r->doubt_lsn) r->doubt_lsn = 0;
    bool is_deaf =
        !upstream_is_up(r) || (upstream_peer(r)->is_resting && store_info(r->store).disk_full);
    if (is_deaf && r->members) r->doubt_lsn = own_lsn(r);
    bool is_silent = r->now_ms - upstream_peer(r)->heard_ms > LATELY_MS;
    bool shows_all = (is_deaf || is_silent) && !r->members && !r->doubt_lsn;
    store_limit_commit(r->store, shows_all ? own_lsn(r) : r->commit_lsn);
}

/* Together with the store's own part, this is what "committed" means. */
static void update_commit(struct replication *r) {
    if (r->members && r->members->phase == GROUP_LEADING)
        members_update_commit(r);
    else if (is_replica(r) || r->members)
        update_commit_of_replica(r);
    else
        store_limit_commit(r->store, feed_awaited_lsn(r));
}

/* ---- The role ---- */

struct role replication_wanted_role(const struct replication *r) {
    struct role role = *store_role(r->store);
    role.primary = r->primary;
    role.configured = r->configured;
    return role;
}

bool replication_note_save(struct replication *r, enum status st, const struct error *err) {
    if (st != STATUS_OK && st != STATUS_BUSY && !r->has_warned_of_disk)
        WARN(r, "Replication waits until its role can be saved: %s", err->message);
    r->has_warned_of_disk = st != STATUS_OK && st != STATUS_BUSY;
    return st == STATUS_OK;
}

/* Counting the seconds since 1970 puts it after any term that it cannot know of. */
uint64_t replication_forced_term(const struct replication *r) {
    return MAX(terms_last(&store_role(r->store)->terms).number + 1,
               (uint64_t)clock_wall_ms(r->host.platform->clock) / 1000);
}

static void warn_if_writable(const struct replication *r) {
    if (is_replica(r) && !r->settings->read_only)
        WARN(r, "replica-read-only is no, but a cairn replica takes no writes");
}

/* The writes that awaited replicas lack stay uncommitted, as the next primary may lack them too. */
static void step_down(struct replication *r) {
    r->doubt_lsn = own_lsn(r) + engine_unit_is_open(engine_of(r));
    if (!r->members) r->commit_lsn = MIN(feed_awaited_lsn(r), r->doubt_lsn);
    store_limit_commit(r->store, r->commit_lsn);
    r->has_stepped_down = true;
    failover_end(r);
}

void replication_set_primary(struct replication *r, const struct endpoint *primary) {
    if (endpoint_equal(&r->primary, primary)) return;
    if (!is_replica(r)) step_down(r);
    r->primary = r->host.settings->replication.replicaof = *primary;
    if (is_replica(r)) NOTICE(r, "This server is a replica of %s:%u", ENDPOINT_ARGS(*primary));
    warn_if_writable(r);
}

static bool role_is_saved(const struct replication *r) {
    const struct role *saved = store_role(r->store);
    return endpoint_equal(&saved->primary, &r->primary) &&
           endpoint_equal(&saved->configured, &r->configured);
}

static void finish_promotion(struct replication *r) {
    struct role role = replication_wanted_role(r);
    struct error err;
    enum status st = r->is_forcing ? store_begin_term(r->store, &role, TERM_FORCE,
                                                      replication_forced_term(r), &err)
                                   : store_begin_term(r->store, &role, TERM_PROMOTION, 0, &err);
    if (!replication_note_save(r, st, &err)) return;
    r->is_promoting = r->is_forcing = false;
    r->doubt_lsn = 0;
    feed_drop_all(r, "a new term has begun");
    NOTICE(r, "This server is a primary, in term %" PRIu64 " from LSN %" PRIu64,
           terms_last(&store_role(r->store)->terms).number, own_lsn(r) + 1);
}

/* Outside a group. A command tries this at once, and each tick until it has worked. */
static void save_role(struct replication *r) {
    struct error err;
    if (r->is_promoting) {
        finish_promotion(r);
    } else if (!role_is_saved(r)) {
        struct role role = replication_wanted_role(r);
        replication_note_save(r, store_save_role(r->store, &role, &err), &err);
    }
}

static const char *conclude_command(struct replication *r) {
    save_role(r);
    update_commit(r);
    replication_update_engine(r);
    return NULL;
}

const char *replication_follow(struct replication *r, const struct endpoint *primary,
                               bool consents) {
    if (!store_folder(r->store)) return "ERR a replica needs a data folder that it can write";
    if (r->members) return members_follow(r, primary, consents);
    if (endpoint_equal(&r->primary, primary) && (upstream_is_up(r) || !consents)) return NULL;
    bool is_copying = endpoint_equal(&r->primary, primary) && r->upstream.stage == UPSTREAM_COPYING;
    replication_set_primary(r, primary);
    r->is_promoting = r->is_forcing = false;
    feed_drop_all(r, "this server follows another primary");
    if (!is_copying) upstream_aim(r, primary);
    r->upstream.consents = consents;
    return conclude_command(r);
}

const char *replication_promote(struct replication *r, bool is_forced) {
    if (!store_folder(r->store)) return NULL;
    if (r->members) return members_promote(r, is_forced);
    if (!is_replica(r) && !is_forced) return NULL;
    upstream_leave(r);
    replication_set_primary(r, &(struct endpoint){0});
    r->is_promoting = true;
    r->is_forcing = is_forced;
    return conclude_command(r);
}

void replication_note_rewrite(struct replication *r) {
    r->configured = r->primary;
    if (r->store && !r->members) save_role(r);
}

void replication_apply_settings(struct replication *r) {
    if (!r->store) return;
    r->now_ms = clock_steady_ms(r->host.platform->clock);
    replication_update_engine(r);
}

const struct endpoint *replication_primary(const struct replication *r) {
    return is_replica(r) ? &r->primary : NULL;
}

/* ---- Turns ---- */

bool replication_is_active(const struct replication *r) {
    return r->store && (store_has_role(r->store) || is_replica(r) || r->is_promoting ||
                        r->members || !link_alone(&r->replicas));
}

static void announce_step_down(struct replication *r) {
    if (!r->has_stepped_down) return;
    r->host.stepped_down(r->host.context, r->commit_lsn, r->members || r->was_replaced);
    r->has_stepped_down = r->was_replaced = false;
}

void replication_tick(struct replication *r) {
    r->now_ms = clock_steady_ms(r->host.platform->clock);
    r->dialing.patience_ms = r->members ? GROUP_LAPSE_MS : 1000 * r->settings->timeout_s;
    announce_step_down(r);
    feed_tick(r);
    if (!engine_of(r)->running) { /* Beside a script, links are only kept alive. */
        if (r->members)
            members_tick(r);
        else
            save_role(r);
        failover_tick(r);
        announce_step_down(r);
    }
    upstream_tick(r);
    update_commit(r);
    if (!engine_of(r)->running) replication_update_engine(r); /* or it would be refused halfway */
}

int replication_flush(struct replication *r, int wait_ms) {
    if (r->upstream.wants_replacement) return 0;
    r->now_ms = clock_steady_ms(r->host.platform->clock);
    if (r->members) wait_ms = members_flush(r, wait_ms);
    return feed_flush(r, upstream_flush(r, wait_ms));
}

/* ---- The store ---- */

struct replacement *replication_replacement(struct replication *r) {
    return r->upstream.wants_replacement ? &r->upstream.replacement : NULL;
}

/* A Redis keeps little of its stream for a replica that has hung up, so that link stays. */
void replication_leave_store(struct replication *r) {
    feed_close_all(r);
    if (r->upstream.redis.stage != REDIS_INSTALLING) upstream_disconnect(r);
    if (r->members) members_disconnect(r);
    r->store = NULL;
}

void replication_keep_alive(struct replication *r) {
    if (r->upstream.redis.stage != REDIS_INSTALLING) return;
    r->now_ms = clock_steady_ms(r->host.platform->clock);
    upstream_flush(r, 0);
}

static void take_store(struct replication *r, struct store *store) {
    r->store = store;
    r->now_ms = clock_steady_ms(r->host.platform->clock);
    r->commit_lsn = 0;
    r->doubt_lsn = MIN(r->doubt_lsn, own_lsn(r));
}

void replication_resume(struct replication *r, struct store *store) {
    take_store(r, store);
    upstream_note_replaced(r);
    if (r->members) group_note_fetching(&r->members->group, r->now_ms);
    update_commit(r);
    replication_update_engine(r);
}

/* The folder's role holds unless the config has been changed since, because a CONFIG REWRITE can
 * fail unnoticed. A member that has state needs no config to know its role. */
static void recall_role(struct replication *r) {
    const struct role *saved = store_role(r->store);
    bool is_member = r->settings->group.count && saved->promise.has_state;
    if (!store_has_role(r->store) || endpoint_equal(&saved->primary, &r->primary)) return;
    if (!is_member && !endpoint_equal(&saved->configured, &r->configured)) {
        r->is_promoting = !is_replica(r) && !r->settings->group.count;
        return;
    }
    r->primary = r->host.settings->replication.replicaof = saved->primary;
    NOTICE(r, "Keeping the role that this server last had, which is not the config's");
}

enum status replication_start(struct replication *r, struct store *store, struct error *err) {
    take_store(r, store);
    if (!store_folder(store) && (is_replica(r) || r->settings->group.count))
        return error_set(err, STATUS_INVALID, "replication needs a data folder that it can write");
    recall_role(r);
    if (is_replica(r)) NOTICE(r, "This server is a replica of %s:%u", ENDPOINT_ARGS(r->primary));
    warn_if_writable(r);
    if (r->settings->group.count)
        members_start(r);
    else
        upstream_aim(r, &r->primary);
    if (!r->members) save_role(r);
    update_commit(r);
    replication_update_engine(r);
    return STATUS_OK;
}

struct replication *replication_new(const struct replication_host *host) {
    struct replication *r = mem_zalloc(sizeof *r);
    r->host = *host;
    r->settings = &host->settings->replication;
    r->dialing = (struct dial_context){
        .transport = host->transport,
        .traffic = &r->stats.traffic,
        .platform = host->platform,
        .settings = host->settings,
        .longest_rest_ms = r->settings->group.count ? 2 * HEARTBEAT_MS : LONGEST_REST_MS};
    r->primary = r->configured = r->settings->replicaof;
    link_init(&r->replicas);
    link_init(&r->redis_streams);
    return r;
}

void replication_free(struct replication *r) {
    if (!r) return;
    feed_close_all(r);
    upstream_disconnect(r);
    dialer_free(&r->upstream.dialer);
    members_free(r->members);
    mem_free(r);
}
