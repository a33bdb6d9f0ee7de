#include "aof/syncer.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

#include "aof/head.h"
#include "base/alloc.h"

enum { LANE_COUNT = 1 + AOF_OVERLAPPING_SYNCS };

struct segment {
    struct file *file;
    uint64_t first_lsn, salt, size;
};

/* What a pass takes up. */
struct backlog {
    struct buffer retired; /* of struct segment, oldest first */
    struct segment live;
    bool live_is_new;
    uint64_t written_lsn;
    uint64_t taken_lsn; /* how far it had been written when the last sync began */
    uint64_t new_bytes; /* since then */
};

/* A sync, from when it takes up the backlog until it has succeeded. */
struct flight {
    bool is_open;
    bool overlaps;
    uint64_t from_lsn, through_lsn; /* It is the first to cover those after `from_lsn`. */
    int64_t since_ms;               /* when the oldest of them was written */
    uint64_t bytes;
};

/* A worker and its sync. The first lane runs the passes, and the others overlap them. */
struct lane {
    struct aof_syncer *syncer;
    struct worker *worker;
    uint64_t ticket;
    struct file *file; /* of an overlapping sync, which closes it */
    struct flight flight;
};

struct aof_syncer {
    struct fs *fs;
    const struct clock *clock;
    const struct scheduler *scheduler;
    struct job wake;
    struct folder_id folder;

    struct aof_head_file head_file; /* once it is open, a pass has it to itself */

    pthread_mutex_t lock; /* guards changes to all below, and is never held across I/O */
    struct lane lanes[LANE_COUNT];
    struct backlog backlog;
    bool head_names_live;
    uint64_t finished_lsn; /* the highest that a successful sync has covered */
    unsigned requested_goals;
    struct aof_sync_state state;
    struct histogram durations;
    _Atomic uint64_t synced_lsn;
    _Atomic bool failed;
    struct error failure;
};

struct aof_syncer *aof_syncer_new(const struct aof_writer_options *options) {
    uint64_t lsn = options->origin.next_lsn - 1;
    struct aof_syncer *s = mem_alloc(sizeof *s);
    *s = (struct aof_syncer){
        .fs = options->fs,
        .clock = options->clock,
        .scheduler = options->scheduler,
        .wake = options->wake,
        .folder = options->folder,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .backlog = {.written_lsn = lsn, .taken_lsn = lsn},
        .finished_lsn = lsn,
        .state = {.head_lsn = lsn, .unsynced_since_ms = INT64_MAX, .waiting_since_ms = INT64_MAX},
        .synced_lsn = lsn,
    };
    for (size_t i = 0; i < LANE_COUNT; i++) s->lanes[i].syncer = s;
    return s;
}

static void submit(struct lane *lane, void (*run)(void *)) {
    const struct aof_syncer *s = lane->syncer;
    if (!lane->worker) lane->worker = worker_start(s->scheduler, "cairn-sync", s->wake);
    lane->ticket = worker_submit(lane->worker, run, lane);
}

static void await_lanes(struct aof_syncer *s) {
    for (size_t i = 0; i < LANE_COUNT; i++)
        if (s->lanes[i].worker) worker_wait(s->lanes[i].worker, s->lanes[i].ticket);
}

static void close_retired(struct backlog *backlog) {
    for (size_t i = 0; i < ARRAY_COUNT(&backlog->retired, struct segment); i++)
        file_close(ARRAY_ITEMS(&backlog->retired, struct segment)[i].file);
    buffer_free(&backlog->retired);
}

void aof_syncer_free(struct aof_syncer *s) {
    for (size_t i = 0; i < LANE_COUNT; i++) worker_stop(s->lanes[i].worker);
    close_retired(&s->backlog);
    file_close(s->backlog.live.file);
    file_close(s->head_file.file);
    mem_free(s);
}

static enum status sync_folder(struct aof_syncer *s, struct error *err) {
    return fs_sync(s->fs, err);
}

