#include "recovery/role/replace.h"

#include <inttypes.h>
#include <stdio.h>

#include "aof/head.h"
#include "aof/reader.h"
#include "recovery/checkpoint/reader.h"
#include "recovery/checkpoint/trailer.h"
#include "recovery/stretch.h"

#define ASIDE_DRAFT_NAME "dropped.tmp"

/* ---- Keeping dropped writes ---- */

/* The copy has the salt of nobody else, and its name tells two forks at one LSN apart. */
static enum status copy_frames(struct aof_reader *log, struct aof_frame *frame, struct file *to,
                               struct fs_name *name, struct error *err) {
    struct aof_segment_header header = {.folder = aof_reader_folder(log),
                                        .first_lsn = frame->first_lsn,
                                        .salt = frame->payload_checksum | 1};
    snprintf(name->text, sizeof name->text, "dropped-%020" PRIu64 "-%" PRId64 ".aof",
             frame->first_lsn, frame->time_ms);
    uint8_t bytes[MAX((int)AOF_SEGMENT_HEADER_SIZE, (int)AOF_FRAME_HEADER_SIZE)];
    aof_segment_encode(&header, bytes);
    enum status st = file_write(to, 0, slice_make(bytes, AOF_SEGMENT_HEADER_SIZE), err);
    for (uint64_t offset = AOF_SEGMENT_HEADER_SIZE; st == STATUS_OK;) {
        frame->offset = offset;
        struct slice stored = aof_frame_encode(frame, header.salt, NULL, bytes);
        st = file_write_pair(to, offset, slice_make(bytes, AOF_FRAME_HEADER_SIZE), stored, err);
        offset = aof_frame_end(frame);
        if (st == STATUS_OK) st = aof_reader_next(log, frame, err);
    }
    return st == STATUS_NOT_FOUND || st == STATUS_DAMAGED ? STATUS_OK : st;
}

/* Where the log no longer reaches back to `lsn`, it is read from its start. */
static enum status read_first_after(struct fs *fs, uint64_t lsn, struct aof_reader **log,
                                    struct aof_frame *frame, struct error *err) {
    enum status st =
        aof_reader_open(fs, &(struct aof_reader_options){.from_lsn = lsn + 1}, log, err);
    if (st == STATUS_OK) st = aof_reader_next(*log, frame, err);
    while (st == STATUS_DAMAGED && *log && (st = aof_reader_skip_damage(*log, err)) == STATUS_OK)
        st = aof_reader_next(*log, frame, err);
    return st;
}

enum status replace_keep_aside(struct fs *fs, uint64_t lsn, struct fs_name *name,
                               struct error *err) {
    struct aof_reader *log = NULL;
    struct file *draft = NULL;
    struct aof_frame frame;
    *name = (struct fs_name){0};
    enum status st = read_first_after(fs, lsn, &log, &frame, err);
    bool has_any = st == STATUS_OK;
    if (has_any) st = fs_open(fs, ASIDE_DRAFT_NAME, FILE_CREATE, &draft, err);
    if (st == STATUS_OK) st = copy_frames(log, &frame, draft, name, err);
    if (st == STATUS_OK) st = fs_publish(fs, draft, name->text, err);
    if (st != STATUS_OK) fs_discard(fs, ASIDE_DRAFT_NAME);
    file_close(draft);
    aof_reader_close(log);
    if (!has_any && st == STATUS_NOT_FOUND) return STATUS_OK;
    return error_wrap(err, st, "keep the writes after LSN %" PRIu64 " aside", lsn);
}

/* ---- Cutting back ---- */

static enum status remove_all_from(struct fs *fs, uint64_t lsn, uint64_t segment_lsn,
                                   struct error *err) {
    enum status st = fs_remove_numbered(fs, flush_mark_parse_name, flush_mark_name, lsn, err);
    if (st == STATUS_OK)
        st = fs_remove_numbered(fs, checkpoint_parse_name, checkpoint_name, lsn, err);
    if (st != STATUS_OK) return st;
    return fs_remove_numbered(fs, aof_segment_parse_name, aof_segment_name, segment_lsn, err);
}

static enum status find_base(struct fs *fs, uint64_t lsn, uint64_t *base_lsn, struct error *err) {
    struct buffer list = {0};
    enum status st = fs_list_numbered(fs, checkpoint_parse_name, &list, err);
    *base_lsn = 0;
    for (size_t i = 0; i < ARRAY_COUNT(&list, uint64_t); i++)
        if (ARRAY_ITEMS(&list, uint64_t)[i] <= lsn) *base_lsn = ARRAY_ITEMS(&list, uint64_t)[i];
    buffer_free(&list);
    if (st != STATUS_OK || *base_lsn == 0) return st;
    struct file *file;
    struct checkpoint_label label;
    st = fs_open(fs, checkpoint_name(*base_lsn).text, FILE_READ, &file, err);
    if (st == STATUS_OK) st = trailer_verify(file, &parallel_one_thread, &label, err);
    file_close(file);
    return st;
}

/* The place of the frame that starts just after `lsn`. */
struct cut_point {
    struct folder_id folder;
    uint64_t segment_lsn, offset;
};

