#include "recovery/rescue/rewind.h"

#include <inttypes.h>

#include "aof/seek.h"
#include "base/glob.h"
#include "engine/dispatch/dispatch.h"
#include "recovery/rescue/history.h"

struct rewinding {
    struct recovery *recovery;
    struct rewind *plan;
    /* Only these parts of the log are read, apart from what is replayed. */
    struct history start, around_time, end, after_failure;
    struct lsn_range skip_bounds; /* of all the skips; `first` is AOF_LSN_LIMIT without any */
};

static enum status refuse_too_early(struct rewinding *w, struct error *err) {
    const struct recovery *r = w->recovery;
    struct rewind *plan = w->plan;
    plan->too_early = w->start.first_lsn == 1 && w->start.frames > 0;
    plan->earliest_lsn = 1;
    plan->earliest_ms = w->start.first_ms;
    for (size_t i = 0; !plan->too_early && i < ARRAY_COUNT(&r->checkpoints, uint64_t); i++) {
        plan->earliest_lsn = ARRAY_ITEMS(&r->checkpoints, uint64_t)[i];
        plan->too_early = recovery_checkpoint_time(r, plan->earliest_lsn, &plan->earliest_ms);
    }
    return error_set(err, STATUS_INVALID, "that is before the history that the folder has kept");
}

/* A checkpoint can know better than the log, which may have been off or removed since. */
static uint64_t lsn_at_time(const struct rewinding *w) {
    const struct recovery *r = w->recovery;
    uint64_t lsn = w->around_time.lsn_at_asked_ms;
    for (size_t i = 0; i < ARRAY_COUNT(&r->checkpoints, uint64_t); i++) {
        uint64_t candidate = ARRAY_ITEMS(&r->checkpoints, uint64_t)[i];
        int64_t time_ms;
        if (candidate <= lsn || !recovery_checkpoint_time(r, candidate, &time_ms)) continue;
        if (time_ms > w->plan->until_ms) break;
        lsn = candidate;
    }
    return lsn;
}

static bool has_read_lsn_after(const struct history *h, uint64_t lsn) {
    const struct log_gap *gaps = ARRAY_ITEMS(&h->gaps, struct log_gap);
    for (size_t i = 0; i < ARRAY_COUNT(&h->gaps, struct log_gap); i++)
        if (gaps[i].first_lsn <= lsn + 1 && lsn < gaps[i].last_lsn) return false;
    return h->has_stopped && h->first_lsn <= lsn + 1;
}

/* The writes of a gap have no times, so a time that falls into one has no certain LSN. */
static bool time_is_in_gap(const struct rewinding *w) {
    const struct rewind *plan = w->plan;
    if (plan->until_lsn == plan->last_lsn || has_read_lsn_after(&w->around_time, plan->until_lsn))
        return false;
    int64_t cut_ms;
    return !recovery_checkpoint_time(w->recovery, plan->until_lsn, &cut_ms) ||
           cut_ms < plan->until_ms;
}

static enum status read_ends(struct rewinding *w, struct error *err) {
    const struct recovery *r = w->recovery;
    w->start.stop_lsn = 2;
    w->end.from_lsn = history_last_lsn(r, &w->end) + 1;
    enum status st = history_read(r, &w->start, err);
    if (st == STATUS_OK) st = history_read(r, &w->end, err);
    w->plan->last_lsn = MAX(history_last_lsn(r, &w->end), w->end.end.vouched_lsn);
    return st;
}

static enum status read_around_time(struct rewinding *w, struct error *err) {
    struct history *h = &w->around_time;
    *h = (struct history){.asked_ms = w->plan->until_ms, .stops_after_asked_ms = true};
    enum status st = aof_seek_time(w->recovery->fs, h->asked_ms, &h->from_lsn, err);
    return st == STATUS_OK ? history_read(w->recovery, h, err) : st;
}

static enum status find_goal(struct rewinding *w, struct error *err) {
    struct rewind *plan = w->plan;
    enum status st = read_ends(w, err);
    if (st == STATUS_OK && plan->goal == REWIND_TO_TIME) st = read_around_time(w, err);
    if (st != STATUS_OK) return st;
    if (plan->goal == REWIND_TO_END) plan->until_lsn = plan->last_lsn;
    if (plan->goal == REWIND_TO_TIME) {
        plan->until_lsn = lsn_at_time(w);
        if (plan->until_lsn == 0) return refuse_too_early(w, err);
        if (time_is_in_gap(w))
            observer_log(&w->recovery->observer, SEVERITY_WARNING,
                         "The log has a gap after LSN %" PRIu64
                         ", so writes from before that time may be missing",
                         plan->until_lsn);
    }
    if (plan->until_lsn > plan->last_lsn)
        return error_set(err, STATUS_INVALID, "there is no LSN %" PRIu64 ": the last is %" PRIu64,
                         plan->until_lsn, plan->last_lsn);
    if (w->skip_bounds.last > plan->until_lsn)
        return error_set(err, STATUS_INVALID,
                         "cannot skip LSN %" PRIu64 ": the replay ends at LSN %" PRIu64,
                         w->skip_bounds.last, plan->until_lsn);
    return STATUS_OK;
}

static bool accept_record(void *context, const struct record *record) {
    struct rewinding *w = context;
    if (record->lsn > w->plan->until_lsn) return false;
    const struct lsn_range *skips = ARRAY_ITEMS(&w->plan->skips, struct lsn_range);
    for (size_t i = 0; i < ARRAY_COUNT(&w->plan->skips, struct lsn_range); i++) {
        if (record->lsn < skips[i].first || record->lsn > skips[i].last) continue;
        record_list_add(&w->plan->skipped, w->recovery->engine, record, (struct slice){0});
        return false;
    }
    return true;
}

