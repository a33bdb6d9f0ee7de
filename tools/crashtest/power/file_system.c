#include "tools/crashtest/power/file_system.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "tools/crashtest/power/fuse.h"

/* Nothing changes behind the kernel's back while the drive is mounted. */
enum { CACHE_SECONDS = 24 * 3600 };
enum { BLOCK_BYTES = 4096 };

struct slow_sync {
    fuse_req_t request;
    struct sim_inode *inode;
    int64_t due_us;
};

static struct file_system *fs_of(fuse_req_t request) {
    return fuse_req_userdata(request);
}

static struct drive *drive_of(fuse_req_t request) {
    return fs_of(request)->drive;
}

/* The kernel knows an inode by its address, and counts as having it open until it forgets it. */
static struct sim_inode *inode_of(fuse_ino_t node) {
    return node == FUSE_ROOT_ID ? NULL : (struct sim_inode *)(uintptr_t)node;
}

static struct sim_place place_of(fuse_ino_t parent, const char *name) {
    return (struct sim_place){inode_of(parent), name};
}

static struct sim_inode *find(fuse_req_t request, fuse_ino_t parent, const char *name) {
    return sim_folder_find_at(&drive_of(request)->folder, place_of(parent, name));
}

static size_t entry_count(const struct drive *d) {
    return ARRAY_COUNT(&d->folder.entries, struct sim_entry);
}

static const struct sim_entry *entry_at(const struct drive *d, size_t index) {
    return &ARRAY_ITEMS(&d->folder.entries, struct sim_entry)[index];
}

/* ---- Attributes ---- */

static ino_t number_of(const struct sim_inode *inode) {
    return FUSE_ROOT_ID + (inode ? inode->number : 0);
}

static struct stat facts_of(const struct drive *d, const struct sim_inode *inode) {
    nlink_t links = !inode;
    for (size_t i = 0; i < entry_count(d); i++) links += entry_at(d, i)->inode == inode;
    if (!inode) inode = &d->top;
    return (struct stat){.st_ino = number_of(inode),
                         .st_mode = inode->mode,
                         .st_nlink = links,
                         .st_uid = geteuid(),
                         .st_gid = getegid(),
                         .st_size = (off_t)inode->content.cache.size,
                         .st_blksize = BLOCK_BYTES,
                         .st_blocks = (blkcnt_t)howmany(sim_inode_used_bytes(inode), S_BLKSIZE),
                         .st_atim = inode->modified,
                         .st_mtim = inode->modified,
                         .st_ctim = inode->modified};
}

static void on_getattr(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file) {
    (void)file;
    struct stat facts = facts_of(drive_of(request), inode_of(node));
    fuse_reply_attr(request, &facts, CACHE_SECONDS);
}

static void on_setattr(fuse_req_t request, fuse_ino_t node, struct stat *facts, int fields,
                       struct fuse_file_info *file) {
    struct drive *d = drive_of(request);
    struct sim_inode *inode = inode_of(node) ? inode_of(node) : &d->top;
    int code = fields & FUSE_SET_ATTR_SIZE ? drive_resize(d, inode, (uint64_t)facts->st_size) : 0;
    if (code) {
        fuse_reply_err(request, code);
        return;
    }
    if (fields & FUSE_SET_ATTR_MODE)
        inode->mode = (inode->mode & S_IFMT) | (facts->st_mode & ALLPERMS);
    if (fields & FUSE_SET_ATTR_MTIME) inode->modified = facts->st_mtim;
    on_getattr(request, node, file);
}

static void on_statfs(fuse_req_t request, fuse_ino_t node) {
    (void)node;
    fsblkcnt_t room = drive_room(drive_of(request)) / BLOCK_BYTES;
    fuse_reply_statfs(request, &(struct statvfs){.f_bsize = BLOCK_BYTES,
                                                 .f_frsize = BLOCK_BYTES,
                                                 .f_blocks = DRIVE_CAPACITY / BLOCK_BYTES,
                                                 .f_bfree = room,
                                                 .f_bavail = room,
                                                 .f_namemax = NAME_MAX});
}

/* ---- Names ---- */

/* With `file`, the request has opened it too. */
static void reply_entry(fuse_req_t request, int code, struct sim_inode *inode,
                        struct fuse_file_info *file) {
    if (code) {
        fuse_reply_err(request, code);
        return;
    }
    struct fuse_entry_param entry = {.ino = (uintptr_t)inode,
                                     .generation = inode->number,
                                     .attr = facts_of(drive_of(request), inode),
                                     .attr_timeout = CACHE_SECONDS,
                                     .entry_timeout = CACHE_SECONDS};
    inode->open_count++;
    if (file)
        fuse_reply_create(request, &entry, file);
    else
        fuse_reply_entry(request, &entry);
}

/* The kernel looks a name up before any other use of it. */
static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name) {
    struct sim_inode *inode = find(request, parent, name);
    int code = strlen(name) > NAME_MAX ? ENAMETOOLONG : inode ? 0 : ENOENT;
    reply_entry(request, code, inode, NULL);
}

