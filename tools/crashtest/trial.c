#include "tools/crashtest/trial.h"

#include <inttypes.h>

#include "aof/head.h"
#include "tools/crashtest/damage.h"
#include "tools/crashtest/old_format.h"
#include "tools/crashtest/sim_server.h"

enum { LIVES = 25, WHOLE_HEAD_BYTES = 8192 };

struct trial {
    struct world world;
    struct config config;
    bool has_server;
    struct sim_server *server; /* of this life; NULL while the store runs alone */
    struct damage damage;
    bool has_spare_checkpoint; /* nothing has happened that could take away the fallback */
};

static void trace_log_line(void *context, enum severity severity, const char *line) {
    (void)severity;
    world_trace(context, "  store: %s", line);
}

static void choose_settings(struct trial *t) {
    struct random *r = &t->world.random;
    t->config.store.appendonly = !t->world.may_stop_logging || !random_one_in(r, 4);
    t->config.store.appendfsync = (enum aof_policy)random_below(r, AOF_NO + 1);
    if (t->has_server && random_one_in(r, 2)) t->config.store.appendfsync = AOF_ALWAYS;
    t->config.store.auto_aof_rewrite_min_size = (int64_t)(KIB << random_below(r, 10));
    t->config.store.save = (struct save_rules){.count = random_one_in(r, 4), .rules = {{3, 1}}};
    world_trace(&t->world, "start with appendonly %d, policy %d", t->config.store.appendonly,
                t->config.store.appendfsync);
}

/* Returns whether it is short enough to run out. A trial lasts a minute or two. */
static bool choose_history(struct store_settings *settings, struct random *r) {
    switch (random_below(r, 5)) {
    case 0: settings->history_keep_ms = (struct amount){0, true}; return false;
    case 1:
        settings->history_keep_ms = (struct amount){1000 << random_below(r, 6), true};
        return true;
    case 2:
    case 3:
        settings->history_max_size = (struct amount){(int64_t)(KIB << random_below(r, 8)), true};
        return false;
    default: return false;
    }
}

/* Recovery takes a dozen operations or so, and a life a hundred. */
static void plan_faults(struct world *w, bool may_hit_recovery) {
    struct random *r = &w->random;
    uint64_t reach = may_hit_recovery && random_one_in(r, 4) ? 16 : 160;
    w->disk.dies_in = 1 + random_below(r, reach);
    w->disk.sync_fails_in = random_one_in(r, 6) ? 1 + random_below(r, reach / 4) : 0;
}

static enum status open_store(struct trial *t, struct error *err) {
    struct world *w = &t->world;
    struct platform platform = {.clock = &w->host.clock,
                                .scheduler = &w->host.scheduler,
                                .random = &w->random,
                                .cores = 1 + (unsigned)random_below(&w->random, 3)};
    struct store_options options = {.settings = &t->config.store,
                                    .engine_settings = &t->config.engine,
                                    .observer = {.context = w, .log = trace_log_line},
                                    .platform = &platform,
                                    .fs = &w->disk.fs};
    enum status st = t->server ? sim_server_open(t->server, &platform, err)
                               : store_open(&options, &w->store, err);
    if (st != STATUS_OK) {
        w->store = NULL;
        world_trace(w, "  the start failed: %s", err->message);
    }
    return st;
}

static enum status judge_recovery(struct world *w, bool was_damaged, struct error *err) {
    struct recovery_report report = store_info(w->store).recovery;
    w->totals->torn_tails += report.torn_bytes > 0;
    w->totals->fingerprint = w->totals->fingerprint * 31 + engine_digest(store_engine(w->store));
    w->history.is_excused |= was_damaged;
    w->history.has_met_damage |= was_damaged;
    enum status st = oracle_judge(&w->oracle, w->store, was_damaged, err);
    return st == STATUS_OK ? history_oracle_judge(w, err) : st;
}

static bool has_emptied_segment(const struct sim_disk *disk) {
    const struct buffer *entries = &disk->folder.entries;
    uint64_t first_lsn;
    for (size_t i = 0; i < ARRAY_COUNT(entries, struct sim_entry); i++) {
        const struct sim_entry *entry = &ARRAY_ITEMS(entries, struct sim_entry)[i];
        if (aof_segment_parse_name(entry->name.text, &first_lsn) &&
            entry->inode->content.cache.size == 0)
            return true;
    }
    return false;
}

/* The start would have set such a segment aside, so it must not come back afterwards. */
static bool damage_lay_beyond_the_end(const struct trial *t) {
    uint64_t first_lsn;
    return aof_segment_parse_name(t->damage.name.text, &first_lsn) &&
           first_lsn > store_info(t->world.store).recovery.lsn + 1;
}

