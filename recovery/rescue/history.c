#include "recovery/rescue/history.h"

#include "recovery/stretch.h"

static uint64_t newest_checkpoint_lsn(const struct recovery *r) {
    size_t count = ARRAY_COUNT(&r->checkpoints, uint64_t);
    return count ? ARRAY_ITEMS(&r->checkpoints, uint64_t)[count - 1] : 0;
}

/* A segment that follows unlogged LSNs names no predecessor. */
static bool starts_afresh(const struct recovery *r, uint64_t first_lsn) {
    struct file *file;
    struct aof_segment_header header;
    struct error ignored;
    enum status st = fs_open(r->fs, aof_segment_name(first_lsn).text, FILE_READ, &file, &ignored);
    if (st == STATUS_OK) st = aof_segment_read_header(file, &header, &ignored);
    file_close(file);
    return st == STATUS_OK && header.previous_salt == 0;
}

struct log_gap history_gap(const struct recovery *r, const struct aof_stop *stop,
                           uint64_t last_lsn) {
    bool is_retired = flush_mark_explains_gap(r->fs, &r->checkpoints, stop->next_lsn, last_lsn);
    bool is_at_file_end =
        fs_size_or_zero(r->fs, stop->file.text) <= MAX(stop->offset, AOF_SEGMENT_HEADER_SIZE);
    return (struct log_gap){.first_lsn = stop->next_lsn,
                            .last_lsn = last_lsn,
                            .unlogged = stop->next_lsn <= last_lsn &&
                                        last_lsn <= newest_checkpoint_lsn(r) && is_at_file_end &&
                                        (is_retired || starts_afresh(r, last_lsn + 1)),
                            .is_retired = is_retired,
                            .file = stop->file,
                            .offset = stop->offset,
                            .cause = stop->cause};
}

struct log_gap history_final_gap(const struct recovery *r, const struct aof_stop *stop) {
    return history_gap(r, stop, MAX(stop->vouched_lsn, stop->next_lsn - 1));
}

static void add_gap(const struct recovery *r, struct history *h, uint64_t last_lsn) {
    *ARRAY_PUSH(&h->gaps, struct log_gap) = history_gap(r, &h->end, last_lsn);
}

void history_add_frame(struct history *h, const struct aof_frame *frame) {
    if (h->frames++ == 0) h->first_ms = frame->time_ms;
    if (frame->time_ms <= h->asked_ms && h->lsn_at_asked_ms == h->last_lsn)
        h->lsn_at_asked_ms = aof_frame_last_lsn(frame);
    h->last_ms = frame->time_ms;
    h->last_lsn = aof_frame_last_lsn(frame);
    h->bytes += aof_frame_end(frame) - frame->offset;
}

void history_join(struct history *h, const struct history *rest) {
    if (h->frames == 0) h->first_ms = rest->first_ms;
    h->frames += rest->frames;
    h->bytes += rest->bytes;
    h->last_lsn = rest->last_lsn;
    h->last_ms = rest->last_ms;
    h->end = rest->end;
    h->has_stopped = false;
}

static enum status read_frames(const struct recovery *r, struct aof_reader *log, struct history *h,
                               struct error *err) {
    for (bool after_damage = false;;) {
        struct aof_frame frame;
        enum status st = aof_reader_next(log, &frame, err);
        if (st == STATUS_OK) {
            if (after_damage) add_gap(r, h, frame.first_lsn - 1);
            if (!h->first_lsn) h->first_lsn = frame.first_lsn;
            after_damage = false;
            h->has_stopped = (h->stop_lsn && frame.first_lsn >= h->stop_lsn) ||
                             (h->stops_after_asked_ms && frame.time_ms > h->asked_ms);
            if (h->has_stopped) return STATUS_OK;
            history_add_frame(h, &frame);
            observer_progress(&r->observer, "reading the log", aof_reader_done_bytes(log),
                              aof_reader_total_bytes(log));
            continue;
        }
        if (st != STATUS_NOT_FOUND && st != STATUS_DAMAGED) return st;
        if (after_damage) add_gap(r, h, MAX(aof_reader_stop(log)->next_lsn, h->end.next_lsn) - 1);
        h->end = *aof_reader_stop(log);
        if (!h->first_lsn && h->end.file.text[0]) h->first_lsn = h->end.next_lsn;
        if (st == STATUS_NOT_FOUND) return STATUS_OK;
        after_damage = true;
        st = aof_reader_skip_damage(log, err);
        if (st == STATUS_NOT_FOUND)
            *ARRAY_PUSH(&h->gaps, struct log_gap) = history_final_gap(r, &h->end);
        if (st != STATUS_OK) return st == STATUS_NOT_FOUND ? STATUS_OK : st;
    }
}

enum status history_read(const struct recovery *r, struct history *h, struct error *err) {
    struct aof_reader_options options = {
        .from_lsn = h->from_lsn, .folder = r->folder, .ignore_foreign = r->ignore_foreign};
    struct aof_reader *log;
    enum status st = aof_reader_open(r->fs, &options, &log, err);
    if (st == STATUS_OK) st = read_frames(r, log, h, err);
    aof_reader_close(log);
    return st;
}

void history_free(struct history *h) {
    buffer_free(&h->gaps);
}

uint64_t history_last_lsn(const struct recovery *r, const struct history *h) {
    return MAX(h->last_lsn, newest_checkpoint_lsn(r));
}

enum status history_survey(struct recovery *r, struct error *err) {
    struct buffer segments = {0};
    enum status st = recovery_survey(r, err);
    if (st == STATUS_OK) st = aof_segment_list(r->fs, &segments, err);
    if (st == STATUS_OK && !segments.size && !r->checkpoints.size && !folder_id_known(r->folder))
        st = error_set(err, STATUS_NOT_FOUND, "%s has no log and no checkpoint of cairn's",
                       fs_path(r->fs));
    buffer_free(&segments);
    return st;
}
