#include "store/state.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "recovery/checkpoint/writer.h"
#include "recovery/folder.h"
#include "recovery/role/replace.h"
#include "recovery/stretch.h"

static void log_recovery(const struct store *s) {
    const struct recovery_report *r = &s->recovered;
    if (r->from_checkpoint)
        observer_log(&s->observer, SEVERITY_NOTICE,
                     "Loaded %" PRIu64 " key%s from %s in %" PRId64 " ms", r->checkpoint_keys,
                     text_plural(r->checkpoint_keys), checkpoint_name(r->checkpoint_lsn).text,
                     r->load_us / 1000);
    if (r->replayed_lsns)
        observer_log(&s->observer, SEVERITY_NOTICE,
                     "Replayed %" PRIu64 " LSN%s from %" PRIu64 " bytes of log in %" PRId64 " ms",
                     r->replayed_lsns, text_plural(r->replayed_lsns), r->replayed_bytes,
                     r->replay_us / 1000);
    if (r->lsn == 0)
        observer_log(&s->observer, SEVERITY_NOTICE, "%s has no data yet", fs_path(s->fs));
    else
        observer_log(&s->observer, SEVERITY_NOTICE,
                     "Recovered %" PRIu64 " key%s at LSN %" PRIu64 " from %s in %" PRId64 " ms",
                     r->keys, text_plural(r->keys), r->lsn, fs_path(s->fs), r->total_us / 1000);
}

/* The first step that changes the folder, once all its data is known to be in memory. */
static enum status repair(struct store *s, const struct recovery *r, struct aof_origin *origin,
                          struct error *err) {
    fs_discard(s->fs, CHECKPOINT_DRAFT_NAME);
    const struct bad_checkpoint *bad = ARRAY_ITEMS(&r->bad, struct bad_checkpoint);
    for (size_t i = 0; i < ARRAY_COUNT(&r->bad, struct bad_checkpoint); i++) {
        if (bad[i].status != STATUS_DAMAGED) continue;
        enum status st = folder_set_aside(s->fs, bad[i].lsn, err);
        if (st != STATUS_OK) return st;
        observer_log(&s->observer, SEVERITY_WARNING, "Set %s aside as .bad; no data was lost",
                     checkpoint_name(bad[i].lsn).text);
    }

    struct aof_stop stop = *aof_reader_stop(r->log);
    struct aof_repair done;
    enum status st = aof_repair(r->log, &done, err);
    if (st != STATUS_OK) return st;
    *origin = done.origin;
    /* New writes reuse the LSNs that were lost, and must not inherit their marks. */
    st = fs_remove_numbered(s->fs, flush_mark_parse_name, flush_mark_name, stop.next_lsn, err);
    if (st != STATUS_OK && st != STATUS_FULL) return st;
    if (stop.head_lost)
        observer_log(&s->observer, SEVERITY_WARNING,
                     "HEAD was missing or damaged, so a log that ends early could go unnoticed");
    if (stop.torn_bytes)
        observer_log(&s->observer, SEVERITY_WARNING,
                     "Cut a torn tail of %" PRIu64 " byte%s from %s at byte %" PRIu64 " (%s); %s%s",
                     stop.torn_bytes, text_plural(stop.torn_bytes), stop.file.text, stop.offset,
                     stop.cause,
                     done.kept_as.text[0] ? "it is kept as " : "there was no room to keep it",
                     done.kept_as.text);
    return STATUS_OK;
}

static enum status open_log(struct store *s, struct aof_origin origin, struct error *err) {
    if (!folder_id_known(s->folder)) platform_random(&s->platform, &s->folder, sizeof s->folder);
    struct aof_writer_options options = {.fs = s->fs,
                                         .clock = s->platform.clock,
                                         .scheduler = s->platform.scheduler,
                                         .wake = store_wake_job(s),
                                         .folder = s->folder,
                                         .origin = origin,
                                         .seed = platform_seed(&s->platform),
                                         .policy = s->settings.appendfsync};
    s->logging = true;
    s->policy = options.policy;
    enum status st = aof_writer_open(&options, &s->log, err);
    return st == STATUS_OK ? store_apply_settings(s, err) : st;
}