/* No other fault strikes meanwhile. Leaves the store down if it refused to start. */
static enum status start_with_damage(struct trial *t, struct error *err) {
    struct world *w = &t->world;
    bool hit_checkpoint = t->damage.target == DAMAGE_TO_CHECKPOINT;
    /* With both of HEAD's slots gone, a gap from when logging was off looks like a lost file, and
     * a torn segment that a full disk kept from being replaced looks like a damaged one. */
    bool head_heals =
        t->damage.kind == DAMAGE_FLIP || (!w->may_stop_logging && !has_emptied_segment(&w->disk));
    bool must_start =
        hit_checkpoint ? t->has_spare_checkpoint : t->damage.target == DAMAGE_TO_HEAD && head_heals;
    t->has_spare_checkpoint &= !hit_checkpoint;
    uint64_t spoiled_lsn = t->damage.frame_lsn;
    enum status st = open_store(t, err);
    if (st == STATUS_OK && damage_lay_beyond_the_end(t)) t->damage.kind = DAMAGE_NONE;
    damage_undo(&t->damage, &w->disk, st != STATUS_OK);
    if (st == STATUS_DAMAGED && !must_start) {
        w->totals->damage_refused++;
        sim_disk_restart(&w->disk, SIM_KILL);
        return STATUS_OK;
    }
    if (st != STATUS_OK) return error_wrap(err, st, "damage that can be healed stopped the start");
    struct recovery_report report = store_info(w->store).recovery;
    if (report.checkpoint_lsn < spoiled_lsn && spoiled_lsn <= report.lsn)
        return error_set(err, STATUS_DAMAGED, "the damaged frame of LSN %" PRIu64 " was replayed",
                         spoiled_lsn);
    w->totals->damage_survived++;
    plan_faults(w, false);
    return judge_recovery(w, true, err);
}

/* Leaves the store down if a fault stopped it. */
static enum status start(struct trial *t, struct error *err) {
    struct world *w = &t->world;
    uint64_t failed_syncs = w->disk.failed_syncs;
    plan_faults(w, true);
    enum status st = open_store(t, err);
    if (st == STATUS_OK && !w->disk.is_dead) return judge_recovery(w, false, err);
    if (!w->disk.is_dead && w->disk.failed_syncs == failed_syncs)
        return error_wrap(err, st, "it did not start unattended");
    w->totals->crashes_in_recovery++;
    return STATUS_OK;
}

/* Returns whether HEAD now vouches for the whole log. */
static bool shut_down(struct trial *t) {
    struct world *w = &t->world;
    struct error why;
    enum store_final_checkpoint checkpoint = random_below(&w->random, STORE_NO_SAVE + 1);
    world_trace(w, "  shut down");
    bool has_ended = t->server ? sim_server_shut_down(t->server, checkpoint)
                               : store_shutdown(w->store, checkpoint, &why) == STATUS_OK;
    if (!has_ended || !world_is_alive(w)) return false;
    world_note_promises(w);
    struct store_info info = store_info(w->store);
    /* A HEAD that was cut short needs room, which a full disk may have denied it. */
    bool can_write_head =
        !w->disk.write_errno && sim_disk_contents(&w->disk, AOF_HEAD_NAME).size >= WHOLE_HEAD_BYTES;
    oracle_see_clean_shutdown(&w->oracle, &info, can_write_head);
    return can_write_head;
}

static void close_store(struct trial *t) {
    struct world *w = &t->world;
    w->disk.is_dead = true;
    if (!w->store) return;
    history_oracle_observe(w);
    struct store_info info = store_info(w->store);
    w->totals->checkpoints += info.checkpoint.completed;
    w->totals->refused_writes += info.refused_writes;
    t->has_spare_checkpoint &= info.spares_removed == 0;
    if (t->server)
        sim_server_close(t->server);
    else
        store_close(w->store);
    w->store = NULL;
}

/* Damage tests the spare only when it happens to strike the newest checkpoint, so this asks. */
static enum status check_spare(struct trial *t, struct error *err) {
    struct recovery r = world_recovery(&t->world, &t->world.disk, &t->config.engine);
    enum status st = recovery_survey(&r, err);
    size_t count = ARRAY_COUNT(&r.checkpoints, uint64_t);
    uint64_t lsn = count ? ARRAY_ITEMS(&r.checkpoints, uint64_t)[count - 1] : 0;
    if (st == STATUS_OK && lsn > 0) {
        st = recovery_load(&r, lsn - 1, err);
        if (st == STATUS_OK) st = recovery_replay(&r, lsn, (struct replay_filter){0}, err);
        if (st == STATUS_OK && r.report.lsn < lsn)
            st = error_set(err, STATUS_DAMAGED, "the log ends at LSN %" PRIu64, r.report.lsn);
    }
    recovery_free(&r);
    return error_wrap(err, st, "nothing could replace the checkpoint of LSN %" PRIu64, lsn);
}

static enum status crash(struct trial *t, bool is_shut_down, bool sync_failed, struct error *err) {
    struct world *w = &t->world;
    /* A kill leaves unsynced names for the next start to sync, even if it has no room for more. */
    bool has_unsynced_names = w->disk.folder.changes.size > 0;
    bool cuts_power = !random_one_in(&w->random, has_unsynced_names ? 2 : 3);
    close_store(t);
    world_trace(w, cuts_power ? "power cut" : "kill");
    sim_disk_restart(&w->disk, cuts_power ? SIM_POWER_CUT : SIM_KILL);
    if (cuts_power || sync_failed) oracle_lose_cache(&w->oracle);
    w->totals->crashes++;
    w->totals->power_cuts += cuts_power;
    enum status st =
        t->server ? sim_server_judge(t->server, cuts_power || sync_failed, err) : STATUS_OK;
    sim_server_free(t->server);
    t->server = NULL;
    if (st == STATUS_OK && cuts_power && t->has_spare_checkpoint) st = check_spare(t, err);
    if (cuts_power && random_one_in(&w->random, 8)) {
        world_trace(w, "the log becomes one of version 1");
        w->totals->old_frames += old_format_rewrite(&w->disk);
    }

