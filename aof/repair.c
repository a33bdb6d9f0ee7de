#include "aof/repair.h"

#include <inttypes.h>
#include <stdio.h>

static struct fs_name torn_name(uint64_t lsn, const char *suffix) {
    struct fs_name name = {0};
    snprintf(name.text, sizeof name.text, "torn-%020" PRIu64 ".%s", lsn, suffix);
    return name;
}

/* The copy is optional: a full disk must not keep the server from starting. */
static enum status keep_tail(struct fs *fs, const struct aof_stop *stop, struct aof_repair *done,
                             struct error *err) {
    struct fs_name name = torn_name(stop->next_lsn, "tail");
    struct file *from, *to = NULL;
    enum status st = fs_open(fs, stop->file.text, FILE_READ, &from, err);
    if (st == STATUS_OK) st = fs_open(fs, name.text, FILE_CREATE, &to, err);
    if (st == STATUS_OK)
        st = file_copy(from, stop->offset, to, 0, stop->tail_end - stop->offset, err);
    if (st == STATUS_OK) st = file_sync(to, err);
    file_close(from);
    file_close(to);
    if (st == STATUS_OK)
        done->kept_as = name;
    else
        fs_discard(fs, name.text);
    return st == STATUS_FULL ? STATUS_OK : st;
}

static enum status set_segment_aside(struct fs *fs, uint64_t first_lsn, struct aof_repair *done,
                                     struct error *err) {
    struct fs_name name = aof_segment_name(first_lsn), kept_as = torn_name(first_lsn, "aof");
    enum status st = fs_rename(fs, name.text, kept_as.text, err);
    if (st == STATUS_OK && !done->kept_as.text[0]) done->kept_as = kept_as;
    return st == STATUS_FULL ? fs_remove(fs, name.text, err) : st;
}

/* Makes a segment durable from `offset` to `end`, where it is cut. After a failed sync the kernel
 * holds pages that look clean but never reached the disk, so a sync alone would not do. */
static enum status settle(struct fs *fs, uint64_t first_lsn, uint64_t offset, uint64_t end,
                          struct error *err) {
    struct file *file;
    uint64_t size = 0;
    enum status st = fs_open(fs, aof_segment_name(first_lsn).text, FILE_UPDATE, &file, err);
    if (st == STATUS_OK) st = file_size(file, &size, err);
    if (st == STATUS_OK && end < size) st = file_truncate(file, end, err);
    end = MIN(end, size);
    if (st == STATUS_OK) st = file_copy(file, offset, file, offset, end - offset, err);
    if (st == STATUS_OK) st = file_sync(file, err);
    file_close(file);
    return st;
}

static enum status settle_kept_frames(struct fs *fs, const struct aof_stop *stop,
                                      const struct buffer *segments, struct error *err) {
    const uint64_t *first = ARRAY_ITEMS(segments, uint64_t);
    enum status st = STATUS_OK;
    for (size_t i = 1; i < ARRAY_COUNT(segments, uint64_t) && st == STATUS_OK; i++)
        if (first[i] <= stop->segment_lsn && first[i] - 1 > stop->settled_lsn)
            st = settle(fs, first[i - 1], 0, UINT64_MAX, err);
    if (st != STATUS_OK || !stop->in_segment) return st;
    /* A segment whose header is torn is emptied, not removed. Otherwise the previous segment would
     * become the last, and the next start would judge bytes at its end that this start never
     * read. */
    bool all_settled = stop->next_lsn - 1 <= stop->settled_lsn;
    uint64_t from = all_settled ? stop->offset : stop->settled_offset;
    return settle(fs, stop->segment_lsn, from, stop->offset, err);
}

enum status aof_repair(struct aof_reader *r, struct aof_repair *done, struct error *err) {
    struct fs *fs = aof_reader_fs(r);
    const struct aof_stop *stop = aof_reader_stop(r);
    *done = (struct aof_repair){.origin = {stop->next_lsn, stop->previous_salt}};

    struct buffer segments = {0};
    enum status st = aof_segment_list(fs, &segments, err);
    if (st == STATUS_OK && stop->in_segment && stop->tail_end > stop->offset)
        st = keep_tail(fs, stop, done, err);
    for (size_t i = 0; i < ARRAY_COUNT(&segments, uint64_t) && st == STATUS_OK; i++) {
        uint64_t first_lsn = ARRAY_ITEMS(&segments, uint64_t)[i];
        if (first_lsn > stop->segment_lsn) st = set_segment_aside(fs, first_lsn, done, err);
    }
    /* A segment after the cut must not reappear in a crash, once new writes reuse its LSNs. */
    if (st == STATUS_OK) st = fs_sync(fs, err);
    if (st == STATUS_OK) st = settle_kept_frames(fs, stop, &segments, err);
    buffer_free(&segments);
    return error_wrap(err, st, "repair the end of the log");
}
