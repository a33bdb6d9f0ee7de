#include "tools/crashtest/world.h"

#include <errno.h>
#include <inttypes.h>

#include "engine/dispatch/dispatch.h"

enum { MAX_TURNS = 60, MAX_BATCH = 6, SETTLING_TURNS = 50, BATCHES_PER_FLUSH = 80 };

void world_trace(const struct world *w, const char *format, ...) {
    if (!w->disk.trace) return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(w->disk.trace, format, arguments);
    va_end(arguments);
    fputc('\n', w->disk.trace);
}

static void trace_request(const struct world *w, const struct workload_request *request) {
    if (!w->disk.trace) return;
    struct buffer text = {0};
    for (size_t i = 0; i < request->argc; i++) {
        buffer_append_u8(&text, ' ');
        buffer_append_quoted(&text, slice_prefix(request->argv[i], 80));
    }
    world_trace(w, "  LSN %" PRIu64 ":%s", engine_lsn(store_engine(w->store)),
                buffer_string(&text));
    buffer_free(&text);
}

struct recovery world_recovery(struct world *w, struct sim_disk *disk,
                               const struct engine_settings *settings) {
    struct sim_host *host = &w->tester_host;
    w->tester_platform = (struct platform){&host->clock, &host->scheduler, &host->random, 1};
    return (struct recovery){.fs = &disk->fs,
                             .platform = &w->tester_platform,
                             .settings = settings,
                             .ignore_redis_files = true};
}

void world_note_promises(struct world *w) {
    history_oracle_observe(w);
    if (!world_is_alive(w)) return;
    struct store_info info = store_info(w->store);
    bool relaxes = store_engine(w->store)->settings.relaxed_keys.size > 0;
    oracle_see_promises(&w->oracle, &info, relaxes ? store_commit_point(w->store).relaxed_lsn : 0,
                        store_settings(w->store)->appendfsync, clock_steady_ms(&w->host.clock));
}

static enum status note_state(struct world *w, struct error *err) {
    return oracle_see_state(&w->oracle, store_engine(w->store), err);
}

/* A call into the store may fail because of a fault. The oracle goes by what it then promises. */
static void call(struct world *w, const char *what, enum status st, const struct error *why) {
    if (st != STATUS_OK) world_trace(w, "  %s failed: %s", what, why->message);
    world_note_promises(w);
}

static enum status run_batch(struct world *w, struct client *client, struct error *err) {
    store_set_time(w->store);
    struct workload_request request = {0};
    enum status st = STATUS_OK;
    for (uint64_t left = 1 + random_below(&w->random, MAX_BATCH);
         left > 0 || request.leaves_transaction_open; left -= left > 0) {
        /* To make room for a write, the store may commit those before it. */
        if (st == STATUS_OK && w->disk.capacity < GIB) st = note_state(w, err);
        request = workload_next(w->workload, clock_wall_ms(&w->host.clock));
        dispatch_one(client, request.argv, request.argc);
        client->reply.bytes.size = 0;
        trace_request(w, &request);
        w->totals->commands++;
    }
    if (w->tests_flushes && random_one_in(&w->random, BATCHES_PER_FLUSH)) {
        request = (struct workload_request){.argc = 1, .argv = &SLICE("FLUSHALL")};
        dispatch_one(client, request.argv, request.argc);
        trace_request(w, &request);
    }
    struct error why;
    if (st == STATUS_OK) st = note_state(w, err);
    call(w, "commit", store_commit(w->store, random_one_in(&w->random, 2), &why), &why);
    return st;
}

static enum status tick(struct world *w, struct error *err) {
    const struct effects *effects = &store_engine(w->store)->effects;
    uint64_t lsn = effects->lsn;
    struct error why;
    int wait_ms;
    store_clear_wake(w->store);
    call(w, "tick", store_tick(w->store, &wait_ms, &why), &why);
    return effects->lsn != lsn ? note_state(w, err) : STATUS_OK;
}

