#include "tools/crashtest/history_oracle.h"

#include <inttypes.h>

#include "tools/crashtest/world.h"

/* The writes up to `lsn`, since the moment before, were made no earlier than `time_ms`. */
struct moment {
    uint64_t lsn;
    int64_t time_ms;
};

void history_oracle_free(struct history_oracle *o) {
    buffer_free(&o->moments);
}

/* A frame is dated when it is written, and by then the clock may have been set back. */
static void date_unlogged_writes(struct history_oracle *o, uint64_t logged_lsn, int64_t now_ms) {
    struct moment *moments = ARRAY_ITEMS(&o->moments, struct moment);
    size_t count = ARRAY_COUNT(&o->moments, struct moment);
    for (size_t i = count; i-- > 0 && moments[i].lsn > o->logged_lsn;)
        moments[i].time_ms = MIN(moments[i].time_ms, now_ms);
    o->logged_lsn = logged_lsn;
}

void history_oracle_observe(struct world *w) {
    struct history_oracle *o = &w->history;
    const struct engine *engine = store_engine(w->store);
    int64_t now_ms = clock_wall_ms(&w->host.clock);
    if (engine_lsn(engine) > o->lsn)
        *ARRAY_PUSH(&o->moments, struct moment) =
            (struct moment){engine_lsn(engine), MIN(o->time_ms, now_ms)};
    date_unlogged_writes(o, engine_lsn(engine) - engine->effects.unit_count, now_ms);
    if (engine->flushes > o->flushes) {
        o->has_flush = true;
        o->unflushed_lsn = o->lsn;
        o->flushed_lsn = engine_lsn(engine);
    }
    o->lsn = engine_lsn(engine);
    o->flushes = engine->flushes;
    o->time_ms = now_ms;
    o->latest_ms = MAX(o->latest_ms, now_ms);
    o->is_excused |= w->disk.capacity < GIB || w->disk.write_errno || w->may_stop_logging ||
                     store_settings(w->store)->history_keep_ms.value == 0;
}

/* The last LSN that may have been too old to keep. */
static uint64_t last_expired_lsn(const struct history_oracle *o, int64_t keep_ms) {
    const struct moment *moments = ARRAY_ITEMS(&o->moments, struct moment);
    size_t count = ARRAY_COUNT(&o->moments, struct moment);
    while (count > 0 && moments[count - 1].time_ms > o->latest_ms - keep_ms) count--;
    return count ? moments[count - 1].lsn : 0;
}

/* From the newest checkpoint that is no later than `from_lsn`. */
static enum status rebuild(struct world *w, uint64_t from_lsn, uint64_t to_lsn, struct error *err) {
    struct recovery r = world_recovery(w, &w->disk, &store_engine(w->store)->settings);
    enum status st = recovery_survey(&r, err);
    if (st == STATUS_OK) st = recovery_load(&r, from_lsn, err);
    if (st == STATUS_OK) st = recovery_replay(&r, to_lsn, (struct replay_filter){0}, err);
    if (st == STATUS_OK && r.report.lsn < to_lsn)
        st = error_set(err, STATUS_DAMAGED, "the log ends at LSN %" PRIu64, r.report.lsn);
    if (st == STATUS_OK) st = oracle_see_state(&w->oracle, r.engine, err);
    if (r.bad.size && w->history.has_met_damage) st = STATUS_OK;
    recovery_free(&r);
    return st;
}

/* Until a full disk lets a segment follow the checkpoint, INFO takes the log to have ended. */
static bool reach_is_understated(struct world *w) {
    uint64_t next_lsn = store_info(w->store).checkpoint.lsn + 1;
    return w->disk.capacity == 0 && fs_lacks(&w->disk.fs, aof_segment_name(next_lsn).text);
}

static enum status check_promises(struct world *w, uint64_t oldest_lsn, struct error *err) {
    const struct history_oracle *o = &w->history;
    const struct store_settings *settings = store_settings(w->store);
    if (settings->history_keep_ms.value == 0) return STATUS_OK;
    uint64_t owed_lsn = MAX(o->excused_lsn, last_expired_lsn(o, settings->history_keep_ms.value));
    if (!settings->history_max_size.is_given && oldest_lsn > owed_lsn && !reach_is_understated(w))
        return error_set(err, STATUS_DAMAGED,
                         "the history begins at LSN %" PRIu64 ", but LSN %" PRIu64 " was promised",
                         oldest_lsn, owed_lsn);
    if (!o->has_flush || o->unflushed_lsn < owed_lsn || o->unflushed_lsn >= oldest_lsn)
        return STATUS_OK;
    return error_wrap(err, rebuild(w, o->unflushed_lsn, o->unflushed_lsn + 1, err),
                      "the data from before the flush after LSN %" PRIu64 " is gone",
                      o->unflushed_lsn);
}

/* Takes back what the crash has. */
static void restart(struct world *w, uint64_t lsn) {
    struct history_oracle *o = &w->history;
    struct moment *moments = ARRAY_ITEMS(&o->moments, struct moment);
    for (size_t i = ARRAY_COUNT(&o->moments, struct moment); i-- > 0 && moments[i].lsn > lsn;)
        moments[i].lsn = lsn;
    o->has_flush &= lsn >= o->flushed_lsn;
    o->lsn = lsn;
    o->flushes = store_engine(w->store)->flushes;
}

enum status history_oracle_judge(struct world *w, struct error *err) {
    struct history_oracle *o = &w->history;
    struct store_info info = store_info(w->store);
    restart(w, info.lsn);
    if (o->is_excused) {
        o->excused_lsn = info.history.oldest_lsn;
        o->has_flush = o->is_excused = false;
    }
    history_oracle_observe(w);
    enum status st = check_promises(w, info.history.oldest_lsn, err);
    if (st != STATUS_OK || info.history.oldest_lsn >= info.checkpoint.lsn) return st;
    w->totals->histories_rebuilt++;
    st = rebuild(w, info.history.oldest_lsn, info.lsn, err);
    return error_wrap(err, st, "the history does not reach back to LSN %" PRIu64 " as INFO says",
                      info.history.oldest_lsn);
}
