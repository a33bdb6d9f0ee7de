/* The driver for real folders. Names are resolved against an open descriptor of the folder, so a
 * change of working directory does not matter. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "aof/fs_driver.h"
#include "engine/base/alloc.h"

struct posix_folder {
    struct fs base;
    int fd, lock_fd;
    char *given_path;
};

struct posix_file {
    struct file base;
    const struct posix_folder *folder;
    int fd;
    struct slice mapped;
    char path[32];
};

static struct posix_folder *folder_of(struct fs *fs) {
    return CONTAINER_OF(fs, struct posix_folder, base);
}

static struct posix_file *file_of(struct file *file) {
    return CONTAINER_OF(file, struct posix_file, base);
}

static int errno_of(ssize_t result) {
    return result < 0 ? errno : 0;
}

static void posix_close_folder(struct fs *fs) {
    struct posix_folder *folder = folder_of(fs);
    if (folder->lock_fd >= 0) close(folder->lock_fd);
    if (folder->fd >= 0) close(folder->fd);
    mem_free(folder->given_path);
    mem_free(folder);
}

/* The folder itself is locked too, so that deleting LOCK does not let a second process in. */
static int posix_lock(struct fs *fs) {
    struct posix_folder *folder = folder_of(fs);
    if (flock(folder->fd, LOCK_EX | LOCK_NB) < 0) return errno;
    if (folder->lock_fd < 0)
        folder->lock_fd = openat(folder->fd, "LOCK", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return folder->lock_fd < 0 ? errno : errno_of(flock(folder->lock_fd, LOCK_EX | LOCK_NB));
}

static int posix_list(struct fs *fs, struct buffer *names) {
    struct dirent **entries;
    int count = scandirat(folder_of(fs)->fd, ".", &entries, NULL, NULL);
    if (count < 0) return errno;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            *ARRAY_PUSH(names, struct fs_name) = fs_name_of(name);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

static int posix_open(struct fs *fs, const char *name, enum file_mode mode, struct file **out) {
    static const int flags[] = {
        [FILE_READ] = O_RDONLY, [FILE_UPDATE] = O_RDWR, [FILE_CREATE] = O_RDWR | O_CREAT | O_TRUNC};
    /* O_NONBLOCK does nothing to a regular file, and keeps a FIFO from hanging the open. */
    int fd = openat(folder_of(fs)->fd, name, flags[mode] | O_CLOEXEC | O_NONBLOCK, 0600);
    if (fd < 0) return errno;
    struct posix_file *file = mem_alloc(sizeof *file);
    *file = (struct posix_file){.folder = folder_of(fs), .fd = fd};
    *out = &file->base;
    return 0;
}

static int posix_rename(struct fs *fs, const char *from, const char *to) {
    return errno_of(renameat(folder_of(fs)->fd, from, folder_of(fs)->fd, to));
}

static int posix_remove(struct fs *fs, const char *name) {
    return errno_of(unlinkat(folder_of(fs)->fd, name, 0));
}

static int posix_sync_folder(struct fs *fs) {
    return errno_of(fsync(folder_of(fs)->fd));
}

static int posix_free_bytes(struct fs *fs, uint64_t *bytes) {
    struct statvfs facts;
    if (fstatvfs(folder_of(fs)->fd, &facts) < 0) return errno;
    *bytes = facts.f_bavail * facts.f_frsize;
    return 0;
}

static void posix_close(struct file *base) {
    struct posix_file *file = file_of(base);
    if (file->mapped.size) munmap((void *)file->mapped.data, file->mapped.size);
    close(file->fd);
    mem_free(file);
}

static int posix_size(struct file *file, uint64_t *size) {
    struct stat facts;
    if (fstat(file_of(file)->fd, &facts) < 0) return errno;
    *size = (uint64_t)facts.st_size;
    return 0;
}

static bool posix_is_linked(struct file *base) {
    const struct posix_file *file = file_of(base);
    struct stat opened, named;
    return fstat(file->fd, &opened) == 0 &&
           fstatat(file->folder->fd, base->name.text, &named, 0) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

static int posix_read(struct file *file, uint64_t offset, void *to, size_t size, size_t *done) {
    ssize_t result = pread(file_of(file)->fd, to, size, (off_t)offset);
    *done = (size_t)result;
    return errno_of(result);
}

static int posix_write(struct file *file, uint64_t offset, const struct slice pair[2],
                       size_t *done) {
    struct iovec parts[] = {{(void *)pair[0].data, pair[0].size},
                            {(void *)pair[1].data, pair[1].size}};
    ssize_t result = pwritev(file_of(file)->fd, parts, 2, (off_t)offset);
    *done = (size_t)result;
    return errno_of(result);
}

static int posix_map(struct file *base, struct slice *bytes) {
    struct posix_file *file = file_of(base);
    uint64_t size = 0;
    int code = posix_size(base, &size);
    if (size && !file->mapped.size) {
        void *data = mmap(NULL, size, PROT_READ, MAP_SHARED, file->fd, 0);
        if (data == MAP_FAILED) return errno;
        file->mapped = slice_make(data, size);
    }
    *bytes = file->mapped;
    return code;
}

static int posix_reserve(struct file *file, uint64_t offset, uint64_t size) {
    return posix_fallocate(file_of(file)->fd, (off_t)offset, (off_t)size);
}

static int posix_truncate(struct file *file, uint64_t size) {
    return errno_of(ftruncate(file_of(file)->fd, (off_t)size));
}

static int posix_sync(struct file *file) {
    return errno_of(fdatasync(file_of(file)->fd));
}

static int posix_write_back(struct file *file) {
    unsigned flags = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE;
    return errno_of(sync_file_range(file_of(file)->fd, 0, 0, flags));
}

/* This leads to the open file even if the folder has been moved, or another put in its place. */
static const char *posix_real_path(struct file *base) {
    struct posix_file *file = file_of(base);
    snprintf(file->path, sizeof file->path, "/proc/self/fd/%d", file->fd);
    return file->path;
}

static const struct fs_driver posix_driver = {
    .close_folder = posix_close_folder,
    .lock = posix_lock,
    .list = posix_list,
    .open = posix_open,
    .rename = posix_rename,
    .remove = posix_remove,
    .sync_folder = posix_sync_folder,
    .free_bytes = posix_free_bytes,
    .close = posix_close,
    .size = posix_size,
    .is_linked = posix_is_linked,
    .read = posix_read,
    .write = posix_write,
    .map = posix_map,
    .reserve = posix_reserve,
    .truncate = posix_truncate,
    .sync = posix_sync,
    .write_back = posix_write_back,
    .real_path = posix_real_path,
};

static int open_directory(const char *path) {
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* A new folder's name is an entry of its parent, which has to be synced like any other. */
static int create_folder(const char *path) {
    if (access(path, F_OK) == 0) return 0;
    if (errno != ENOENT || !path[0]) return errno;
    char *copy = mem_copy_string(slice_of(path));
    const char *parent = dirname(copy);
    int code = strcmp(parent, path) == 0 ? ENOENT : create_folder(parent);
    if (!code && mkdir(path, 0700) < 0 && errno != EEXIST) code = errno;
    if (!code) {
        int fd = open_directory(parent);
        code = fd < 0 ? errno : errno_of(fsync(fd));
        if (fd >= 0) close(fd);
    }
    mem_free(copy);
    return code;
}

enum status fs_open_folder(const char *path, enum fs_folder_mode mode, struct fs **out,
                           struct error *err) {
    *out = NULL;
    int code = mode == FS_FOLDER_CREATE ? create_folder(path) : 0;
    if (code) return error_from_errno(err, code, "create the folder %s", path);

    struct posix_folder *folder = mem_zalloc(sizeof *folder);
    folder->given_path = mem_copy_string(slice_of(path));
    folder->base = (struct fs){.driver = &posix_driver, .path = folder->given_path};
    folder->lock_fd = -1;
    folder->fd = open_directory(path);
    if (folder->fd < 0) {
        enum status st = error_from_errno(err, errno, "open the folder %s", path);
        posix_close_folder(&folder->base);
        return st;
    }
    *out = &folder->base;
    return STATUS_OK;
}

enum status fs_open_parent(const char *path, struct fs **out, const char **name,
                           struct error *err) {
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    char *parent = mem_copy_string(slash ? slice_make(path, (size_t)(*name - path)) : SLICE("."));
    enum status st = fs_open_folder(parent, FS_FOLDER_EXISTING, out, err);
    mem_free(parent);
    return st;
}