static enum status find_cut(struct fs *fs, uint64_t from_lsn, uint64_t lsn, struct cut_point *cut,
                            struct error *err) {
    struct aof_reader *log;
    struct aof_frame frame = {0};
    enum status st =
        aof_reader_open(fs, &(struct aof_reader_options){.from_lsn = from_lsn}, &log, err);
    while (st == STATUS_OK && frame.first_lsn <= lsn) st = aof_reader_next(log, &frame, err);
    if (st == STATUS_OK && (frame.first_lsn != lsn + 1 ||
                            !aof_segment_parse_name(aof_reader_file(log), &cut->segment_lsn)))
        st = error_set(err, STATUS_NOT_FOUND, "no frame ends there");
    if (st == STATUS_OK) cut->folder = aof_reader_folder(log);
    cut->offset = frame.offset;
    aof_reader_close(log);
    return st;
}

enum status replace_check_cut(struct fs *fs, uint64_t lsn, struct error *err) {
    uint64_t base_lsn;
    struct cut_point cut;
    enum status st = find_base(fs, lsn, &base_lsn, err);
    if (st == STATUS_OK) st = find_cut(fs, base_lsn + 1, lsn, &cut, err);
    return error_wrap(err, st, "cannot go back to LSN %" PRIu64, lsn);
}

/* HEAD must not vouch for what is about to go. */
static enum status lower_head(struct fs *fs, struct folder_id folder, uint64_t lsn,
                              struct error *err) {
    struct aof_head_file head = {0};
    struct aof_head lower = {.folder = folder, .synced_lsn = lsn};
    enum status st = aof_head_open(&head, fs, folder, err);
    for (int slot = 0; slot < 2 && st == STATUS_OK; slot++) st = aof_head_write(&head, &lower, err);
    file_close(head.file);
    return st;
}

enum status replace_cut_back(struct fs *fs, uint64_t lsn, struct error *err) {
    struct cut_point cut = {0};
    struct file *file = NULL;
    enum status st = find_cut(fs, lsn + 1, lsn, &cut, err);
    if (st == STATUS_OK) st = lower_head(fs, cut.folder, lsn, err);
    if (st == STATUS_OK) st = remove_all_from(fs, lsn + 1, cut.segment_lsn + 1, err);
    if (st == STATUS_OK)
        st = fs_open(fs, aof_segment_name(cut.segment_lsn).text, FILE_UPDATE, &file, err);
    if (st == STATUS_OK) st = file_truncate(file, cut.offset, err);
    if (st == STATUS_OK) st = file_sync(file, err);
    file_close(file);
    return error_wrap(err, st, "go back to LSN %" PRIu64, lsn);
}

/* ---- Installing ---- */

static enum status check_fit(const struct manifest *m, uint64_t least_lsn, int64_t database_count,
                             struct error *err) {
    size_t count = ARRAY_COUNT(&m->databases, struct manifest_database);
    uint32_t last =
        count ? ARRAY_ITEMS(&m->databases, struct manifest_database)[count - 1].index : 0;
    if (last >= database_count)
        return error_set(err, STATUS_INVALID,
                         "it has keys in database %" PRIu32 ", so `databases` must be above that",
                         last);
    if (m->label.lsn >= least_lsn) return STATUS_OK;
    return error_set(err, STATUS_DAMAGED, "it ends before LSN %" PRIu64, least_lsn);
}

enum status replace_check_incoming(struct fs *fs, uint64_t least_lsn, int64_t database_count,
                                   const struct parallel *parallel, struct error *err) {
    struct file *file;
    struct checkpoint *c = NULL;
    enum status st = fs_open(fs, INCOMING_NAME, FILE_UPDATE, &file, err);
    if (st == STATUS_OK) st = file_sync(file, err);
    file_close(file);
    if (st == STATUS_OK) st = fs_sync(fs, err);
    if (st == STATUS_OK) st = checkpoint_open(fs, INCOMING_NAME, parallel, &c, err);
    if (st == STATUS_OK) st = check_fit(&c->manifest, least_lsn, database_count, err);
    checkpoint_close(c);
    return error_wrap(err, st, "the primary's checkpoint");
}

static enum status install(struct fs *fs, struct error *err) {
    struct file *file;
    struct checkpoint_label label;
    enum status st = fs_open(fs, INCOMING_NAME, FILE_READ, &file, err);
    if (st == STATUS_NOT_FOUND) return STATUS_OK; /* It has its name already. */
    if (st == STATUS_OK) st = trailer_read_label(file, &label, err);
    file_close(file);
    if (st == STATUS_OK) st = remove_all_from(fs, 0, 0, err);
    if (st == STATUS_OK && !fs_lacks(fs, AOF_HEAD_NAME)) st = fs_remove(fs, AOF_HEAD_NAME, err);
    if (st == STATUS_OK) st = fs_sync(fs, err);
    return st == STATUS_OK ? fs_rename(fs, INCOMING_NAME, checkpoint_name(label.lsn).text, err)
                           : st;
}

enum status replace_finish(struct fs *fs, struct role *role, struct error *err) {
    /* After a kill, the role file that was read may not be durable yet. */
    enum status st = fs_sync(fs, err);
    if (st == STATUS_OK && role->is_installing) {
        role->is_installing = false;
        st = install(fs, err);
        if (st == STATUS_OK) st = fs_sync(fs, err);
        if (st == STATUS_OK) st = role_save(fs, role, err);
        if (st == STATUS_OK) st = fs_sync(fs, err);
    }
    if (st != STATUS_OK) return error_wrap(err, st, "install the primary's checkpoint");
    fs_discard(fs, INCOMING_NAME);
    fs_discard(fs, INCOMING_RDB_NAME);
    fs_discard(fs, ASIDE_DRAFT_NAME);
    return STATUS_OK;
}
