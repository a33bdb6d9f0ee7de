#include "recovery/rescue/check.h"

#include "recovery/checkpoint/reader.h"

static void check_checkpoint(const struct recovery *r, uint64_t lsn, struct check *c) {
    struct checked_checkpoint *result = ARRAY_PUSH(&c->checkpoints, struct checked_checkpoint);
    *result = (struct checked_checkpoint){.lsn = lsn};
    struct crew crew = crew_of_all_cores(r->platform, r->observer);
    struct fs_name name = checkpoint_name(lsn);
    struct checkpoint *file;
    result->status = checkpoint_open(r->fs, name.text, &crew, &file, &result->error);
    if (file && !folder_id_equal(file->manifest.label.folder, r->folder)) {
        result->status = error_set(&result->error, STATUS_DAMAGED,
                                   "%s belongs to another data folder", name.text);
    } else if (file) {
        result->key_count = file->manifest.label.key_count;
        result->size_bytes = file->size_bytes;
        result->time_ms = file->manifest.time_ms;
    }
    checkpoint_close(file);
    c->damaged |= result->status != STATUS_OK;
}

static void rehearse_startup(const struct recovery *r, struct check *c) {
    struct recovery rehearsal = {.fs = r->fs,
                                 .platform = r->platform,
                                 .settings = r->settings,
                                 .observer = {r->observer.context, NULL, r->observer.progress}};
    c->startup = recovery_run(&rehearsal, &c->refusal);
    c->recovered = rehearsal.report;
    c->damaged |= c->startup != STATUS_OK || rehearsal.report.bad_checkpoints > 0;
    recovery_free(&rehearsal);
}

static void weigh_risks(struct check *c) {
    /* From here on the log has no gap. */
    uint64_t whole_after = c->log.first_lsn ? c->log.first_lsn - 1 : c->recovered.lsn;
    const struct log_gap *gaps = ARRAY_ITEMS(&c->log.gaps, struct log_gap);
    for (size_t i = 0; i < ARRAY_COUNT(&c->log.gaps, struct log_gap); i++) {
        whole_after = MAX(whole_after, gaps[i].last_lsn);
        c->damaged |= !gaps[i].unlogged;
    }
    c->damaged |= c->log.end.head_lost;
    if (c->startup != STATUS_OK) return;

    size_t starting_points = whole_after == 0;
    c->earliest_lsn = whole_after == 0 ? 0 : c->recovered.checkpoint_lsn;
    const struct checked_checkpoint *all = ARRAY_ITEMS(&c->checkpoints, struct checked_checkpoint);
    for (size_t i = 0; i < ARRAY_COUNT(&c->checkpoints, struct checked_checkpoint); i++) {
        if (all[i].status != STATUS_OK || all[i].lsn < whole_after) continue;
        starting_points++;
        c->earliest_lsn = MIN(c->earliest_lsn, all[i].lsn);
    }
    c->spare_count = MAX(starting_points, 1) - 1;
}

/* A checkpoint that the rehearsal has loaded needs no second reading. */
static void check_newest_checkpoint(const struct recovery *r, uint64_t lsn, struct check *c) {
    const struct recovery_report *loaded = &c->recovered;
    if (!loaded->from_checkpoint || loaded->checkpoint_lsn != lsn) {
        check_checkpoint(r, lsn, c);
        return;
    }
    *ARRAY_PUSH(&c->checkpoints, struct checked_checkpoint) =
        (struct checked_checkpoint){.lsn = lsn,
                                    .key_count = loaded->checkpoint_keys,
                                    .size_bytes = loaded->checkpoint_bytes,
                                    .time_ms = loaded->checkpoint_time_ms};
}

struct log_reading {
    struct recovery folder; /* a copy that reports to nobody, as observers expect one thread */
    struct history *history;
    enum status status;
    struct error *error;
};

static void read_log(void *context) {
    struct log_reading *l = context;
    l->status = history_read(&l->folder, l->history, l->error);
}

/* The log is read beside the rest, so that waiting for the disk overlaps with the rehearsal. */
enum status check_run(struct recovery *r, struct check *c, struct error *err) {
    r->ignore_foreign = true; /* The rehearsal names them. */
    enum status st = history_survey(r, err);
    if (st != STATUS_OK) return st;
    struct log_reading reading = {.folder = *r, .history = &c->log, .error = err};
    reading.folder.observer = (struct observer){0};
    struct worker *worker = worker_start(r->platform->scheduler, "cairn-check", (struct job){0});
    worker_submit(worker, read_log, &reading);

    const uint64_t *lsns = ARRAY_ITEMS(&r->checkpoints, uint64_t);
    size_t count = ARRAY_COUNT(&r->checkpoints, uint64_t);
    for (size_t i = 0; i + 1 < count; i++) check_checkpoint(r, lsns[i], c);
    rehearse_startup(r, c);
    if (count) check_newest_checkpoint(r, lsns[count - 1], c);
    worker_stop(worker);
    if (reading.status == STATUS_OK) weigh_risks(c);
    return reading.status;
}

void check_free(struct check *c) {
    buffer_free(&c->checkpoints);
    history_free(&c->log);
}
