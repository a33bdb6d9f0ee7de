/* The driver for real folders. Names are resolved against an open descriptor of the folder, so a
 * change of working directory does not matter. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "aof/fs_big_file.h"
#include "aof/fs_driver.h"
#include "base/alloc.h"
#include "base/file_lock.h"

#define LOCK_NAME "LOCK"

struct locks {
    struct file_lock *folder, *name;
};

struct posix_folder {
    struct fs base;
    int fd;
    struct locks locks;
    char *given_path;
    char full_path[PATH_MAX]; /* where it was when it was opened */
};

struct posix_file {
    struct file base;
    const struct posix_folder *folder;
    int fd;
    struct slice mapped;
    struct buffer path;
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

static void release_locks(struct locks locks) {
    file_lock_release(locks.name);
    file_lock_release(locks.folder);
}

static void posix_close_folder(struct fs *fs) {
    struct posix_folder *folder = folder_of(fs);
    release_locks(folder->locks);
    if (folder->fd >= 0) close(folder->fd);
    mem_free(folder->given_path);
    mem_free(folder);
}

/* The folder itself is locked too, so that deleting LOCK does not let a second process in. */
static int posix_lock(struct fs *fs) {
    struct posix_folder *folder = folder_of(fs);
    struct locks *locks = &folder->locks;
    int code =
        locks->folder ? 0 : file_lock_take(folder->fd, ".", O_RDONLY | O_DIRECTORY, &locks->folder);
    if (code || locks->name) return code;
    return file_lock_take(folder->fd, LOCK_NAME, O_RDWR | O_CREAT, &locks->name);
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

static int refuse_data(struct fs *fs, bool (*is_data)(const char *)) {
    struct buffer names = {0};
    int code = posix_list(fs, &names);
    for (size_t i = 0; !code && i < ARRAY_COUNT(&names, struct fs_name); i++)
        if (is_data(ARRAY_ITEMS(&names, struct fs_name)[i].text)) code = ENOTEMPTY;
    buffer_free(&names);
    return code;
}

/* The descriptor keeps its number, since other threads may be using it. */
static int posix_recreate(struct fs *fs, bool (*is_data)(const char *)) {
    struct posix_folder *folder = folder_of(fs);
    /* Nothing can be created in a folder that was removed. */
    int probe = openat(folder->fd, LOCK_NAME, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (probe >= 0) close(probe);
    if (probe >= 0 || errno != ENOENT) return 0;

    struct posix_folder fresh = {.fd = -1};
    int code = create_folder(folder->full_path);
    if (!code) code = errno_of(fresh.fd = open_directory(folder->full_path));
    if (!code) code = refuse_data(&fresh.base, is_data);
    if (!code) code = posix_lock(&fresh.base);
    if (!code) code = errno_of(dup3(fresh.fd, folder->fd, O_CLOEXEC));
    release_locks(code ? fresh.locks : folder->locks);
    if (!code) folder->locks = fresh.locks;
    if (fresh.fd >= 0) close(fresh.fd);
    return code;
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
    int folder = folder_of(fs)->fd, held = fs_big_file_hold(folder, to);
    int code = errno_of(renameat(folder, from, folder, to));
    fs_big_file_release(folder, held);
    return code;
}

static int posix_remove(struct fs *fs, const char *name) {
    int folder = folder_of(fs)->fd, held = fs_big_file_hold(folder, name);
    int code = errno_of(unlinkat(folder, name, 0));
    fs_big_file_release(folder, held);
    return code;
}

static int posix_sync_folder(struct fs *fs) {
    return errno_of(fsync(folder_of(fs)->fd));
}

static int posix_free_bytes(struct fs *fs, uint64_t *bytes) {
    struct statvfs facts;
    if (fstatvfs(folder_of(fs)->fd, &facts) < 0) return errno;
    *bytes = facts.f_blocks ? facts.f_bavail * facts.f_frsize : FS_UNLIMITED;
    return 0;
}

static uint64_t posix_total_bytes(struct fs *fs) {
    struct statvfs facts;
    return fstatvfs(folder_of(fs)->fd, &facts) == 0 ? facts.f_blocks * facts.f_frsize : 0;
}

static void posix_reclaim(struct fs *fs) {
    syncfs(folder_of(fs)->fd);
}

static void posix_close(struct file *base) {
    struct posix_file *file = file_of(base);
    if (file->mapped.size) munmap((void *)file->mapped.data, file->mapped.size);
    close(file->fd);
    buffer_free(&file->path);
    mem_free(file);
}

static int posix_size(struct file *file, uint64_t *size) {
    struct stat facts;
    if (fstat(file_of(file)->fd, &facts) < 0) return errno;
    *size = (uint64_t)facts.st_size;
    return 0;
}

static int64_t posix_modified_ns(struct file *file) {
    struct stat facts;
    int64_t time_ns;
    if (fstat(file_of(file)->fd, &facts) < 0 ||
        __builtin_mul_overflow(facts.st_mtim.tv_sec, 1000000000, &time_ns) ||
        __builtin_add_overflow(time_ns, facts.st_mtim.tv_nsec, &time_ns))
        return 0;
    return time_ns;
}

static bool leads_to(const struct posix_file *file, const char *path) {
    struct stat opened, named;
    return fstat(file->fd, &opened) == 0 && fstatat(file->folder->fd, path, &named, 0) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

static void posix_copy_mode(struct file *from, struct file *to) {
    struct stat facts;
    if (fstat(file_of(from)->fd, &facts) < 0) return;
    bool has_group = fchown(file_of(to)->fd, (uid_t)-1, facts.st_gid) == 0;
    fchmod(file_of(to)->fd, (facts.st_mode & (has_group ? 0666 : 0606)) | 0600);
}

static bool posix_is_linked(struct file *base) {
    return leads_to(file_of(base), base->name.text);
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

static void posix_prefer_in_place(struct file *file) {
    int flags = 0;
    if (ioctl(file_of(file)->fd, FS_IOC_GETFLAGS, &flags) < 0) return;
    flags = (flags & ~FS_COMPR_FL) | FS_NOCOW_FL; /* btrfs refuses the two together */
    ioctl(file_of(file)->fd, FS_IOC_SETFLAGS, &flags);
}

static void posix_uncache(struct file *file, uint64_t offset, uint64_t size) {
    posix_fadvise(file_of(file)->fd, (off_t)offset, (off_t)size, POSIX_FADV_DONTNEED);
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
    int code = errno_of(sync_file_range(file_of(file)->fd, 0, 0, flags));
    bool is_unavailable = code == ENOSYS || code == EOPNOTSUPP || code == EINVAL || code == EPERM;
    return is_unavailable ? 0 : code;
}

/* The first path leads to the open file even if it has been moved or removed. Without /proc, a name
 * that has come to mean something else must not be given out, so opening the last one fails. */
static const char *posix_real_path(struct file *base) {
    struct posix_file *file = file_of(base);
    file->path.size = 0;
    buffer_printf(&file->path, "/proc/self/fd/%d", file->fd);
    if (leads_to(file, buffer_string(&file->path))) return buffer_string(&file->path);
    file->path.size = 0;
    buffer_printf(&file->path, "%s/%s", file->folder->full_path, base->name.text);
    return leads_to(file, buffer_string(&file->path)) ? buffer_string(&file->path) : "";
}

static const struct fs_driver posix_driver = {
    .close_folder = posix_close_folder,
    .lock = posix_lock,
    .recreate = posix_recreate,
    .list = posix_list,
    .open = posix_open,
    .rename = posix_rename,
    .remove = posix_remove,
    .sync_folder = posix_sync_folder,
    .free_bytes = posix_free_bytes,
    .total_bytes = posix_total_bytes,
    .reclaim = posix_reclaim,
    .close = posix_close,
    .size = posix_size,
    .modified_ns = posix_modified_ns,
    .copy_mode = posix_copy_mode,
    .is_linked = posix_is_linked,
    .read = posix_read,
    .write = posix_write,
    .map = posix_map,
    .prefer_in_place = posix_prefer_in_place,
    .uncache = posix_uncache,
    .reserve = posix_reserve,
    .truncate = posix_truncate,
    .sync = posix_sync,
    .write_back = posix_write_back,
    .real_path = posix_real_path,
};

enum status fs_open_folder(const char *path, enum fs_folder_mode mode, struct fs **out,
                           struct error *err) {
    *out = NULL;
    int code = mode == FS_FOLDER_CREATE ? create_folder(path) : 0;
    if (code) return error_from_errno(err, code, "create the folder %s", path);

    struct posix_folder *folder = mem_zalloc(sizeof *folder);
    folder->given_path = mem_copy_string(slice_of(path));
    folder->base = (struct fs){.driver = &posix_driver, .path = folder->given_path};
    folder->fd = open_directory(path);
    if (folder->fd < 0) {
        enum status st = error_from_errno(err, errno, "open the folder %s", path);
        posix_close_folder(&folder->base);
        return st;
    }
    /* A parent that cannot be searched only keeps the folder from being recreated. */
    if (!realpath(path, folder->full_path)) folder->full_path[0] = '\0';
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