static void on_forget(fuse_req_t request, fuse_ino_t node, uint64_t lookups) {
    if (inode_of(node)) inode_of(node)->open_count -= lookups;
    drive_recount_room(drive_of(request));
    fuse_reply_none(request);
}

static void on_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *file) {
    struct sim_inode *inode = NULL;
    int code = drive_create(drive_of(request), place_of(parent, name), mode, &inode);
    reply_entry(request, code, inode, file);
}

static void on_mknod(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                     dev_t device) {
    (void)device;
    on_create(request, parent, name, mode, NULL);
}

static void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode) {
    on_create(request, parent, name, S_IFDIR | mode, NULL);
}

static void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent,
                       const char *name) {
    struct sim_inode *inode = NULL;
    int code = drive_create(drive_of(request), place_of(parent, name), S_IFLNK | 0777, &inode);
    if (!code) {
        sim_content_write(&inode->content, 0, slice_of(target));
        sim_content_sync(&inode->content); /* It is as durable as its name. */
    }
    reply_entry(request, code, inode, NULL);
}

static void on_readlink(fuse_req_t request, fuse_ino_t node) {
    fuse_reply_readlink(request, buffer_string(&inode_of(node)->content.cache));
}

static void on_link(fuse_req_t request, fuse_ino_t node, fuse_ino_t parent, const char *name) {
    int code = drive_move(drive_of(request), inode_of(node), (struct sim_place){0},
                          place_of(parent, name));
    reply_entry(request, code, inode_of(node), NULL);
}

static bool has_entries(const struct drive *d, const struct sim_inode *inode) {
    for (size_t i = 0; inode && i < entry_count(d); i++)
        if (entry_at(d, i)->parent == inode) return true;
    return false;
}

static void on_remove(fuse_req_t request, fuse_ino_t parent, const char *name) {
    struct drive *d = drive_of(request);
    struct sim_inode *inode = find(request, parent, name);
    int code = !inode ? ENOENT : has_entries(d, inode) ? ENOTEMPTY : 0;
    if (!code) code = drive_move(d, inode, place_of(parent, name), (struct sim_place){0});
    fuse_reply_err(request, code);
}

/* The kernel has seen to RENAME_NOREPLACE. */
static void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name,
                      fuse_ino_t new_parent, const char *new_name, unsigned flags) {
    struct drive *d = drive_of(request);
    struct sim_inode *inode = find(request, parent, name);
    int code = flags & ~(unsigned)RENAME_NOREPLACE ? EINVAL : inode ? 0 : ENOENT;
    if (!code && has_entries(d, find(request, new_parent, new_name))) code = ENOTEMPTY;
    if (!code) code = drive_move(d, inode, place_of(parent, name), place_of(new_parent, new_name));
    fuse_reply_err(request, code);
}

/* ---- Listings ---- */

static struct buffer *listing_at(const struct file_system *fs, uint64_t index) {
    return &ARRAY_ITEMS(&fs->listings, struct buffer)[index];
}

static void list_entry(fuse_req_t request, struct buffer *listing, const char *name,
                       const struct sim_inode *inode) {
    struct stat facts = {.st_ino = number_of(inode), .st_mode = inode ? inode->mode : S_IFDIR};
    size_t size = fuse_add_direntry(request, NULL, 0, name, NULL, 0);
    char *added = buffer_extend(listing, size);
    fuse_add_direntry(request, added, size, name, &facts, (off_t)listing->size);
}

static void on_opendir(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file) {
    (void)node;
    struct file_system *fs = fs_of(request);
    size_t count = ARRAY_COUNT(&fs->listings, struct buffer);
    file->fh = 0;
    while (file->fh < count && listing_at(fs, file->fh)->data) file->fh++;
    if (file->fh == count) *ARRAY_PUSH(&fs->listings, struct buffer) = (struct buffer){0};
    buffer_reserve(listing_at(fs, file->fh), 1); /* which marks it as taken */
    fuse_reply_open(request, file);
}

static void reply_part(fuse_req_t request, const struct buffer *bytes, size_t size, off_t offset) {
    struct slice rest = slice_after(buffer_slice(bytes), MIN((size_t)offset, bytes->size));
    fuse_reply_buf(request, (const char *)rest.data, MIN(rest.size, size));
}

/* A listing is made whole, so that removals while it is read make it skip nothing. */
static void on_readdir(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
                       struct fuse_file_info *file) {
    const struct drive *d = drive_of(request);
    struct buffer *listing = listing_at(fs_of(request), file->fh);
    if (offset == 0) {
        const struct sim_entry *own = sim_folder_entry_of(&d->folder, inode_of(node));
        listing->size = 0;
        list_entry(request, listing, ".", inode_of(node));
        list_entry(request, listing, "..", own ? own->parent : NULL);
        for (size_t i = 0; i < entry_count(d); i++)
            if (entry_at(d, i)->parent == inode_of(node))
                list_entry(request, listing, entry_at(d, i)->name.text, entry_at(d, i)->inode);
    }
    reply_part(request, listing, size, offset);
}

static void on_releasedir(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file) {
    (void)node;
    buffer_free(listing_at(fs_of(request), file->fh));
    fuse_reply_err(request, 0);
}

