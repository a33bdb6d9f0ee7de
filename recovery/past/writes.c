#include "recovery/past/writes.h"

#include "aof/seek.h"
#include "recovery/past/walk.h"

void write_selection_free(struct write_selection *s) {
    author_filter_free(&s->authors);
    buffer_free(&s->globs);
}

/* The first LSN that has a checkpoint, or the empty beginning, before it. */
static uint64_t earliest_lsn(const struct recovery *r) {
    if (r->checkpoints.size == 0 || !fs_lacks(r->fs, aof_segment_name(1).text)) return 1;
    return ARRAY_ITEMS(&r->checkpoints, uint64_t)[0] + 1;
}

/* For an LSN whose predecessor is not in the log: the time from which nothing was written before
 * it. That is when the checkpoint there was cut, or else `otherwise_ms`. */
static int64_t quiet_from_ms(const struct recovery *r, uint64_t lsn, int64_t otherwise_ms) {
    int64_t time_ms;
    return recovery_checkpoint_time(r, lsn - 1, &time_ms) ? time_ms : otherwise_ms;
}

static enum status refuse_too_early(struct error *err) {
    return error_set(err, STATUS_INVALID, "that is before the history that the folder has kept");
}

static enum status find_lsn_at_time(const struct recovery *r, int64_t since_ms, uint64_t *lsn,
                                    struct history_start *start, struct error *err) {
    enum status st = aof_seek_time(r->fs, since_ms, lsn, err);
    if (st != STATUS_OK) return st;
    struct walk walk = {.folder = r, .lsn = MAX(*lsn, earliest_lsn(r)) - 1};
    bool follows_earlier = walk.lsn == 0;
    while ((st = walk_next(&walk, AOF_LSN_LIMIT, err)) == STATUS_OK || walk.has_crossed_gap) {
        if (st == STATUS_OK && walk.record->time_ms >= since_ms) break;
        follows_earlier = st == STATUS_OK;
    }
    *lsn = st == STATUS_OK ? walk.record->lsn : walk.lsn + 1;
    int64_t first_ms = st == STATUS_OK ? walk.record->time_ms : INT64_MIN;
    walk_end(&walk);
    if (st != STATUS_OK && st != STATUS_NOT_FOUND) return st;
    if (follows_earlier) return STATUS_OK;
    first_ms = quiet_from_ms(r, *lsn, first_ms);
    if (first_ms <= since_ms) return STATUS_OK;
    *start = (struct history_start){*lsn, first_ms};
    return refuse_too_early(err);
}

enum status write_selection_find_start(struct write_selection *s, const struct recovery *folder,
                                       struct history_start *start, struct error *err) {
    uint64_t earliest = earliest_lsn(folder), lsn = 0;
    *start = (struct history_start){0};
    if (s->since_ms != INT64_MIN) {
        enum status st = find_lsn_at_time(folder, s->since_ms, &lsn, start, err);
        if (st != STATUS_OK) return st;
    }
    s->first_lsn = MIN(MAX(s->first_lsn, lsn), AOF_LSN_LIMIT);
    s->last_lsn = MIN(s->last_lsn, AOF_LSN_LIMIT);
    if (s->first_lsn == 0) s->first_lsn = earliest;
    if (s->first_lsn >= earliest && s->last_lsn >= earliest - 1) return STATUS_OK;
    *start = (struct history_start){earliest, quiet_from_ms(folder, earliest, 0)};
    return refuse_too_early(err);
}