static void note_outcome(struct aof_syncer *s, enum status st, const struct error *err) {
    pthread_mutex_lock(&s->lock);
    if (!s->failed) {
        s->state.is_refused = st == STATUS_FULL;
        s->failed = st != STATUS_OK && st != STATUS_FULL;
        if (st != STATUS_OK) s->failure = *err;
    }
    pthread_mutex_unlock(&s->lock);
}

bool aof_syncer_head_is_lost(const struct aof_syncer *s) {
    return s->head_file.file && !file_is_linked(s->head_file.file);
}

enum status aof_syncer_open_head(struct aof_syncer *s, struct error *err) {
    if (s->head_file.file && !aof_syncer_head_is_lost(s)) return STATUS_OK;
    await_lanes(s);
    if (s->failed) return aof_syncer_state(s, &(struct aof_sync_state){0}, err);
    struct aof_head_file opened;
    enum status st = aof_head_open(&opened, s->fs, s->folder, err);
    if (st != STATUS_OK) return st;
    file_close(s->head_file.file);
    s->head_file = opened;
    s->state.head_lsn = 0; /* What it says may be only in the cache. */
    st = sync_folder(s, err);
    note_outcome(s, st, err);
    return st;
}

void aof_syncer_adopt(struct aof_syncer *s, struct file *file,
                      const struct aof_segment_header *header, uint64_t size, uint64_t lsn) {
    pthread_mutex_lock(&s->lock);
    struct backlog *backlog = &s->backlog;
    if (backlog->live.file) *ARRAY_PUSH(&backlog->retired, struct segment) = backlog->live;
    backlog->live = (struct segment){file, header->first_lsn, header->salt, size};
    backlog->live_is_new = true;
    s->head_names_live = false;
    backlog->written_lsn = lsn;
    pthread_mutex_unlock(&s->lock);
}

void aof_syncer_wrote(struct aof_syncer *s, uint64_t size, uint64_t lsn, int64_t now_ms) {
    pthread_mutex_lock(&s->lock);
    s->backlog.new_bytes += size - s->backlog.live.size;
    s->backlog.live.size = size;
    s->backlog.written_lsn = lsn;
    s->state.waiting_since_ms = MIN(s->state.waiting_since_ms, now_ms);
    s->state.unsynced_since_ms = MIN(s->state.unsynced_since_ms, now_ms);
    pthread_mutex_unlock(&s->lock);
}

static enum status write_head(struct aof_syncer *s, struct aof_head head, struct error *err) {
    enum status st = aof_head_write(&s->head_file, &head, err);
    if (st != STATUS_OK) return st;
    pthread_mutex_lock(&s->lock);
    s->state.head_lsn = head.synced_lsn;
    pthread_mutex_unlock(&s->lock);
    return st;
}

/* Nothing in a new segment counts as synced until HEAD names it. Otherwise the loss of that file
 * would look like a rotation that a crash had undone. */
static enum status sync_backlog(struct aof_syncer *s, const struct backlog *backlog,
                                struct error *err) {
    enum status st = STATUS_OK;
    for (size_t i = 0; i < ARRAY_COUNT(&backlog->retired, struct segment) && st == STATUS_OK; i++) {
        const struct segment *old = &ARRAY_ITEMS(&backlog->retired, struct segment)[i];
        file_trim(old->file, old->size);
        st = file_sync(old->file, err);
    }
    if (st == STATUS_OK) st = file_sync(backlog->live.file, err);
    if (st != STATUS_OK || !backlog->live_is_new) return st;

    st = sync_folder(s, err);
    struct aof_head head = {.folder = s->folder,
                            .segment_lsn = backlog->live.first_lsn,
                            .segment_salt = backlog->live.salt,
                            .synced_lsn = backlog->written_lsn};
    if (st == STATUS_OK) st = write_head(s, head, err);
    return st;
}

