/* The seam for files: one folder, real or simulated (aof/fs_driver.h). Any thread may call these.
 *
 * What survives a power cut: a file's bytes and size as of its last file_sync, and the folder's
 * names as of the last fs_sync. Of later changes any part may, in any order. After a failed sync
 * the unsynced bytes may be lost although they still read back, and a second sync proves nothing.
 *
 * Errors name the operation and the file. A missing file is STATUS_NOT_FOUND and a lack of room
 * STATUS_FULL. On failure `*out` is NULL. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct fs;
struct file;

enum { FS_NAME_SIZE = 256 };
#define FS_UNLIMITED ((uint64_t)1 << 60) /* bytes; sums with it cannot wrap */

struct fs_name {
    char text[FS_NAME_SIZE];
};

/* `text` as a name, cut to fit. */
struct fs_name fs_name_of(const char *text);

enum fs_folder_mode {
    FS_FOLDER_EXISTING,
    FS_FOLDER_CREATE, /* with its parents, 0700, durably, unless it exists */
};

enum file_mode {
    FILE_READ,
    FILE_UPDATE, /* read and write a file that exists */
    FILE_CREATE, /* read and write; 0600; empties a file that exists */
};

/* A real folder. Opening an existing one writes nothing. */
MUST_USE enum status fs_open_folder(const char *path, enum fs_folder_mode mode, struct fs **out,
                                    struct error *err);
/* The real folder that the file `path` is in, or would be. `*name` points into `path`. */
MUST_USE enum status fs_open_parent(const char *path, struct fs **out, const char **name,
                                    struct error *err);
void fs_close(struct fs *fs);             /* After its files. Releases the lock. Accepts NULL. */
const char *fs_path(const struct fs *fs); /* For messages. */

/* Takes the file LOCK until fs_close or the end of the process. STATUS_BUSY if another has it. */
MUST_USE enum status fs_lock(struct fs *fs, struct error *err);
/* If the folder has been removed, makes it again at the same path and locks it. A folder that has
 * appeared there meanwhile is used, unless it is locked or `is_data` accepts one of its names. */
MUST_USE enum status fs_recreate(struct fs *fs, bool (*is_data)(const char *name),
                                 struct error *err);
/* Whether the folder certainly has no such name. */
bool fs_lacks(struct fs *fs, const char *name);
/* The file's size, or 0 if it is missing or cannot be read. */
uint64_t fs_size_or_zero(struct fs *fs, const char *name);
/* Replaces the contents of `names`, an array of struct fs_name, with the folder's, sorted. */
MUST_USE enum status fs_list(struct fs *fs, struct buffer *names, struct error *err);
/* Replaces the contents of `numbers`, an array of uint64_t, with those of the names that `parse`
 * accepts, in the order of the names. */
MUST_USE enum status fs_list_numbered(struct fs *fs, bool (*parse)(const char *, uint64_t *),
                                      struct buffer *numbers, struct error *err);
/* Removes those from `least` on: highest first and each durably, so that no crash leaves a hole. */
MUST_USE enum status fs_remove_numbered(struct fs *fs, bool (*parse)(const char *, uint64_t *),
                                        struct fs_name (*name)(uint64_t), uint64_t least,
                                        struct error *err);
MUST_USE enum status fs_open(struct fs *fs, const char *name, enum file_mode mode,
                             struct file **out, struct error *err);
/* Replaces `to` atomically. Here and in fs_remove, a big file that goes is freed a step at a time,
 * which takes a while but does not hold up other files' syncs. */