static bool tolerate_failure(void *context, const struct record *record, struct slice reply) {
    struct rewinding *w = context;
    if (record->lsn < w->skip_bounds.first) return false;
    record_list_add(&w->plan->failed, w->recovery->engine, record, reply);
    return true;
}

/* The replay has met what looks like damage, and `err` says so. The log may have been off, or have
 * given way. */
static enum status explain_gap(struct rewinding *w, struct error *err) {
    struct history *h = &w->after_failure;
    h->from_lsn = h->stop_lsn = engine_lsn(w->recovery->engine) + 1;
    struct error ignored;
    if (history_read(w->recovery, h, &ignored) != STATUS_OK || !h->gaps.size) return STATUS_DAMAGED;
    const struct log_gap *gap = ARRAY_ITEMS(&h->gaps, struct log_gap);
    if (!gap->unlogged) return STATUS_DAMAGED;
    if (!gap->is_retired)
        return error_set(err, STATUS_INVALID,
                         "LSNs %" PRIu64 " to %" PRIu64 " were never logged here: stop before them "
                         "with --until",
                         gap->first_lsn, gap->last_lsn);
    return error_set(err, STATUS_INVALID,
                     "LSNs %" PRIu64 " to %" PRIu64 " are no longer kept: stop before them "
                     "with --until, or undo the flush in the running server",
                     gap->first_lsn, gap->last_lsn);
}

static enum status replay_part(struct rewinding *w, struct error *err) {
    struct recovery *r = w->recovery;
    enum status st = history_survey(r, err);
    if (st == STATUS_OK) st = find_goal(w, err);
    if (st != STATUS_OK) return st;
    uint64_t until_lsn = w->plan->until_lsn;
    st = recovery_load(r, MIN(until_lsn, w->skip_bounds.first - 1), err);
    if (st != STATUS_OK) return st;
    if (!r->report.from_checkpoint && w->start.first_lsn != 1) return refuse_too_early(w, err);

    struct replay_filter filter = {w, accept_record, tolerate_failure};
    st = recovery_replay(r, until_lsn, filter, err);
    if (st != STATUS_OK) return r->log_is_damaged ? explain_gap(w, err) : st;
    if (engine_lsn(r->engine) < until_lsn)
        return error_set(err, STATUS_INVALID,
                         "the log ends at LSN %" PRIu64 "; later writes are only in a checkpoint",
                         engine_lsn(r->engine));
    r->report.replayed_lsns -= engine_lsn(r->engine) - until_lsn;
    r->report.lsn = until_lsn;
    return STATUS_OK;
}

struct pruning {
    const struct rewind *plan;
    struct buffer keys; /* sized */
};

static void note_if_unwanted(void *context, void *entry, uint64_t hash) {
    (void)hash;
    struct pruning *p = context;
    if (!globs_accept(&p->plan->key_globs, entry_key(entry)))
        buffer_append_sized(&p->keys, entry_key(entry));
}

/* Afterwards rather than during replay, since a wanted key may have been made from other keys. */
static void delete_unwanted_keys(struct engine *engine, struct rewind *plan) {
    struct pruning pruning = {.plan = plan};
    struct client client;
    client_init(&client, engine);
    for (client.db_index = 0; client.db_index < engine->settings.databases; client.db_index++) {
        const struct table *entries = &engine->dbs[client.db_index]->entries;
        for (uint64_t at = 0; at < TABLE_END;) {
            at = table_scan(entries, at, 1000, note_if_unwanted, &pruning);
            for (struct cursor in = cursor_over(buffer_slice(&pruning.keys)); in.left;) {
                dispatch_one(&client, (struct slice[]){SLICE("DEL"), cursor_sized(&in)}, 2);
                plan->unmatched_keys++;
            }
            pruning.keys.size = client.reply.bytes.size = 0;
            effects_restart(&engine->effects);
        }
    }
    client.db_index = 0;
    client_destroy(&client);
    buffer_free(&pruning.keys);
}

enum status rewind_run(struct recovery *r, struct rewind *w, struct error *err) {
    struct rewinding state = {.recovery = r, .plan = w, .skip_bounds = {.first = AOF_LSN_LIMIT}};
    const struct lsn_range *skips = ARRAY_ITEMS(&w->skips, struct lsn_range);
    for (size_t i = 0; i < ARRAY_COUNT(&w->skips, struct lsn_range); i++)
        state.skip_bounds = (struct lsn_range){MIN(state.skip_bounds.first, skips[i].first),
                                               MAX(state.skip_bounds.last, skips[i].last)};
    enum status st;
    if (w->goal == REWIND_TO_END && w->skips.size == 0) {
        st = history_survey(r, err);
        if (st == STATUS_OK) st = recovery_run(r, err);
    } else {
        st = replay_part(&state, err);
    }
    history_free(&state.start);
    history_free(&state.around_time);
    history_free(&state.end);
    history_free(&state.after_failure);
    if (st != STATUS_OK) return st;
    if (w->key_globs.size) delete_unwanted_keys(r->engine, w);
    effects_set_lsn(&r->engine->effects, r->report.lsn);
    r->report.keys = recovery_count_keys(r->engine);
    return STATUS_OK;
}

void rewind_free(struct rewind *w) {
    buffer_free(&w->skips);
    buffer_free(&w->key_globs);
    record_list_free(&w->skipped);
    record_list_free(&w->failed);
}
