#include "recovery/rescue/backup.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "recovery/checkpoint/writer.h"
#include "recovery/folder.h"
#include "recovery/new_folder.h"
#include "recovery/rescue/file_mirror.h"
#include "recovery/rescue/history.h"
#include "recovery/rescue/log_copy.h"

struct backup {
    struct recovery *source;
    struct fs *to;
    bool is_locked, is_unfinished, is_partial;
    struct backup_progress progress;
    struct aof_reader *reader; /* of the source, at the LSN after the copy's; or NULL */
    struct log_copy log;

    /* The mirror and its outcome are the worker's while there is a ticket. */
    struct worker *worker;
    uint64_t ticket, mirrored_bytes;
    struct file_mirror mirror;
    enum status mirror_status;
    struct error mirror_error;
};

static uint64_t last_of(const struct buffer *lsns) {
    return lsns->size ? ARRAY_ITEMS(lsns, uint64_t)[ARRAY_COUNT(lsns, uint64_t) - 1] : 0;
}

static enum status open_reader(struct backup *b, uint64_t from_lsn, struct error *err) {
    struct aof_reader_options options = {.from_lsn = from_lsn, .folder = b->source->folder};
    aof_reader_close(b->reader);
    return aof_reader_open(b->source->fs, &options, &b->reader, err);
}

/* ---- An earlier backup ---- */

static enum status refuse_target(const struct backup *b, const char *cause, struct error *err) {
    return error_set(err, STATUS_INVALID, "%s %s; name a new or empty folder", fs_path(b->to),
                     cause);
}

/* A frame's checksum is seeded with its segment's salt and its offset, so an equal one is the same
 * frame. Where the source has retired that part of its log, only the LSNs can be compared. */
static enum status check_descent(struct backup *b, struct error *err) {
    const struct aof_frame *last = &b->log.last;
    bool is_covered = last_of(&b->source->checkpoints) >= b->progress.lsn, is_same = is_covered;
    if (last->lsn_count) {
        struct aof_frame frame;
        enum status st = open_reader(b, last->first_lsn, err);
        if (st != STATUS_OK) return st;
        st = aof_reader_next(b->reader, &frame, err);
        if (st != STATUS_OK && st != STATUS_NOT_FOUND && st != STATUS_DAMAGED) return st;
        if (st == STATUS_DAMAGED && !is_covered) return st;
        bool ends_copy = aof_frame_last_lsn(last) == b->progress.lsn;
        if (st == STATUS_OK)
            is_same = frame.payload_checksum == last->payload_checksum && (ends_copy || is_covered);
        if (st != STATUS_OK || !ends_copy) {
            aof_reader_close(b->reader);
            b->reader = NULL;
        }
    }
    if (is_same) return STATUS_OK;
    return refuse_target(b,
                         "has writes that are not in the source's log: it has been served, the "
                         "source was restored, or it is a backup from cairn 0.1",
                         err);
}

static enum status examine_earlier_copy(struct backup *b, uint64_t checkpoint_lsn,
                                        struct error *err) {
    enum status st = log_copy_find_end(&b->log, err);
    if (st != STATUS_OK) return st;
    uint64_t log_lsn = b->log.last.lsn_count ? aof_frame_last_lsn(&b->log.last) : 0;
    b->progress.lsn = b->progress.earlier_lsn = MAX(log_lsn, checkpoint_lsn);
    struct aof_head head;
    if (aof_head_read(b->to, &head, err) == STATUS_OK && head.synced_lsn > b->progress.lsn)
        return refuse_target(b, "is damaged: its log ends early", err);
    st = check_descent(b, err);
    if (b->progress.is_update) return st;
    /* A first backup's checkpoint is ahead of its log, and the history between is still to come. */
    b->progress.lsn = log_lsn;
    aof_reader_close(b->reader);
    b->reader = NULL;
    return st;
}

/* Only reads. */
static enum status examine_target(struct backup *b, struct error *err) {
    struct buffer checkpoints = {0};
    enum status st = folder_list_checkpoints(b->to, &checkpoints, err);
    struct folder_id id = folder_identify(b->to, &checkpoints);
    uint64_t checkpoint_lsn = last_of(&checkpoints);
    buffer_free(&checkpoints);
    bool is_marked = !fs_lacks(b->to, FOLDER_UNFINISHED_NAME);
    b->is_partial = !fs_lacks(b->to, FOLDER_PARTIAL_NAME);
    b->progress.is_update = folder_id_known(id) && !is_marked && !b->is_partial;
    if (st != STATUS_OK) return st;
    if (!folder_id_known(id)) return is_marked ? STATUS_OK : new_folder_check_empty(b->to, err);
    if (!folder_id_equal(id, b->source->folder))
        return refuse_target(b, "is not empty, and is no backup of this folder", err);
    return b->is_locked ? examine_earlier_copy(b, checkpoint_lsn, err) : STATUS_OK;
}

