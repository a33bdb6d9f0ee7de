#include "recovery/rescue/check.h"

#include "recovery/checkpoint/reader.h"
#include "recovery/redis_files.h"
#include "recovery/role/role_file.h"

static void check_checkpoint(const struct recovery *r, uint64_t lsn, struct check *c) {
    struct checked_checkpoint *result = ARRAY_PUSH(&c->checkpoints, struct checked_checkpoint);
    *result = (struct checked_checkpoint){.lsn = lsn};
    struct parallel parallel = parallel_all_cores(r->platform, r->observer);
    struct fs_name name = checkpoint_name(lsn);
    struct checkpoint *file;
    result->status = checkpoint_open(r->fs, name.text, &parallel, &file, &result->error);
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

static void hear_frame(void *history, const struct aof_frame *frame) {
    history_add_frame(history, frame);
}

/* Whether a new or changed file of Redis's would stop the start. The server's config is not at
 * hand, so this goes by the dump's name that the folder remembers, and else by the usual names. */
static enum status rehearse_redis_files(struct recovery *r, struct error *err) {
    struct known_files known = {0};
    enum status st = STATUS_OK;
    if (known_files_load(r->fs, &known, err) != STATUS_NOT_FOUND && known.decision == UNDECIDED &&
        r->report.lsn > known.quiet_lsn) {
        const char *dump_name = known.dump_names[0].text;
        struct redis_files files = {.folders[IN_DATA_FOLDER] = r->fs,
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
        struct take_over_settings settings = {.dbfilename =
                                                  dump_name[0] ? dump_name : USUAL_DBFILENAME,
                                              .appendfilename = USUAL_APPENDFILENAME,
                                              .appenddirname = USUAL_APPENDDIRNAME};
        st = redis_files_open(&files, r, &settings, false, err);
        known_files_free(&files.known);
    }
    known_files_free(&known);
    return st;
}

static void check_known_files(const struct recovery *r, struct check *c) {
    struct known_files known;
    struct error cause;
    if (known_files_load(r->fs, &known, &cause) == STATUS_DAMAGED) {
        c->damaged = true;
        observer_log(&r->observer, SEVERITY_WARNING, "%s", cause.message);
    }
    known_files_free(&known);
}

static enum status rehearse_role(struct fs *fs, struct error *err) {
    struct role role;
    enum status st = role_load(fs, &role, err);
    if (st == STATUS_DAMAGED)
        return error_wrap(err, st,
                          "remove the damaged file to keep the data, with no role in replication");
    return st == STATUS_NOT_FOUND ? STATUS_OK : st;
}

/* `replayed` gets the part of the log that start-up reads. */
static void rehearse_startup(const struct recovery *r, struct check *c, struct history *replayed) {
    struct recovery rehearsal = {.fs = r->fs,
                                 .platform = r->platform,
                                 .settings = r->settings,
                                 .observer = {r->observer.context, NULL, r->observer.progress},
                                 .listener = {replayed, hear_frame}};
    c->startup = recovery_run(&rehearsal, &c->refusal);
    c->recovered = rehearsal.report;
    if (c->startup == STATUS_OK) replayed->end = *aof_reader_stop(rehearsal.log);
    c->damaged |= c->startup != STATUS_OK || rehearsal.report.bad_checkpoints > 0;
    if (c->startup == STATUS_OK) c->objection = rehearse_role(r->fs, &c->refusal);
    c->damaged |= c->objection == STATUS_DAMAGED;
    if (c->startup == STATUS_OK && c->objection == STATUS_OK)
        c->objection = rehearse_redis_files(&rehearsal, &c->refusal);
    recovery_free(&rehearsal);
}

static void weigh_risks(struct check *c) {
    /* From here on the log has no gap. */
    uint64_t whole_after = c->log.first_lsn ? c->log.first_lsn - 1 : c->recovered.lsn;
    if (c->log.last_lsn < c->recovered.lsn) whole_after = c->recovered.lsn;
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

/* Start-up does not read past damage, so only a damaged folder's log is read a second time. */
static enum status complete_log(const struct recovery *r, struct check *c,
                                const struct history *replayed, struct error *err) {
    if (!c->log.has_stopped) return STATUS_OK;
    if (c->startup == STATUS_OK && c->recovered.checkpoint_lsn + 1 == c->log.stop_lsn) {
        history_join(&c->log, replayed);
        return STATUS_OK;
    }
    history_free(&c->log);
    c->log = (struct history){0};
    return history_read(r, &c->log, err);
}

/* The rehearsal reads the log after the newest checkpoint, and a worker the log before it. */
enum status check_run(struct recovery *r, struct check *c, struct error *err) {
    r->ignore_foreign = true; /* The rehearsal names them. */
    enum status st = history_survey(r, err);
    if (st != STATUS_OK) return st;
    const uint64_t *lsns = ARRAY_ITEMS(&r->checkpoints, uint64_t);
    size_t count = ARRAY_COUNT(&r->checkpoints, uint64_t);
    c->log.stop_lsn = (count ? lsns[count - 1] : 0) + 1;
    struct log_reading reading = {.folder = *r, .history = &c->log, .error = err};
    reading.folder.observer = (struct observer){0};
    struct worker *worker = worker_start(r->platform->scheduler, "cairn-check", (struct job){0});
    worker_submit(worker, read_log, &reading);

    struct history replayed = {0};
    for (size_t i = 0; i + 1 < count; i++) check_checkpoint(r, lsns[i], c);
    check_known_files(r, c);
    rehearse_startup(r, c, &replayed);
    if (count) check_newest_checkpoint(r, lsns[count - 1], c);
    worker_stop(worker);
    st = reading.status == STATUS_OK ? complete_log(r, c, &replayed, err) : reading.status;
    if (st == STATUS_OK) weigh_risks(c);
    return st;
}

void check_free(struct check *c) {
    buffer_free(&c->checkpoints);
    history_free(&c->log);
}
