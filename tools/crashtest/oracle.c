#include "tools/crashtest/oracle.h"

#include <inttypes.h>

/* The promise itself, apart from the constant with which the log keeps it. */
enum { EVERYSEC_BOUND_MS = 1000 };

struct state {
    uint64_t digest;
    bool was_seen;
};

struct release {
    uint64_t lsn;
    int64_t time_ms;
};

void oracle_free(struct oracle *o) {
    buffer_free(&o->history);
    buffer_free(&o->releases);
}

static struct state *state_after(struct oracle *o, uint64_t lsn) {
    while (ARRAY_COUNT(&o->history, struct state) <= lsn) {
        bool is_the_empty_start = o->history.size == 0;
        *ARRAY_PUSH(&o->history, struct state) = (struct state){.was_seen = is_the_empty_start};
    }
    return &ARRAY_ITEMS(&o->history, struct state)[lsn];
}

enum status oracle_see_state(struct oracle *o, const struct engine *engine, struct error *err) {
    struct state *state = state_after(o, engine_lsn(engine));
    uint64_t digest = engine_digest(engine);
    if (state->was_seen && state->digest != digest)
        return error_set(err, STATUS_DAMAGED, "the data changed after LSN %" PRIu64 " unlogged",
                         engine_lsn(engine));
    *state = (struct state){.digest = digest, .was_seen = true};
    return STATUS_OK;
}

static void owe_after_power_cut(struct oracle *o, uint64_t lsn) {
    o->power_floor = MAX(o->power_floor, lsn);
    o->kill_floor = MAX(o->kill_floor, lsn);
}

/* Each release promises that those of a second earlier are safe. */
static void see_everysec_release(struct oracle *o, uint64_t lsn, int64_t now_ms) {
    *ARRAY_PUSH(&o->releases, struct release) = (struct release){lsn, now_ms};
    const struct release *oldest = ARRAY_ITEMS(&o->releases, struct release);
    while (oldest->time_ms <= now_ms - EVERYSEC_BOUND_MS) {
        owe_after_power_cut(o, oldest->lsn);
        buffer_drop_front(&o->releases, sizeof *oldest);
    }
}

/* Once a frame that was written after a sync is itself synced, it vouches for that sync. */
static void see_vouching(struct oracle *o, const struct store_info *info) {
    if (info->synced_lsn <= o->earlier_lsn) return;
    o->vouched_floor = MAX(o->vouched_floor, o->earlier_synced_lsn);
    o->earlier_synced_lsn = info->synced_lsn;
    o->earlier_lsn = info->lsn;
}

void oracle_see_promises(struct oracle *o, const struct store_info *info, uint64_t relaxed_lsn,
                         enum aof_policy policy, int64_t now_ms) {
    uint64_t committed_lsn = MIN(info->committed_lsn, info->lsn);
    uint64_t shown_lsn = MAX(committed_lsn, relaxed_lsn);
    bool is_news = shown_lsn > o->committed_lsn;
    o->committed_lsn = shown_lsn;
    owe_after_power_cut(o, info->synced_lsn);
    if (info->checkpoint.exists) owe_after_power_cut(o, info->checkpoint.lsn);
    if (info->logging != AOF_ON) return;

    see_vouching(o, info);
    o->kill_floor = MAX(o->kill_floor, shown_lsn);
    if (policy == AOF_ALWAYS) owe_after_power_cut(o, committed_lsn);
    if (policy == AOF_NO) o->releases.size = 0;
    if (policy != AOF_NO && is_news) see_everysec_release(o, shown_lsn, now_ms);
}

void oracle_see_clean_shutdown(struct oracle *o, const struct store_info *info, bool can_write) {
    if (info->logging == AOF_ON) owe_after_power_cut(o, MIN(info->committed_lsn, info->lsn));
    if (can_write) o->vouched_floor = o->power_floor;
}

void oracle_lose_cache(struct oracle *o) {
    o->kill_floor = o->power_floor;
}

enum status oracle_judge(struct oracle *o, const struct store *store, bool was_damaged,
                         struct error *err) {
    struct recovery_report report = store_info(store).recovery;
    uint64_t lsn = report.lsn, floor = o->kill_floor;
    /* The blind spot that docs/durability.md describes, in which the loss is at least reported. */
    if (was_damaged && report.torn_bytes > 0) floor = MIN(floor, o->vouched_floor);
    if (lsn < floor)
        return error_set(err, STATUS_DAMAGED,
                         "writes were lost: recovery reached LSN %" PRIu64 ", but LSN %" PRIu64
                         " was promised",
                         lsn, floor);
    const struct state *state = state_after(o, lsn);
    if (!state->was_seen || state->digest != engine_digest(store_engine(store)))
        return error_set(err, STATUS_DAMAGED, "recovery reached LSN %" PRIu64 ", %s", lsn,
                         state->was_seen ? "but with other data than there was then"
                                         : "which ends no batch that was ever committed");

    o->history.size = (lsn + 1) * sizeof *state;
    o->releases.size = 0;
    o->committed_lsn = o->kill_floor = o->power_floor = o->earlier_lsn = lsn;
    o->vouched_floor = o->earlier_synced_lsn = 0;
    return STATUS_OK;
}