enum status backup_open(struct recovery *r, struct fs *to, struct backup **out, struct error *err) {
    struct backup *b = mem_alloc(sizeof *b);
    enum status st = history_survey(r, err);
    *b = (struct backup){.source = r,
                         .to = to,
                         .log = {.from = r->fs, .to = to, .folder = r->folder},
                         .mirror = {.from = r->fs, .to = to, .folder = r->folder}};
    if (st == STATUS_OK) st = examine_target(b, err); /* before a stranger's folder gets a lock */
    if (st == STATUS_OK) st = fs_lock(to, err);
    b->is_locked = st == STATUS_OK;
    if (st == STATUS_OK) st = examine_target(b, err);
    bool has_data =
        b->progress.is_update || (b->is_partial && fs_lacks(to, FOLDER_UNFINISHED_NAME));
    b->is_unfinished = st == STATUS_OK && !has_data;
    if (b->is_unfinished) st = new_folder_mark(to, FOLDER_UNFINISHED_NAME, err);
    if (st == STATUS_OK) fs_discard(to, CHECKPOINT_DRAFT_NAME);
    if (st == STATUS_OK) st = log_copy_resume(&b->log, err);
    if (st != STATUS_OK) backup_close(b);
    *out = st == STATUS_OK ? b : NULL;
    return st;
}

/* ---- Checkpoints, in the background ---- */

static void mirror_job(void *context) {
    struct backup *b = context;
    b->mirror_status = file_mirror_run(&b->mirror, &b->mirror_error);
}

static void hear_mirror(struct backup *b) {
    struct buffer *warnings = &b->mirror.warnings;
    for (size_t i = 0; i < ARRAY_COUNT(warnings, struct error); i++)
        observer_log(&b->source->observer, SEVERITY_WARNING, "%s",
                     ARRAY_ITEMS(warnings, struct error)[i].message);
    warnings->size = 0;
    b->mirrored_bytes = b->mirror.copied_bytes;
}

static enum status await_mirror(struct backup *b, struct error *err) {
    if (!b->ticket) return STATUS_OK;
    worker_wait(b->worker, b->ticket);
    b->ticket = 0;
    hear_mirror(b);
    if (b->mirror_status != STATUS_OK) *err = b->mirror_error;
    return b->mirror_status;
}

/* HEAD names the last segment, which therefore stays until a checkpoint has made it needless. */
static bool last_segment_is_retired(const struct backup *b) {
    uint64_t first_lsn = b->log.header.first_lsn, newest_lsn = last_of(&b->source->checkpoints);
    return first_lsn && fs_lacks(b->source->fs, aof_segment_name(first_lsn).text) &&
           newest_lsn >= b->progress.lsn && !fs_lacks(b->to, checkpoint_name(newest_lsn).text);
}

static enum status plan_mirror(struct backup *b, struct error *err) {
    enum status st = await_mirror(b, err);
    if (st == STATUS_OK && last_segment_is_retired(b)) st = log_copy_leave_segment(&b->log, err);
    if (st != STATUS_OK) return st;
    return file_mirror_plan(&b->mirror, b->progress.lsn, b->log.header.first_lsn, err);
}

static enum status copy_checkpoint_here(struct backup *b, uint64_t lsn, struct error *err) {
    enum status st = await_mirror(b, err);
    if (st != STATUS_OK) return st;
    b->mirror.observer = b->source->observer;
    st = file_mirror_copy_checkpoint(&b->mirror, lsn, err);
    hear_mirror(b);
    return st;
}

/* ---- A first backup ---- */

static enum status become_partial(struct backup *b, struct error *err) {
    enum status st = new_folder_mark(b->to, FOLDER_PARTIAL_NAME, err);
    if (st != STATUS_OK) return st;
    b->is_partial = true;
    b->is_unfinished = false;
    return new_folder_finish(b->to, err);
}

/* The newest good checkpoint is most of the data, and far less to copy than the history. */
static enum status copy_first_checkpoint(struct backup *b, struct error *err) {
    const struct buffer *lsns = &b->source->checkpoints;
    for (size_t i = ARRAY_COUNT(lsns, uint64_t); i-- > 0;) {
        enum status st = copy_checkpoint_here(b, ARRAY_ITEMS(lsns, uint64_t)[i], err);
        if (st != STATUS_DAMAGED) return st == STATUS_OK ? become_partial(b, err) : st;
    }
    return STATUS_OK;
}

static enum status become_whole(struct backup *b, struct error *err) {
    enum status st = b->is_partial ? fs_remove(b->to, FOLDER_PARTIAL_NAME, err) : STATUS_OK;
    if (st == STATUS_OK)
        st = b->is_unfinished ? new_folder_finish(b->to, err) : fs_sync(b->to, err);
    if (st == STATUS_OK) b->is_unfinished = b->is_partial = false;
    return st;
}

/* ---- The log ---- */

