#include "store/state.h"

#include <inttypes.h>

#include "base/text.h"
#include "engine/upkeep/eviction.h"

enum {
    QUIET_US = 100, /* without a command for this long, the walk may have the whole thread */
    CATCH_UP_US = 3000,
    MOST_CATCH_UP_US = 15000,
    FIRST_RETRY_US = 1000000,
    RETRY_DOUBLINGS = 5,
};

uint64_t store_log_bytes(const struct store *s) {
    return s->recovered.replayed_bytes + (s->log ? aof_writer_stats(s->log).written_bytes : 0);
}

static struct cut cut_here(const struct store *s) {
    return (struct cut){.lsn = engine_lsn(s->engine),
                        .changes = s->recovered.replayed_lsns + s->engine->changes,
                        .log_bytes = store_log_bytes(s),
                        .data_bytes = eviction_used_memory(s->engine),
                        .steady_us = store_steady_us(s)};
}

struct worker *store_checkpointer(struct store *s) {
    if (!s->checkpointer)
        s->checkpointer = worker_start(s->platform.scheduler, "cairn-save", store_wake_job(s));
    return s->checkpointer;
}

void store_checkpoints_init(struct store *s) {
    const struct recovery_report *r = &s->recovered;
    s->engine->changes = 0;
    s->checkpoints.last.steady_us = store_steady_us(s);
    s->checkpoints.last.data_bytes = eviction_used_memory(s->engine);
    s->checkpoints.info = (struct checkpoint_info){
        .last_duration_ms = -1,
        .exists = r->from_checkpoint,
        .lsn = r->checkpoint_lsn,
        .size_bytes = r->checkpoint_bytes,
        .time_ms = r->from_checkpoint ? r->checkpoint_time_ms : clock_wall_ms(s->platform.clock)};
    store_saves_init(s);
    if (s->log) store_history_init(s);
    if (s->log) store_disk_init(s);
}

/* A checkpoint calls on the log, whose failures are final. */
static void notice_log_failure(struct store *s) {
    struct error err;
    store_note_failure(s, aof_writer_poll(s->log, false, &err), &err);
}

static void record_failure(struct store *s, enum status st, const struct error *err) {
    struct checkpoints *c = &s->checkpoints;
    notice_log_failure(s);
    c->last_error = *err;
    c->retry_at_us = store_steady_us(s) +
                     ((int64_t)FIRST_RETRY_US << MIN(c->info.failures_in_a_row, RETRY_DOUBLINGS));
    c->info.failed++;
    c->info.failures_in_a_row++;
    if (c->info.exists)
        observer_log(&s->observer, SEVERITY_WARNING,
                     "Checkpoint failed: %s. The last good one is %" PRId64 " s old", err->message,
                     (clock_wall_ms(s->platform.clock) - c->info.time_ms) / 1000);
    else
        observer_log(&s->observer, SEVERITY_WARNING,
                     "Checkpoint failed: %s. There is no good one yet", err->message);
    store_disk_note_checkpoint(s, st);
}

static void record_success(struct store *s, const struct checkpoint_result *result) {
    struct checkpoints *c = &s->checkpoints;
    if (aof_writer_logging(s->log) == AOF_ON) s->unlogged_lsn = 0;
    c->last = c->current;
    c->retry_at_us = 0;
    c->last_error.message[0] = '\0';
    c->info.completed++;
    c->info.failures_in_a_row = 0;
    c->info.last_duration_ms = (store_steady_us(s) - c->current.steady_us) / 1000;
    c->info.exists = true;
    c->info.lsn = result->lsn;
    c->info.size_bytes = result->size_bytes;
    c->info.time_ms = clock_wall_ms(s->platform.clock);
    observer_log(&s->observer, SEVERITY_NOTICE,
                 "Checkpoint done: %s, %" PRIu64 " key%s, %" PRIu64 " bytes, %" PRId64 " ms",
                 checkpoint_name(result->lsn).text, result->key_count,
                 text_plural(result->key_count), result->size_bytes, c->info.last_duration_ms);
    store_history_note_checkpoint(s);
    store_disk_note_checkpoint(s, STATUS_OK);
    store_saves_mend_known_files(s);
    store_role_mend(s);
}

