#include "recovery/rescue/pinned_folder.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "aof/fs_driver.h"
#include "aof/head.h"
#include "base/alloc.h"
#include "recovery/folder.h"
#include "recovery/redis/known_files.h"

enum {
    /* An attempt fails only if a file comes or goes within its few system calls. */
    ATTEMPTS_MAX = 1000,
    HEAD_BYTES_MAX = 64 * KIB,
    SCAN_BYTES = 64 * KIB,
};

/* A file of the live folder, shared by the view and by all who have opened it there. */
struct pin {
    struct file *file;
    atomic_uint users;

    /* A file that the server still writes to is frozen: it has `size` bytes, which are zeros from
     * `data_end` on. HEAD is overwritten in place, so its bytes come from `copy`. */
    bool is_frozen;
    uint64_t size, data_end;
    struct buffer copy;
};

struct view_entry {
    struct fs_name name;
    struct pin *pin; /* NULL for a file that is opened by name when it is wanted */
};

struct view {
    struct fs base;
    struct fs *live;
    struct buffer entries; /* of struct view_entry, sorted */
};

struct view_file {
    struct file base;
    struct pin *pin;
};

static struct view *view_of(struct fs *fs) {
    return CONTAINER_OF(fs, struct view, base);
}

static struct pin *pin_of(struct file *file) {
    return CONTAINER_OF(file, struct view_file, base)->pin;
}

static int pin_open(struct fs *live, const char *name, struct pin **out) {
    struct file *file;
    int code = live->driver->open(live, name, FILE_READ, &file);
    if (code) return code;
    *file = (struct file){.driver = live->driver, .name = fs_name_of(name)};
    *out = mem_alloc(sizeof **out);
    **out = (struct pin){.file = file, .users = 1};
    return 0;
}

static struct pin *pin_share(struct pin *pin) {
    pin->users++;
    return pin;
}

static void pin_release(struct pin *pin) {
    if (!pin || --pin->users > 0) return;
    file_close(pin->file);
    buffer_free(&pin->copy);
    mem_free(pin);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(a, b); /* An entry begins with its name. */
}

static struct view_entry *find_entry(const struct buffer *entries, const char *name) {
    size_t count = ARRAY_COUNT(entries, struct view_entry);
    if (count == 0) return NULL;
    return bsearch(name, entries->data, count, sizeof(struct view_entry), compare_names);
}

static void free_entries(struct buffer *entries) {
    for (size_t i = 0; i < ARRAY_COUNT(entries, struct view_entry); i++)
        pin_release(ARRAY_ITEMS(entries, struct view_entry)[i].pin);
    buffer_free(entries);
}

/* ---- Taking the view ---- */

static bool is_segment(const char *name) {
    uint64_t lsn;
    return aof_segment_parse_name(name, &lsn);
}

static bool decides_recovery(const char *name) {
    uint64_t lsn;
    return is_segment(name) || checkpoint_parse_name(name, &lsn) ||
           strcmp(name, AOF_HEAD_NAME) == 0 || strcmp(name, KNOWN_FILES_NAME) == 0 ||
           strcmp(name, FOLDER_UNFINISHED_NAME) == 0 || strcmp(name, FOLDER_PARTIAL_NAME) == 0;
}

/* A save records its dump as known before publishing it, so any dump opened here is known. */
static struct fs_name dump_name(struct fs *live) {
    struct known_files known = {0};
    struct error ignored;
    struct fs_name name = {0};
    if (known_files_load(live, &known, &ignored) == STATUS_OK) name = known.dump_names[0];
    known_files_free(&known);
    return name;
}

/* Lists the folder anew, and opens what is not open yet. A file that cannot be opened is left for
 * its reader to report. Half of the process's descriptors stay free for other uses. */
static enum status pin_files(struct view *v, struct error *err) {
    struct buffer names = {0}, entries = {0};
    struct fs_name dump = dump_name(v->live);
    enum status st = fs_list(v->live, &names, err);
    long descriptors_left = sysconf(_SC_OPEN_MAX) / 2;
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&names, struct fs_name); i++) {
        struct view_entry *entry = ARRAY_PUSH(&entries, struct view_entry);
        *entry = (struct view_entry){.name = ARRAY_ITEMS(&names, struct fs_name)[i]};
        bool is_dump = strcmp(entry->name.text, dump.text) == 0;
        if (!(is_dump || decides_recovery(entry->name.text)) || descriptors_left-- <= 0) continue;
        const struct view_entry *old = find_entry(&v->entries, entry->name.text);
        if (old && old->pin && file_is_linked(old->pin->file))
            entry->pin = pin_share(old->pin);
        else
            pin_open(v->live, entry->name.text, &entry->pin);
    }
    free_entries(&v->entries);
    v->entries = entries;
    buffer_free(&names);
    return st;
}

