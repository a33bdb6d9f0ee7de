/* Four LSNs say how far the log has come:
 *
 *   synced <= requested <= last       on the disk; taken up by a sync; written to the kernel
 *   committed                         the highest that may be acknowledged
 *
 * Say all four are 6 under `always`, and a frame with LSNs 7 to 9 is appended: last is 9. A poll
 * asks the worker for a sync: requested is 9. LSN 10 is appended while it runs. When it ends,
 * synced and committed are 9, and the next poll asks for another sync, for 10. Under `everysec`
 * committed would have followed last all along, unless a frame had stayed unsynced for a second.
 *
 * Three flags say whether recovery would find what is written. Switching the log off clears
 * `is_wanted`, and the first LSN that then goes unlogged clears `is_current`. Once the log is on
 * again, a checkpoint's rotation starts a segment that is current. But that follows a gap, so it is
 * `is_anchored` only when the checkpoint, which covers the gap, is durable. */
#include "aof/writer.h"

#include <assert.h>

#include "aof/appender.h"
#include "aof/syncer.h"
#include "base/alloc.h"
#include "base/random.h"

enum {
    HEAD_INTERVAL_MS = 1000,
    /* everysec syncs early enough to keep its bound without holding replies, and often enough under
     * load that a sync, and the rewrite after a kill, stay short. */
    EVERYSEC_DELAY_MS = AOF_MAX_LAG_MS / 2,
    EVERYSEC_BATCH_BYTES = 32 * MIB,
};

struct aof_writer {
    struct aof_writer_options options;
    struct random salts;
    struct aof_syncer *syncer;
    struct aof_packer packer;
    struct packing_policy packing_policy;
    struct packing_facts packing_facts; /* The syncer's are as of the last call. */
    struct aof_appender live; /* without a file only while the disk has been full since open */

    bool is_wanted;   /* logging is switched on */
    bool is_current;  /* the live segment ends at last_lsn: none has gone unlogged since */
    bool is_anchored; /* recovery can reach the live segment; the syncer then owns its file */
    bool is_stalled;

    uint64_t last_lsn, committed_lsn, relaxed_lsn;
    uint64_t urgent_lsn; /* the end of the last frame that is not relaxed */
    bool host_starts_syncs;
    uint64_t requested_lsn,
        requested_bytes; /* how far the log was when a sync was last asked for */
    int64_t head_due_ms, retry_due_ms;
    struct sync_times sync_times;
    bool can_overlap;
    struct aof_writer_stats stats;
    bool is_refused; /* the last pass could not finish */
    bool failed;
    struct error failure;
};

static int64_t now_ms(const struct aof_writer *w) {
    return clock_steady_ms(w->options.clock);
}

static bool is_writing(const struct aof_writer *w) {
    return w->is_wanted && w->is_current;
}

enum aof_logging aof_writer_logging(const struct aof_writer *w) {
    if (!w->is_wanted) return AOF_OFF;
    return w->is_current && w->is_anchored ? AOF_ON : AOF_STARTING;
}

static void advance_commit(struct aof_writer *w, const struct aof_sync_state *state) {
    enum aof_policy policy = aof_writer_logging(w) == AOF_ON ? w->options.policy : AOF_NO;
    bool stalls = policy != AOF_NO && state->unsynced_since_ms <= now_ms(w) - AOF_MAX_LAG_MS;
    w->stats.lag_stalls += stalls && !w->is_stalled && policy == AOF_EVERYSEC;
    w->is_stalled = stalls;
    uint64_t relaxed_lsn = stalls ? state->synced_lsn : w->last_lsn;
    uint64_t lsn = policy == AOF_ALWAYS ? state->synced_lsn : relaxed_lsn;
    assert(lsn <= relaxed_lsn && relaxed_lsn <= w->last_lsn);
    w->relaxed_lsn = MAX(w->relaxed_lsn, relaxed_lsn);
    w->committed_lsn = MAX(w->committed_lsn, lsn);
}

/* Every call leaves by this door. A failed sync is final; any other failure may pass, and becomes
 * STATUS_FULL. Then it commits what it can. */
static enum status conclude(struct aof_writer *w, enum status st, struct error *err) {
    struct aof_sync_state state;
    if (w->failed || aof_syncer_state(w->syncer, &state, &w->failure) != STATUS_OK) {
        w->failed = true;
        *err = w->failure;
        return STATUS_IO;
    }
    advance_commit(w, &state);
    w->sync_times = state.times;
    w->can_overlap = state.can_overlap;
    w->packing_facts.speed = state.speed;
    w->packing_facts.unsynced_since_ms = state.unsynced_since_ms;
    w->stats.syncs = state.syncs;
    w->is_refused = state.is_refused;
    return st == STATUS_OK ? STATUS_OK : STATUS_FULL;
}

