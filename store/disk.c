/* The one owner of the disk's state (space.h): it takes the measures, admits or refuses writes,
 * has old files give way, and notices files that have been deleted under the store. */
#include "store/state.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "aof/head.h"
#include "engine/upkeep/eviction.h"

/* Room in the log is asked for this far ahead, so that most writes need not ask. */
#define ADMISSION_STEP (64 * KIB)
/* Kept behind the last write that is admitted, for what it logs beyond its arguments: a script's
 * writes, popped members, evictions, and the commands of clients that it wakes. */
#define HEADROOM (64 * KIB)
#define MOST_BYTES_UNMEASURED (4 * MIB)
#define PAUSED_LOG_BYTES (128 * KIB) /* Reads log too, when they come upon expired keys. */

#define SHORT_OF_ROOM "the disk is short of room"

enum { RECLAIM_INTERVAL_US = 1000000 };

static const char unsaved_reply[] =
    "MISCONF Checkpoints are failing and writes are not logged, so writes are refused until one "
    "succeeds (stop-writes-on-bgsave-error). The server log has the cause.";

/* ---- Files that recovery would need ---- */

static void need_segment(struct disk *d, uint64_t first_lsn) {
    size_t count = ARRAY_COUNT(&d->needed_segments, uint64_t);
    if (first_lsn && (!count || ARRAY_ITEMS(&d->needed_segments, uint64_t)[count - 1] < first_lsn))
        *ARRAY_PUSH(&d->needed_segments, uint64_t) = first_lsn;
}

static void forget_segments_through(struct disk *d, uint64_t lsn) {
    const uint64_t *first = ARRAY_ITEMS(&d->needed_segments, uint64_t);
    size_t covered = 0;
    while (covered < ARRAY_COUNT(&d->needed_segments, uint64_t) && first[covered] <= lsn) covered++;
    if (covered) buffer_drop_front(&d->needed_segments, covered * sizeof *first);
}

static bool lacks_needed_file(struct store *s) {
    const struct checkpoint_info *last = &s->checkpoints.info;
    if (last->exists && fs_lacks(s->fs, checkpoint_name(last->lsn).text)) return true;
    const struct buffer *segments = &s->disk.needed_segments;
    for (size_t i = 0; i < ARRAY_COUNT(segments, uint64_t); i++)
        if (fs_lacks(s->fs, aof_segment_name(ARRAY_ITEMS(segments, uint64_t)[i]).text)) return true;
    return false;
}

void store_disk_look_for_files(struct store *s) {
    struct disk *d = &s->disk;
    bool is_checkpointing = s->checkpoints.task; /* which replaces all but the live files */
    if (!store_keeps_data(s) || (d->files_are_lost && !is_checkpointing)) return;
    need_segment(d, aof_writer_stats(s->log).segment_lsn);
    if (!aof_writer_files_are_lost(s->log) && (is_checkpointing || !lacks_needed_file(s))) return;
    if (!d->files_are_lost)
        observer_log(&s->observer, SEVERITY_WARNING,
                     "Files of %s were deleted or replaced: the data is in memory only until a "
                     "checkpoint is done",
                     fs_path(s->fs));
    d->files_are_lost = true;
    store_checkpoints_give_up(s);
    s->checkpoints.retry_at_us = 0;
}

static bool is_data_file(const char *name) {
    uint64_t lsn;
    return strcmp(name, AOF_HEAD_NAME) == 0 || aof_segment_parse_name(name, &lsn) ||
           checkpoint_parse_name(name, &lsn);
}

/* ---- Old files ---- */

/* History gives way before the room is short, or it would bring on early checkpoints and pauses. */
static struct room_request room_to_free(const struct store *s) {
    const struct disk *d = &s->disk;
    const struct reach *reach = &s->history.reach;
    int64_t ample = (int64_t)space_for_ample(d->checkpoint_bytes);
    int64_t comfortable = ample + (int64_t)d->checkpoint_bytes +
                          4 * MIN(s->settings.auto_aof_rewrite_min_size,
                                  (int64_t)MIN(reach->log_bytes + reach->base_bytes, GIB) / 4);
    struct room_request request = {0};
    if (reach->has_plain_history) request.wanted_bytes = (uint64_t)MAX(comfortable - d->room, 0);
    if (!reach->has_loose_files) return request;
    int64_t writes = d->state == SPACE_WAITING ? 4 * (int64_t)d->largest_write : 0;
    request.needed_bytes = (uint64_t)MAX(ample + writes - d->room, 0);
    if (d->is_refused_room || d->owes_checkpoint_room)
        request.needed_bytes = MAX(request.needed_bytes, d->checkpoint_bytes);
    return request;
}