static enum status load(struct store *s, struct recovery *r, struct error *err) {
    s->redis_files.folders[IN_DATA_FOLDER] = s->fs;
    enum status st = store_role_load(s, err);
    if (st == STATUS_OK && s->replicated.has_role && !s->is_read_only)
        st = replace_finish(s->fs, &s->replicated.role, err);
    if (st == STATUS_OK) st = recovery_run(r, err);
    if (st != STATUS_OK || s->replicated.is_reopening) return st;
    const struct store_settings *all = &s->settings;
    struct take_over_settings settings = {.dbfilename = all->dbfilename,
                                          .appendfilename = all->appendfilename,
                                          .appenddirname = all->appenddirname,
                                          .appendonly = all->appendonly,
                                          .appendonly_given = all->appendonly_given,
                                          .import_skip_unsupported = all->import_skip_unsupported,
                                          .writes_dumps = all->writes_dumps};
    st = redis_files_open(&s->redis_files, r, &settings, !s->is_read_only, err);
    /* A take-over removes the role file, whose terms do not describe the new data. */
    return st == STATUS_OK && s->replicated.has_role ? store_role_load(s, err) : st;
}

/* On a full disk the store still serves, and tries again before it matters. */
static enum status commit_known_files(struct store *s, struct error *err) {
    enum status st = redis_files_commit(&s->redis_files, s->folder, err);
    if (st != STATUS_FULL) return st;
    observer_log(&s->observer, SEVERITY_WARNING, "%s", err->message);
    return STATUS_OK;
}

static enum status recover(struct store *s, const struct store_options *options,
                           struct error *err) {
    int64_t began_us = clock_steady_us(s->platform.clock);
    struct recovery r = {.fs = s->fs,
                         .platform = &s->platform,
                         .settings = options->engine_settings,
                         .observer = s->observer,
                         .ignore_redis_files = true};
    struct aof_origin origin = {0};
    enum status st = load(s, &r, err);
    if (st == STATUS_OK && !s->is_read_only) st = repair(s, &r, &origin, err);
    s->engine = r.engine;
    r.engine = NULL;
    s->folder = r.folder;
    s->recovered = r.report;
    recovery_free(&r);
    if (st == STATUS_OK && !s->is_read_only) st = open_log(s, origin, err);
    if (st == STATUS_OK && !s->is_read_only) st = commit_known_files(s, err);
    if (st != STATUS_OK) return st;
    s->committed_lsn = engine_lsn(s->engine);
    s->recovered.total_us = clock_steady_us(s->platform.clock) - began_us;
    s->checkpoints.requested = s->log && s->recovered.bad_checkpoints > 0; /* for a spare */
    log_recovery(s);
    return STATUS_OK;
}

static void add_advice(const char *dir, struct error *err) {
    struct error cause = *err;
    struct buffer room = {0};
    text_append_shell_path(&room, dir);
    const char *argument = buffer_string(&room);
    error_set(err, STATUS_DAMAGED,
              "%s. No data was changed. `cairn-recover check %s` says what is at risk, and "
              "`cairn-recover salvage %s --to NEWDIR` keeps what can be trusted",
              cause.message, argument, argument);
    buffer_free(&room);
}

/* Whether the folder, or the nearest of its parents that exists, refuses writes. */
static bool is_unwritable(const char *path) {
    if (access(path, W_OK) == 0) return false;
    if (errno != ENOENT) return errno == EROFS || errno == EACCES;
    char *copy = mem_copy_string(slice_of(path));
    const char *parent = dirname(copy);
    bool refuses = strcmp(parent, path) != 0 && is_unwritable(parent);
    mem_free(copy);
    return refuses;
}

/* A missing folder that cannot be made has no data, but Redis's may be in `redis_dir`. */
static enum status open_read_only(struct store *s, const char *redis_dir, struct error *err) {
    observer_log(&s->observer, SEVERITY_WARNING, "%s cannot be written, so nothing will be saved",
                 s->settings.dir);
    enum status st = fs_open_folder(s->settings.dir, FS_FOLDER_EXISTING, &s->fs, err);
    if (st != STATUS_NOT_FOUND || !redis_dir) return st;
    return fs_open_folder(redis_dir, FS_FOLDER_EXISTING, &s->fs, err);
}

