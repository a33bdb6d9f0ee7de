#include "aof/fs.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "aof/fs_driver.h"
#include "base/alloc.h"

static enum status outcome(int code, const char *verb, const char *name, struct error *err) {
    return code ? error_from_errno(err, code, "%s %s", verb, name) : STATUS_OK;
}

/* Whatever the system's reason, a failed sync must not look like something to try again. */
static enum status sync_outcome(int code, const char *name, struct error *err) {
    return outcome(code, "sync", name, err) == STATUS_OK ? STATUS_OK : STATUS_IO;
}

struct fs_name fs_name_of(const char *text) {
    struct fs_name name = {0};
    slice_copy((uint8_t *)name.text, slice_prefix(slice_of(text), FS_NAME_SIZE - 1));
    return name;
}

void fs_close(struct fs *fs) {
    if (fs) fs->driver->close_folder(fs);
}

const char *fs_path(const struct fs *fs) {
    return fs->path;
}

enum status fs_lock(struct fs *fs, struct error *err) {
    int code = fs->driver->lock(fs);
    if (code == EWOULDBLOCK)
        return error_set(err, STATUS_BUSY, "%s is in use by another process", fs->path);
    return outcome(code, "lock", fs->path, err);
}

enum status fs_recreate(struct fs *fs, bool (*is_data)(const char *name), struct error *err) {
    int code = fs->driver->recreate ? fs->driver->recreate(fs, is_data) : 0;
    if (code == EWOULDBLOCK || code == ENOTEMPTY)
        return error_set(err, STATUS_IO, "%s was replaced by another data folder; move that away",
                         fs->path);
    return outcome(code, "recreate the folder", fs->path, err);
}

bool fs_lacks(struct fs *fs, const char *name) {
    struct file *file;
    struct error ignored;
    enum status st = fs_open(fs, name, FILE_READ, &file, &ignored);
    file_close(file);
    return st == STATUS_NOT_FOUND;
}

uint64_t fs_size_or_zero(struct fs *fs, const char *name) {
    struct file *file;
    struct error ignored;
    uint64_t size;
    bool is_known = fs_open(fs, name, FILE_READ, &file, &ignored) == STATUS_OK &&
                    file_size(file, &size, &ignored) == STATUS_OK;
    file_close(file);
    return is_known ? size : 0;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct fs_name *)a)->text, ((const struct fs_name *)b)->text);
}

enum status fs_list(struct fs *fs, struct buffer *names, struct error *err) {
    names->size = 0;
    int code = fs->driver->list(fs, names);
    size_t count = ARRAY_COUNT(names, struct fs_name);
    if (count) qsort(names->data, count, sizeof(struct fs_name), compare_names);
    return outcome(code, "list", fs->path, err);
}

enum status fs_list_numbered(struct fs *fs, bool (*parse)(const char *, uint64_t *),
                             struct buffer *numbers, struct error *err) {
    struct buffer names = {0};
    enum status st = fs_list(fs, &names, err);
    numbers->size = 0;
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&names, struct fs_name); i++) {
        uint64_t number;
        if (parse(ARRAY_ITEMS(&names, struct fs_name)[i].text, &number))
            *ARRAY_PUSH(numbers, uint64_t) = number;
    }
    buffer_free(&names);
    return st;
}

enum status fs_remove_numbered(struct fs *fs, bool (*parse)(const char *, uint64_t *),
                               struct fs_name (*name)(uint64_t), uint64_t least,
                               struct error *err) {
    struct buffer list = {0};
    enum status st = fs_list_numbered(fs, parse, &list, err);
    const uint64_t *numbers = ARRAY_ITEMS(&list, uint64_t);
    for (size_t i = ARRAY_COUNT(&list, uint64_t); st == STATUS_OK && i-- > 0;) {
        if (numbers[i] < least) break;
        st = fs_remove(fs, name(numbers[i]).text, err);
        if (st == STATUS_OK) st = fs_sync(fs, err);
    }
    buffer_free(&list);
    return st;
}

