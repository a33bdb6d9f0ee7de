#include "store/state.h"

#include <assert.h>
#include <sys/eventfd.h>

#include "base/alloc.h"

enum { MOST_GATHERED_BYTES = 32 * KIB, FULL_FRAME_BYTES = 2 * MIB };

static struct worker *memory_worker(struct store *s) {
    if (!s->memory_worker)
        s->memory_worker = worker_start(s->platform.scheduler, "cairn-memory", (struct job){0});
    return s->memory_worker;
}

static void dispose(void *context, void (*release)(void *), void *garbage) {
    worker_submit(memory_worker(context), release, garbage);
}

static void restock_job(void *unused) {
    (void)unused;
    mem_restock();
}

static void keep_memory_in_stock(struct store *s) {
    if (mem_stock_is_low() && worker_finished(memory_worker(s)) >= s->restock_ticket)
        s->restock_ticket = worker_submit(memory_worker(s), restock_job, NULL);
}

static void set_time(void *context) {
    store_set_time(context);
}

/* Short requests, as for scripts, can log without bound before their host commits, and recovery
 * holds several frames at once. A replica's frames must end where it has noted its position. */
static bool frame_is_full(const struct store *s) {
    return engine_pending_bytes(s->engine) >= FULL_FRAME_BYTES && !engine_unit_is_open(s->engine) &&
           s->engine->role == ROLE_PRIMARY && !s->retry_flush_at_us;
}

static const char *admit_write(void *context, size_t size, bool grows, size_t *more) {
    struct store *s = context;
    struct error ignored; /* A failure refuses this write, and a final one shows at the commit. */
    bool has_flushed = frame_is_full(s) && store_flush(s, &ignored) == STATUS_OK;
    const char *refusal = store_disk_admit(s, size, grows, more);
    if (!refusal && !s->is_in_upkeep) refusal = store_saves_admit(s);
    /* A client's first write must be asked about, even if it follows an expiry. */
    if (refusal || (s->log && s->redis_files.allows_take_over)) *more = 0;
    if (has_flushed) *more = 0; /* The engine would count it from the bytes that were pending. */
    return refusal;
}

struct engine_host store_engine_host(struct store *s) {
    return (struct engine_host){
        .context = s, .dispose = dispose, .admit_write = admit_write, .set_time = set_time};
}

struct engine *store_engine(const struct store *s) {
    return s->engine;
}

void store_set_time(struct store *s) {
    engine_set_time(s->engine, clock_wall_us(s->platform.clock));
    s->engine->steady_us = clock_steady_us(s->platform.clock);
}

enum status store_note_failure(struct store *s, enum status st, struct error *err) {
    if (s->failure == STATUS_OK && st != STATUS_OK && st != STATUS_FULL) {
        s->failure = STATUS_IO;
        s->failure_error = *err;
    }
    if (s->failure == STATUS_OK) return st;
    *err = s->failure_error;
    return s->failure;
}

const char *store_failure(const struct store *s) {
    return s->failure == STATUS_OK ? NULL : s->failure_error.message;
}

/* committed <= committed if relaxed <= handed to the log <= applied, and none of them goes back. */
static void commit_through(struct store *s, uint64_t lsn) {
    assert(lsn >= s->committed_lsn);
    s->committed_lsn = lsn;
    struct commit_point point = store_commit_point(s);
    assert(point.lsn <= point.relaxed_lsn);
    assert(point.relaxed_lsn + s->engine->effects.unit_count <= engine_lsn(s->engine));
    visibility_note_commit(&s->engine->visibility, point);
}

enum status store_flush(struct store *s, struct error *err) {
    engine_readmit(s->engine); /* Whatever changes the disk's state comes right after a flush. */
    if (s->failure != STATUS_OK) return store_note_failure(s, STATUS_OK, err);
    struct effects_batch batch = effects_pending(&s->engine->effects);
    if (batch.unit_count == 0) return STATUS_OK;
    assert(batch.first_lsn > s->committed_lsn && batch.first_lsn > s->checkpoints.info.lsn);
    if (s->log) {
        struct aof_frame frame = {.first_lsn = batch.first_lsn,
                                  .lsn_count = batch.unit_count,
                                  .time_ms = s->engine->clock_us / 1000,
                                  .payload = batch.payload};
        bool is_relaxed = s->engine->visibility.latest.lsn < batch.first_lsn;
        enum status st = store_role_admit_frame(s, batch.first_lsn, err);
        if (st == STATUS_OK) st = aof_writer_append(s->log, &frame, is_relaxed, err);
        if (st == STATUS_FULL) {
            s->retry_flush_at_us = store_steady_us(s) + AOF_POLL_MS * 1000;
            s->flush_error = *err;
            store_disk_review(s);
        }
        if (st != STATUS_OK) return store_note_failure(s, st, err);
        s->retry_flush_at_us = 0;
        if (aof_writer_logging(s->log) != AOF_ON) s->unlogged_lsn = engine_lsn(s->engine);
    }
    effects_restart(&s->engine->effects);
    if (!s->log) commit_through(s, engine_lsn(s->engine));
    return STATUS_OK;
}

/* Takes the outcome of a call on the log, and moves the commit point. */
static enum status settle(struct store *s, enum status st, struct error *err) {
    st = store_note_failure(s, st, err);
    if (s->failure == STATUS_OK) commit_through(s, aof_writer_committed_lsn(s->log));
    return st;
}

/* Each try compresses all that is pending, which on every turn would starve the reads. */
static bool flush_is_due(const struct store *s) {
    return LIKELY(!s->retry_flush_at_us) || s->failure != STATUS_OK ||
           store_steady_us(s) >= s->retry_flush_at_us;
}

