#include "recovery/store_state.h"

#include <inttypes.h>

#include "engine/base/text.h"
#include "engine/keyspace/eviction.h"

enum {
    QUIET_US = 100, /* without a command for this long, the walk may have the whole thread */
    HURRY_US = 3000,
    MOST_HURRY_US = 15000,
    FIRST_RETRY_US = 1000000,
    RETRY_DOUBLINGS = 5,
};
#define FREE_SPACE_CHECK_BYTES (256 * KIB)
#define PAUSED_LOG_BYTES (128 * KIB) /* Reads log too, when they come upon expired keys. */

static int64_t steady_us(const struct store *s) {
    return clock_steady_us(s->platform.clock);
}

/* Counts the log that start-up replayed, as the next start-up would have to replay it again. */
static struct cut cut_here(const struct store *s) {
    uint64_t written_bytes = s->log ? aof_writer_stats(s->log).written_bytes : 0;
    return (struct cut){.changes = s->recovered.replayed_lsns + s->engine->changes,
                        .log_bytes = s->recovered.replayed_bytes + written_bytes,
                        .steady_us = steady_us(s)};
}

void store_checkpoints_init(struct store *s) {
    const struct recovery_report *r = &s->recovered;
    s->engine->changes = 0;
    s->checkpoints.last.steady_us = steady_us(s);
    s->checkpoints.free_bytes = UINT64_MAX;
    s->checkpoints.info = (struct checkpoint_info){
        .last_duration_ms = -1,
        .exists = r->from_checkpoint,
        .lsn = r->checkpoint_lsn,
        .size_bytes = r->checkpoint_bytes,
        .time_ms = r->from_checkpoint ? r->checkpoint_time_ms : clock_wall_ms(s->platform.clock)};
}

/* A checkpoint calls on the log, whose failures are final. */
static void notice_log_failure(struct store *s) {
    struct error err;
    store_note_failure(s, aof_writer_poll(s->log, false, &err), &err);
}

static void record_failure(struct store *s, const struct error *err) {
    struct checkpoints *c = &s->checkpoints;
    notice_log_failure(s);
    c->last_error = *err;
    c->retry_at_us =
        steady_us(s) + ((int64_t)FIRST_RETRY_US << MIN(c->info.failures_in_a_row, RETRY_DOUBLINGS));
    c->info.failed++;
    c->info.failures_in_a_row++;
    s->engine->effects.room = 0; /* The next write may have to be refused. */
    if (c->info.exists)
        observer_log(&s->observer, SEVERITY_WARNING,
                     "Checkpoint failed: %s. The last good one is %" PRId64 " s old", err->message,
                     (clock_wall_ms(s->platform.clock) - c->info.time_ms) / 1000);
    else
        observer_log(&s->observer, SEVERITY_WARNING,
                     "Checkpoint failed: %s. There is no good one yet", err->message);
}

static void record_success(struct store *s, const struct checkpoint_result *result) {
    struct checkpoints *c = &s->checkpoints;
    if (aof_writer_logging(s->log) == AOF_ON) s->unlogged_lsn = 0;
    c->last = c->current;
    c->retry_at_us = 0;
    c->last_error.message[0] = '\0';
    c->info.completed++;
    c->info.failures_in_a_row = 0;
    c->info.last_duration_ms = (steady_us(s) - c->current.steady_us) / 1000;
    c->info.exists = true;
    c->info.lsn = result->lsn;
    c->info.size_bytes = result->size_bytes;
    c->info.time_ms = clock_wall_ms(s->platform.clock);
    observer_log(&s->observer, SEVERITY_NOTICE,
                 "Checkpoint done: %s, %" PRIu64 " key%s, %" PRIu64 " bytes, %" PRId64 " ms",
                 checkpoint_name(result->lsn).text, result->key_count,
                 text_plural(result->key_count), result->size_bytes, c->info.last_duration_ms);
}

static void notice_lost_segment(struct store *s) {
    if (s->checkpoints.segment_lost || !aof_writer_segment_lost(s->log)) return;
    s->checkpoints.segment_lost = true;
    observer_log(&s->observer, SEVERITY_WARNING,
                 "The live log segment was deleted or replaced: recent writes are in memory only "
                 "until a checkpoint is done");
}