MUST_USE enum status fs_rename(struct fs *fs, const char *from, const char *to, struct error *err);
MUST_USE enum status fs_remove(struct fs *fs, const char *name, struct error *err);
/* Removes a leftover, if it is there and can be removed. */
void fs_discard(struct fs *fs, const char *name);
MUST_USE enum status fs_sync(struct fs *fs, struct error *err);
/* FS_UNLIMITED if the file system has no size, as ramfs. */
MUST_USE enum status fs_free_bytes(struct fs *fs, uint64_t *bytes, struct error *err);
uint64_t fs_total_bytes(struct fs *fs); /* Its size; FS_UNLIMITED where that is unknown. */
/* Has the file system finish freeing deleted files, which btrfs may put off for half a minute. It
 * can be slow, and is only a hint. */
void fs_reclaim(struct fs *fs);
/* Syncs `file`, renames it and syncs the folder, so that `name` never shows less than all of it. */
MUST_USE enum status fs_publish(struct fs *fs, struct file *file, const char *name,
                                struct error *err);
/* Replaces a small file, all or nothing, by way of `draft`. The caller syncs the folder. */
MUST_USE enum status fs_replace(struct fs *fs, const char *name, const char *draft,
                                struct slice contents, struct error *err);

void file_close(struct file *file);             /* Does not sync. Accepts NULL. */
const char *file_name(const struct file *file); /* As opened, or as last given by file_rename. */
/* fs_rename for an open file. No other thread may be using it. */
MUST_USE enum status file_rename(struct fs *fs, struct file *file, const char *name,
                                 struct error *err);
MUST_USE enum status file_size(struct file *file, uint64_t *size, struct error *err);
/* When its bytes last changed, in Unix time; 0 where that is unknown. */
int64_t file_modified_ns(struct file *file);
/* Gives `to` the permissions and the group of `from`, as far as that is allowed. */
void file_copy_mode(struct file *from, struct file *to);
/* Whether its name still leads to this file: false once it is deleted, moved or replaced. */
bool file_is_linked(struct file *file);

/* `*got` is less than `size` only at the end of the file. */
MUST_USE enum status file_read(struct file *file, uint64_t offset, void *to, size_t size,
                               size_t *got, struct error *err);
/* The whole file, read-only, until file_close. Only for a file that nobody changes any more. */
MUST_USE enum status file_map(struct file *file, struct slice *bytes, struct error *err);

/* These finish short and interrupted writes. After a failure any prefix may have been written. */
MUST_USE enum status file_write(struct file *file, uint64_t offset, struct slice bytes,
                                struct error *err);
MUST_USE enum status file_write_pair(struct file *file, uint64_t offset, struct slice first,
                                     struct slice second, struct error *err);
/* Copies `size` bytes, which must exist. The two ranges are apart or the very same. */
MUST_USE enum status file_copy(struct file *from, uint64_t from_offset, struct file *to,
                               uint64_t to_offset, uint64_t size, struct error *err);
/* Asks a copy-on-write file system to overwrite this empty file in place, without which a write to
 * a reserved range can still find no room. Only a hint. */
void file_prefer_in_place(struct file *file);
/* Has the system drop a range that is synced from its cache. Only a hint. */
void file_uncache(struct file *file, uint64_t offset, uint64_t size);
/* Allocates the range, growing the file with zeros, so that writes to it find room. */
MUST_USE enum status file_reserve(struct file *file, uint64_t offset, uint64_t size,
                                  struct error *err);
MUST_USE enum status file_truncate(struct file *file, uint64_t size, struct error *err);
/* Cuts off what does no harm if it has to stay. */
void file_trim(struct file *file, uint64_t size);
MUST_USE enum status file_sync(struct file *file, struct error *err);
/* For the writer of a big file, after each `bytes` more. Sends them on to the disk in steps, so
 * that a sync of the log never finds much ahead of it. A failure counts as a failed sync. */
MUST_USE enum status file_pace(struct file *file, uint64_t bytes, struct error *err);

/* A path by which a library that does its own I/O can open this file, good until file_close.
 * What it writes there is unsynced until file_sync. To write a checkpoint: fs_open with
 * FILE_CREATE, mdb_env_open on this path with MDB_NOSYNC, mdb_env_close, fs_publish. */
const char *file_real_path(struct file *file);
