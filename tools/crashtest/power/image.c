#include "tools/crashtest/power/image.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

enum { MOST_RANGES_SHOWN = 12 };

struct file_image {
    char *path;
    uint64_t number;
    mode_t mode;
    size_t synced_size;
    struct buffer bytes;
};

static size_t file_count(const struct image *image) {
    return ARRAY_COUNT(&image->files, struct file_image);
}

static struct file_image *file_at(const struct image *image, size_t index) {
    return &ARRAY_ITEMS(&image->files, struct file_image)[index];
}

void append_path(struct buffer *out, const struct sim_folder *folder, struct sim_place place) {
    const struct sim_entry *above = place.parent ? sim_folder_entry_of(folder, place.parent) : NULL;
    if (above) {
        append_path(out, folder, (struct sim_place){above->parent, above->name.text});
        buffer_append_u8(out, '/');
    }
    buffer_append(out, slice_of(place.name));
}

void image_free(struct image *image) {
    for (size_t i = 0; i < file_count(image); i++) {
        mem_free(file_at(image, i)->path);
        buffer_free(&file_at(image, i)->bytes);
    }
    buffer_free(&image->files);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(((const struct file_image *)a)->path, ((const struct file_image *)b)->path);
}

void image_take(struct image *image, const struct sim_folder *folder) {
    struct buffer path = {0};
    image_free(image);
    for (size_t i = 0; i < ARRAY_COUNT(&folder->entries, struct sim_entry); i++) {
        const struct sim_entry *entry = &ARRAY_ITEMS(&folder->entries, struct sim_entry)[i];
        path.size = 0;
        append_path(&path, folder, (struct sim_place){entry->parent, entry->name.text});
        struct file_image *file = ARRAY_PUSH(&image->files, struct file_image);
        *file = (struct file_image){.path = mem_copy_string(buffer_slice(&path)),
                                    .number = entry->inode->number,
                                    .mode = entry->inode->mode,
                                    .synced_size = entry->inode->content.synced_size};
        buffer_append(&file->bytes, buffer_slice(&entry->inode->content.cache));
    }
    if (file_count(image))
        qsort(image->files.data, file_count(image), sizeof(struct file_image), compare_paths);
    buffer_free(&path);
}

static const struct file_image *with_number(const struct image *image, uint64_t number) {
    for (size_t i = 0; i < file_count(image); i++)
        if (file_at(image, i)->number == number) return file_at(image, i);
    return NULL;
}

static const struct file_image *at_same_path(const struct image *image,
                                             const struct file_image *file) {
    if (!file_count(image)) return NULL;
    return bsearch(file, image->files.data, file_count(image), sizeof *file, compare_paths);
}

static void begin_line(struct buffer *out, const struct file_image *file) {
    buffer_printf(out, "    ");
    text_append_word(out, slice_of(file->path));
}

enum sector_fate { SECTOR_KEPT, SECTOR_ZEROS, SECTOR_OTHER };

static enum sector_fate fate_at(struct slice written, struct slice found, size_t offset) {
    size_t size = MIN(SIM_SECTOR_SIZE, MIN(written.size, found.size) - offset);
    struct slice sector = slice_make(found.data + offset, size);
    if (slice_equal(sector, slice_make(written.data + offset, size))) return SECTOR_KEPT;
    return slice_is_all_zero(sector) ? SECTOR_ZEROS : SECTOR_OTHER;
}

static void describe_sectors(const struct file_image *before, const struct file_image *after,
                             struct buffer *out) {
    struct slice written = buffer_slice(&before->bytes), found = buffer_slice(&after->bytes);
    if (slice_equal(written, found)) return;
    begin_line(out, after);
    buffer_printf(out, " has %zu bytes; it had %zu, and %zu when last synced\n", found.size,
                  written.size, before->synced_size);
    size_t size = MIN(written.size, found.size), ranges = 0;
    for (size_t start = 0, end; start < size; start = end) {
        enum sector_fate fate = fate_at(written, found, start);
        end = start + SIM_SECTOR_SIZE;
        while (end < size && fate_at(written, found, end) == fate) end += SIM_SECTOR_SIZE;
        if (fate != SECTOR_KEPT && ++ranges <= MOST_RANGES_SHOWN)
            buffer_printf(out, "        bytes %zu to %zu are %s\n", start, MIN(end, size) - 1,
                          fate == SECTOR_ZEROS ? "zeros" : "old or torn");
    }
    if (ranges > MOST_RANGES_SHOWN)
        buffer_printf(out, "        and %zu more such ranges\n", ranges - MOST_RANGES_SHOWN);
}

void image_describe_damage(const struct image *before, const struct image *after,
                           struct buffer *out) {
    for (size_t i = 0; i < file_count(before); i++) {
        if (at_same_path(after, file_at(before, i))) continue;
        begin_line(out, file_at(before, i));
        buffer_printf(out, " is gone\n");
    }
    for (size_t i = 0; i < file_count(after); i++) {
        const struct file_image *file = file_at(after, i), *namesake = at_same_path(before, file);
        if (!namesake || namesake->number != file->number) {
            begin_line(out, file);
            buffer_printf(out, namesake ? " is an earlier file of that name\n" : " is back\n");
        }
        const struct file_image *itself = with_number(before, file->number);
        if (itself) describe_sectors(itself, file, out);
    }
}

enum status write_new_file(const char *path, struct slice bytes, mode_t mode, struct error *err) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    int code = fd < 0 ? errno : 0;
    while (!code && bytes.size) {
        ssize_t size = write(fd, bytes.data, bytes.size);
        if (size < 0)
            code = errno;
        else
            bytes = slice_after(bytes, (size_t)size);
    }
    if (fd >= 0) close(fd);
    return code ? error_from_errno(err, code, "write %s", path) : STATUS_OK;
}

/* A further name of a file becomes a link. Sockets and pipes are left out. */
static enum status export_file(const struct image *image, struct file_image *file, const char *top,
                               struct error *err) {
    struct buffer path = {0}, first_path = {0};
    const struct file_image *first = with_number(image, file->number);
    buffer_printf(&path, "%s/%s", top, file->path);
    buffer_printf(&first_path, "%s/%s", top, first->path);
    const char *name = buffer_string(&path);
    enum status st = STATUS_OK;
    int result = 0;
    if (S_ISDIR(file->mode))
        result = mkdir(name, 0700);
    else if (S_ISLNK(file->mode))
        result = symlink(buffer_string(&file->bytes), name);
    else if (S_ISREG(file->mode) && first != file)
        result = link(buffer_string(&first_path), name);
    else if (S_ISREG(file->mode))
        st = write_new_file(name, buffer_slice(&file->bytes), file->mode & ACCESSPERMS, err);
    if (result < 0) st = error_from_errno(err, errno, "create %s", name);
    buffer_free(&path);
    buffer_free(&first_path);
    return st;
}

enum status image_export(const struct image *image, const char *path, struct error *err) {
    if (mkdir(path, 0700) < 0) return error_from_errno(err, errno, "create %s", path);
    enum status st = STATUS_OK;
    for (size_t i = 0; st == STATUS_OK && i < file_count(image); i++)
        st = export_file(image, file_at(image, i), path, err);
    return st;
}