static enum status begin(struct store *s, const char *reason, struct error *err) {
    struct checkpoints *c = &s->checkpoints;
    c->requested = false;
    aof_writer_look_for_segment(s->log);
    notice_lost_segment(s);
    if (!s->checkpointer)
        s->checkpointer = worker_start(s->platform.scheduler, "cairn-save", store_wake_job(s));
    struct checkpoint_task_options options = {
        .engine = s->engine,
        .fs = s->fs,
        .log = s->log,
        .worker = s->checkpointer,
        .clock = s->platform.clock,
        .folder = s->folder,
        .keep = (uint64_t)s->settings.checkpoint_keep,
        .observer = {.context = s->observer.context, .log = s->observer.log}};
    enum status st = store_flush(s, err);
    if (st == STATUS_OK) st = checkpoint_task_begin(&options, &c->task, err);
    if (st != STATUS_OK) {
        record_failure(s, err);
        return st;
    }
    s->engine->effects.room = 0; /* The new segment has a reserve of its own. */
    c->current = cut_here(s);
    c->mends_lost_segment = c->segment_lost;
    c->segment_lost = false;
    observer_log(&s->observer, SEVERITY_NOTICE, "Checkpoint started at LSN %" PRIu64 ": %s",
                 s->engine->effects.lsn, reason);
    return STATUS_OK;
}

static enum status end(struct store *s, struct error *err) {
    struct checkpoints *c = &s->checkpoints;
    struct checkpoint_result result;
    enum status st = checkpoint_task_end(c->task, &result, err);
    c->task = NULL;
    s->engine->pause.for_checkpoint = false;
    if (result.folder_sync_failed) store_note_failure(s, STATUS_IO, err);
    if (st == STATUS_OK)
        record_success(s, &result);
    else if (st != STATUS_BUSY)
        record_failure(s, err);
    if (st != STATUS_OK && c->mends_lost_segment) c->segment_lost = true;
    return st;
}

static enum status complete(struct store *s, struct error *err) {
    checkpoint_task_complete(s->checkpoints.task);
    return end(s, err);
}

void store_checkpoints_give_up(struct store *s) {
    struct error err;
    if (s->checkpoints.task) end(s, &err);
}

bool store_checkpoint_is_owed(struct store *s) {
    aof_writer_look_for_segment(s->log);
    return s->checkpoints.segment_lost || aof_writer_segment_lost(s->log) ||
           s->unlogged_lsn > s->checkpoints.info.lsn || aof_writer_logging(s->log) == AOF_STARTING;
}

bool store_checkpoints_refuse_writes(const struct store *s) {
    return s->checkpoints.info.failures_in_a_row > 0 && s->settings.stop_writes_on_bgsave_error &&
           s->settings.save.count > 0 && aof_writer_logging(s->log) != AOF_ON;
}

static uint64_t free_bytes(struct store *s, uint64_t log_bytes) {
    struct checkpoints *c = &s->checkpoints;
    if (log_bytes - c->free_bytes_as_of >= FREE_SPACE_CHECK_BYTES) {
        struct error ignored;
        if (fs_free_bytes(s->fs, &c->free_bytes, &ignored) != STATUS_OK) c->free_bytes = UINT64_MAX;
        c->free_bytes_as_of = log_bytes;
    }
    return c->free_bytes;
}

/* On a small disk the log must not take the room that the checkpoint to replace it needs. */
static bool log_has_outgrown(struct store *s, uint64_t log_bytes) {
    struct checkpoints *c = &s->checkpoints;
    uint64_t grown = log_bytes - c->last.log_bytes;
    double percentage = (double)s->settings.auto_aof_rewrite_percentage;
    if (percentage == 0 || (double)grown <= (double)c->info.size_bytes * percentage / 100)
        return false;
    return grown > (uint64_t)s->settings.auto_aof_rewrite_min_size ||
           grown > free_bytes(s, log_bytes) / 4;
}

/* If the log went on to fill the disk, the checkpoint that would free it could never be written. */
void store_checkpoints_restrain_log(struct store *s, size_t pending_bytes) {
    struct checkpoints *c = &s->checkpoints;
    if (s->engine->pause.for_checkpoint || !s->logging) return;
    struct cut now = cut_here(s);
    uint64_t log_bytes = now.log_bytes + pending_bytes;
    bool is_due = now.steady_us >= c->retry_at_us && log_has_outgrown(s, log_bytes);
    if (!c->task && !is_due) return;
    uint64_t grown = log_bytes - (c->task ? c->current : c->last).log_bytes;
    if (grown <= free_bytes(s, log_bytes) / 2) return;
    s->engine->pause.for_checkpoint = true;
    c->paused_at_bytes = log_bytes;
    if (c->task)
        observer_log(&s->observer, SEVERITY_WARNING,
                     "The disk is nearly full: writes wait until the checkpoint is done");
}

