#include "tools/crashtest/sim_disk.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"

struct sim_file {
    struct file base;
    struct sim_disk *disk;
    struct sim_inode *inode;
    bool is_writable;
    struct buffer mapped;
    int twin_fd; /* the real file behind file_real_path, or -1 */
    char twin_path[32];
};

static struct sim_disk *disk_of(struct fs *fs) {
    return CONTAINER_OF(fs, struct sim_disk, fs);
}

static void require(bool succeeded) {
    if (succeeded) return;
    perror("simulated disk: a file in memory");
    abort();
}

/* The file, brought up to date with what a library has written to its twin. */
static struct sim_file *file_of(struct file *base) {
    struct sim_file *file = CONTAINER_OF(base, struct sim_file, base);
    if (file->twin_fd < 0 || !file->is_writable) return file;
    off_t size = lseek(file->twin_fd, 0, SEEK_END);
    uint8_t *bytes = mem_alloc((size_t)size);
    require(pread(file->twin_fd, bytes, (size_t)size, 0) == size);
    sim_content_replace(&file->inode->content, slice_make(bytes, (size_t)size));
    mem_free(bytes);
    return file;
}

static void update_twin(const struct sim_file *file) {
    const struct buffer *cache = &file->inode->content.cache;
    if (file->twin_fd < 0) return;
    require(ftruncate(file->twin_fd, (off_t)cache->size) == 0);
    if (cache->size) require(pwrite(file->twin_fd, cache->data, cache->size, 0) > 0);
}

/* Counts an operation, and says whether it takes effect. The one that kills the disk may. */
static bool begin(struct sim_disk *disk, const char *verb, const char *name) {
    if (disk->is_dead) return false;
    disk->operations++;
    disk->is_dead = disk->dies_in && --disk->dies_in == 0;
    bool happens = !disk->is_dead || random_one_in(&disk->random, 2);
    const char *note = happens ? ", and the crash comes" : ", but the crash comes first";
    if (disk->trace) fprintf(disk->trace, "    %s %s%s\n", verb, name, disk->is_dead ? note : "");
    return happens;
}

static int end(const struct sim_disk *disk, int code) {
    return disk->is_dead ? EIO : code;
}

static uint64_t room(const struct sim_disk *disk) {
    return disk->capacity - MIN(disk->capacity, sim_folder_used_bytes(&disk->folder));
}

static bool stumbles(struct sim_disk *disk) {
    return disk->is_restless && random_one_in(&disk->random, 8);
}

static bool sync_fails(struct sim_disk *disk) {
    if (!disk->sync_fails_in || --disk->sync_fails_in) return false;
    if (disk->trace) fprintf(disk->trace, "    which fails\n");
    disk->failed_syncs++;
    return true;
}

/* ---- The folder ---- */

static void sim_close_folder(struct fs *fs) {
    disk_of(fs)->is_locked = false;
}

static int sim_lock(struct fs *fs) {
    struct sim_disk *disk = disk_of(fs);
    int code = disk->is_locked ? EWOULDBLOCK : 0;
    disk->is_locked = true;
    return end(disk, code);
}

static int sim_list(struct fs *fs, struct buffer *names) {
    const struct buffer *entries = &disk_of(fs)->folder.entries;
    for (size_t i = 0; i < ARRAY_COUNT(entries, struct sim_entry); i++)
        *ARRAY_PUSH(names, struct fs_name) = ARRAY_ITEMS(entries, struct sim_entry)[i].name;
    return end(disk_of(fs), 0);
}

static int sim_open(struct fs *fs, const char *name, enum file_mode mode, struct file **out) {
    struct sim_disk *disk = disk_of(fs);
    struct sim_inode *inode = sim_folder_find(&disk->folder, name);
    if (mode == FILE_CREATE && disk->write_errno) return end(disk, disk->write_errno);
    if (mode == FILE_CREATE && begin(disk, "create", name)) {
        if (!inode && room(disk) == 0 && stumbles(disk)) return end(disk, ENOSPC);
        if (!inode) inode = sim_folder_create(&disk->folder, name);
        sim_content_resize(&inode->content, 0);
    }
    if (!inode || disk->is_dead) return end(disk, ENOENT);
    struct sim_file *file = mem_alloc(sizeof *file);
    *file = (struct sim_file){
        .disk = disk, .inode = inode, .is_writable = mode != FILE_READ, .twin_fd = -1};
    inode->open_count++;
    *out = &file->base;
    return 0;
}