/* For a call that promises a finished sync. */
static enum status conclude_sync(struct aof_writer *w, struct error *err) {
    enum status st = conclude(w, STATUS_OK, err);
    if (st != STATUS_OK || !w->is_refused) return st;
    *err = w->failure;
    return STATUS_FULL;
}

/* ---- Syncs ---- */

static void note_request(struct aof_writer *w) {
    w->requested_lsn = w->last_lsn;
    w->requested_bytes = w->stats.written_bytes;
}

static void sync_here(struct aof_writer *w, unsigned goals) {
    note_request(w);
    if (!w->failed) aof_syncer_run(w->syncer, goals);
}

static void sync_in_background(struct aof_writer *w) {
    note_request(w);
    if (!w->failed) aof_syncer_request(w->syncer, AOF_SYNC_FRAMES);
}

void aof_writer_request_sync(struct aof_writer *w) {
    if (w->requested_lsn < w->last_lsn) sync_in_background(w);
}

enum status aof_writer_sync(struct aof_writer *w, struct error *err) {
    sync_here(w, AOF_SYNC_FRAMES);
    return conclude_sync(w, err);
}

static bool syncs_for_replies(const struct aof_writer *w) {
    return w->options.policy == AOF_ALWAYS && aof_writer_logging(w) == AOF_ON && !w->is_refused;
}

static bool reply_waits_for_sync(const struct aof_writer *w) {
    return syncs_for_replies(w) && w->urgent_lsn > w->requested_lsn;
}

bool aof_writer_frames_await_host(const struct aof_writer *w) {
    return w->host_starts_syncs && syncs_for_replies(w);
}

struct sync_state aof_writer_sync_state(const struct aof_writer *w) {
    return (struct sync_state){.is_wanted = reply_waits_for_sync(w),
                               .is_running = !aof_syncer_is_idle(w->syncer),
                               .can_overlap = w->can_overlap,
                               .times = w->sync_times};
}

void aof_writer_leave_syncs_to_host(struct aof_writer *w) {
    w->host_starts_syncs = true;
}

enum status aof_writer_start_sync(struct aof_writer *w, enum sync_place place, struct error *err) {
    if (place == SYNC_HERE && aof_syncer_is_idle(w->syncer))
        sync_here(w, AOF_SYNC_FRAMES);
    else if (place == SYNC_OVERLAPPING && aof_syncer_overlap(w->syncer))
        note_request(w);
    else
        sync_in_background(w);
    return conclude(w, STATUS_OK, err);
}

/* Of the syncs that no reply waits for. */
static bool sync_is_due(const struct aof_writer *w, const struct aof_sync_state *state,
                        int64_t now) {
    if (UNLIKELY(state->is_refused)) return now >= w->retry_due_ms;
    if (aof_writer_logging(w) != AOF_ON || w->requested_lsn == w->last_lsn) return false;
    if (w->options.policy == AOF_NO) return false;
    return state->waiting_since_ms <= now - EVERYSEC_DELAY_MS ||
           w->stats.written_bytes - w->requested_bytes >= EVERYSEC_BATCH_BYTES;
}

static void update_head(struct aof_writer *w, const struct aof_sync_state *state, int64_t now) {
    w->head_due_ms = now + HEAD_INTERVAL_MS;
    if (state->synced_lsn > state->head_lsn) aof_syncer_request(w->syncer, AOF_SYNC_HEAD);
}

enum status aof_writer_poll(struct aof_writer *w, bool may_block, struct error *err) {
    struct aof_sync_state state;
    if (w->failed || aof_syncer_state(w->syncer, &state, err) != STATUS_OK)
        return conclude(w, STATUS_IO, err);
    int64_t now = now_ms(w);
    bool starts_for_reply = !w->host_starts_syncs && reply_waits_for_sync(w);
    enum sync_place place = may_block ? SYNC_HERE : SYNC_ON_WORKER;
    enum status st = starts_for_reply ? aof_writer_start_sync(w, place, err) : STATUS_OK;
    if (sync_is_due(w, &state, now)) {
        w->retry_due_ms = now + AOF_POLL_MS;
        sync_in_background(w);
    }
    if (now >= w->head_due_ms) update_head(w, &state, now);
    return conclude(w, st, err);
}

/* ---- Segments ---- */

static void hand_to_syncer(struct aof_writer *w) {
    w->is_anchored = true;
    aof_syncer_adopt(w->syncer, w->live.file, &w->live.header, w->live.size, w->last_lsn);
    sync_in_background(w);
}

static bool live_is_empty(const struct aof_writer *w) {
    return w->live.header.first_lsn == w->last_lsn + 1;
}