enum status fs_open(struct fs *fs, const char *name, enum file_mode mode, struct file **out,
                    struct error *err) {
    *out = NULL;
    int code = fs->driver->open(fs, name, mode, out);
    if (code) return outcome(code, mode == FILE_CREATE ? "create" : "open", name, err);
    **out = (struct file){.driver = fs->driver, .name = fs_name_of(name)};
    return STATUS_OK;
}

enum status fs_rename(struct fs *fs, const char *from, const char *to, struct error *err) {
    int code = fs->driver->rename(fs, from, to);
    return code ? error_from_errno(err, code, "rename %s to %s", from, to) : STATUS_OK;
}

enum status fs_remove(struct fs *fs, const char *name, struct error *err) {
    return outcome(fs->driver->remove(fs, name), "remove", name, err);
}

void fs_discard(struct fs *fs, const char *name) {
    fs->driver->remove(fs, name);
}

enum status fs_sync(struct fs *fs, struct error *err) {
    return sync_outcome(fs->driver->sync_folder(fs), fs->path, err);
}

enum status fs_free_bytes(struct fs *fs, uint64_t *bytes, struct error *err) {
    int code = fs->driver->free_bytes(fs, bytes);
    if (!code) *bytes = MIN(*bytes, FS_UNLIMITED);
    return outcome(code, "measure the room in", fs->path, err);
}

uint64_t fs_total_bytes(struct fs *fs) {
    uint64_t bytes = fs->driver->total_bytes ? fs->driver->total_bytes(fs) : 0;
    return bytes ? MIN(bytes, FS_UNLIMITED) : FS_UNLIMITED;
}

void fs_reclaim(struct fs *fs) {
    if (fs->driver->reclaim) fs->driver->reclaim(fs);
}

enum status fs_publish(struct fs *fs, struct file *file, const char *name, struct error *err) {
    enum status st = file_sync(file, err);
    if (st == STATUS_OK) st = file_rename(fs, file, name, err);
    if (st == STATUS_OK) st = fs_sync(fs, err);
    return st;
}

void file_close(struct file *file) {
    if (file) file->driver->close(file);
}

const char *file_name(const struct file *file) {
    return file->name.text;
}

enum status file_rename(struct fs *fs, struct file *file, const char *name, struct error *err) {
    enum status st = fs_rename(fs, file->name.text, name, err);
    if (st == STATUS_OK) file->name = fs_name_of(name);
    return st;
}

enum status file_size(struct file *file, uint64_t *size, struct error *err) {
    return outcome(file->driver->size(file, size), "measure", file_name(file), err);
}

int64_t file_modified_ns(struct file *file) {
    return file->driver->modified_ns ? file->driver->modified_ns(file) : 0;
}

void file_copy_mode(struct file *from, struct file *to) {
    if (to->driver->copy_mode) to->driver->copy_mode(from, to);
}

bool file_is_linked(struct file *file) {
    return file->driver->is_linked(file);
}

enum status file_read(struct file *file, uint64_t offset, void *to, size_t size, size_t *got,
                      struct error *err) {
    for (*got = 0; *got < size;) {
        size_t done = 0;
        uint64_t at = offset + *got;
        int code = file->driver->read(file, at, (uint8_t *)to + *got, size - *got, &done);
        if (code == EINTR) continue;
        if (code) return error_from_errno(err, code, "read %s: byte %" PRIu64, file_name(file), at);
        if (done == 0) break;
        *got += done;
    }
    return STATUS_OK;
}

enum status file_map(struct file *file, struct slice *bytes, struct error *err) {
    return outcome(file->driver->map(file, bytes), "map", file_name(file), err);
}

enum status file_write(struct file *file, uint64_t offset, struct slice bytes, struct error *err) {
    return file_write_pair(file, offset, bytes, (struct slice){0}, err);
}

