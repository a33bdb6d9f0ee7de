#include "recovery/rescue/file_mirror.h"

#include "recovery/checkpoint/trailer.h"
#include "recovery/checkpoint/writer.h"
#include "recovery/stretch.h"

#define COPY_STEP_BYTES MIB

static bool is_known_bad(const struct file_mirror *m, uint64_t lsn) {
    for (size_t i = 0; i < ARRAY_COUNT(&m->bad_lsns, uint64_t); i++)
        if (ARRAY_ITEMS(&m->bad_lsns, uint64_t)[i] == lsn) return true;
    return false;
}

/* ---- Checkpoints ---- */

static enum status verify(const struct file_mirror *m, struct file *file, uint64_t lsn,
                          struct error *err) {
    struct checkpoint_label label;
    enum status st = trailer_verify(file, &parallel_one_thread, &label, err);
    if (st == STATUS_OK && !folder_id_equal(label.folder, m->folder))
        return error_set(err, STATUS_DAMAGED, "%s belongs to another data folder", file_name(file));
    if (st != STATUS_OK || label.lsn == lsn) return st;
    return error_set(err, STATUS_DAMAGED, "%s: it was renamed", file_name(file));
}

static enum status copy_bytes(struct file_mirror *m, struct file *from, struct file *to,
                              struct error *err) {
    uint64_t size;
    enum status st = file_size(from, &size, err);
    for (uint64_t at = 0; st == STATUS_OK && at < size; at += COPY_STEP_BYTES) {
        uint64_t step = MIN(COPY_STEP_BYTES, size - at);
        observer_progress(&m->observer, "copying a checkpoint", at, size);
        st = file_copy(from, at, to, at, step, err);
        if (st == STATUS_OK) st = file_pace(to, step, err);
        m->copied_bytes += step;
    }
    return st;
}

/* A good copy proves a good source, so that is verified only to lay the blame. */
static enum status blame(struct file_mirror *m, struct file *from, uint64_t lsn,
                         struct error *err) {
    enum status st = verify(m, from, lsn, err);
    if (st == STATUS_OK)
        return error_set(err, STATUS_IO, "%s does not read back as it was written",
                         file_name(from));
    if (st != STATUS_DAMAGED) return st;
    *ARRAY_PUSH(&m->bad_lsns, uint64_t) = lsn;
    error_set(ARRAY_PUSH(&m->warnings, struct error), st, "Passing over a checkpoint: %s",
              err->message);
    return st;
}

static enum status copy_checkpoint(struct file_mirror *m, struct file *from, struct error *err) {
    uint64_t lsn = 0;
    if (!checkpoint_parse_name(file_name(from), &lsn) || is_known_bad(m, lsn))
        return error_set(err, STATUS_DAMAGED, "%s is bad", file_name(from));
    struct file *to;
    enum status st = fs_open(m->to, CHECKPOINT_DRAFT_NAME, FILE_CREATE, &to, err);
    if (st == STATUS_OK) st = copy_bytes(m, from, to, err);
    if (st == STATUS_OK) st = verify(m, to, lsn, err);
    if (st == STATUS_DAMAGED) st = blame(m, from, lsn, err);
    if (st == STATUS_OK) st = fs_publish(m->to, to, file_name(from), err);
    file_close(to);
    if (st != STATUS_OK) fs_discard(m->to, CHECKPOINT_DRAFT_NAME);
    return st;
}

enum status file_mirror_copy_checkpoint(struct file_mirror *m, uint64_t lsn, struct error *err) {
    if (!fs_lacks(m->to, checkpoint_name(lsn).text)) return STATUS_OK;
    struct file *from;
    enum status st = fs_open(m->from, checkpoint_name(lsn).text, FILE_READ, &from, err);
    if (st == STATUS_OK) st = copy_checkpoint(m, from, err);
    file_close(from);
    return st;
}

/* ---- The plan ---- */

static void forget_plan(struct file_mirror *m) {
    for (size_t i = 0; i < ARRAY_COUNT(&m->checkpoints, struct file *); i++)
        file_close(ARRAY_ITEMS(&m->checkpoints, struct file *)[i]);
    m->checkpoints.size = m->marks.size = m->retired.size = 0;
    m->newest_lsn = 0;
}

static enum status plan_copy(struct file_mirror *m, const char *name, uint64_t reached_lsn,
                             struct error *err) {
    uint64_t lsn;
    if (flush_mark_parse_name(name, &lsn) && fs_lacks(m->to, name))
        *ARRAY_PUSH(&m->marks, uint64_t) = lsn;
    if (!checkpoint_parse_name(name, &lsn)) return STATUS_OK;
    m->newest_lsn = lsn;
    if (lsn > reached_lsn || is_known_bad(m, lsn) || !fs_lacks(m->to, name)) return STATUS_OK;
    struct file **file = ARRAY_PUSH(&m->checkpoints, struct file *);
    return fs_open(m->from, name, FILE_READ, file, err);
}

static bool is_retired(const struct file_mirror *m, const char *name, uint64_t live_segment_lsn) {
    uint64_t lsn;
    bool is_mirrored = aof_segment_parse_name(name, &lsn)
                           ? lsn <= m->newest_lsn && lsn != live_segment_lsn
                           : checkpoint_parse_name(name, &lsn) || flush_mark_parse_name(name, &lsn);
    return is_mirrored && fs_lacks(m->from, name);
}

enum status file_mirror_plan(struct file_mirror *m, uint64_t lsn, uint64_t live_segment_lsn,
                             struct error *err) {
    struct buffer names = {0};
    forget_plan(m);
    enum status st = fs_list(m->from, &names, err);
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&names, struct fs_name); i++)
        st = plan_copy(m, ARRAY_ITEMS(&names, struct fs_name)[i].text, lsn, err);
    if (st == STATUS_OK) st = fs_list(m->to, &names, err);
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&names, struct fs_name); i++) {
        const struct fs_name *name = &ARRAY_ITEMS(&names, struct fs_name)[i];
        if (is_retired(m, name->text, live_segment_lsn))
            *ARRAY_PUSH(&m->retired, struct fs_name) = *name;
    }
    buffer_free(&names);
    return st;
}

/* Nothing goes until the copy has the checkpoint that lets the source do without it. */
static enum status remove_retired(const struct file_mirror *m, struct error *err) {
    if (m->retired.size == 0 || fs_lacks(m->to, checkpoint_name(m->newest_lsn).text))
        return STATUS_OK;
    enum status st = STATUS_OK;
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&m->retired, struct fs_name); i++)
        st = fs_remove(m->to, ARRAY_ITEMS(&m->retired, struct fs_name)[i].text, err);
    return st == STATUS_OK ? fs_sync(m->to, err) : st;
}

enum status file_mirror_run(struct file_mirror *m, struct error *err) {
    enum status st = STATUS_OK;
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&m->marks, uint64_t); i++)
        st = flush_mark_create(m->to, ARRAY_ITEMS(&m->marks, uint64_t)[i], err);
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&m->checkpoints, struct file *); i++) {
        st = copy_checkpoint(m, ARRAY_ITEMS(&m->checkpoints, struct file *)[i], err);
        if (st == STATUS_DAMAGED) st = STATUS_OK;
    }
    if (st == STATUS_OK) st = remove_retired(m, err);
    forget_plan(m);
    return st;
}

void file_mirror_free(struct file_mirror *m) {
    forget_plan(m);
    buffer_free(&m->bad_lsns);
    buffer_free(&m->warnings);
    buffer_free(&m->checkpoints);
    buffer_free(&m->marks);
    buffer_free(&m->retired);
}