/* The syncer has never had it, but the history will count on it. */
static void close_unanchored(struct aof_writer *w, struct aof_appender *segment) {
    aof_appender_trim(segment);
    if (file_sync(segment->file, &w->failure) != STATUS_OK) w->failed = true;
    file_close(segment->file);
}

static enum status begin_segment(struct aof_writer *w, struct error *err) {
    struct aof_segment_header header = w->live.header;
    /* HEAD may vouch for the name of an empty segment, so its replacement has to be whole. */
    bool replaces = live_is_empty(w);
    if (!replaces) header.previous_salt = w->is_current ? header.salt : 0;
    header.first_lsn = w->last_lsn + 1;
    header.salt = random_next(&w->salts) | 1;

    struct aof_appender old = w->live;
    enum status st = aof_syncer_open_head(w->syncer, err);
    if (st == STATUS_OK) st = aof_appender_create(&w->live, w->options.fs, &header, replaces, err);
    if (st != STATUS_OK) return error_wrap(err, st, "start a log segment");

    if (!w->is_anchored) close_unanchored(w, &old);
    w->is_anchored = w->is_anchored && w->is_current;
    w->is_current = true;
    if (w->is_anchored) hand_to_syncer(w);
    return STATUS_OK;
}

/* For the first segment, whose name must be durable before a later one names it as predecessor. */
static enum status ensure_segment(struct aof_writer *w, struct error *err) {
    if (LIKELY(w->live.file)) return STATUS_OK;
    enum status st = begin_segment(w, err);
    return st == STATUS_OK ? aof_writer_sync(w, err) : st;
}

enum status aof_writer_rotate(struct aof_writer *w, struct error *err) {
    if (w->failed || (!w->is_wanted && !w->is_current)) return conclude(w, STATUS_OK, err);
    if (!w->live.file) return conclude(w, ensure_segment(w, err), err);
    if (live_is_empty(w) && !aof_writer_files_are_lost(w)) return conclude(w, STATUS_OK, err);
    bool replaces = live_is_empty(w);
    enum status st = begin_segment(w, err);
    if (st == STATUS_OK && replaces) sync_here(w, AOF_SYNC_FRAMES);
    return conclude(w, st, err);
}

bool aof_writer_cut_is_synced(const struct aof_writer *w, uint64_t lsn) {
    return aof_writer_logging(w) != AOF_ON || aof_writer_synced_lsn(w) >= lsn;
}

enum status aof_writer_checkpointed(struct aof_writer *w, uint64_t lsn, struct error *err) {
    if (w->failed || w->is_anchored || !w->is_current || lsn + 1 < w->live.header.first_lsn)
        return conclude(w, STATUS_OK, err);
    hand_to_syncer(w);
    enum status st = aof_writer_sync(w, err);
    /* What was committed while starting is not durable, so logging must not be reported as on. */
    if (st != STATUS_OK) w->is_current = false;
    return st;
}

bool aof_writer_files_are_lost(const struct aof_writer *w) {
    return w->live.file && w->is_current &&
           (!file_is_linked(w->live.file) || aof_syncer_head_is_lost(w->syncer));
}

/* ---- Writes ---- */

enum status aof_writer_reserve(struct aof_writer *w, uint64_t payload_bytes, uint64_t most_spare,
                               struct error *err) {
    if (!is_writing(w)) return STATUS_OK;
    if (UNLIKELY(w->is_refused || w->failed)) {
        enum status st = conclude_sync(w, err);
        if (st != STATUS_OK) return st;
    }
    if (LIKELY(aof_appender_has_room(&w->live, payload_bytes))) return STATUS_OK;
    enum status st = ensure_segment(w, err);
    if (st == STATUS_OK) st = aof_appender_reserve(&w->live, payload_bytes, most_spare, err);
    return conclude(w, st, err);
}

void aof_writer_release_reserve(struct aof_writer *w) {
    if (w->live.file && !w->failed) aof_appender_trim(&w->live);
}

static bool should_pack(struct aof_writer *w, uint64_t payload_bytes, bool reply_waits,
                        int64_t now) {
    struct packing_facts *facts = &w->packing_facts;
    facts->payload_bytes = payload_bytes;
    facts->reply_waits = reply_waits;
    facts->now_ms = now;
    facts->segment_bytes = w->live.size;
    facts->free_bytes = aof_appender_has_room(&w->live, payload_bytes) ? w->live.free_bytes : 0;
    return packing_policy_decide(&w->packing_policy, facts);
}