/* ---- Contents ---- */

static void on_open(fuse_req_t request, fuse_ino_t node, struct fuse_file_info *file) {
    (void)node;
    file->keep_cache = true;
    fuse_reply_open(request, file);
}

static void on_read(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
                    struct fuse_file_info *file) {
    (void)file;
    reply_part(request, &inode_of(node)->content.cache, size, offset);
}

static void on_write(fuse_req_t request, fuse_ino_t node, const char *data, size_t size,
                     off_t offset, struct fuse_file_info *file) {
    (void)file;
    struct slice bytes = slice_make(data, size);
    int code = drive_write(drive_of(request), inode_of(node), (uint64_t)offset, &bytes);
    if (code)
        fuse_reply_err(request, code);
    else
        fuse_reply_write(request, bytes.size);
}

static int zero_range(struct drive *d, struct sim_inode *inode, uint64_t start, uint64_t end) {
    end = MIN(end, inode->content.cache.size);
    if (start >= end) return 0;
    void *zeros = mem_zalloc(end - start);
    int code = drive_write(d, inode, start, &(struct slice){zeros, end - start});
    mem_free(zeros);
    return code;
}

static void on_fallocate(fuse_req_t request, fuse_ino_t node, int mode, off_t offset, off_t size,
                         struct fuse_file_info *file) {
    (void)file;
    struct drive *d = drive_of(request);
    uint64_t start = (uint64_t)offset, end = start + (uint64_t)size;
    int code = 0;
    if (!(mode & FALLOC_FL_PUNCH_HOLE))
        code = drive_reserve(d, inode_of(node), end, mode & FALLOC_FL_KEEP_SIZE);
    if (!code && mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
        code = zero_range(d, inode_of(node), start, end);
    fuse_reply_err(request, code);
}

/* A slow sync takes effect at its end, so a cut meanwhile finds it undone. */
static void on_sync(fuse_req_t request, fuse_ino_t node, int is_data_only,
                    struct fuse_file_info *file) {
    (void)is_data_only, (void)file;
    int64_t due_us = clock_steady_us(&system_clock) + drive_sync_duration_us(drive_of(request));
    *ARRAY_PUSH(&fs_of(request)->slow_syncs, struct slow_sync) =
        (struct slow_sync){request, inode_of(node), due_us};
}

int64_t file_system_finish_syncs(struct file_system *fs) {
    struct slow_sync *syncs = ARRAY_ITEMS(&fs->slow_syncs, struct slow_sync);
    int64_t now_us = clock_steady_us(&system_clock), next_us = NEVER;
    size_t kept = 0;
    for (size_t i = 0; i < ARRAY_COUNT(&fs->slow_syncs, struct slow_sync); i++) {
        if (syncs[i].due_us <= now_us || fs->drive->is_cut) {
            fuse_reply_err(syncs[i].request, drive_sync(fs->drive, syncs[i].inode));
        } else {
            next_us = MIN(next_us, syncs[i].due_us);
            syncs[kept++] = syncs[i];
        }
    }
    fs->slow_syncs.size = kept * sizeof *syncs;
    return next_us;
}

/* ---- The session ---- */

static void on_init(void *context, struct fuse_conn_info *connection) {
    (void)context;
    /* O_TRUNC then comes as a change of size, and the kernel keeps what it has cached. */
    connection->want &= ~(unsigned)(FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_AUTO_INVAL_DATA);
}

struct fuse_session *file_system_new_session(struct file_system *fs) {
    static const struct fuse_lowlevel_ops operations = {
        .init = on_init,
        .getattr = on_getattr,
        .setattr = on_setattr,
        .statfs = on_statfs,
        .lookup = on_lookup,
        .forget = on_forget,
        .create = on_create,
        .mknod = on_mknod,
        .mkdir = on_mkdir,
        .symlink = on_symlink,
        .readlink = on_readlink,
        .link = on_link,
        .unlink = on_remove,
        .rmdir = on_remove,
        .rename = on_rename,
        .opendir = on_opendir,
        .readdir = on_readdir,
        .releasedir = on_releasedir,
        .open = on_open,
        .read = on_read,
        .write = on_write,
        .fallocate = on_fallocate,
        .fsync = on_sync,
        .fsyncdir = on_sync,
    };
    char *words[] = {"cairn-crashtest", NULL};
    struct fuse_args arguments = FUSE_ARGS_INIT(1, words);
    struct fuse_session *session = fuse_session_new(&arguments, &operations, sizeof operations, fs);
    fuse_opt_free_args(&arguments);
    return session;
}

void file_system_destroy(struct file_system *fs) {
    for (size_t i = 0; i < ARRAY_COUNT(&fs->slow_syncs, struct slow_sync); i++)
        fuse_reply_err(ARRAY_ITEMS(&fs->slow_syncs, struct slow_sync)[i].request, EIO);
    for (size_t i = 0; i < ARRAY_COUNT(&fs->listings, struct buffer); i++)
        buffer_free(listing_at(fs, i));
    buffer_free(&fs->slow_syncs);
    buffer_free(&fs->listings);
}
