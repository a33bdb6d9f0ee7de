#include "aof/appender.h"

#include <inttypes.h>

#include "base/alloc.h"

#define TEMPORARY_NAME "log.tmp"

/* Both kinds of step grow with the segment, between these bounds. */
enum {
    MIN_RESERVE_STEP = 64 * KIB,
    MAX_RESERVE_STEP = 16 * MIB,
    MIN_ZERO_STEP = 8 * KIB,
    MAX_ZERO_STEP = 256 * KIB,
    ZEROED_FRAMES = 20, /* if they need a longer step than that */
    SMALL_FRAME_SIZE = 64 * KIB,
};

enum {
    BIG_UNIT_SIZE = 2 * KIB,
    UNCACHE_STEP = 2 * MIB, /* The cache may hold a file in pieces this big. */
};

enum status aof_appender_create(struct aof_appender *a, struct fs *fs,
                                const struct aof_segment_header *header, bool synced,
                                struct error *err) {
    uint8_t bytes[AOF_SEGMENT_HEADER_SIZE];
    aof_segment_encode(header, bytes);
    struct file *file;
    enum status st = fs_open(fs, TEMPORARY_NAME, FILE_CREATE, &file, err);
    if (st == STATUS_OK) file_prefer_in_place(file);
    if (st == STATUS_OK) st = file_write(file, 0, slice_make(bytes, sizeof bytes), err);
    if (st == STATUS_OK && synced) st = file_sync(file, err);
    if (st == STATUS_OK) st = file_rename(fs, file, aof_segment_name(header->first_lsn).text, err);
    if (st != STATUS_OK) {
        file_close(file);
        fs_discard(fs, TEMPORARY_NAME);
        return st;
    }
    *a = (struct aof_appender){
        .fs = fs, .file = file, .header = *header, .size = sizeof bytes, .reserved = sizeof bytes};
    return STATUS_OK;
}

static enum status reserve_more(struct aof_appender *a, uint64_t bytes, struct error *err) {
    enum status st = file_reserve(a->file, a->reserved, bytes, err);
    if (st == STATUS_OK) a->reserved += bytes;
    if (st != STATUS_FULL) return st;
    /* A refused request may keep the part that it got. */
    enum status undone = file_truncate(a->file, a->reserved, err);
    return undone == STATUS_OK ? st : undone;
}

enum status aof_appender_reserve(struct aof_appender *a, uint64_t payload_bytes,
                                 uint64_t most_spare, struct error *err) {
    if (aof_appender_has_room(a, payload_bytes)) return STATUS_OK;
    uint64_t needed = a->size + AOF_FRAME_HEADER_SIZE + payload_bytes - a->reserved, free_bytes;
    if (fs_free_bytes(a->fs, &free_bytes, err) != STATUS_OK) free_bytes = FS_UNLIMITED;
    a->free_bytes = free_bytes;
    if (needed > free_bytes)
        return error_set(err, STATUS_FULL,
                         "the log needs %" PRIu64 " bytes and %" PRIu64 " are free", needed,
                         free_bytes);

    uint64_t step = MIN(MAX(a->size, MIN_RESERVE_STEP), MAX_RESERVE_STEP);
    step = MIN(step, most_spare);
    enum status st = reserve_more(a, needed + MIN(step, (free_bytes - needed) / 4), err);
    /* A quota or a limit on file sizes does not show in the free bytes. */
    return st == STATUS_FULL ? reserve_more(a, needed, err) : st;
}

void aof_appender_trim(struct aof_appender *a) {
    file_trim(a->file, a->size);
    a->reserved = a->zeroed = a->size;
}

/* The first write to a reserved block changes the file system's own records, which a sync must then
 * write too. Zeros written ahead of small frames pay that once for many syncs. */
static enum status zero_ahead(struct aof_appender *a, uint64_t frame_end, struct error *err) {
    uint64_t step =
        MIN(MAX(a->size, MIN_ZERO_STEP), MAX(ZEROED_FRAMES * a->usual_size, MAX_ZERO_STEP));
    size_t size = MIN(step, a->reserved - frame_end);
    void *zeros = mem_zalloc(size);
    enum status st = file_write(a->file, frame_end, slice_make(zeros, size), err);
    mem_free(zeros);
    a->zeroed = frame_end + size;
    return st;
}

/* A flood of big values would fill the system's cache with bytes that only a restart reads. Giving
 * back as much as was just written lets the next write reuse those pages, which in a virtual
 * machine costs a fraction of what fresh ones do. */
static void recycle_cache(struct aof_appender *a, const struct aof_frame *frame) {
    if (frame->synced_lsn >= a->awaited_lsn) {
        a->synced = a->awaited;
        a->awaited = a->size;
        a->awaited_lsn = aof_frame_last_lsn(frame);
    }
    uint64_t size = MIN(a->synced - a->uncached, frame->stored_size + UNCACHE_STEP);
    size -= size % UNCACHE_STEP;
    if (size) file_uncache(a->file, a->uncached, size);
    a->uncached += size;
}

enum status aof_appender_write(struct aof_appender *a, struct aof_frame *frame,
                               struct aof_packer *packer, bool synced_often, struct error *err) {
    uint8_t header[AOF_FRAME_HEADER_SIZE];
    frame->offset = a->size;
    struct slice stored = aof_frame_encode(frame, a->header.salt, packer, header);
    uint64_t end = aof_frame_end(frame);
    a->usual_size = (7 * a->usual_size + stored.size) / 8;

    enum status st = aof_appender_reserve(a, stored.size, MAX_RESERVE_STEP, err);
    if (st == STATUS_OK && synced_often && end > a->zeroed && a->usual_size < SMALL_FRAME_SIZE)
        st = zero_ahead(a, end, err);
    if (st == STATUS_OK)
        st = file_write_pair(a->file, a->size, slice_make(header, sizeof header), stored, err);
    if (st != STATUS_OK) return st;
    a->size = end;
    if (!packer && stored.size / frame->lsn_count >= BIG_UNIT_SIZE) recycle_cache(a, frame);
    return STATUS_OK;
}