/* One stall, such as a thread that had to wait for a core, must not decide either average. */
static void note_duration(struct sync_times *times, bool overlaps, int64_t took_us) {
    int64_t usual_us = times->usual_us ? times->usual_us : took_us;
    if (overlaps) {
        times->overlapping_us += (MIN(took_us, 2 * usual_us) - times->overlapping_us) / 32;
        return;
    }
    times->usual_us = usual_us + (MIN(took_us, 8 * usual_us) - usual_us) / 8;
    /* A bad experience fades, so that overlapping is tried again. */
    if (times->overlapping_us) times->overlapping_us -= 1 + times->overlapping_us / 2048;
}

/* With the lock held. A flight that is still open was refused, and now covers more. */
static void begin_flight(struct aof_syncer *s, struct flight *flight) {
    struct backlog *backlog = &s->backlog;
    if (!flight->is_open) {
        *flight =
            (struct flight){.from_lsn = backlog->taken_lsn, .since_ms = s->state.waiting_since_ms};
        for (size_t i = 0; i < LANE_COUNT; i++) flight->overlaps |= s->lanes[i].flight.is_open;
        flight->is_open = true;
    }
    flight->since_ms = MIN(flight->since_ms, s->state.waiting_since_ms);
    flight->through_lsn = backlog->taken_lsn = backlog->written_lsn;
    flight->bytes = backlog->new_bytes;
    backlog->new_bytes = 0;
    s->state.waiting_since_ms = INT64_MAX;
}

/* With the lock held, after a success. */
static void end_flight(struct aof_syncer *s, struct flight *flight, int64_t took_us) {
    if (s->failed) return; /* The other sync's error may have been about these frames. */
    flight->is_open = false;
    s->finished_lsn = MAX(s->finished_lsn, flight->through_lsn);
    s->state.syncs++;
    histogram_add(&s->durations, took_us);
    if (!flight->overlaps) disk_speed_note_sync(&s->state.speed, flight->bytes, took_us);
    if (s->head_names_live) note_duration(&s->state.times, flight->overlaps, took_us);

    uint64_t synced_lsn = s->finished_lsn;
    s->state.unsynced_since_ms = s->state.waiting_since_ms;
    for (size_t i = 0; i < LANE_COUNT; i++) {
        const struct flight *other = &s->lanes[i].flight;
        if (!other->is_open) continue;
        synced_lsn = MIN(synced_lsn, other->from_lsn);
        s->state.unsynced_since_ms = MIN(s->state.unsynced_since_ms, other->since_ms);
    }
    assert(synced_lsn >= s->synced_lsn);
    s->synced_lsn = synced_lsn;
}

static enum status sync_frames(struct aof_syncer *s, struct error *err) {
    struct flight *flight = &s->lanes[0].flight;
    pthread_mutex_lock(&s->lock);
    struct backlog taken = s->backlog;
    bool has_work = taken.live_is_new || taken.written_lsn > taken.taken_lsn;
    if (has_work) begin_flight(s, flight);
    s->backlog.retired = (struct buffer){0};
    s->backlog.live_is_new = false;
    pthread_mutex_unlock(&s->lock);
    if (!has_work) return STATUS_OK;

    int64_t began_us = clock_steady_us(s->clock);
    enum status st = sync_backlog(s, &taken, err);
    int64_t took_us = clock_steady_us(s->clock) - began_us;
    pthread_mutex_lock(&s->lock);
    if (st == STATUS_OK) {
        end_flight(s, flight, took_us);
        s->head_names_live = !s->backlog.live_is_new;
    } else {
        s->backlog.live_is_new |= taken.live_is_new; /* HEAD has yet to name it. */
    }
    pthread_mutex_unlock(&s->lock);
    close_retired(&taken);
    return st;
}

static void run_pass(struct aof_syncer *s, unsigned goals) {
    if (s->failed) return;
    struct error err;
    enum status st = goals & AOF_SYNC_FRAMES ? sync_frames(s, &err) : STATUS_OK;
    if (goals & AOF_SYNC_FRAMES) note_outcome(s, st, &err);
    if (st != STATUS_OK || !(goals & AOF_SYNC_HEAD) || s->synced_lsn <= s->state.head_lsn ||
        s->state.is_refused)
        return;
    struct aof_head head = s->head_file.newest;
    head.synced_lsn = s->synced_lsn;
    st = write_head(s, head, &err);
    if (st != STATUS_FULL) note_outcome(s, st, &err); /* Nothing waits for HEAD to catch up. */
}