/* Units that are committed only by a sync which the host has yet to start can share one frame. */
static bool flush_awaits_sync(const struct store *s) {
    const struct effects *effects = &s->engine->effects;
    uint64_t flushed_lsn = effects->lsn - effects->unit_count;
    struct commit_point latest = s->engine->visibility.latest;
    return !effects->unit_open && latest.lsn > flushed_lsn && latest.relaxed_lsn <= flushed_lsn &&
           effects->bytes.size < MOST_GATHERED_BYTES && s->log &&
           aof_writer_frames_await_host(s->log) && s->disk.state == SPACE_AMPLE &&
           !s->retry_flush_at_us && s->failure == STATUS_OK;
}

enum status store_commit(struct store *s, bool may_block, struct error *err) {
    enum status st = STATUS_OK;
    if (flush_awaits_sync(s))
        engine_readmit(s->engine);
    else if (flush_is_due(s))
        st = store_flush(s, err);
    if (s->log && s->failure == STATUS_OK)
        st = settle(s, aof_writer_poll(s->log, may_block, err), err);
    return st == STATUS_FULL ? STATUS_OK : st;
}

struct commit_point store_commit_point(const struct store *s) {
    return (struct commit_point){MIN(s->committed_lsn, s->replicated.commit_limit),
                                 s->log ? aof_writer_relaxed_lsn(s->log) : s->committed_lsn};
}

void store_leave_syncs_to_host(struct store *s) {
    if (s->log) aof_writer_leave_syncs_to_host(s->log);
}

struct sync_state store_sync_state(const struct store *s) {
    if (!s->log) return (struct sync_state){0};
    struct sync_state state = aof_writer_sync_state(s->log);
    state.is_wanted |= flush_awaits_sync(s);
    return state;
}

struct histogram store_sync_durations(const struct store *s) {
    return s->log ? aof_writer_sync_durations(s->log) : (struct histogram){0};
}

enum status store_start_sync(struct store *s, enum sync_place place, struct error *err) {
    if (flush_awaits_sync(s) && store_flush(s, err) == STATUS_IO) return STATUS_IO;
    return settle(s, aof_writer_start_sync(s->log, place, err), err);
}

enum status store_tick(struct store *s, int *wait_ms, struct error *err) {
    *wait_ms = AOF_POLL_MS;
    store_set_time(s);
    if (s->engine->running || s->failure != STATUS_OK) return store_commit(s, false, err);

    s->is_in_upkeep = true;
    int64_t due_ms = engine_tick(s->engine), now_ms = s->engine->now_ms;
    s->is_in_upkeep = false;
    if (due_ms < now_ms + AOF_POLL_MS) *wait_ms = due_ms > now_ms ? (int)(due_ms - now_ms) : 0;
    keep_memory_in_stock(s);
    enum status st = store_commit(s, false, err);
    if (st != STATUS_OK || !s->log) return st;
    store_disk_tick(s);
    store_history_tick(s);
    if (store_checkpoints_tick(s)) *wait_ms = 0;
    return settle(s, STATUS_OK, err);
}

int store_wake_fd(const struct store *s) {
    return s->wake_fd;
}

void store_clear_wake(struct store *s) {
    eventfd_t count;
    eventfd_read(s->wake_fd, &count);
}

void store_wake(struct store *s) {
    eventfd_write(s->wake_fd, 1);
}

static void wake(void *store) {
    store_wake(store);
}

struct job store_wake_job(struct store *s) {
    return (struct job){.run = wake, .context = s};
}

struct store_settings *store_settings(struct store *s) {
    return &s->settings;
}

enum status store_apply_settings(struct store *s, struct error *err) {
    const struct store_settings *wanted = &s->settings;
    engine_readmit(s->engine);
    enum status checked = store_saves_apply_settings(s, err);
    if (checked != STATUS_OK) return checked;
    store_history_apply_settings(s);
    /* `relaxed-keys` may have become stricter, and its promise then covers earlier writes too. */
    if (s->log && s->policy == AOF_ALWAYS &&
        s->engine->visibility.latest.relaxed_lsn > s->committed_lsn &&
        store_sync(s, err) == STATUS_IO)
        return STATUS_IO;
    /* Replicas are fed from the log, so with them it is written even if it is not to be synced. */
    bool logs = wanted->appendonly || s->replicated.has_role;
    enum aof_policy policy = logs && !wanted->appendonly ? AOF_NO : wanted->appendfsync;
    if (!s->log || (policy == s->policy && logs == s->logging)) return STATUS_OK;
    enum status st = store_flush(s, err);
    if (st == STATUS_FULL) st = STATUS_OK; /* What is left will be written under the new rules. */
    if (st == STATUS_OK && policy != s->policy) {
        st = aof_writer_set_policy(s->log, policy, err);
        if (st == STATUS_OK) s->policy = policy;
    }
    if (st == STATUS_OK && logs != s->logging) {
        effects_end_roster(&s->engine->effects);
        st = aof_writer_set_logging(s->log, logs, err);
        if (st == STATUS_OK) s->logging = logs;
        s->disk.review_at_us = 0;
    }
    return settle(s, st, err);
}

void store_request_sync(struct store *s) {
    struct error ignored; /* A final failure shows at the next commit. */
    if (s->log && store_flush(s, &ignored) != STATUS_IO) aof_writer_request_sync(s->log);
}

uint64_t store_synced_lsn(const struct store *s) {
    return s->log ? aof_writer_synced_lsn(s->log) : 0;
}

enum status store_sync(struct store *s, struct error *err) {
    enum status flushed = store_flush(s, err);
    if (!s->log || s->failure != STATUS_OK) return flushed;
    enum status st = settle(s, aof_writer_sync(s->log, err), err);
    return st == STATUS_OK ? flushed : st;
}