static void change_settings(struct world *w) {
    struct store_settings *settings = store_settings(w->store), before = *settings;
    if (w->may_stop_logging && random_one_in(&w->random, 2))
        settings->appendonly = !settings->appendonly;
    else
        settings->appendfsync = (enum aof_policy)random_below(&w->random, AOF_NO + 1);
    world_trace(w, "  appendonly %d, policy %d", settings->appendonly, settings->appendfsync);
    struct error why;
    enum status st = store_apply_settings(w->store, &why);
    if (st != STATUS_OK) {
        *settings = before;
        st = store_apply_settings(w->store, &why);
    }
    call(w, "a change of settings", st, &why);
}

void world_toggle_full_disk(struct world *w, uint64_t spare_max) {
    if (w->tests_flushes) return;
    uint64_t used = sim_folder_used_bytes(&w->disk.folder);
    uint64_t spare = random_one_in(&w->random, 2) ? 0 : random_below(&w->random, spare_max);
    w->disk.capacity = w->disk.capacity < GIB ? GIB : used + spare;
    w->history.is_excused = true;
    world_trace(w, "  the disk holds %" PRIu64 " of %" PRIu64 " bytes", used, w->disk.capacity);
}

void world_toggle_failing_writes(struct world *w) {
    if (w->tests_flushes || (!w->disk.write_errno && !random_one_in(&w->random, 3))) return;
    w->disk.write_errno = w->disk.write_errno ? 0 : random_one_in(&w->random, 2) ? EIO : EROFS;
    w->totals->spells_of_failing_writes += w->disk.write_errno != 0;
    world_trace(w, "  writes now give: %s", strerror(w->disk.write_errno));
}

void world_heal_disk(struct world *w) {
    w->disk.capacity = GIB;
    w->disk.write_errno = 0;
}

static void move_wall_clock(struct world *w) {
    int64_t seconds = (int64_t)random_below(&w->random, 20) - 10;
    w->host.wall_offset_us += seconds * 1000000;
    world_trace(w, "  the wall clock jumps by %" PRId64 " s", seconds);
}

static void do_something_rare(struct world *w) {
    struct error why;
    switch (random_below(&w->random, 60)) {
    case 0:
    case 1:
    case 2: call(w, "BGSAVE", store_request_checkpoint(w->store, &why), &why); break;
    case 3: call(w, "SAVE", store_checkpoint(w->store, &why), &why); break;
    case 4:
    case 5: change_settings(w); break;
    case 6: store_request_sync(w->store); break;
    case 7: call(w, "sync", store_sync(w->store, &why), &why); break;
    case 8: world_toggle_full_disk(w, 40 * KIB); break;
    case 9: move_wall_clock(w); break;
    case 10: world_toggle_failing_writes(w); break;
    case 11:
    case 12:
    case 13:
        if (w->disk.write_errno) world_toggle_failing_writes(w);
        break;
    default: break;
    }
}

/* Once the disk has room and the workers have time, every reply must go out. */
static enum status check_that_it_settles(struct world *w, struct error *err) {
    world_heal_disk(w);
    enum status st = STATUS_OK;
    uint64_t lsn = store_info(w->store).lsn;
    for (int turn = 0; turn < SETTLING_TURNS; turn++) {
        struct store_info info = store_info(w->store);
        if (st != STATUS_OK || !world_is_alive(w) || (info.committed_lsn >= lsn && !info.disk_full))
            return st;
        sim_host_run_all(&w->host);
        sim_host_pass_ms(&w->host, AOF_POLL_MS);
        st = tick(w, err);
    }
    return error_set(err, STATUS_DAMAGED, "writes are still held or refused on a healthy disk");
}

enum status world_serve(struct world *w, struct error *err) {
    struct client client;
    client_init(&client, store_engine(w->store));
    uint64_t pace_ms = random_one_in(&w->random, 2) ? 10 : 400;
    enum status st = STATUS_OK;
    for (uint64_t turns = random_below(&w->random, MAX_TURNS);
         turns > 0 && st == STATUS_OK && world_is_alive(w); turns--) {
        sim_host_pass_ms(&w->host, (int64_t)random_below(&w->random, pace_ms));
        st = run_batch(w, &client, err);
        do_something_rare(w);
        sim_host_perhaps_run_job(&w->host);
        if (st == STATUS_OK) st = tick(w, err);
    }
    if (st == STATUS_OK && random_one_in(&w->random, 4)) st = check_that_it_settles(w, err);
    client_destroy(&client);
    return st;
}
