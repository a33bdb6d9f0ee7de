#include "recovery/redis/known_files.h"

#include <inttypes.h>

#include "base/cursor.h"
#include "base/hash.h"
#include "recovery/redis/locate.h"

#define MAGIC SLICE("cairnrds")
#define DRAFT_NAME KNOWN_FILES_NAME ".tmp"
#define FILE_SIZE_MAX MIB
enum { FORMAT_VERSION = 1, CHECKSUM_SIZE = 8 };

static size_t count_of(const struct known_files *k) {
    return ARRAY_COUNT(&k->files, struct known_file);
}

static struct known_file *file_at(const struct known_files *k, size_t index) {
    return &ARRAY_ITEMS(&k->files, struct known_file)[index];
}

void known_files_free(struct known_files *k) {
    buffer_free(&k->files);
    *k = (struct known_files){0};
}

static void put_name(struct buffer *out, const struct fs_name *name) {
    buffer_append_u8(out, (uint8_t)strlen(name->text));
    buffer_append(out, slice_of(name->text));
}

void known_files_encode(const struct known_files *k, struct buffer *out) {
    size_t start = out->size;
    buffer_append(out, MAGIC);
    buffer_append_le(out, FORMAT_VERSION, 4);
    buffer_append(out, slice_make(&k->folder, sizeof k->folder));
    buffer_append_le(out, k->quiet_lsn, 8);
    buffer_append_u8(out, (uint8_t)k->decision);
    buffer_append_u8(out, (uint8_t)k->dialect);
    for (size_t i = 0; i < COUNT_OF(k->dump_names); i++) put_name(out, &k->dump_names[i]);
    for (size_t i = 0; i < count_of(k); i++) {
        const struct known_file *file = file_at(k, i);
        buffer_append_u8(out, (uint8_t)file->place);
        put_name(out, &file->name);
        buffer_append_le(out, file->print.size, 8);
        buffer_append_le(out, (uint64_t)file->print.modified_ns, 8);
        buffer_append_le(out, file->print.ends, 8);
        buffer_append_le(out, file->print.checksum, 8);
        buffer_append_le(out, file->lsn, 8);
        buffer_append_u8(out, file->is_own);
    }
    buffer_append_le(out, hash_checksum(0, slice_after(buffer_slice(out), start)), CHECKSUM_SIZE);
}

static uint8_t take_below(struct cursor *in, unsigned limit) {
    uint8_t byte = cursor_u8(in);
    if (byte < limit) return byte;
    cursor_fail(in);
    return 0;
}

static struct fs_name take_name(struct cursor *in) {
    struct fs_name name = {0};
    struct slice text = cursor_take(in, cursor_u8(in));
    slice_copy((uint8_t *)name.text, text);
    if (strlen(name.text) != text.size) cursor_fail(in);
    return name;
}

static void take_file(struct cursor *in, struct known_file *file) {
    file->place = take_below(in, PLACE_COUNT);
    file->name = take_name(in);
    file->print.size = cursor_u64(in);
    file->print.modified_ns = (int64_t)cursor_u64(in);
    file->print.ends = cursor_u64(in);
    file->print.checksum = cursor_u64(in);
    file->lsn = cursor_u64(in);
    file->is_own = take_below(in, 2);
}

enum status known_files_decode(struct slice bytes, struct known_files *k, struct error *err) {
    *k = (struct known_files){0};
    struct slice body = slice_prefix(bytes, bytes.size - MIN(bytes.size, (size_t)CHECKSUM_SIZE));
    struct cursor in = cursor_over(body);
    if (!slice_equal(cursor_take(&in, MAGIC.size), MAGIC) ||
        load_le(bytes.data + body.size, CHECKSUM_SIZE) != hash_checksum(0, body))
        return error_set(err, STATUS_DAMAGED, KNOWN_FILES_NAME " has a bad checksum");
    uint32_t version = cursor_u32(&in);
    if (version != FORMAT_VERSION)
        return error_set(err, STATUS_INVALID, KNOWN_FILES_NAME " has format version %" PRIu32,
                         version);
    slice_copy((uint8_t *)&k->folder, cursor_take(&in, sizeof k->folder));
    k->quiet_lsn = cursor_u64(&in);
    k->decision = take_below(&in, DECISION_COUNT);
    k->dialect = take_below(&in, RDB_VALKEY + 1);
    for (size_t i = 0; i < COUNT_OF(k->dump_names); i++) k->dump_names[i] = take_name(&in);
    while (in.left && !in.failed && count_of(k) < KNOWN_FILES_LIMIT)
        take_file(&in, ARRAY_PUSH(&k->files, struct known_file));
    if (cursor_finished(&in)) return STATUS_OK;
    known_files_free(k);
    return error_set(err, STATUS_DAMAGED, KNOWN_FILES_NAME " is malformed");
}