static void run_requested_pass(void *context) {
    struct aof_syncer *s = ((struct lane *)context)->syncer;
    pthread_mutex_lock(&s->lock);
    unsigned goals = s->requested_goals;
    s->requested_goals = 0;
    pthread_mutex_unlock(&s->lock);
    run_pass(s, goals);
}

/* At most one pass waits behind the one under way, and starts without the writer's help. */
void aof_syncer_request(struct aof_syncer *s, unsigned goals) {
    pthread_mutex_lock(&s->lock);
    bool is_queued = s->requested_goals != 0;
    s->requested_goals |= goals;
    pthread_mutex_unlock(&s->lock);
    if (!is_queued) submit(&s->lanes[0], run_requested_pass);
}

void aof_syncer_run(struct aof_syncer *s, unsigned goals) {
    await_lanes(s);
    run_pass(s, goals);
}

bool aof_syncer_is_idle(const struct aof_syncer *s) {
    for (const struct lane *lane = s->lanes; lane < s->lanes + LANE_COUNT; lane++)
        if (lane->worker && worker_finished(lane->worker) != lane->ticket) return false;
    return true;
}

static void run_overlapping_sync(void *context) {
    struct lane *lane = context;
    struct aof_syncer *s = lane->syncer;
    struct error err;
    int64_t began_us = clock_steady_us(s->clock);
    enum status st = file_sync(lane->file, &err);
    int64_t took_us = clock_steady_us(s->clock) - began_us;
    file_close(lane->file);
    if (st != STATUS_OK) {
        note_outcome(s, st, &err);
        return;
    }
    pthread_mutex_lock(&s->lock);
    end_flight(s, &lane->flight, took_us);
    pthread_mutex_unlock(&s->lock);
}

/* With the lock held. One on which a sync could start at once, beside the others; or NULL. */
static struct lane *spare_lane(struct aof_syncer *s) {
    if (s->failed || !s->head_names_live) return NULL;
    for (size_t i = 1; i < LANE_COUNT; i++)
        if (!s->lanes[i].flight.is_open) return &s->lanes[i];
    return NULL;
}

bool aof_syncer_overlap(struct aof_syncer *s) {
    pthread_mutex_lock(&s->lock);
    struct lane *lane = spare_lane(s);
    pthread_mutex_unlock(&s->lock);
    if (!lane) return false;
    struct file *live = s->backlog.live.file;
    struct error ignored; /* A pass needs no second opening, and will come in its turn. */
    if (fs_open(s->fs, file_name(live), FILE_UPDATE, &lane->file, &ignored) != STATUS_OK ||
        !file_is_linked(live)) {
        file_close(lane->file);
        return false;
    }
    pthread_mutex_lock(&s->lock);
    begin_flight(s, &lane->flight);
    pthread_mutex_unlock(&s->lock);
    submit(lane, run_overlapping_sync);
    return true;
}

enum status aof_syncer_state(struct aof_syncer *s, struct aof_sync_state *state,
                             struct error *err) {
    pthread_mutex_lock(&s->lock);
    *state = s->state;
    state->synced_lsn = s->synced_lsn;
    state->can_overlap = spare_lane(s) != NULL;
    bool failed = s->failed;
    if (failed || state->is_refused) *err = s->failure;
    pthread_mutex_unlock(&s->lock);
    return failed ? STATUS_IO : STATUS_OK;
}

struct histogram aof_syncer_durations(struct aof_syncer *s) {
    pthread_mutex_lock(&s->lock);
    struct histogram durations = s->durations;
    pthread_mutex_unlock(&s->lock);
    return durations;
}

uint64_t aof_syncer_synced_lsn(const struct aof_syncer *s) {
    return s->synced_lsn;
}
