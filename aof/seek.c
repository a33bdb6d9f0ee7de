#include "aof/seek.h"

enum { CLOSE_ENOUGH_BYTES = 256 * KIB };

struct goal {
    uint64_t lsn;
    int64_t time_ms;
};

static bool is_before(const struct aof_frame *frame, struct goal goal) {
    return frame->first_lsn <= goal.lsn && frame->time_ms < goal.time_ms;
}

/* Leaves `*best` alone unless it meets a frame before the goal. */
static enum status bisect(struct aof_scanner *s, struct goal goal, struct aof_frame *best,
                          struct error *err) {
    uint64_t low = 0, high = 0;
    enum status st = file_size(s->file, &high, err);
    while (st == STATUS_OK && low + CLOSE_ENOUGH_BYTES < high) {
        uint64_t middle = low + (high - low) / 2;
        struct aof_frame frame;
        st = aof_scanner_search(s, middle, &frame, err);
        if (st == STATUS_OK && is_before(&frame, goal)) {
            *best = frame;
            low = aof_frame_end(&frame);
        } else {
            high = middle;
        }
        if (st == STATUS_NOT_FOUND) st = STATUS_OK;
    }
    return st;
}

enum status aof_seek_lsn(struct aof_scanner *s, uint64_t lsn, struct aof_frame *frame,
                         struct error *err) {
    *frame = (struct aof_frame){0};
    enum status st = bisect(s, (struct goal){lsn, INT64_MAX}, frame, err);
    return st == STATUS_OK && frame->first_lsn == 0 ? STATUS_NOT_FOUND : st;
}

/* Opens the segment, and gives its first frame. STATUS_NOT_FOUND if it has none. */
static enum status open_at_start(struct aof_scanner *s, struct fs *fs, uint64_t segment_lsn,
                                 struct aof_frame *frame, struct error *err) {
    enum status st = aof_scanner_open(s, fs, aof_segment_name(segment_lsn).text, err);
    return st == STATUS_OK ? aof_scanner_search(s, AOF_SEGMENT_HEADER_SIZE, frame, err) : st;
}

enum status aof_seek_time(struct fs *fs, int64_t time_ms, uint64_t *lsn, struct error *err) {
    struct goal goal = {UINT64_MAX, time_ms};
    struct buffer list = {0};
    struct aof_scanner scanner = {0};
    struct aof_frame best = {0};
    enum status st = aof_segment_list(fs, &list, err);
    const uint64_t *segments = ARRAY_ITEMS(&list, uint64_t);
    size_t low = 0, high = ARRAY_COUNT(&list, uint64_t);
    while (st == STATUS_OK && low < high) {
        size_t middle = low + (high - low) / 2;
        struct aof_frame first;
        st = open_at_start(&scanner, fs, segments[middle], &first, err);
        if (st == STATUS_OK && is_before(&first, goal))
            low = middle + 1;
        else
            high = middle;
        if (st == STATUS_NOT_FOUND) st = STATUS_OK;
    }
    if (st == STATUS_OK && low > 0) st = open_at_start(&scanner, fs, segments[low - 1], &best, err);
    if (st == STATUS_OK && low > 0) st = bisect(&scanner, goal, &best, err);
    *lsn = best.first_lsn;
    aof_scanner_close(&scanner);
    buffer_free(&list);
    return st;
}