static enum status open_and_lock(struct store *s, const char *redis_dir, struct error *err) {
    struct error ignored; /* A folder that cannot be opened has nothing to take over. */
    if (redis_dir &&
        fs_open_folder(redis_dir, FS_FOLDER_EXISTING, &s->redis_files.folders[IN_WORKING_DIRECTORY],
                       &ignored) != STATUS_OK)
        redis_dir = NULL;
    s->is_read_only = !s->fs && !store_keeps_data(s) && is_unwritable(s->settings.dir);
    if (s->is_read_only) return open_read_only(s, redis_dir, err);
    enum status st =
        s->fs ? STATUS_OK : fs_open_folder(s->settings.dir, FS_FOLDER_CREATE, &s->fs, err);
    return st == STATUS_OK ? fs_lock(s->fs, err) : st;
}

/* What recovery will read if all is well: the newest checkpoint, to verify it and again to load it,
 * and the log after it. Recovery itself reports whatever fails here. */
static uint64_t bytes_to_recover(struct fs *fs) {
    struct buffer lsns = {0};
    struct error ignored;
    uint64_t newest_lsn = 0, bytes = 0;
    if (folder_list_checkpoints(fs, &lsns, &ignored) == STATUS_OK && lsns.size) {
        newest_lsn = ARRAY_ITEMS(&lsns, uint64_t)[ARRAY_COUNT(&lsns, uint64_t) - 1];
        bytes = 2 * fs_size_or_zero(fs, checkpoint_name(newest_lsn).text);
    }
    if (aof_segment_list(fs, &lsns, &ignored) != STATUS_OK) lsns.size = 0;
    for (size_t i = 0; i < ARRAY_COUNT(&lsns, uint64_t); i++) {
        uint64_t first_lsn = ARRAY_ITEMS(&lsns, uint64_t)[i];
        if (first_lsn > newest_lsn) bytes += fs_size_or_zero(fs, aof_segment_name(first_lsn).text);
    }
    buffer_free(&lsns);
    return bytes;
}

static enum status open_folder(struct store *s, const struct store_options *options,
                               struct error *err) {
    s->fs = options->fs;
    s->owns_fs = !s->fs;
    enum status st = open_and_lock(s, options->redis_dir, err);
    if (st == STATUS_NOT_FOUND && s->is_read_only) {
        s->engine = recovery_empty_engine(&s->platform, options->engine_settings);
        return STATUS_OK;
    }
    if (st != STATUS_OK) return st;
    if (s->observer.progress)
        observer_progress(&s->observer, "opening the folder", 0, bytes_to_recover(s->fs));

    st = recover(s, options, err);
    const char *dir = fs_path(s->fs);
    if (st == STATUS_DAMAGED) add_advice(dir, err);
    return error_wrap(err, st, "cannot recover %s", dir);
}