static int sim_rename(struct fs *fs, const char *from, const char *to) {
    struct sim_disk *disk = disk_of(fs);
    struct sim_inode *inode = sim_folder_find(&disk->folder, from);
    if (inode && disk->write_errno) return end(disk, disk->write_errno);
    if (inode && begin(disk, to[0] ? "rename to" : "remove", to[0] ? to : from))
        sim_folder_move(&disk->folder, inode, from, to);
    return end(disk, inode ? 0 : ENOENT);
}

static int sim_remove(struct fs *fs, const char *name) {
    return sim_rename(fs, name, "");
}

static int sim_sync_folder(struct fs *fs) {
    struct sim_disk *disk = disk_of(fs);
    if (!begin(disk, "sync", "the folder") || sync_fails(disk)) return EIO;
    sim_folder_sync(&disk->folder);
    return end(disk, 0);
}

static int sim_free_bytes(struct fs *fs, uint64_t *bytes) {
    struct sim_disk *disk = disk_of(fs);
    /* Another program may take the room before it is used. */
    *bytes = stumbles(disk) ? GIB : room(disk);
    return end(disk, 0);
}

/* ---- Files ---- */

static void sim_close(struct file *base) {
    struct sim_file *file = file_of(base);
    if (file->twin_fd >= 0) close(file->twin_fd);
    file->inode->open_count--;
    buffer_free(&file->mapped);
    mem_free(file);
}

static int sim_size(struct file *base, uint64_t *size) {
    const struct sim_file *file = file_of(base);
    *size = file->inode->content.cache.size;
    return end(file->disk, 0);
}

static bool sim_is_linked(struct file *base) {
    const struct sim_file *file = file_of(base);
    return sim_folder_find(&file->disk->folder, base->name.text) == file->inode;
}

static int sim_read(struct file *base, uint64_t offset, void *to, size_t size, size_t *done) {
    const struct sim_file *file = file_of(base);
    if (stumbles(file->disk)) return EINTR;
    if (stumbles(file->disk)) size = 1 + random_below(&file->disk->random, size);
    struct slice all = buffer_slice(&file->inode->content.cache);
    struct slice part = slice_prefix(slice_after(all, MIN(offset, all.size)), size);
    slice_copy(to, part);
    *done = part.size;
    return end(file->disk, 0);
}

static int sim_map(struct file *base, struct slice *bytes) {
    struct sim_file *file = file_of(base);
    if (!file->mapped.size) buffer_append(&file->mapped, buffer_slice(&file->inode->content.cache));
    *bytes = buffer_slice(&file->mapped);
    return end(file->disk, 0);
}

/* How much of the range there is room for. */
static uint64_t fitting(const struct sim_file *file, uint64_t offset, uint64_t size) {
    uint64_t limit = file->inode->content.cache.size;
    if (offset + size > limit) limit += room(file->disk);
    return MIN(size, limit - MIN(limit, offset));
}

static int sim_write(struct file *base, uint64_t offset, const struct slice pair[2], size_t *done) {
    struct sim_file *file = file_of(base);
    struct sim_disk *disk = file->disk;
    if (!file->is_writable) return EBADF;
    if (stumbles(disk)) return EINTR;
    if (disk->write_errno == EROFS) return end(disk, EROFS);
    if (disk->write_listener.hear)
        disk->write_listener.hear(disk->write_listener.context, base->name.text);
    if (!begin(disk, "write", base->name.text)) return EIO;
    *done = fitting(file, offset, pair[0].size + pair[1].size);
    if (*done == 0) return end(disk, ENOSPC);
    if (disk->is_dead || disk->write_errno || stumbles(disk))
        *done = 1 + random_below(&disk->random, *done);

    struct sim_content *content = &file->inode->content;
    struct slice first = slice_prefix(pair[0], *done);
    sim_content_write(content, offset, first);
    sim_content_write(content, offset + first.size, slice_prefix(pair[1], *done - first.size));
    if (stumbles(disk)) sim_content_write_back(content, &disk->random);
    update_twin(file);
    return end(disk, disk->write_errno);
}

static int resize(struct sim_file *file, const char *verb, uint64_t size, int code) {
    if (!file->is_writable) return EBADF;
    if (file->disk->write_errno) return end(file->disk, file->disk->write_errno);
    if (begin(file->disk, verb, file->base.name.text))
        sim_content_resize(&file->inode->content, size);
    update_twin(file);
    return end(file->disk, code);
}

