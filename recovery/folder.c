#include "recovery/folder.h"

#include "aof/reader.h"
#include "recovery/checkpoint/trailer.h"
#include "recovery/redis/locate.h"

enum status folder_list_checkpoints(struct fs *fs, struct buffer *lsns, struct error *err) {
    return fs_list_numbered(fs, checkpoint_parse_name, lsns, err);
}

static enum status inspect(struct fs *fs, uint64_t lsn, bool whole, struct checkpoint_label *label,
                           struct error *err) {
    struct file *file;
    enum status st = fs_open(fs, checkpoint_name(lsn).text, FILE_READ, &file, err);
    if (st == STATUS_OK)
        st = whole ? trailer_verify(file, &parallel_one_thread, label, err)
                   : trailer_read_label(file, label, err);
    file_close(file);
    return st;
}

static enum status read_label(struct fs *fs, uint64_t lsn, struct checkpoint_label *label,
                              struct error *err) {
    return inspect(fs, lsn, false, label, err);
}

/* What cannot be read here is reported by whoever goes on to need it. */
struct folder_id folder_identify(struct fs *fs, const struct buffer *checkpoint_lsns) {
    struct folder_id id = {0};
    struct error ignored;
    struct aof_reader *log;
    struct aof_reader_options options = {.ignore_foreign = true};
    if (aof_reader_open(fs, &options, &log, &ignored) == STATUS_OK) id = aof_reader_folder(log);
    aof_reader_close(log);
    const uint64_t *lsns = ARRAY_ITEMS(checkpoint_lsns, uint64_t);
    for (size_t i = 0; i < ARRAY_COUNT(checkpoint_lsns, uint64_t) && !folder_id_known(id); i++) {
        struct checkpoint_label label;
        if (read_label(fs, lsns[i], &label, &ignored) == STATUS_OK) id = label.folder;
    }
    return id;
}

bool folder_checkpoint_is_foreign(struct fs *fs, uint64_t lsn, struct folder_id id) {
    struct checkpoint_label label;
    struct error ignored;
    return read_label(fs, lsn, &label, &ignored) == STATUS_OK && !folder_id_equal(label.folder, id);
}

enum status folder_refuse_foreign(struct fs *fs, const struct buffer *checkpoint_lsns,
                                  struct folder_id id, struct error *err) {
    const uint64_t *lsns = ARRAY_ITEMS(checkpoint_lsns, uint64_t);
    for (size_t i = 0; i < ARRAY_COUNT(checkpoint_lsns, uint64_t); i++)
        if (folder_checkpoint_is_foreign(fs, lsns[i], id))
            return error_set(err, STATUS_DAMAGED,
                             "%s belongs to another data folder than the other files; move it out",
                             checkpoint_name(lsns[i]).text);
    return STATUS_OK;
}

enum status folder_refuse_redis_files(struct fs *fs, struct error *err) {
    struct buffer names = {0};
    enum status st = fs_list(fs, &names, err);
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&names, struct fs_name); i++) {
        const char *name = ARRAY_ITEMS(&names, struct fs_name)[i].text;
        if (redis_file_is_likely(fs, name))
            st = error_set(
                err, STATUS_INVALID,
                "%s looks like Redis's data. cairn-server takes that over if `dbfilename`, "
                "`appendfilename` or `appenddirname` names it, and so does 'cairn-recover import'",
                name);
    }
    buffer_free(&names);
    return st;
}

enum status folder_refuse_unfinished(struct fs *fs, struct error *err) {
    struct file *marker;
    enum status st = fs_open(fs, FOLDER_UNFINISHED_NAME, FILE_READ, &marker, err);
    file_close(marker);
    if (st != STATUS_OK) return st == STATUS_NOT_FOUND ? STATUS_OK : st;
    return error_set(err, STATUS_INVALID,
                     "the folder has a file " FOLDER_UNFINISHED_NAME
                     ": cairn-recover did not finish writing it, so run that command again; "
                     "unless that is backup, delete the folder first");
}

enum status folder_set_aside(struct fs *fs, uint64_t lsn, struct error *err) {
    struct fs_name name = checkpoint_name(lsn);
    struct buffer aside = {0};
    buffer_printf(&aside, "%s.bad", name.text);
    enum status st = fs_rename(fs, name.text, buffer_string(&aside), err);
    buffer_free(&aside);
    return st;
}

enum status folder_verify_checkpoint(struct fs *fs, uint64_t lsn, struct error *err) {
    struct checkpoint_label label;
    return inspect(fs, lsn, true, &label, err);
}

int64_t folder_checkpoint_written_ms(struct fs *fs, uint64_t lsn) {
    struct file *file;
    struct error ignored;
    enum status st = fs_open(fs, checkpoint_name(lsn).text, FILE_READ, &file, &ignored);
    int64_t time_ms = st == STATUS_OK ? file_modified_ns(file) / 1000000 : 0;
    file_close(file);
    return time_ms;
}