static enum status begin(struct store *s, struct plan plan, struct error *err) {
    struct checkpoints *c = &s->checkpoints;
    c->requested &= plan.skips_checkpoint;
    struct checkpoint_task_options options = {
        .engine = s->engine,
        .fs = s->fs,
        .log = s->log,
        .worker = store_checkpointer(s),
        .clock = s->platform.clock,
        .folder = s->folder,
        .plan_retirement = store_history_plan_retirement,
        .retirement_context = s,
        .dump_only = plan.skips_checkpoint,
        .observer = {.context = s->observer.context, .log = s->observer.log}};
    enum status st = store_flush(s, err);
    if (st == STATUS_OK) st = store_disk_prepare_checkpoint(s, err);
    store_saves_begin(s, plan, &options);
    if (st == STATUS_OK && !plan.skips_checkpoint) store_history_note_cut(s);
    if (st == STATUS_OK) st = checkpoint_task_begin(&options, &c->task, err);
    if (st != STATUS_OK) {
        record_failure(s, st, err);
        return store_saves_end(s, st == STATUS_BUSY ? STATUS_IO : st, err);
    }
    c->current = cut_here(s);
    observer_log(&s->observer, SEVERITY_NOTICE, "%s started at LSN %" PRIu64 ": %s",
                 plan.skips_checkpoint ? "Dump" : "Checkpoint", engine_lsn(s->engine), plan.reason);
    return STATUS_OK;
}

static enum status end(struct store *s, struct error *err) {
    struct checkpoints *c = &s->checkpoints;
    struct checkpoint_result result;
    enum status st = checkpoint_task_end(c->task, &result, err);
    c->task = NULL;
    if (result.folder_sync_failed) store_note_failure(s, STATUS_IO, err);
    if (st == STATUS_OK && !s->saves.current.skips_checkpoint) record_success(s, &result);
    if (st != STATUS_OK && st != STATUS_BUSY) record_failure(s, st, err);
    return store_saves_end(s, st, err);
}

enum status store_checkpoints_complete(struct store *s, struct error *err) {
    checkpoint_task_complete(s->checkpoints.task);
    return end(s, err);
}

void store_checkpoints_give_up(struct store *s) {
    struct error err;
    if (s->checkpoints.task) end(s, &err);
}

bool store_checkpoint_is_owed(struct store *s) {
    store_disk_look_for_files(s);
    return s->disk.files_are_lost || s->unlogged_lsn > s->checkpoints.info.lsn ||
           aof_writer_logging(s->log) == AOF_STARTING;
}

bool store_checkpoints_refuse_writes(const struct store *s) {
    return s->checkpoints.info.failures_in_a_row > 0 && s->settings.stop_writes_on_bgsave_error &&
           s->settings.save.count > 0 && aof_writer_logging(s->log) != AOF_ON;
}

/* On a small disk the log is replaced while there is still plenty of room to do it. */
static bool log_has_outgrown(const struct store *s, uint64_t log_bytes) {
    const struct checkpoints *c = &s->checkpoints;
    uint64_t grown = log_bytes - c->last.log_bytes;
    double percentage = (double)s->settings.auto_aof_rewrite_percentage;
    if (percentage == 0 || (double)grown <= (double)c->info.size_bytes * percentage / 100)
        return false;
    return grown > (uint64_t)s->settings.auto_aof_rewrite_min_size ||
           (s->disk.checkpoint_pays && (int64_t)grown > s->disk.room / 4);
}

static struct plan checkpoint_alone(const char *reason) {
    return (struct plan){.reason = reason};
}

static struct plan plan_for_folder(struct store *s) {
    if (s->saves.requested) return store_saves_plan_asked(s);
    if (s->checkpoints.requested) return checkpoint_alone("it was asked for");
    struct cut now = cut_here(s);
    if (now.steady_us < s->checkpoints.retry_at_us) return (struct plan){0};
    if (aof_writer_logging(s->log) == AOF_STARTING)
        return checkpoint_alone("appendonly was turned on");
    if (store_checkpoints_refuse_writes(s))
        return store_saves_plan_routine(s, "writes are refused until one succeeds");
    struct plan save = store_saves_plan_due(s, now);
    if (save.reason) return save;
    if (store_history_wants_checkpoint(s)) return checkpoint_alone("the history has to move on");
    return checkpoint_alone(log_has_outgrown(s, now.log_bytes)
                                ? "the log has grown"
                                : store_disk_reason_to_checkpoint(s));
}

/* What should start now. Loose dumps and the rest take turns, so that neither starves. */
static struct plan plan_next(struct store *s) {
    if (s->history.ticket) return (struct plan){0}; /* The room that it frees may be needed. */
    struct plan loose = store_loose_dump_plan(s);
    if (loose.reason && !s->saves.last_was_loose) return loose;
    struct plan plan = plan_for_folder(s);
    return plan.reason ? plan : loose;
}

/* While commands keep coming, they get as long after each slice as the slice took. */
static bool is_resting(struct store *s, int64_t now_us) {
    struct checkpoints *c = &s->checkpoints;
    if (c->commands_seen != s->engine->stats.commands) c->busy_at_us = now_us;
    c->commands_seen = s->engine->stats.commands;
    return now_us < c->rest_until_us && now_us - c->busy_at_us < QUIET_US;
}