/* As under a host that cannot make its clients wait. */
static bool pause_is_ignored(const struct store *s) {
    return s->engine->pause.for_checkpoint &&
           cut_here(s).log_bytes > s->checkpoints.paused_at_bytes + PAUSED_LOG_BYTES;
}

static bool save_rule_fires(const struct store *s, struct cut now) {
    const struct cut *last = &s->checkpoints.last;
    const struct save_rules *save = &s->settings.save;
    for (const struct save_rule *rule = save->rules; rule < save->rules + save->count; rule++)
        if ((now.steady_us - last->steady_us) / 1000000 >= rule->seconds &&
            now.changes - last->changes >= (uint64_t)rule->changes)
            return true;
    return false;
}

/* Why a checkpoint should start now, or NULL. */
static const char *reason_to_begin(struct store *s) {
    if (s->checkpoints.requested) return "it was asked for";
    struct cut now = cut_here(s);
    if (now.steady_us < s->checkpoints.retry_at_us) return NULL;
    if (s->checkpoints.segment_lost) return "a log segment was lost";
    if (aof_writer_logging(s->log) == AOF_STARTING) return "appendonly was turned on";
    if (store_checkpoints_refuse_writes(s)) return "writes are refused until one succeeds";
    if (log_has_outgrown(s, now.log_bytes)) return "the log has grown";
    return save_rule_fires(s, now) ? "a save rule fired" : NULL;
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
    notice_lost_segment(s);
    if (!c->task) {
        s->engine->pause.for_checkpoint = false; /* It was only to let one begin. */
        const char *reason = reason_to_begin(s);
        return reason && begin(s, reason, &err) == STATUS_OK;
    }
    if (pause_is_ignored(s)) {
        complete(s, &err);
        return true;
    }
    size_t pressure = eviction_snapshot_pressure(s->engine);
    checkpoint_task_hurry(c->task, MIN((int64_t)pressure * HURRY_US, (int64_t)MOST_HURRY_US));
    int64_t began_us = steady_us(s);
    if (is_resting(s, began_us)) return true;
    enum checkpoint_need need = checkpoint_task_step(c->task);
    int64_t ended_us = steady_us(s);
    c->rest_until_us = ended_us + (ended_us - began_us);
    if (need == CHECKPOINT_NEEDS_STEP) notice_log_failure(s);
    if (need == CHECKPOINT_NEEDS_END) end(s, &err);
    return need != CHECKPOINT_NEEDS_WAIT;
}

static enum status need_folder(struct store *s, struct error *err) {
    if (!s->log) return error_set(err, STATUS_INVALID, "a store in memory has no checkpoints");
    return store_note_failure(s, STATUS_OK, err);
}

enum status store_request_checkpoint(struct store *s, struct error *err) {
    enum status st = need_folder(s, err);
    if (st == STATUS_OK) s->checkpoints.requested = true;
    return st;
}

enum status store_checkpoint(struct store *s, struct error *err) {
    if (s->engine->effects.unit_open)
        return error_set(err, STATUS_BUSY, "a checkpoint cannot cut through a transaction");
    if (s->checkpoints.task) complete(s, err);
    enum status st = need_folder(s, err);
    if (st == STATUS_OK) st = begin(s, "it was asked for", err);
    return st == STATUS_OK ? complete(s, err) : st;
}

static struct checkpoint_info describe_checkpoints(const struct store *s, struct cut now) {
    const struct checkpoints *c = &s->checkpoints;
    struct checkpoint_info info = c->info;
    info.running = c->task != NULL;
    info.scheduled =
        c->requested ||
        (s->log && !c->task && (c->segment_lost || aof_writer_logging(s->log) == AOF_STARTING));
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
                              .lsn = s->engine->effects.lsn,
                              .released_lsn = s->released_lsn,
                              .synced_lsn = store_synced_lsn(s),
                              .logging = s->log ? aof_writer_logging(s->log) : AOF_OFF,
                              .log_bytes = now.log_bytes - s->checkpoints.last.log_bytes,
                              .pending_bytes = s->engine->effects.bytes.size,
                              .disk_full = s->disk_full,
                              .refused_writes = s->refused_writes,
                              .checkpoint = describe_checkpoints(s, now)};
    if (s->log) info.log = aof_writer_stats(s->log);
    return info;
}