static void free_room(struct store *s) {
    struct room_request request = room_to_free(s);
    if ((!request.wanted_bytes && !request.needed_bytes) || !store_history_may_retire(s)) return;
    s->disk.owes_checkpoint_room = false;
    store_history_retire(s, request);
}

static bool old_files_can_go(const struct store *s) {
    return s->history.reach.has_loose_files && store_steady_us(s) >= s->history.retry_at_us;
}

/* ---- The state ---- */

static struct space_history history(const struct store *s, uint64_t log_bytes) {
    const struct checkpoints *c = &s->checkpoints;
    return (struct space_history){.checkpoint_bytes = c->info.size_bytes,
                                  .log_bytes = log_bytes - c->last.log_bytes,
                                  .data_bytes_at_cut = c->last.data_bytes,
                                  .data_bytes = eviction_used_memory(s->engine),
                                  .ran_out = s->disk.checkpoint_ran_out};
}

/* With the effects that are not yet written. */
static uint64_t log_bytes_now(const struct store *s) {
    return store_log_bytes(s) + engine_pending_bytes(s->engine);
}

static void measure(struct store *s) {
    struct disk *d = &s->disk;
    struct checkpoints *c = &s->checkpoints;
    struct error ignored;
    if (fs_free_bytes(s->fs, &d->free_bytes, &ignored) != STATUS_OK) d->free_bytes = FS_UNLIMITED;
    d->free_bytes += aof_writer_stats(s->log).reserved_bytes;
    d->measured_at_bytes = log_bytes_now(s);

    struct space_history h = history(s, d->measured_at_bytes);
    d->checkpoint_bytes = space_for_checkpoint(&h);
    d->checkpoint_pays = space_checkpoint_pays(&h);
    d->room = (int64_t)(d->free_bytes - engine_pending_bytes(s->engine) - d->checkpoint_bytes -
                        space_for_deletes(d->checkpoint_bytes));
    if (c->task) { /* whose drafts are using the room that was kept for them */
        d->room -= (int64_t)d->dump_bytes;
        uint64_t grown = d->measured_at_bytes - c->current.log_bytes;
        d->room = MAX(d->room, d->room_at_cut - 2 * (int64_t)grown);
        return;
    }
    bool fits = d->free_bytes >= d->checkpoint_bytes;
    if (fits && !d->checkpoint_fits) c->retry_at_us = 0;
    d->checkpoint_fits = fits;
}

static enum status reserve(struct store *s, size_t size, bool for_deletes, struct error *err) {
    uint64_t kept = HEADROOM + (for_deletes ? 0 : space_for_deletes(s->disk.checkpoint_bytes));
    /* What the log allocates ahead must not come out of the checkpoint's room. */
    uint64_t most_spare = (uint64_t)MAX(s->disk.room - (int64_t)size, 0) / 4;
    return aof_writer_reserve(s->log, engine_pending_bytes(s->engine) + size + kept, most_spare,
                              err);
}

/* The end of a message is the system's own text, such as "Read-only file system". */
static void set_refusal(struct disk *d, const char *cause) {
    const char *reason = strrchr(cause, ':');
    snprintf(d->refusal, sizeof d->refusal, STORE_DISK_REFUSAL "%.80s",
             reason ? reason + 2 : "No space left on device");
}

static void announce(struct store *s, enum space_state state, const char *cause) {
    struct disk *d = &s->disk;
    const char *path = fs_path(s->fs);
    if (state == SPACE_FULL && cause)
        observer_log(&s->observer, SEVERITY_WARNING,
                     "The disk of %s is full or failing (%s): refusing writes until that passes",
                     path, cause);
    else if (state == SPACE_FULL)
        observer_log(&s->observer, SEVERITY_WARNING,
                     "The disk of %s is full, with %" PRIu64 " bytes free of which the next "
                     "checkpoint needs about %" PRIu64 ": refusing writes, except deletes",
                     path, d->free_bytes, d->checkpoint_bytes);
    else if (state == SPACE_LOST)
        observer_log(&s->observer, SEVERITY_WARNING,
                     "Refusing writes until the data is safe in %s again", path);
    else if (state == SPACE_WAITING && !d->files_are_lost)
        observer_log(&s->observer, SEVERITY_WARNING,
                     "The disk is nearly full: writes wait until the checkpoint is done");
    else if (state < SPACE_WAITING && d->state > SPACE_WAITING)
        observer_log(&s->observer, SEVERITY_NOTICE, "The disk has room again: accepting writes");
}

static bool more_room_is_coming(const struct store *s) {
    const struct disk *d = &s->disk;
    bool can_begin = d->checkpoint_pays && store_steady_us(s) >= s->checkpoints.retry_at_us;
    return old_files_can_go(s) || s->history.ticket ||
           (d->checkpoint_fits && (s->checkpoints.task || can_begin));
}

/* The sync after a rotation closes the old segment, whose room is not free before, even if it has
 * been deleted. While writes wait, syncs soon end. */