enum status known_files_load(struct fs *fs, struct known_files *k, struct error *err) {
    *k = (struct known_files){0};
    struct file *file;
    struct buffer bytes = {0};
    uint64_t size = 0;
    enum status st = fs_open(fs, KNOWN_FILES_NAME, FILE_READ, &file, err);
    if (st == STATUS_OK) st = file_size(file, &size, err);
    size = MIN(size, FILE_SIZE_MAX);
    if (st == STATUS_OK)
        st = file_read(file, 0, buffer_reserve(&bytes, size), size, &bytes.size, err);
    if (st == STATUS_OK) st = known_files_decode(buffer_slice(&bytes), k, err);
    file_close(file);
    buffer_free(&bytes);
    return st;
}

enum status known_files_save(struct fs *fs, const struct known_files *k, struct error *err) {
    struct buffer bytes = {0};
    known_files_encode(k, &bytes);
    enum status st = fs_replace(fs, KNOWN_FILES_NAME, DRAFT_NAME, buffer_slice(&bytes), err);
    buffer_free(&bytes);
    return st;
}

static bool is_at(const struct known_file *file, enum place place, const char *name) {
    return file->place == place && strcmp(file->name.text, name) == 0;
}

const struct known_file *known_files_find(const struct known_files *k, enum place place,
                                          const char *name) {
    for (size_t i = count_of(k); i-- > 0;)
        if (is_at(file_at(k, i), place, name)) return file_at(k, i);
    return NULL;
}

enum acquaintance known_files_examine(const struct known_files *k, struct fs *fs,
                                      const struct observer *observer, struct known_file *file) {
    const char *name = file->name.text;
    const struct known_file *latest = known_files_find(k, file->place, name);
    file->lsn = 0;
    file->is_own = false;
    if (!fingerprint_take(fs, name, latest ? &latest->print : NULL, observer, &file->print))
        return FILE_IS_MISSING;
    for (size_t i = count_of(k); i-- > 0;) {
        const struct known_file *known = file_at(k, i);
        if (!is_at(known, file->place, name) ||
            !fingerprint_same_content(&known->print, &file->print))
            continue;
        file->lsn = known->lsn;
        file->is_own = known->is_own;
        return FILE_IS_KNOWN;
    }
    return latest ? FILE_HAS_CHANGED : FILE_IS_NEW;
}

static void remove_at(struct known_files *k, size_t index) {
    k->files.size -= sizeof(struct known_file);
    memmove(file_at(k, index), file_at(k, index + 1),
            (count_of(k) - index) * sizeof(struct known_file));
}

void known_files_add(struct known_files *k, const struct known_file *file) {
    if (count_of(k) == KNOWN_FILES_LIMIT) remove_at(k, 0);
    *ARRAY_PUSH(&k->files, struct known_file) = *file;
}

void known_files_put(struct known_files *k, const struct known_file *file) {
    for (size_t i = count_of(k); i-- > 0;)
        if (is_at(file_at(k, i), file->place, file->name.text)) remove_at(k, i);
    known_files_add(k, file);
}

void known_files_prune(struct known_files *k, struct fs *const folders[PLACE_COUNT]) {
    for (size_t i = count_of(k); i-- > 0;) {
        struct fs *fs = folders[file_at(k, i)->place];
        if (fs && !redis_file_exists(fs, file_at(k, i)->name.text)) remove_at(k, i);
    }
}