static enum status freeze_head(struct pin *pin, struct error *err) {
    pin->copy.size = 0;
    uint8_t *to = buffer_reserve(&pin->copy, HEAD_BYTES_MAX);
    enum status st = file_read(pin->file, 0, to, HEAD_BYTES_MAX, &pin->copy.size, err);
    pin->size = pin->data_end = pin->copy.size;
    return st;
}

static bool is_all_zeros(const uint8_t *bytes, size_t size) {
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* Frames are written in order into reserved zeros, so all before the last other byte is final. */
static enum status freeze_segment(struct pin *pin, struct error *err) {
    uint8_t *bytes = mem_alloc(SCAN_BYTES);
    enum status st = file_size(pin->file, &pin->size, err);
    size_t kept = 0;
    uint64_t at = pin->size;
    while (st == STATUS_OK && kept == 0 && at > 0) {
        size_t size = MIN(at, SCAN_BYTES);
        at -= size;
        st = file_read(pin->file, at, bytes, size, &kept, err);
        if (is_all_zeros(bytes, kept)) kept = 0;
        while (kept > 0 && bytes[kept - 1] == 0) kept--;
    }
    pin->data_end = at + kept;
    mem_free(bytes);
    return st;
}

/* HEAD comes first, so that it vouches for nothing that the log lacks. Only the newest segment
 * grows. A file that cannot be read stays unfrozen, for its reader to report. */
static void freeze_growing_files(struct view *v) {
    struct pin *newest = NULL;
    struct error ignored;
    for (size_t i = 0; i < ARRAY_COUNT(&v->entries, struct view_entry); i++) {
        const struct view_entry *entry = &ARRAY_ITEMS(&v->entries, struct view_entry)[i];
        if (is_segment(entry->name.text)) newest = entry->pin;
        if (entry->pin && strcmp(entry->name.text, AOF_HEAD_NAME) == 0)
            entry->pin->is_frozen = freeze_head(entry->pin, &ignored) == STATUS_OK;
    }
    if (newest) newest->is_frozen = freeze_segment(newest, &ignored) == STATUS_OK;
}

/* STATUS_BUSY if a file has come, gone or been replaced since pin_files. */
static enum status confirm(const struct view *v, struct error *err) {
    struct buffer names = {0};
    enum status st = fs_list(v->live, &names, err);
    size_t count_then = 0, count_now = 0;
    bool has_changed = false;
    for (size_t i = 0; i < ARRAY_COUNT(&names, struct fs_name); i++) {
        const char *name = ARRAY_ITEMS(&names, struct fs_name)[i].text;
        if (!decides_recovery(name)) continue;
        const struct view_entry *entry = find_entry(&v->entries, name);
        has_changed |= !entry || (entry->pin && !file_is_linked(entry->pin->file));
        count_now++;
    }
    for (size_t i = 0; i < ARRAY_COUNT(&v->entries, struct view_entry); i++)
        count_then += decides_recovery(ARRAY_ITEMS(&v->entries, struct view_entry)[i].name.text);
    buffer_free(&names);
    if (st != STATUS_OK || (!has_changed && count_now == count_then)) return st;
    return error_set(err, STATUS_BUSY, "the files of %s keep changing", v->base.path);
}

static void thaw_all(struct view *v) {
    for (size_t i = 0; i < ARRAY_COUNT(&v->entries, struct view_entry); i++) {
        struct pin *pin = ARRAY_ITEMS(&v->entries, struct view_entry)[i].pin;
        if (pin && pin->is_frozen) pin->is_frozen = false; /* Others may be being read. */
    }
}

static enum status take_view(struct view *v, struct error *err) {
    enum status st = STATUS_BUSY;
    for (int attempt = 0; attempt < ATTEMPTS_MAX && st == STATUS_BUSY; attempt++) {
        thaw_all(v);
        st = pin_files(v, err);
        if (st != STATUS_OK) break;
        freeze_growing_files(v);
        st = confirm(v, err);
    }
    return st;
}

enum status pinned_folder_advance(struct fs *view, struct error *err) {
    struct view *v = view_of(view);
    struct buffer in_use = {0};
    for (size_t i = 0; i < ARRAY_COUNT(&v->entries, struct view_entry); i++) {
        const struct view_entry *entry = &ARRAY_ITEMS(&v->entries, struct view_entry)[i];
        if (entry->pin && entry->pin->users > 1)
            *ARRAY_PUSH(&in_use, struct view_entry) =
                (struct view_entry){entry->name, pin_share(entry->pin)};
    }
    enum status st = take_view(v, err);
    for (size_t i = 0; i < ARRAY_COUNT(&in_use, struct view_entry); i++) {
        const struct view_entry *entry = &ARRAY_ITEMS(&in_use, struct view_entry)[i];
        if (find_entry(&v->entries, entry->name.text)) continue;
        *ARRAY_PUSH(&v->entries, struct view_entry) =
            (struct view_entry){entry->name, pin_share(entry->pin)};
        qsort(v->entries.data, ARRAY_COUNT(&v->entries, struct view_entry), sizeof *entry,
              compare_names);
    }
    free_entries(&in_use);
    return st;
}

/* ---- The driver ---- */

static void view_close_folder(struct fs *fs) {
    struct view *v = view_of(fs);
    free_entries(&v->entries);
    fs_close(v->live);
    mem_free(v);
}

static int view_list(struct fs *fs, struct buffer *names) {
    const struct buffer *entries = &view_of(fs)->entries;
    for (size_t i = 0; i < ARRAY_COUNT(entries, struct view_entry); i++)
        *ARRAY_PUSH(names, struct fs_name) = ARRAY_ITEMS(entries, struct view_entry)[i].name;
    return 0;
}

static int view_open(struct fs *fs, const char *name, enum file_mode mode, struct file **out) {
    struct view *v = view_of(fs);
    const struct view_entry *entry = find_entry(&v->entries, name);
    if (mode != FILE_READ) return EROFS;
    if (!entry && !strchr(name, '/')) return ENOENT;
    struct pin *pin = entry && entry->pin ? pin_share(entry->pin) : NULL;
    int code = pin ? 0 : pin_open(v->live, name, &pin);
    if (code) return code;
    struct view_file *file = mem_alloc(sizeof *file);
    *file = (struct view_file){.pin = pin};
    *out = &file->base;
    return 0;
}

static void view_close(struct file *file) {
    pin_release(pin_of(file));
    mem_free(CONTAINER_OF(file, struct view_file, base));
}

static int view_size(struct file *file, uint64_t *size) {
    const struct pin *pin = pin_of(file);
    *size = pin->size;
    return pin->is_frozen ? 0 : pin->file->driver->size(pin->file, size);
}

static int64_t view_modified_ns(struct file *file) {
    return file_modified_ns(pin_of(file)->file);
}

static int view_read(struct file *file, uint64_t offset, void *to, size_t size, size_t *done) {
    const struct pin *pin = pin_of(file);
    if (pin->is_frozen && offset >= pin->data_end) {
        *done = MIN(size, pin->size - MIN(offset, pin->size));
        memset(to, 0, *done);
        return 0;
    }
    if (pin->is_frozen) size = MIN(size, pin->data_end - offset);
    if (!pin->is_frozen || pin->copy.size == 0)
        return pin->file->driver->read(pin->file, offset, to, size, done);
    memcpy(to, pin->copy.data + offset, size);
    *done = size;
    return 0;
}

static int view_map(struct file *file, struct slice *bytes) {
    struct file *live = pin_of(file)->file;
    return live->driver->map(live, bytes);
}

static const char *view_real_path(struct file *file) {
    return file_real_path(pin_of(file)->file);
}

static int view_sync(struct file *file) {
    struct file *live = pin_of(file)->file;
    return live->driver->sync(live);
}

static int view_sync_folder(struct fs *fs) {
    struct fs *live = view_of(fs)->live;
    return live->driver->sync_folder(live);
}

/* It has only the operations that change nothing. */
static const struct fs_driver view_driver = {
    .close_folder = view_close_folder,
    .list = view_list,
    .open = view_open,
    .close = view_close,
    .size = view_size,
    .modified_ns = view_modified_ns,
    .read = view_read,
    .map = view_map,
    .sync = view_sync,
    .sync_folder = view_sync_folder,
    .real_path = view_real_path,
};

enum status pinned_folder_new(struct fs *live, struct fs **out, struct error *err) {
    struct view *v = mem_alloc(sizeof *v);
    *v = (struct view){.base = {.driver = &view_driver, .path = fs_path(live)}, .live = live};
    enum status st = take_view(v, err);
    if (st != STATUS_OK) fs_close(&v->base);
    *out = st == STATUS_OK ? &v->base : NULL;
    return st;
}

enum status pinned_folder_open(const char *path, struct fs **out, struct error *err) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    enum status st = fs_open_folder(path, FS_FOLDER_EXISTING, out, err);
    return st == STATUS_OK ? pinned_folder_new(*out, out, err) : st;
}