static bool sync_may_free_room(const struct store *s) {
    return s->disk.state == SPACE_WAITING && aof_writer_stats(s->log).sync_pending;
}

/* Why the log cannot take a small write, or NULL. */
static const char *find_log_trouble(struct store *s, struct error *err) {
    if (s->retry_flush_at_us) return s->flush_error.message;
    /* A checkpoint on a full disk has been given the log's reserve. */
    if (s->disk.state == SPACE_FULL && s->checkpoints.task && s->disk.room < 0) return NULL;
    return reserve(s, ADMISSION_STEP, false, err) == STATUS_OK ? NULL : err->message;
}

static void review(struct store *s, size_t request_bytes) {
    struct disk *d = &s->disk;
    struct error err;
    const char *trouble = find_log_trouble(s, &err);
    bool was_syncing = sync_may_free_room(s); /* It may end just after the measure. */
    measure(s);
    struct space_facts facts = {.room = d->room,
                                .checkpoint_bytes = d->checkpoint_bytes,
                                .request_bytes = MAX(request_bytes, d->largest_write),
                                .is_logging = s->logging,
                                .log_is_refused = trouble != NULL,
                                .more_is_coming = was_syncing || more_room_is_coming(s),
                                .files_are_lost = d->files_are_lost,
                                .mending_failed = d->mending_failed};
    enum space_state state = space_decide(d->state, &facts);
    set_refusal(d, trouble ? trouble : "");
    d->is_refused_room =
        trouble && (strstr(d->refusal, strerror(ENOSPC)) || strstr(d->refusal, strerror(EDQUOT)));
    if (state == d->state) return;
    announce(s, state, trouble);
    if (d->state == SPACE_FULL) s->checkpoints.retry_at_us = 0; /* The cause has passed. */
    d->state = state;
    d->state_since_bytes = d->measured_at_bytes + request_bytes;
    s->engine->pause.for_checkpoint = state == SPACE_WAITING;
}

void store_disk_review(struct store *s) {
    review(s, 0);
}

/* ---- Admission ---- */

/* A byte of log may also add a byte to the next checkpoint. */
static bool room_allows(const struct store *s, size_t size) {
    const struct disk *d = &s->disk;
    uint64_t since = log_bytes_now(s) - MIN(log_bytes_now(s), d->measured_at_bytes) + size;
    return !s->logging || (since <= MOST_BYTES_UNMEASURED && (int64_t)(8 * since) <= d->room);
}

/* Brings one step of the room that is on its way, while everyone waits. */
static bool make_room_now(struct store *s, uint64_t lacking_bytes) {
    struct error ignored; /* Failures are recorded and logged where they arise. */
    if (s->checkpoints.task) return store_checkpoints_complete(s, &ignored) == STATUS_OK;
    if (sync_may_free_room(s)) return store_sync(s, &ignored) == STATUS_OK;
    if (old_files_can_go(s) && store_history_may_retire(s))
        store_history_retire(s, (struct room_request){.needed_bytes = lacking_bytes});
    if (store_history_finish(s, true)) return true;
    return store_checkpoints_run(s, (struct plan){.reason = SHORT_OF_ROOM}, &ignored) == STATUS_OK;
}

/* Writes are paused while there is still room for several of the largest so far. One that is far
 * larger has got past that pause, so it waits here. */
static void await_room(struct store *s, size_t size) {
    struct disk *d = &s->disk;
    if (s->engine->running || d->files_are_lost) return;
    while (d->state == SPACE_WAITING && (int64_t)size > d->room &&
           make_room_now(s, (uint64_t)((int64_t)size - d->room)))
        review(s, size);
}

static const char *find_refusal(struct store *s, size_t size, bool grows, size_t *more) {
    struct disk *d = &s->disk;
    struct error err;
    if (d->state <= SPACE_LOW && room_allows(s, size + ADMISSION_STEP) &&
        reserve(s, size + ADMISSION_STEP, false, &err) == STATUS_OK) {
        *more = ADMISSION_STEP;
        return NULL;
    }
    if (d->state < SPACE_FULL) review(s, size);
    if (grows) await_room(s, size);
    if (d->state == SPACE_LOST) return STORE_DISK_REFUSAL "the data folder's files were lost";
    if (s->retry_flush_at_us) return d->refusal;
    if (grows && (d->state == SPACE_FULL || (s->logging && (int64_t)size > d->room)))
        return d->refusal;
    return reserve(s, size, !grows, &err) == STATUS_OK ? NULL : d->refusal;
}

/* A script or a pop can log far more than it asked for, which shows only at the next admission. */
static void note_last_write(struct store *s) {
    struct disk *d = &s->disk;
    uint64_t now = log_bytes_now(s), expected = d->admitted_at_bytes + ADMISSION_STEP;
    if (now > expected) d->largest_write = MAX(d->largest_write, now - expected);
    d->admitted_at_bytes = now;
}

