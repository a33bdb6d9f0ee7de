/* When old files are retired (recovery/retirement.h), and by what rules: after each checkpoint,
 * when the settings change, when the oldest comes of age, and when disk.c asks for room. All of it
 * runs on the checkpoints' worker, and never beside a checkpoint. */
#include "store/state.h"

#include <inttypes.h>

enum { RETRY_US = 30000000 };
#define MOST_DEFAULT_BYTES ((uint64_t)8 * GIB)
#define DEFAULT_KEEP_MS ((int64_t)24 * 60 * 60 * 1000)

/* ---- The rules ---- */

/* Later writes may yet be dropped, and the data must then go back. */
static uint64_t floor_lsn(const struct store *s) {
    return MIN(aof_writer_committed_lsn(s->log), s->replicated.commit_limit);
}

static struct retention rules(const struct store *s) {
    const struct store_settings *settings = &s->settings;
    return (struct retention){
        .checkpoint_count = (uint64_t)settings->checkpoint_keep,
        .now_ms = clock_wall_ms(s->platform.clock),
        .keep_ms = settings->history_keep_ms.value,
        .max_bytes = MIN((uint64_t)settings->history_max_size.value, fs_total_bytes(s->fs)),
        .floor_lsn = floor_lsn(s)};
}

void store_history_apply_settings(struct store *s) {
    struct store_settings *settings = &s->settings;
    struct history_upkeep *h = &s->history;
    bool is_cache = s->engine->settings.maxmemory_policy >= EVICT_ALLKEYS_LRU &&
                    s->engine->settings.maxmemory_policy != EVICT_NOTHING;
    if (!settings->history_keep_ms.is_given)
        settings->history_keep_ms.value = is_cache ? 0 : DEFAULT_KEEP_MS;
    if (!settings->history_max_size.is_given)
        settings->history_max_size.value =
            (int64_t)MIN((s->fs ? fs_total_bytes(s->fs) : 0) / 10, MOST_DEFAULT_BYTES);
    if (!s->log) return;
    struct retention now = rules(s);
    h->is_due |= now.keep_ms != h->applied.keep_ms || now.max_bytes != h->applied.max_bytes;
    h->applied = now;
}

/* ---- Retirements ---- */

static void retire_job(void *context) {
    struct retirement *r = context;
    retirement_run(r);
    if (r->rules.wanted_bytes || r->rules.needed_bytes) fs_reclaim(r->fs);
}

static void prepare(struct store *s, uint64_t newest_lsn, struct room_request room) {
    struct history_upkeep *h = &s->history;
    h->retirement = (struct retirement){
        .fs = s->fs, .folder = s->folder, .newest_lsn = newest_lsn, .rules = rules(s)};
    h->retirement.rules.wanted_bytes = room.wanted_bytes;
    h->retirement.rules.needed_bytes = room.needed_bytes;
    h->is_due = false;
    h->due_at_lsn = h->retirement.rules.floor_lsn < newest_lsn ? newest_lsn : 0;
}

static void report(struct store *s, const struct retirement *r) {
    if (r->warned) observer_log(&s->observer, SEVERITY_WARNING, "%s", r->warning.message);
    if (r->dropped_spare && r->rules.needed_bytes)
        observer_log(&s->observer, SEVERITY_WARNING,
                     "The disk of %s is short of room: keeping only the newest checkpoint",
                     fs_path(s->fs));
    else if (r->freed_bytes && (r->rules.needed_bytes || r->rules.wanted_bytes))
        observer_log(&s->observer, SEVERITY_WARNING,
                     "The disk of %s is filling: removed %" PRIu64 " bytes of history",
                     fs_path(s->fs), r->freed_bytes);
}

static void take_outcome(struct store *s) {
    struct history_upkeep *h = &s->history;
    struct retirement *r = &h->retirement;
    report(s, r);
    if (r->folder_sync_failed) store_note_failure(s, STATUS_IO, &r->warning);
    h->reach = r->reach;
    h->next_expiry_ms = r->failed ? 0 : r->next_expiry_ms;
    h->retry_at_us = r->failed ? store_steady_us(s) + RETRY_US : 0;
}

void store_history_retire(struct store *s, struct room_request room) {
    struct history_upkeep *h = &s->history;
    prepare(s, s->checkpoints.info.lsn, room);
    /* What a take-over has replaced stays until the next checkpoint, even with no history. */
    if (!s->checkpoints.info.completed && h->retirement.rules.checkpoint_count == 1)
        h->retirement.rules.checkpoint_count++;
    h->spares_removed += room.needed_bytes > 0;
    h->ticket = worker_submit(store_checkpointer(s), retire_job, &h->retirement);
}