/* Ends with STATUS_NOT_FOUND or STATUS_DAMAGED, as the reader does, if nothing else fails. */
static enum status copy_frames(struct backup *b, struct error *err) {
    enum status st = b->reader ? STATUS_OK : open_reader(b, b->progress.lsn + 1, err);
    while (st == STATUS_OK) {
        struct aof_frame frame;
        st = aof_reader_next(b->reader, &frame, err);
        if (st == STATUS_OK) st = log_copy_add(&b->log, aof_reader_file(b->reader), &frame, err);
        if (st == STATUS_OK && b->is_unfinished && b->log.synced_lsn &&
            !b->source->checkpoints.size)
            st = become_partial(b, err);
        if (st != STATUS_OK) break;
        b->progress.lsn = aof_frame_last_lsn(&frame);
        observer_progress(&b->source->observer, "copying the log", aof_reader_done_bytes(b->reader),
                          aof_reader_total_bytes(b->reader));
    }
    return st;
}

/* A gap is no news if its segment was retired, or if its LSNs were never logged. */
static void warn_of_damage(const struct backup *b, const struct error *cause) {
    const struct aof_stop *stop = b->reader ? aof_reader_stop(b->reader) : NULL;
    if (stop && !fs_lacks(b->source->fs, stop->file.text) &&
        !history_gap(b->source, stop, b->progress.lsn).unlogged)
        observer_log(&b->source->observer, SEVERITY_WARNING, "The history has a gap: %s",
                     cause->message);
}

/* Goes on from the first good checkpoint past the copy's end. STATUS_NOT_FOUND if there is none. */
static enum status cross_gap(struct backup *b, struct error *err) {
    const struct buffer *checkpoints = &b->source->checkpoints;
    for (size_t i = 0; i < ARRAY_COUNT(checkpoints, uint64_t); i++) {
        uint64_t lsn = ARRAY_ITEMS(checkpoints, uint64_t)[i];
        if (lsn <= b->progress.lsn) continue;
        enum status st = copy_checkpoint_here(b, lsn, err);
        if (st == STATUS_OK) b->progress.lsn = lsn;
        if (st != STATUS_DAMAGED) return st;
    }
    return STATUS_NOT_FOUND;
}

static enum status copy_log(struct backup *b, struct error *err) {
    enum status st = folder_list_checkpoints(b->source->fs, &b->source->checkpoints, err);
    if (st == STATUS_OK && b->is_unfinished) st = copy_first_checkpoint(b, err);
    struct error cause;
    enum status end = STATUS_OK;
    while (st == STATUS_OK) {
        end = copy_frames(b, &cause);
        if (end != STATUS_NOT_FOUND && end != STATUS_DAMAGED) break;
        st = log_copy_sync(&b->log, err);
        if (st == STATUS_OK) st = cross_gap(b, err);
        if (st != STATUS_OK) break;
        if (end == STATUS_DAMAGED) warn_of_damage(b, &cause);
        aof_reader_close(b->reader);
        b->reader = NULL;
    }
    if (st != STATUS_OK && st != STATUS_NOT_FOUND) return st;
    if (end != STATUS_NOT_FOUND) {
        *err = cause;
        return end;
    }
    uint64_t needed_lsn = last_of(&b->source->checkpoints);
    if (b->progress.lsn >= needed_lsn) return STATUS_OK;
    return error_set(err, STATUS_DAMAGED, "%s is bad, and the log ends at LSN %" PRIu64,
                     checkpoint_name(needed_lsn).text, b->progress.lsn);
}

static enum status name_full_disk(const struct backup *b, enum status st, struct error *err) {
    return st == STATUS_FULL ? error_wrap(err, st, "write %s: the disk is full", fs_path(b->to))
                             : st;
}

enum status backup_catch_up(struct backup *b, struct error *err) {
    enum status st = copy_log(b, err);
    if (!b->worker)
        b->worker = worker_start(b->source->platform->scheduler, "cairn-backup", (struct job){0});
    if (st == STATUS_OK && worker_finished(b->worker) >= b->ticket) {
        st = plan_mirror(b, err);
        b->mirror.observer = (struct observer){0};
        if (st == STATUS_OK) b->ticket = worker_submit(b->worker, mirror_job, b);
    }
    return name_full_disk(b, st, err);
}

static enum status mirror_here(struct backup *b, struct error *err) {
    enum status st = plan_mirror(b, err);
    if (st != STATUS_OK) return st;
    b->mirror.observer = b->source->observer;
    st = file_mirror_run(&b->mirror, err);
    hear_mirror(b);
    return st;
}

enum status backup_complete(struct backup *b, struct error *err) {
    enum status st = copy_log(b, err);
    if (st == STATUS_OK) st = mirror_here(b, err);
    if (st == STATUS_OK && last_segment_is_retired(b)) st = mirror_here(b, err);
    if (st == STATUS_OK && (b->is_unfinished || b->is_partial)) st = become_whole(b, err);
    return name_full_disk(b, st, err);
}

struct backup_progress backup_progress(const struct backup *b) {
    struct backup_progress progress = b->progress;
    progress.copied_bytes = b->log.copied_bytes + b->mirrored_bytes;
    return progress;
}

void backup_close(struct backup *b) {
    if (!b) return;
    worker_stop(b->worker);
    aof_reader_close(b->reader);
    log_copy_close(&b->log);
    file_mirror_free(&b->mirror);
    if (b->is_unfinished) new_folder_abandon(b->to);
    if (b->is_locked) fs_discard(b->to, "LOCK");
    mem_free(b);
}