const char *store_disk_admit(void *store, size_t size, bool grows, size_t *more) {
    struct store *s = store;
    if (s->failure != STATUS_OK) return STORE_DISK_REFUSAL "the store has failed";
    if (!s->log) {
        *more = GIB;
        return NULL;
    }
    note_last_write(s);
    const char *refusal =
        store_checkpoints_refuse_writes(s) ? unsaved_reply : find_refusal(s, size, grows, more);
    s->disk.refused_writes += refusal != NULL;
    if (!refusal) s->disk.largest_write = MAX(s->disk.largest_write, size);
    return refusal;
}

/* ---- Checkpoints ---- */

void store_disk_init(struct store *s) {
    struct disk *d = &s->disk;
    struct error ignored; /* Then only the files that are made from here on are looked for. */
    if (aof_segment_list(s->fs, &d->needed_segments, &ignored) != STATUS_OK)
        d->needed_segments.size = 0;
    d->admitted_at_bytes = log_bytes_now(s);
    forget_segments_through(d, s->checkpoints.info.lsn);
    review(s, 0);
}

const char *store_disk_reason_to_checkpoint(const struct store *s) {
    const struct disk *d = &s->disk;
    const struct checkpoints *c = &s->checkpoints;
    if (d->files_are_lost) return "files were lost";
    if (d->state == SPACE_AMPLE || !s->logging) return NULL;
    /* After deletes, but with rests that leave the machine to others most of the time. */
    bool may_help = d->state == SPACE_FULL && store_log_bytes(s) > c->last.log_bytes &&
                    store_steady_us(s) - c->last.steady_us >
                        1000 * (1000 + 5 * MAX(c->info.last_duration_ms, 0));
    return d->checkpoint_pays || may_help ? SHORT_OF_ROOM : NULL;
}

enum status store_disk_prepare_checkpoint(struct store *s, struct error *err) {
    struct disk *d = &s->disk;
    store_disk_look_for_files(s);
    store_history_finish(s, true);
    enum status st = fs_recreate(s->fs, is_data_file, err);
    if (st != STATUS_OK) return st;
    measure(s);
    d->room_at_cut = d->room;
    d->dump_bytes = 0;
    if (d->state == SPACE_FULL && d->checkpoint_fits) aof_writer_release_reserve(s->log);
    return STATUS_OK;
}

uint64_t store_disk_keep_room_for_dump(struct store *s) {
    struct disk *d = &s->disk;
    uint64_t most_bytes = (uint64_t)MAX(d->room, 0) / 4 * 3; /* The log keeps a share. */
    /* A dump is compressed less than a checkpoint, so the size in memory is the better guess. */
    d->dump_bytes = MIN(most_bytes, eviction_used_memory(s->engine));
    d->room -= (int64_t)d->dump_bytes;
    d->room_at_cut = d->room;
    return most_bytes;
}

void store_disk_note_checkpoint(struct store *s, enum status st) {
    struct disk *d = &s->disk;
    d->checkpoint_ran_out = d->owes_checkpoint_room = st == STATUS_FULL;
    d->mending_failed = d->files_are_lost && st != STATUS_OK;
    if (st == STATUS_OK) {
        d->files_are_lost = false;
        d->largest_write -= d->largest_write / 4;
        forget_segments_through(d, s->checkpoints.info.lsn);
    }
    review(s, 0);
}

bool store_disk_pause_is_ignored(const struct store *s) {
    return s->disk.state == SPACE_WAITING &&
           store_log_bytes(s) > s->disk.state_since_bytes + PAUSED_LOG_BYTES;
}

static void reclaim_job(void *fs) {
    fs_reclaim(fs);
}

static void reclaim_now_and_then(struct store *s) {
    struct disk *d = &s->disk;
    if (s->engine->steady_us < d->reclaim_at_us || s->checkpoints.task ||
        worker_finished(store_checkpointer(s)) < d->reclaim_ticket)
        return;
    d->reclaim_at_us = s->engine->steady_us + RECLAIM_INTERVAL_US;
    d->reclaim_ticket = worker_submit(s->checkpointer, reclaim_job, s->fs);
}

void store_disk_tick(struct store *s) {
    struct disk *d = &s->disk;
    bool is_due = s->engine->steady_us >= d->review_at_us;
    if (is_due) {
        d->review_at_us = s->engine->steady_us + AOF_POLL_MS * 1000;
        store_disk_look_for_files(s);
    }
    if (store_history_finish(s, store_disk_pause_is_ignored(s)) || is_due) review(s, 0);
    free_room(s);
    if (d->state == SPACE_FULL) reclaim_now_and_then(s);
}