bool store_history_finish(struct store *s, bool may_wait) {
    struct history_upkeep *h = &s->history;
    if (h->ticket && may_wait) worker_wait(s->checkpointer, h->ticket);
    if (!h->ticket || worker_finished(s->checkpointer) < h->ticket) return false;
    h->ticket = 0;
    take_outcome(s);
    return true;
}

bool store_history_may_retire(const struct store *s) {
    return !s->history.ticket && !s->checkpoints.task && !s->disk.files_are_lost &&
           store_steady_us(s) >= s->history.retry_at_us;
}

/* ---- Checkpoints ---- */

void store_history_note_cut(struct store *s) {
    struct history_upkeep *h = &s->history;
    struct error ignored; /* Only a full disk is likely, and then the history goes anyway. */
    h->first_after_cut_ms = 0;
    h->cut_lsn = engine_lsn(s->engine);
    bool wants_mark = h->marked_flushes != s->engine->flushes && h->applied.keep_ms > 0;
    if (!wants_mark || flush_mark_create(s->fs, h->cut_lsn, &ignored) == STATUS_OK)
        h->marked_flushes = s->engine->flushes;
}

struct job store_history_plan_retirement(void *store, uint64_t checkpoint_lsn) {
    struct store *s = store;
    prepare(s, checkpoint_lsn, (struct room_request){0});
    s->history.retirement.is_fresh = true;
    return (struct job){.run = retire_job, .context = &s->history.retirement};
}

void store_history_note_checkpoint(struct store *s) {
    take_outcome(s);
    s->history.first_unsaved_ms = s->history.first_after_cut_ms;
}

/* Checkpoints that take long get rests, however short the history is. */
bool store_history_wants_checkpoint(const struct store *s) {
    const struct history_upkeep *h = &s->history;
    return h->first_unsaved_ms && h->applied.keep_ms > 0 && store_keeps_data(s) &&
           s->engine->now_ms - h->first_unsaved_ms >=
               MAX(retention_longest_stretch_ms(h->applied.keep_ms),
                   2 * s->checkpoints.info.last_duration_ms);
}

/* ---- The store's life ---- */

static void note_writes(struct store *s) {
    struct history_upkeep *h = &s->history;
    if (h->first_after_cut_ms || engine_lsn(s->engine) <= h->cut_lsn) return;
    h->first_after_cut_ms = s->engine->now_ms;
    if (!h->first_unsaved_ms) h->first_unsaved_ms = h->first_after_cut_ms;
}

void store_history_init(struct store *s) {
    struct history_upkeep *h = &s->history;
    store_history_apply_settings(s);
    prepare(s, s->checkpoints.info.lsn, (struct room_request){0});
    retirement_survey(&h->retirement);
    h->reach = h->retirement.reach;
    h->cut_lsn = s->checkpoints.info.lsn;
    h->first_unsaved_ms = h->first_after_cut_ms = h->reach.first_unsaved_ms;
    h->next_expiry_ms = INT64_MAX;
    h->is_due = h->reach.has_loose_files || h->applied.keep_ms > 0;
}

void store_history_tick(struct store *s) {
    struct history_upkeep *h = &s->history;
    note_writes(s);
    h->is_due |= h->due_at_lsn && floor_lsn(s) >= h->due_at_lsn;
    if ((h->is_due || s->engine->now_ms >= h->next_expiry_ms) && store_history_may_retire(s))
        store_history_retire(s, (struct room_request){0});
}

struct history_info store_history_describe(const struct store *s) {
    const struct history_upkeep *h = &s->history;
    struct history_info info = {.oldest_lsn = engine_lsn(s->engine),
                                .oldest_ms = clock_wall_ms(s->platform.clock),
                                .log_bytes = h->reach.log_bytes + store_log_bytes(s) -
                                             s->checkpoints.last.log_bytes,
                                .base_count = h->reach.base_count,
                                .base_bytes = h->reach.base_bytes,
                                .flushes_apart = h->reach.flushes_apart};
    if (!s->log || aof_writer_logging(s->log) != AOF_ON || s->disk.files_are_lost) return info;
    int64_t first_ms = h->reach.oldest_ms ? h->reach.oldest_ms : h->first_unsaved_ms;
    info.oldest_lsn = h->reach.oldest_lsn;
    if (first_ms) info.oldest_ms = MIN(info.oldest_ms, first_ms);
    return info;
}