/* Close it even after a failure. */
static enum status new_store(const struct store_options *options, struct store **out,
                             struct error *err) {
    struct store *s = *out = mem_alloc(sizeof *s);
    *s = (struct store){.settings = *options->settings,
                        .platform = options->platform ? *options->platform : platform_system(),
                        .observer = options->observer,
                        .redis_files.lock = PTHREAD_MUTEX_INITIALIZER,
                        .replicated.commit_limit = NO_COMMIT_LIMIT,
                        .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    enum status st = s->wake_fd < 0 ? error_from_errno(err, errno, "eventfd") : STATUS_OK;
    char **texts[] = {&s->settings.dir, &s->settings.dbfilename, &s->settings.appendfilename,
                      &s->settings.appenddirname};
    for (size_t i = 0; i < COUNT_OF(texts); i++) *texts[i] = mem_copy_string(slice_of(*texts[i]));
    return st == STATUS_OK ? store_settings_check(&s->settings, err) : st;
}

static enum status finish_opening(struct store *s, enum status st, struct store **out) {
    if (st != STATUS_OK) {
        store_close(s);
        *out = NULL;
        return st;
    }
    s->engine->host = store_engine_host(s);
    store_checkpoints_init(s);
    store_set_time(s);
    *out = s;
    return STATUS_OK;
}

enum status store_open(const struct store_options *options, struct store **out, struct error *err) {
    struct store *s;
    enum status st = new_store(options, &s, err);
    if (st == STATUS_OK && options->memory_only)
        s->engine = recovery_empty_engine(&s->platform, options->engine_settings);
    else if (st == STATUS_OK)
        st = open_folder(s, options, err);
    return finish_opening(s, st, out);
}

static void pass_on_folder(struct store *from, struct store *to) {
    to->fs = from->fs;
    to->owns_fs = from->owns_fs;
    memcpy(to->redis_files.folders, from->redis_files.folders, sizeof to->redis_files.folders);
    to->redis_files.known = from->redis_files.known;
    to->replicated.role = from->replicated.role;
    to->replicated.is_reopening = true;
    from->owns_fs = false;
    from->redis_files.folders[IN_WORKING_DIRECTORY] = NULL;
    from->redis_files.known = (struct known_files){0};
}

enum status store_reopen(struct store *old, struct replacement *change, struct store **out,
                         struct error *err) {
    struct engine_settings engine_settings = old->engine->settings;
    struct store_options options = {.settings = &old->settings,
                                    .engine_settings = &engine_settings,
                                    .observer = old->observer,
                                    .platform = &old->platform};
    observer_progress(&old->observer, "opening the folder", 0, bytes_to_recover(old->fs));
    store_checkpoints_give_up(old);
    struct store *s;
    enum status st = new_store(&options, &s, err);
    if (st == STATUS_OK && store_checkpoint_is_owed(old)) st = store_checkpoint(old, err);
    if (st == STATUS_OK) st = store_shutdown(old, STORE_NO_SAVE, err);
    pass_on_folder(old, s);
    store_close(old);
    if (st == STATUS_OK) st = store_role_replace(s, change, engine_settings.databases, err);
    if (st == STATUS_OK) st = recover(s, &options, err);
    return finish_opening(s, error_wrap(err, st, "cannot reload %s", fs_path(s->fs)), out);
}

enum status store_shutdown(struct store *s, enum store_final_checkpoint checkpoint,
                           struct error *err) {
    /* Effects that a full disk leaves in memory were never acknowledged. */
    if (store_flush(s, err) == STATUS_IO) return STATUS_IO;
    if (!s->log) return STATUS_OK;
    store_checkpoints_give_up(s);
    struct plan plan = store_saves_plan_final(s, checkpoint);
    enum status st = plan.reason && !engine_unit_is_open(s->engine)
                         ? store_checkpoints_run(s, plan, err)
                         : STATUS_OK;
    /* Another server's dump is no reason to stay up. */
    if (st != STATUS_OK && st != STATUS_BUSY)
        return error_wrap(err, st, "the final %s failed",
                          plan.skips_checkpoint ? "save" : "checkpoint");
    st = store_note_failure(s, aof_writer_finish(s->log, err), err);
    if (st == STATUS_OK) s->committed_lsn = aof_writer_committed_lsn(s->log);
    return st;
}

void store_close(struct store *s) {
    if (!s) return;
    store_checkpoints_give_up(s);
    worker_stop(s->checkpointer);
    worker_stop(s->saves.dumper);
    aof_writer_close(s->log);
    fs_close(s->redis_files.folders[IN_WORKING_DIRECTORY]);
    known_files_free(&s->redis_files.known);
    if (s->owns_fs) fs_close(s->fs);
    worker_stop(s->memory_worker);
    if (s->engine) s->engine->host = (struct engine_host){0};
    replay_end(s->replicated.replay);
    engine_free(s->engine);
    if (s->wake_fd >= 0) close(s->wake_fd);
    settings_free(store_setting_table, &s->settings);
    buffer_free(&s->disk.needed_segments);
    mem_free(s);
}
