#include "recovery/redis/fingerprint.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "engine/rdb/crc64.h"

enum { END_SIZE = 4096, UNSUMMED_SIZE = 8, READ_SIZE = 256 * 1024 };

static const struct fingerprint unreadable = {.size = FINGERPRINT_UNREADABLE};

struct fingerprint fingerprint_glance(struct file *file) {
    struct fingerprint print = {.modified_ns = file_modified_ns(file)};
    struct error ignored;
    if (file_size(file, &print.size, &ignored) != STATUS_OK) return unreadable;
    uint8_t bytes[END_SIZE];
    size_t size = MIN(print.size, sizeof bytes), got;
    const uint64_t offsets[] = {0, print.size - size};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        if (file_read(file, offsets[i], bytes, size, &got, &ignored) != STATUS_OK)
            return unreadable;
        print.ends = hash_checksum(print.ends, slice_make(bytes, got));
    }
    return print;
}

static void add_checksum(struct file *file, const struct observer *observer,
                         struct fingerprint *print) {
    uint64_t size = print->size - MIN(print->size, (uint64_t)UNSUMMED_SIZE);
    uint8_t *bytes = mem_alloc(READ_SIZE);
    struct error ignored;
    for (uint64_t at = 0; at < size; at += READ_SIZE) {
        size_t got;
        if (file_read(file, at, bytes, MIN(size - at, (uint64_t)READ_SIZE), &got, &ignored) !=
            STATUS_OK) {
            *print = unreadable;
            break;
        }
        print->checksum = crc64_update(print->checksum, slice_make(bytes, got));
        observer_progress(observer, "checking Redis's files", at, size);
    }
    mem_free(bytes);
}

bool fingerprint_take(struct fs *fs, const char *name, const struct fingerprint *earlier,
                      const struct observer *observer, struct fingerprint *out) {
    struct file *file;
    struct error ignored;
    enum status st = fs_open(fs, name, FILE_READ, &file, &ignored);
    *out = st == STATUS_OK ? fingerprint_glance(file) : unreadable;
    if (earlier && out->modified_ns && out->modified_ns == earlier->modified_ns &&
        out->size == earlier->size && out->ends == earlier->ends)
        out->checksum = earlier->checksum;
    else if (out->size != FINGERPRINT_UNREADABLE)
        add_checksum(file, observer, out);
    file_close(file);
    return st != STATUS_NOT_FOUND;
}