enum status file_write_pair(struct file *file, uint64_t offset, struct slice first,
                            struct slice second, struct error *err) {
    struct slice left[2] = {first, second};
    while (left[0].size || left[1].size) {
        size_t done = 0;
        int code = file->driver->write(file, offset, left, &done);
        if (code == EINTR) continue;
        if (code || done == 0) return outcome(code ? code : EIO, "write", file_name(file), err);
        size_t of_first = MIN(done, left[0].size);
        left[0] = slice_after(left[0], of_first);
        left[1] = slice_after(left[1], done - of_first);
        offset += done;
    }
    return STATUS_OK;
}

enum status file_copy(struct file *from, uint64_t from_offset, struct file *to, uint64_t to_offset,
                      uint64_t size, struct error *err) {
    size_t chunk_size = MIN(size, 256 * KIB), got = 0;
    uint8_t *chunk = mem_alloc(chunk_size);
    enum status st = STATUS_OK;
    for (uint64_t done = 0; done < size && st == STATUS_OK; done += got) {
        st = file_read(from, from_offset + done, chunk, MIN(chunk_size, size - done), &got, err);
        if (st == STATUS_OK && got == 0)
            st = error_set(err, STATUS_IO, "copy %s: the file has shrunk", file_name(from));
        if (st == STATUS_OK) st = file_write(to, to_offset + done, slice_make(chunk, got), err);
    }
    mem_free(chunk);
    return st;
}

void file_prefer_in_place(struct file *file) {
    if (file->driver->prefer_in_place) file->driver->prefer_in_place(file);
}

void file_uncache(struct file *file, uint64_t offset, uint64_t size) {
    if (file->driver->uncache) file->driver->uncache(file, offset, size);
}

enum status file_reserve(struct file *file, uint64_t offset, uint64_t size, struct error *err) {
    int code = size ? EINTR : 0;
    while (code == EINTR) code = file->driver->reserve(file, offset, size);
    return outcome(code, "reserve room in", file_name(file), err);
}

enum status file_truncate(struct file *file, uint64_t size, struct error *err) {
    return outcome(file->driver->truncate(file, size), "truncate", file_name(file), err);
}

void file_trim(struct file *file, uint64_t size) {
    file->driver->truncate(file, size);
}

enum status file_sync(struct file *file, struct error *err) {
    return sync_outcome(file->driver->sync(file), file_name(file), err);
}

/* Waits for the last write-back and starts the next. Makes nothing durable. A write error that it
 * reports counts as a failed sync, since the next sync will not report it again. */
static enum status write_back(struct file *file, struct error *err) {
    return sync_outcome(file->driver->write_back(file), file_name(file), err);
}

/* Write-back only gets the bytes as far as the disk's own cache, which the next sync of any file
 * has to empty. So this file's syncs keep that short too. */
enum status file_pace(struct file *file, uint64_t bytes, struct error *err) {
    const uint64_t write_back_step = MIB, sync_step = 16 * MIB;
    uint64_t before = file->paced_bytes, after = file->paced_bytes += bytes;
    if (after / sync_step > before / sync_step) return file_sync(file, err);
    if (after / write_back_step > before / write_back_step) return write_back(file, err);
    return STATUS_OK;
}

const char *file_real_path(struct file *file) {
    return file->driver->real_path(file);
}

enum status fs_replace(struct fs *fs, const char *name, const char *draft, struct slice contents,
                       struct error *err) {
    struct file *file;
    enum status st = fs_open(fs, draft, FILE_CREATE, &file, err);
    if (st == STATUS_OK) st = file_write(file, 0, contents, err);
    if (st == STATUS_OK) st = file_sync(file, err);
    if (st == STATUS_OK) st = file_rename(fs, file, name, err);
    if (st != STATUS_OK) fs_discard(fs, draft);
    file_close(file);
    return st;
}