    sim_host_pass_ms(&w->host, (int64_t)random_below(&w->random, 3000));
    if (random_one_in(&w->random, 2)) w->disk.capacity = random_one_in(&w->random, 6) ? 0 : GIB;
    if (!cuts_power && has_unsynced_names && random_one_in(&w->random, 2)) w->disk.capacity = 0;
    if (w->tests_flushes) w->disk.capacity = GIB;
    if (cuts_power && random_one_in(&w->random, is_shut_down ? 2 : 6))
        damage_inflict(&t->damage, &w->disk, is_shut_down, &w->random);
    return st;
}

static enum status live_once(struct trial *t, struct error *err) {
    static const unsigned eagerness_percents[] = {0, 5, 25, 60, 100};
    struct world *w = &t->world;
    uint64_t failed_syncs = w->disk.failed_syncs;
    w->disk.is_restless = random_one_in(&w->random, 2);
    w->host.eagerness_percent =
        eagerness_percents[random_below(&w->random, COUNT_OF(eagerness_percents))];
    choose_settings(t);
    if (t->has_server) t->server = sim_server_new(w, &t->config);

    enum status st = t->damage.kind != DAMAGE_NONE ? start_with_damage(t, err) : STATUS_OK;
    if (st == STATUS_OK && !w->store) st = start(t, err);
    if (st == STATUS_OK && w->store && world_is_alive(w))
        st = t->server ? sim_server_serve(t->server, err) : world_serve(w, err);
    if (st != STATUS_OK) return st;

    bool sync_failed = w->disk.failed_syncs > failed_syncs;
    if (w->store && store_failure(w->store) && !w->disk.is_dead && !sync_failed)
        return error_set(err, STATUS_IO, "it stopped without cause: %s", store_failure(w->store));
    bool is_shut_down =
        w->store && world_is_alive(w) && random_one_in(&w->random, 2) && shut_down(t);
    return crash(t, is_shut_down, w->disk.failed_syncs > failed_syncs, err);
}

static enum status live_all(struct trial *t, struct error *err) {
    enum status st = STATUS_OK;
    for (int life = 0; life < LIVES && st == STATUS_OK; life++) st = live_once(t, err);
    if (st != STATUS_OK) return st;
    /* The last crash is judged too. */
    damage_undo(&t->damage, &t->world.disk, true);
    st = error_wrap(err, open_store(t, err), "it did not start unattended");
    return st == STATUS_OK ? judge_recovery(&t->world, false, err) : st;
}

enum status trial_run(uint64_t seed, enum trial_subject subject, FILE *trace,
                      struct trial_totals *totals, struct error *err) {
    struct trial t = {.world = {.random = {seed}, .totals = totals}};
    struct world *w = &t.world;
    sim_disk_init(&w->disk, random_next(&w->random));
    sim_host_init(&w->host, random_next(&w->random));
    sim_host_init(&w->tester_host, seed);
    w->disk.trace = trace;
    enum trial_subject drawn = !random_one_in(&w->random, 3) ? TRIAL_OF_STORE
                               : seed % 3                    ? TRIAL_OF_SERVER
                                                             : TRIAL_OF_COMMANDS;
    if (subject == TRIAL_OF_EITHER) subject = drawn;
    t.has_server = subject != TRIAL_OF_STORE;
    w->sends_any_command = subject == TRIAL_OF_COMMANDS;
    w->may_stop_logging = !t.has_server && random_one_in(&w->random, 3);
    config_init(&t.config);
    t.config.store.checkpoint_keep = random_one_in(&w->random, 4) ? 1 : 2;
    bool spares_age = choose_history(&t.config.store, &w->random);
    w->tests_flushes = t.config.store.history_max_size.is_given && !t.has_server &&
                       !w->may_stop_logging && seed % 2;
    t.has_spare_checkpoint =
        !w->may_stop_logging && t.config.store.checkpoint_keep > 1 && !spares_age;

    struct workload_options options = {.seed = random_next(&w->random)};
    options.clock_free = options.may_block = options.evenly = w->sends_any_command;
    enum status st = workload_new(&options, &w->workload, err);
    if (st == STATUS_OK) st = live_all(&t, err);

    close_store(&t);
    totals->failed_syncs += w->disk.failed_syncs;
    damage_undo(&t.damage, &w->disk, false);
    workload_free(w->workload);
    oracle_free(&w->oracle);
    history_oracle_free(&w->history);
    sim_disk_destroy(&w->disk);
    sim_server_free(t.server);
    config_free(&t.config);
    return st;
}