static int sim_reserve(struct file *base, uint64_t offset, uint64_t size) {
    struct sim_file *file = file_of(base);
    uint64_t got = fitting(file, offset, size), old_size = file->inode->content.cache.size;
    return resize(file, "reserve", MAX(old_size, got ? offset + got : 0), got < size ? ENOSPC : 0);
}

static int sim_truncate(struct file *base, uint64_t size) {
    return resize(file_of(base), "truncate", size, 0);
}

static int sim_sync(struct file *base) {
    struct sim_file *file = file_of(base);
    if (!begin(file->disk, "sync", base->name.text)) return EIO;
    if (sync_fails(file->disk)) {
        sim_content_fail_sync(&file->inode->content, &file->disk->random);
        return EIO;
    }
    sim_content_sync(&file->inode->content);
    return end(file->disk, 0);
}

static int sim_write_back(struct file *base) {
    struct sim_file *file = file_of(base);
    if (begin(file->disk, "write back", base->name.text))
        sim_content_write_back(&file->inode->content, &file->disk->random);
    return end(file->disk, 0);
}

static const char *sim_real_path(struct file *base) {
    struct sim_file *file = file_of(base);
    if (file->twin_fd < 0) {
        file->twin_fd = memfd_create("simulated", MFD_CLOEXEC);
        require(file->twin_fd >= 0);
        snprintf(file->twin_path, sizeof file->twin_path, "/proc/self/fd/%d", file->twin_fd);
        update_twin(file);
    }
    return file->twin_path;
}

static const struct fs_driver sim_driver = {
    .close_folder = sim_close_folder,
    .lock = sim_lock,
    .list = sim_list,
    .open = sim_open,
    .rename = sim_rename,
    .remove = sim_remove,
    .sync_folder = sim_sync_folder,
    .free_bytes = sim_free_bytes,
    .close = sim_close,
    .size = sim_size,
    .is_linked = sim_is_linked,
    .read = sim_read,
    .write = sim_write,
    .map = sim_map,
    .reserve = sim_reserve,
    .truncate = sim_truncate,
    .sync = sim_sync,
    .write_back = sim_write_back,
    .real_path = sim_real_path,
};

/* ---- The tester's side ---- */

void sim_disk_init(struct sim_disk *disk, uint64_t seed) {
    *disk = (struct sim_disk){.capacity = GIB,
                              .fs = {.driver = &sim_driver, .path = "simulated-folder"},
                              .random = {seed}};
}

void sim_disk_destroy(struct sim_disk *disk) {
    sim_folder_free(&disk->folder);
}

void sim_disk_restart(struct sim_disk *disk, enum sim_crash crash) {
    if (crash == SIM_POWER_CUT)
        sim_folder_cut_power(&disk->folder, &disk->random);
    else if (stumbles(disk))
        sim_folder_evict(&disk->folder);
    disk->dies_in = disk->sync_fails_in = 0;
    disk->write_errno = 0;
    disk->is_dead = disk->is_locked = false;
}

void sim_disk_copy_durable(const struct sim_disk *disk, struct sim_disk *copy) {
    const struct buffer *entries = &disk->folder.synced_entries;
    for (size_t i = 0; i < ARRAY_COUNT(entries, struct sim_entry); i++) {
        const struct sim_entry *entry = &ARRAY_ITEMS(entries, struct sim_entry)[i];
        const struct sim_content *content = &entry->inode->content;
        sim_disk_put(copy, entry->name.text,
                     slice_make(content->medium.data, content->synced_size));
    }
}

struct slice sim_disk_contents(const struct sim_disk *disk, const char *name) {
    const struct sim_inode *inode = sim_folder_find(&disk->folder, name);
    return inode ? buffer_slice(&inode->content.cache) : (struct slice){0};
}

void sim_disk_flip_bit(struct sim_disk *disk, const char *name, uint64_t bit) {
    struct sim_content *content = &sim_folder_find(&disk->folder, name)->content;
    content->cache.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
    content->medium.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
}

void sim_disk_put(struct sim_disk *disk, const char *name, struct slice contents) {
    struct sim_content *content = &sim_folder_create(&disk->folder, name)->content;
    sim_content_resize(content, contents.size);
    sim_content_write(content, 0, contents);
    sim_content_sync(content);
    sim_folder_sync(&disk->folder);
}
