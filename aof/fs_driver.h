/* What stands behind aof/fs.h. A driver embeds these structs in its own. Each operation does what
 * the system call of that name does, and returns 0 or an errno; fs.c adds retries and messages. */
#pragma once

#include "aof/fs.h"

struct fs {
    const struct fs_driver *driver;
    const char *path;
};

struct file {
    const struct fs_driver *driver;
    struct fs_name name;
    uint64_t paced_bytes;
};

struct fs_driver {
    void (*close_folder)(struct fs *);
    int (*lock)(struct fs *);
    int (*recreate)(struct fs *, bool (*is_data)(const char *)); /* NULL if it cannot be removed */
    int (*list)(struct fs *, struct buffer *names);              /* Appends, in any order. */
    int (*open)(struct fs *, const char *name, enum file_mode, struct file **out);
    int (*rename)(struct fs *, const char *from, const char *to);
    int (*remove)(struct fs *, const char *name);
    int (*sync_folder)(struct fs *);
    int (*free_bytes)(struct fs *, uint64_t *bytes);
    uint64_t (*total_bytes)(struct fs *); /* may be NULL; 0 if that is unknown */
    void (*reclaim)(struct fs *);         /* may be NULL */

    void (*close)(struct file *);
    int (*size)(struct file *, uint64_t *size);
    int64_t (*modified_ns)(struct file *);                 /* May be NULL. */
    void (*copy_mode)(struct file *from, struct file *to); /* May be NULL. */
    bool (*is_linked)(struct file *);
    /* Reads and writes may be short, or fail with EINTR. */
    int (*read)(struct file *, uint64_t offset, void *to, size_t size, size_t *done);
    int (*write)(struct file *, uint64_t offset, const struct slice pair[2], size_t *done);
    int (*map)(struct file *, struct slice *bytes);
    void (*prefer_in_place)(struct file *);                         /* may be NULL */
    void (*uncache)(struct file *, uint64_t offset, uint64_t size); /* may be NULL */
    int (*reserve)(struct file *, uint64_t offset, uint64_t size);
    int (*truncate)(struct file *, uint64_t size);
    int (*sync)(struct file *);
    int (*write_back)(struct file *);
    const char *(*real_path)(struct file *);
};