static enum status write_frame(struct aof_writer *w, struct aof_frame frame, bool is_relaxed,
                               struct error *err) {
    enum status st = ensure_segment(w, err);
    if (st != STATUS_OK) return st;
    frame.synced_lsn = aof_writer_synced_lsn(w);
    int64_t now = now_ms(w);
    bool reply_waits = w->options.policy == AOF_ALWAYS && !is_relaxed;
    bool packs = should_pack(w, frame.payload.size, reply_waits, now);
    st = aof_appender_write(&w->live, &frame, packs ? &w->packer : NULL, reply_waits, err);
    if (st != STATUS_OK) return st;
    if (w->is_anchored) aof_syncer_wrote(w->syncer, w->live.size, aof_frame_last_lsn(&frame), now);
    w->stats.frames++;
    w->stats.payload_bytes += frame.payload.size;
    w->stats.written_bytes += AOF_FRAME_HEADER_SIZE + frame.stored_size;
    return STATUS_OK;
}

enum status aof_writer_append(struct aof_writer *w, const struct aof_frame *frame, bool is_relaxed,
                              struct error *err) {
    if (w->failed) return conclude(w, STATUS_IO, err);
    assert(frame->first_lsn == w->last_lsn + 1 && frame->lsn_count > 0);
    w->is_current = is_writing(w);
    enum status st = w->is_current ? write_frame(w, *frame, is_relaxed, err) : STATUS_OK;
    if (st == STATUS_OK) w->last_lsn = aof_frame_last_lsn(frame);
    if (st == STATUS_OK && !is_relaxed) w->urgent_lsn = w->last_lsn;
    return conclude(w, st, err);
}

/* ---- Settings and lifetime ---- */

enum status aof_writer_set_policy(struct aof_writer *w, enum aof_policy policy, struct error *err) {
    enum status st = policy < w->options.policy ? aof_writer_sync(w, err) : STATUS_OK;
    if (st == STATUS_OK) w->options.policy = policy;
    return conclude(w, st, err);
}

enum status aof_writer_set_logging(struct aof_writer *w, bool on, struct error *err) {
    if (!on && aof_writer_logging(w) == AOF_ON) {
        /* Ending on an empty segment lets checkpoints retire all of the log, if there is room. */
        enum status st = aof_writer_rotate(w, err);
        if (st != STATUS_OK && st != STATUS_FULL) return st;
        sync_here(w, AOF_SYNC_FRAMES | AOF_SYNC_HEAD);
    }
    w->is_wanted = on;
    return conclude(w, STATUS_OK, err);
}

enum status aof_writer_open(const struct aof_writer_options *options, struct aof_writer **out,
                            struct error *err) {
    assert(options->origin.next_lsn > 0);
    uint64_t lsn = options->origin.next_lsn - 1;
    struct aof_writer *w = mem_alloc(sizeof *w);
    *w = (struct aof_writer){
        .options = *options,
        .salts = {options->seed},
        .syncer = aof_syncer_new(options),
        .live.header = {.folder = options->folder,
                        .first_lsn = lsn + 1,
                        .previous_salt = options->origin.previous_salt},
        .is_wanted = true,
        .is_current = true,
        .is_anchored = true,
        .last_lsn = lsn,
        .committed_lsn = lsn,
        .relaxed_lsn = lsn,
        .requested_lsn = lsn,
    };
    enum status st = ensure_segment(w, err);
    if (st == STATUS_FULL) st = STATUS_OK; /* Other causes are likely a mistake in the set-up. */
    if (st != STATUS_OK) aof_writer_close(w);
    *out = st == STATUS_OK ? w : NULL;
    return st;
}

enum status aof_writer_finish(struct aof_writer *w, struct error *err) {
    sync_here(w, AOF_SYNC_FRAMES | AOF_SYNC_HEAD);
    enum status st = conclude(w, STATUS_OK, err);
    aof_writer_release_reserve(w);
    return st;
}

void aof_writer_close(struct aof_writer *w) {
    if (!w) return;
    aof_syncer_free(w->syncer);
    if (!w->is_anchored) file_close(w->live.file);
    buffer_free(&w->packer.packed);
    mem_free(w);
}

uint64_t aof_writer_committed_lsn(const struct aof_writer *w) {
    return w->committed_lsn;
}

uint64_t aof_writer_relaxed_lsn(const struct aof_writer *w) {
    return w->relaxed_lsn;
}

uint64_t aof_writer_synced_lsn(const struct aof_writer *w) {
    return aof_syncer_synced_lsn(w->syncer);
}

struct histogram aof_writer_sync_durations(const struct aof_writer *w) {
    return aof_syncer_durations(w->syncer);
}

struct aof_writer_stats aof_writer_stats(const struct aof_writer *w) {
    struct aof_writer_stats stats = w->stats;
    stats.reserved_bytes = w->live.reserved - w->live.size;
    stats.segment_lsn = w->live.file && w->is_current ? w->live.header.first_lsn : 0;
    stats.sync_is_refused = w->is_refused;
    stats.sync_pending = !aof_syncer_is_idle(w->syncer);
    return stats;
}