bool store_checkpoints_tick(struct store *s) {
    struct checkpoints *c = &s->checkpoints;
    struct error err; /* Failures are recorded and logged where they arise. */
    if (!c->task) {
        struct plan plan = plan_next(s);
        return plan.reason && begin(s, plan, &err) == STATUS_OK;
    }
    if (aof_writer_stats(s->log).sync_is_refused) { /* perhaps for the room that its draft has */
        store_checkpoints_give_up(s);
        record_failure(s, error_set(&err, STATUS_FULL, "the log cannot be synced"), &err);
        return true;
    }
    if (store_disk_pause_is_ignored(s)) {
        store_checkpoints_complete(s, &err);
        return true;
    }
    if (store_saves_hold_dump(s)) return false;
    size_t pressure = eviction_snapshot_pressure(s->engine);
    checkpoint_task_catch_up(c->task,
                             MIN((int64_t)pressure * CATCH_UP_US, (int64_t)MOST_CATCH_UP_US));
    int64_t began_us = store_steady_us(s);
    if (is_resting(s, began_us)) return true;
    enum checkpoint_need need = checkpoint_task_step(c->task);
    int64_t ended_us = store_steady_us(s);
    c->rest_until_us = ended_us + (ended_us - began_us);
    if (need == CHECKPOINT_NEEDS_STEP) notice_log_failure(s);
    if (need == CHECKPOINT_NEEDS_END) end(s, &err);
    return need != CHECKPOINT_NEEDS_WAIT;
}

static enum status need_folder(struct store *s, struct error *err) {
    if (s->is_read_only) return error_set(err, STATUS_INVALID, "the data folder is read-only");
    if (!s->log) return error_set(err, STATUS_INVALID, "a store in memory has no checkpoints");
    return store_note_failure(s, STATUS_OK, err);
}

enum status store_request_checkpoint(struct store *s, struct error *err) {
    enum status st = need_folder(s, err);
    if (st == STATUS_OK) s->checkpoints.requested = true;
    return st;
}

enum status store_request_save(struct store *s, struct error *err) {
    enum status st = need_folder(s, err);
    if (st == STATUS_OK) s->saves.requested = true;
    return st;
}

enum status store_checkpoints_run(struct store *s, struct plan plan, struct error *err) {
    if (engine_unit_is_open(s->engine))
        return error_set(err, STATUS_BUSY, "a checkpoint cannot cut through a transaction");
    if (s->checkpoints.task) store_checkpoints_complete(s, err);
    enum status st = need_folder(s, err);
    if (st == STATUS_OK) st = begin(s, plan, err);
    return st == STATUS_OK ? store_checkpoints_complete(s, err) : st;
}

enum status store_checkpoint(struct store *s, struct error *err) {
    return store_checkpoints_run(s, checkpoint_alone("it was asked for"), err);
}

enum status store_save(struct store *s, struct error *err) {
    return store_checkpoints_run(s, store_saves_plan_asked(s), err);
}

static struct checkpoint_info describe_checkpoints(const struct store *s, struct cut now) {
    const struct checkpoints *c = &s->checkpoints;
    struct checkpoint_info info = c->info;
    info.running = c->task != NULL;
    info.scheduled = c->requested || s->saves.requested ||
                     (s->log && !c->task &&
                      (s->disk.files_are_lost || aof_writer_logging(s->log) == AOF_STARTING));
    info.last_error = c->last_error.message;
    info.changes_since = now.changes - c->last.changes;
    if (c->task) {
        info.running_ms = (now.steady_us - c->current.steady_us) / 1000;
        checkpoint_task_progress(c->task, &info.keys_done, &info.keys_total);
    }
    return info;
}

struct store_info store_info(const struct store *s) {
    struct cut now = cut_here(s);
    struct store_info info = {.recovery = s->recovered,
                              .lsn = engine_lsn(s->engine),
                              .committed_lsn = s->committed_lsn,
                              .synced_lsn = store_synced_lsn(s),
                              .logging = s->log ? aof_writer_logging(s->log) : AOF_OFF,
                              .log_bytes = now.log_bytes - s->checkpoints.last.log_bytes,
                              .pending_bytes = engine_pending_bytes(s->engine),
                              .disk_state = s->disk.state,
                              .disk_full = s->disk.state >= SPACE_FULL,
                              .refused_writes = s->disk.refused_writes,
                              .spares_removed = s->history.spares_removed,
                              .history = store_history_describe(s),
                              .checkpoint = describe_checkpoints(s, now),
                              .save = store_saves_describe(s, now)};
    if (s->log) info.log = aof_writer_stats(s->log);
    return info;
}
