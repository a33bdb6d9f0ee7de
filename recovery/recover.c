#include "recovery/recover.h"

#include <inttypes.h>

#include "engine/keyspace/db.h"
#include "engine/upkeep/sweep.h"
#include "recovery/checkpoint/load.h"
#include "recovery/folder.h"
#include "recovery/read_ahead.h"

struct engine *recovery_empty_engine(const struct platform *platform,
                                     const struct engine_settings *settings) {
    struct hash_secret secret;
    platform_random(platform, &secret, sizeof secret);
    return engine_new(settings, &secret, platform_seed(platform), (struct engine_host){0});
}

uint64_t recovery_count_keys(const struct engine *engine) {
    uint64_t count = 0;
    for (int64_t i = 0; i < engine->settings.databases; i++) count += engine->dbs[i]->entries.count;
    return count;
}

void recovery_drop_expired(struct engine *engine, int64_t now_us) {
    engine_set_time(engine, now_us);
    for (bool has_more = true; has_more; effects_restart(&engine->effects))
        has_more = sweep_tick(engine) <= engine->now_ms;
}

static void warn_if_partial(struct recovery *r) {
    if (r->is_partial || fs_lacks(r->fs, FOLDER_PARTIAL_NAME)) return;
    r->is_partial = true;
    observer_log(&r->observer, SEVERITY_WARNING,
                 "This folder is a first backup that was cut short, so it may lack its source's "
                 "later writes. Run the backup again, or remove the file " FOLDER_PARTIAL_NAME
                 " to accept the data as it is");
}

enum status recovery_survey(struct recovery *r, struct error *err) {
    enum status st = folder_refuse_unfinished(r->fs, err);
    if (st == STATUS_OK) st = folder_list_checkpoints(r->fs, &r->checkpoints, err);
    if (st != STATUS_OK) return st;
    warn_if_partial(r);
    r->folder = folder_identify(r->fs, &r->checkpoints);
    if (r->ignore_foreign) return STATUS_OK;
    return folder_refuse_foreign(r->fs, &r->checkpoints, r->folder, err);
}

/* STATUS_NOT_FOUND for another folder's. */
bool recovery_checkpoint_time(const struct recovery *r, uint64_t lsn, int64_t *time_ms) {
    struct parallel parallel = parallel_all_cores(r->platform, r->observer);
    struct checkpoint *c;
    struct error ignored;
    if (checkpoint_open(r->fs, checkpoint_name(lsn).text, &parallel, &c, &ignored) != STATUS_OK)
        return false;
    *time_ms = c->manifest.time_ms;
    checkpoint_close(c);
    return true;
}

static enum status load_checkpoint(struct recovery *r, uint64_t lsn, struct error *err) {
    struct parallel parallel = parallel_all_cores(r->platform, r->observer);
    struct checkpoint *c;
    enum status st = checkpoint_open(r->fs, checkpoint_name(lsn).text, &parallel, &c, err);
    if (st != STATUS_OK) return st;
    const struct manifest *m = &c->manifest;
    if (folder_id_equal(m->label.folder, r->folder)) {
        r->engine = engine_new(r->settings, &m->secret, platform_seed(r->platform),
                               (struct engine_host){0});
        st = checkpoint_load(c, r->engine, &parallel, err);
    } else {
        st = error_set(err, STATUS_NOT_FOUND, "%s belongs to another data folder",
                       file_name(c->file));
    }
    if (st == STATUS_OK) {
        r->report = (struct recovery_report){.from_checkpoint = true,
                                             .checkpoint_lsn = lsn,
                                             .checkpoint_keys = m->label.key_count,
                                             .checkpoint_bytes = c->size_bytes,
                                             .checkpoint_time_ms = m->time_ms};
    } else {
        engine_free(r->engine);
        r->engine = NULL;
    }
    checkpoint_close(c);
    return st;
}

enum status recovery_load(struct recovery *r, uint64_t lsn, struct error *err) {
    int64_t began_us = clock_steady_us(r->platform->clock);
    const uint64_t *lsns = ARRAY_ITEMS(&r->checkpoints, uint64_t);
    for (size_t i = ARRAY_COUNT(&r->checkpoints, uint64_t); i-- > 0 && !r->engine;) {
        if (lsns[i] > lsn) continue;
        enum status st = load_checkpoint(r, lsns[i], err);
        if (st == STATUS_INVALID) return st;
        if (st == STATUS_OK) break;
        *ARRAY_PUSH(&r->bad, struct bad_checkpoint) = (struct bad_checkpoint){lsns[i], st, *err};
        observer_log(&r->observer, SEVERITY_WARNING, "Passing over a checkpoint: %s", err->message);
    }
    if (!r->engine) r->engine = recovery_empty_engine(r->platform, r->settings);
    r->report.bad_checkpoints = ARRAY_COUNT(&r->bad, struct bad_checkpoint);
    r->report.load_us = clock_steady_us(r->platform->clock) - began_us;
    return STATUS_OK;
}

