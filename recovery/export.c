#include "recovery/export.h"

#include <unistd.h>

#include "base/text.h"
#include "recovery/new_folder.h"
#include "recovery/recover.h"
#include "recovery/redis/locate.h"

static enum status write_data(struct redis_export *e, struct file *file, struct error *err) {
    struct rdb_writer *writer = rdb_writer_new(e->engine, e->format);
    struct snapshot *snapshot = snapshot_begin(e->engine);
    struct snapshot_block block = {0};
    struct rdb_input input = {0};
    uint64_t keys_done = 1, bytes_done = 0, key_count = 1 + recovery_count_keys(e->engine);
    enum status st = STATUS_OK;
    rdb_writer_begin(writer, file);
    while (st == STATUS_OK && snapshot_next(snapshot, &block)) {
        rdb_input_set(&input, snapshot, &block);
        st = rdb_writer_add(writer, &input, err);
        bytes_done += block.bytes.size;
        if (!block.value_id) keys_done += block.record_count;
        observer_progress(&e->observer, "writing the dump", bytes_done,
                          (uint64_t)((double)bytes_done / (double)keys_done * (double)key_count));
    }
    if (st == STATUS_OK) st = rdb_writer_finish(writer, &e->summary, err);
    snapshot_end(snapshot);
    rdb_writer_free(writer);
    buffer_free(&block.bytes);
    buffer_free(&input.record);
    return st;
}

/* With `source`, the file is a copy of that. */
static enum status publish(struct redis_export *e, struct file *source, struct fs *fs,
                           const char *name, struct error *err) {
    struct file *file;
    struct buffer draft = {0};
    buffer_printf(&draft, "export-%d.tmp", (int)getpid());
    enum status st = fs_open(fs, buffer_string(&draft), FILE_CREATE, &file, err);
    if (st == STATUS_OK)
        st = source ? file_copy(source, 0, file, 0, e->summary.size_bytes, err)
                    : write_data(e, file, err);
    if (st == STATUS_OK) st = fs_publish(fs, file, name, err);
    if (st != STATUS_OK) fs_discard(fs, buffer_string(&draft));
    file_close(file);
    buffer_free(&draft);
    return st;
}

enum status redis_export_file(struct redis_export *e, struct fs *fs, const char *name,
                              struct error *err) {
    return publish(e, NULL, fs, name, err);
}

static enum status put_file(struct fs *fs, const char *name, struct slice bytes,
                            struct error *err) {
    struct file *file;
    enum status st = fs_open(fs, name, FILE_CREATE, &file, err);
    if (st == STATUS_OK) st = file_write(file, 0, bytes, err);
    if (st == STATUS_OK) st = file_sync(file, err);
    if (st == STATUS_OK) st = fs_sync(fs, err);
    file_close(file);
    return st;
}

static enum status put_manifest(struct fs *fs, const char *aof_name, const char *base_name,
                                struct error *err) {
    struct buffer name = {0}, text = {0};
    buffer_printf(&name, "%s.manifest", aof_name);
    buffer_append(&text, SLICE("file "));
    text_append_word(&text, slice_of(base_name));
    buffer_append(&text, SLICE(" seq 1 type b\n"));
    enum status st = put_file(fs, buffer_string(&name), buffer_slice(&text), err);
    buffer_free(&name);
    buffer_free(&text);
    return st;
}

/* First writes an empty dump and a manifest without its base. Redis refuses to start on either, so
 * an export that is cut short cannot pass for an empty data set. */
enum status redis_export_folder(struct redis_export *e, const char *path, struct redis_names names,
                                struct error *err) {
    names = redis_names_with_defaults(names);
    struct fs *folder = NULL, *aof_folder = NULL;
    struct file *dump = NULL;
    struct buffer aof_path = {0}, base_name = {0};
    buffer_printf(&aof_path, "%s/%s", path, names.appenddirname);
    buffer_printf(&base_name, "%s.1.base.rdb", names.appendfilename);

    enum status st = new_folder_check(path, err);
    if (st == STATUS_OK) st = fs_open_folder(path, FS_FOLDER_CREATE, &folder, err);
    if (st == STATUS_OK) st = put_file(folder, names.dbfilename, SLICE(""), err);
    if (st == STATUS_OK)
        st = fs_open_folder(buffer_string(&aof_path), FS_FOLDER_CREATE, &aof_folder, err);
    if (st == STATUS_OK)
        st = put_manifest(aof_folder, names.appendfilename, buffer_string(&base_name), err);
    if (st == STATUS_OK) st = publish(e, NULL, folder, names.dbfilename, err);
    if (st == STATUS_OK) st = fs_open(folder, names.dbfilename, FILE_READ, &dump, err);
    if (st == STATUS_OK) st = publish(e, dump, aof_folder, buffer_string(&base_name), err);

    file_close(dump);
    fs_close(aof_folder);
    fs_close(folder);
    buffer_free(&aof_path);
    buffer_free(&base_name);
    return error_wrap(err, st, "write %s", path);
}
