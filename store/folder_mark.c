#include "store/folder_mark.h"

#include <errno.h>
#include <sys/stat.h>

#include "aof/head.h"
#include "store/state.h"

enum status folder_mark_read(struct fs *fs, int64_t *mark, struct error *err) {
    struct aof_head head;
    struct file *file = NULL;
    struct stat about = {0};
    enum status st = aof_head_read(fs, &head, err);
    if (st == STATUS_OK) st = fs_open(fs, AOF_HEAD_NAME, FILE_READ, &file, err);
    if (st == STATUS_OK && stat(file_real_path(file), &about) != 0)
        st = error_from_errno(err, errno, "examine " AOF_HEAD_NAME);
    file_close(file);
    if (st != STATUS_OK) return st;
    struct slice identity = slice_make(head.folder.bytes, sizeof head.folder.bytes);
    *mark = (int64_t)(hash_checksum(head.segment_salt + about.st_ino, identity) >> 1);
    return STATUS_OK;
}

enum status store_folder_mark(const struct store *s, int64_t *mark, struct error *err) {
    if (store_info(s).logging == AOF_OFF)
        return error_set(err, STATUS_INVALID, "appendonly is off, so writes are not in the log");
    return folder_mark_read(s->fs, mark, err);
}
