#include "recovery/rescue/backup.h"

#include <inttypes.h>

#include "aof/writer.h"
#include "recovery/checkpoint/reader.h"
#include "recovery/folder.h"
#include "recovery/new_folder.h"
#include "recovery/rescue/history.h"

#define COPY_STEP_BYTES MIB

static enum status copy_file(const struct recovery *r, const struct checkpoint *from, struct fs *fs,
                             struct error *err) {
    struct file *to;
    enum status st = fs_open(fs, file_name(from->file), FILE_CREATE, &to, err);
    for (uint64_t at = 0; st == STATUS_OK && at < from->size_bytes; at += COPY_STEP_BYTES) {
        observer_progress(&r->observer, "copying the checkpoint", at, from->size_bytes);
        st = file_copy(from->file, at, to, at, MIN(COPY_STEP_BYTES, from->size_bytes - at), err);
        if (st == STATUS_OK) st = file_pace(to, COPY_STEP_BYTES, err);
    }
    if (st == STATUS_OK) st = file_sync(to, err);
    file_close(to);
    return st;
}

static enum status copy_checkpoint(const struct recovery *r, struct fs *fs, struct backup *b,
                                   struct error *err) {
    struct parallel parallel = parallel_all_cores(r->platform, r->observer);
    for (size_t i = ARRAY_COUNT(&r->checkpoints, uint64_t); i-- > 0;) {
        uint64_t lsn = ARRAY_ITEMS(&r->checkpoints, uint64_t)[i];
        struct checkpoint *c;
        enum status st = checkpoint_open(r->fs, checkpoint_name(lsn).text, &parallel, &c, err);
        if (st == STATUS_DAMAGED) {
            observer_log(&r->observer, SEVERITY_WARNING, "Passing over a checkpoint: %s",
                         err->message);
            continue;
        }
        if (st != STATUS_OK) return st;
        *b = (struct backup){
            .has_checkpoint = true, .checkpoint_lsn = lsn, .lsn = lsn, .size_bytes = c->size_bytes};
        st = copy_file(r, c, fs, err);
        checkpoint_close(c);
        return st;
    }
    return STATUS_OK;
}

static enum status copy_frames(const struct recovery *r, struct aof_reader *from,
                               struct aof_writer *to, struct backup *b, struct error *err) {
    for (;;) {
        struct aof_frame frame;
        enum status st = aof_reader_next(from, &frame, err);
        if (st == STATUS_NOT_FOUND) return STATUS_OK;
        if (st == STATUS_OK && frame.first_lsn != b->lsn + 1)
            st = error_set(err, STATUS_DAMAGED, "the log does not continue the checkpoint");
        if (st == STATUS_OK) st = aof_writer_append(to, &frame, false, err);
        if (st != STATUS_OK) return st;
        b->lsn = aof_frame_last_lsn(&frame);
        observer_progress(&r->observer, "copying the log", aof_reader_done_bytes(from),
                          aof_reader_total_bytes(from));
    }
}

static enum status copy_log(const struct recovery *r, struct fs *fs, struct backup *b,
                            struct error *err) {
    struct aof_reader_options reading = {.from_lsn = b->lsn + 1, .folder = r->folder};
    struct aof_writer_options writing = {.fs = fs,
                                         .clock = r->platform->clock,
                                         .scheduler = r->platform->scheduler,
                                         .folder = r->folder,
                                         .origin = {.next_lsn = b->lsn + 1},
                                         .seed = platform_seed(r->platform),
                                         .policy = AOF_NO};
    struct aof_reader *from;
    struct aof_writer *to = NULL;
    enum status st = aof_reader_open(r->fs, &reading, &from, err);
    if (st == STATUS_OK) st = aof_writer_open(&writing, &to, err);
    if (st == STATUS_OK) st = copy_frames(r, from, to, b, err);
    if (st == STATUS_OK) st = aof_writer_finish(to, err);
    if (st == STATUS_OK) b->size_bytes += aof_writer_stats(to).written_bytes;
    aof_writer_close(to);
    aof_reader_close(from);
    return st;
}

static enum status read_back(const struct recovery *r, struct fs *fs, const struct backup *b,
                             struct error *err) {
    struct parallel parallel = parallel_all_cores(r->platform, r->observer);
    struct checkpoint *c = NULL;
    enum status st =
        b->has_checkpoint
            ? checkpoint_open(fs, checkpoint_name(b->checkpoint_lsn).text, &parallel, &c, err)
            : STATUS_OK;
    checkpoint_close(c);
    struct recovery copy = {.fs = fs, .observer = r->observer, .folder = r->folder};
    struct history log = {.from_lsn = b->checkpoint_lsn + 1};
    if (st == STATUS_OK) st = history_read(&copy, &log, err);
    if (st == STATUS_OK && (log.gaps.size || MAX(log.last_lsn, b->checkpoint_lsn) != b->lsn))
        st = error_set(err, STATUS_DAMAGED, "the log is not as it was written");
    history_free(&log);
    return error_wrap(err, st == STATUS_DAMAGED ? STATUS_IO : st, "verify the copy");
}

enum status backup_run(struct recovery *r, const char *path, struct backup *b, struct error *err) {
    *b = (struct backup){0};
    struct fs *fs = NULL;
    enum status st = history_survey(r, err);
    if (st == STATUS_OK) st = new_folder_begin(path, &fs, err);
    if (st == STATUS_OK) st = copy_checkpoint(r, fs, b, err);
    if (st == STATUS_OK) st = copy_log(r, fs, b, err);
    uint64_t needed_lsn = history_last_lsn(r, &(struct history){0});
    if (st == STATUS_OK && b->lsn < needed_lsn)
        st = error_set(err, STATUS_DAMAGED, "%s is bad, and the log ends at LSN %" PRIu64,
                       checkpoint_name(needed_lsn).text, b->lsn);
    if (st == STATUS_OK) st = read_back(r, fs, b, err);
    if (st == STATUS_FULL) error_wrap(err, st, "write %s: the disk is full", path);
    return new_folder_end(fs, st, err);
}