static enum status replay_frames(struct recovery *r, struct replay *replay, uint64_t lsn,
                                 struct error *err) {
    struct read_ahead *frames = read_ahead_start(r->log, r->platform->scheduler);
    uint64_t reported_bytes = 0;
    enum status st = STATUS_OK;
    while (st == STATUS_OK && engine_lsn(r->engine) < lsn) {
        struct logged_frame next;
        st = read_ahead_next(frames, &next, err);
        r->log_is_damaged = st == STATUS_DAMAGED;
        if (st != STATUS_OK) break;
        const struct aof_frame *frame = &next.frame;
        if (r->listener.hear) r->listener.hear(r->listener.context, frame);
        st = replay_payload(replay, frame->payload, frame->first_lsn, frame->lsn_count, err);
        error_wrap(err, st, "%s: byte %" PRIu64, next.file, frame->offset);
        r->report.replayed_lsns += frame->lsn_count;
        r->report.replayed_bytes += aof_frame_end(frame) - frame->offset;
        if (next.done_bytes == reported_bytes) continue;
        reported_bytes = next.done_bytes;
        observer_progress(&r->observer, "replaying the log", next.done_bytes, next.total_bytes);
    }
    read_ahead_stop(frames);
    if (st != STATUS_NOT_FOUND) return st;
    r->report.torn_bytes = aof_reader_stop(r->log)->torn_bytes;
    return STATUS_OK;
}

enum status recovery_replay(struct recovery *r, uint64_t lsn, struct replay_filter filter,
                            struct error *err) {
    int64_t began_us = clock_steady_us(r->platform->clock);
    struct aof_reader_options options = {.from_lsn = engine_lsn(r->engine) + 1,
                                         .folder = r->folder,
                                         .ignore_foreign = r->ignore_foreign};
    enum status st = r->log ? STATUS_OK : aof_reader_open(r->fs, &options, &r->log, err);
    if (st != STATUS_OK) return st;
    struct replay *replay = replay_begin(r->engine, filter);
    st = replay_frames(r, replay, lsn, err);
    replay_end(replay);
    r->report.lsn = engine_lsn(r->engine);
    r->report.keys = recovery_count_keys(r->engine);
    r->report.replay_us += clock_steady_us(r->platform->clock) - began_us;
    r->report.total_us = r->report.load_us + r->report.replay_us;
    return st;
}

/* A bad checkpoint may be passed over only if the log has everything that it held. */
static enum status check_nothing_lost(const struct recovery *r, enum status replayed,
                                      struct error *err) {
    const struct bad_checkpoint *newest = ARRAY_ITEMS(&r->bad, struct bad_checkpoint);
    if (r->bad.size == 0 || newest->lsn <= engine_lsn(r->engine)) return replayed;
    if (replayed == STATUS_OK)
        error_set(err, STATUS_DAMAGED, "it ends at LSN %" PRIu64, engine_lsn(r->engine));
    else if (replayed != STATUS_DAMAGED)
        return replayed;
    return error_wrap(err, newest->status, "%s, and the log cannot take its place",
                      newest->error.message);
}

enum status recovery_run(struct recovery *r, struct error *err) {
    enum status st = recovery_survey(r, err);
    if (st == STATUS_OK) st = recovery_load(r, AOF_LSN_LIMIT, err);
    if (st != STATUS_OK) return st;
    st = recovery_replay(r, AOF_LSN_LIMIT, (struct replay_filter){0}, err);
    st = check_nothing_lost(r, st, err);
    if (st == STATUS_OK && r->report.lsn == 0 && !r->ignore_redis_files)
        st = folder_refuse_redis_files(r->fs, err);
    return st;
}

void recovery_free(struct recovery *r) {
    aof_reader_close(r->log);
    engine_free(r->engine);
    buffer_free(&r->checkpoints);
    buffer_free(&r->bad);
}
