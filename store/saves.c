/* Saves, in Redis's sense: which checkpoints are also saves, which of those write a dump, and what
 * LASTSAVE says.
 *
 *   SAVE, BGSAVE            a checkpoint and a dump
 *   a `save` rule           a checkpoint, and a dump if one is there and a client has written
 *   FLUSHALL and shutdown   given `save` rules: that dump, and a checkpoint only if the log lacks
 *                           changes, since a checkpoint would retire the history that undoes them
 *   any other checkpoint    a save only while there is no dump that it would leave behind */
#include "store/state.h"

#include <inttypes.h>

#include "base/data.h"
#include "base/text.h"
#include "recovery/import.h"
#include "recovery/redis/locate.h"

enum { DUMP_CHECK_INTERVAL_US = 1000000, DUMP_PATIENCE_US = 5000000 };

static bool writes_dumps(const struct store *s) {
    return s->settings.writes_dumps && s->settings.dbfilename[0];
}

static bool has_dump_in(const struct store *s, enum place place) {
    struct fs *folder = s->redis_files.folders[place];
    return writes_dumps(s) && folder && redis_file_exists(folder, s->settings.dbfilename);
}

static bool has_dump_file(const struct store *s) {
    return has_dump_in(s, IN_DATA_FOLDER) || has_dump_in(s, IN_WORKING_DIRECTORY);
}

/* The LSN of the oldest dump that is there, or NO_DUMP. */
#define NO_DUMP UINT64_MAX
static uint64_t dump_lsn(struct store *s) {
    struct redis_files *f = &s->redis_files;
    uint64_t lsn = NO_DUMP;
    for (enum place place = 0; place < PLACE_COUNT; place++) {
        if (!has_dump_in(s, place)) continue;
        pthread_mutex_lock(&f->lock);
        const struct known_file *dump = known_files_find(&f->known, place, s->settings.dbfilename);
        lsn = MIN(lsn, dump ? dump->lsn : 0);
        pthread_mutex_unlock(&f->lock);
    }
    return lsn;
}

static bool client_has_written(const struct store *s) {
    return engine_lsn(s->engine) > s->redis_files.known.quiet_lsn;
}

static bool dump_is_stale(struct store *s) {
    return client_has_written(s) && dump_lsn(s) < engine_lsn(s->engine);
}

void store_saves_init(struct store *s) {
    struct saves *saves = &s->saves;
    link_init(&saves->loose_dumps);
    saves->flushalls_seen = s->engine->flushalls;
    saves->last.steady_us = saves->tried_at_us = store_steady_us(s);
    saves->info =
        (struct save_info){.last_duration_ms = -1, .time_ms = s->checkpoints.info.time_ms};
    uint64_t lsn = s->log && client_has_written(s) ? dump_lsn(s) : NO_DUMP;
    if (lsn <= s->recovered.lsn) /* This may wrap around, as only differences count. */
        saves->last.changes = s->recovered.replayed_lsns - (s->recovered.lsn - lsn);
}

/* ---- The known files ---- */

static enum status save_known_files(struct store *s, struct error *err) {
    enum status st = redis_files_save(&s->redis_files, err);
    return s->redis_files.folder_sync_failed ? store_note_failure(s, st, err) : st;
}

const char *store_saves_admit(struct store *s) {
    struct redis_files *f = &s->redis_files;
    if (LIKELY(!f->allows_take_over) || !s->log) return NULL;
    struct error err;
    pthread_mutex_lock(&f->lock);
    f->known.quiet_lsn = MIN(f->known.quiet_lsn, engine_lsn(s->engine));
    enum status st = save_known_files(s, &err);
    pthread_mutex_unlock(&f->lock);
    if (st == STATUS_OK) return NULL;
    if (!s->saves.has_refused_write)
        observer_log(&s->observer, SEVERITY_WARNING, "Refusing writes: %s", err.message);
    s->saves.has_refused_write = true;
    return STORE_DISK_REFUSAL "cannot note the first write "
                              "in " KNOWN_FILES_NAME;
}

enum status store_saves_apply_settings(struct store *s, struct error *err) {
    struct redis_files *f = &s->redis_files;
    enum status st = store_settings_check(&s->settings, err);
    if (st == STATUS_OK && s->is_read_only && store_keeps_data(s))
        st = error_set(err, STATUS_INVALID, "the data folder was read-only at the start");
    if (st != STATUS_OK || !s->log || !writes_dumps(s) ||
        strcmp(f->known.dump_names[1].text, s->settings.dbfilename) == 0)
        return st;
    pthread_mutex_lock(&f->lock);
    f->known.dump_names[1] = fs_name_of(s->settings.dbfilename);
    st = save_known_files(s, err);
    pthread_mutex_unlock(&f->lock);
    return st;
}

void store_saves_mend_known_files(struct store *s) {
    struct redis_files *f = &s->redis_files;
    struct error err;
    pthread_mutex_lock(&f->lock);
    if ((f->is_unsaved || fs_lacks(s->fs, KNOWN_FILES_NAME)) &&
        save_known_files(s, &err) != STATUS_OK)
        observer_log(&s->observer, SEVERITY_WARNING, "%s", err.message);
    pthread_mutex_unlock(&f->lock);
}

/* ---- When to save ---- */

struct plan store_saves_plan_asked(const struct store *s) {
    return (struct plan){"it was asked for", .is_save = true, .has_dump = writes_dumps(s)};
}

struct plan store_saves_plan_routine(struct store *s, const char *reason) {
    return (struct plan){reason, .is_save = true, .has_dump = dump_is_stale(s)};
}

static struct plan plan_sparing_history(struct store *s, const char *reason,
                                        bool needs_checkpoint) {
    struct plan plan = store_saves_plan_routine(s, reason);
    plan.has_dump &= s->settings.save.count > 0;
    plan.skips_checkpoint = !needs_checkpoint;
    return plan.has_dump || needs_checkpoint ? plan : (struct plan){0};
}

struct plan store_saves_plan_final(struct store *s, enum store_final_checkpoint wish) {
    if (wish == STORE_NO_SAVE) return (struct plan){0};
    if (wish == STORE_SAVE_IF_NEEDED)
        return plan_sparing_history(s, "shutting down",
                                    store_keeps_data(s) && store_checkpoint_is_owed(s));
    struct plan plan = store_saves_plan_asked(s);
    plan.has_dump &= client_has_written(s) || !has_dump_file(s);
    return plan;
}

static bool rule_fires(const struct store *s, struct cut now) {
    const struct save_rules *save = &s->settings.save;
    for (const struct save_rule *rule = save->rules; rule < save->rules + save->count; rule++)
        if ((now.steady_us - s->saves.tried_at_us) / 1000000 >= rule->seconds &&
            now.changes - s->saves.last.changes >= (uint64_t)rule->changes)
            return true;
    return false;
}

/* While the log has every write, a checkpoint only shortens a restart. The default rule does not
 * rewrite all the data for that until the log is a tenth of its size. */
static bool rule_can_wait(struct store *s, struct cut now) {
    const struct checkpoints *c = &s->checkpoints;
    if (!s->settings.save.is_default || aof_writer_logging(s->log) != AOF_ON ||
        now.log_bytes - c->last.log_bytes >= c->info.size_bytes / 10)
        return false;
    if (now.steady_us < s->saves.dump_unchecked_until_us) return true;
    s->saves.dump_unchecked_until_us = now.steady_us + DUMP_CHECK_INTERVAL_US;
    return !dump_is_stale(s);
}

struct plan store_saves_plan_due(struct store *s, struct cut now) {
    if (rule_fires(s, now) && !rule_can_wait(s, now))
        return store_saves_plan_routine(s, "a save rule fired");
    if (LIKELY(s->saves.flushalls_seen == s->engine->flushalls)) return (struct plan){0};
    s->saves.flushalls_seen = s->engine->flushalls;
    bool needs_checkpoint = s->settings.save.count > 0 && aof_writer_logging(s->log) != AOF_ON;
    return plan_sparing_history(s, "all keys were flushed", needs_checkpoint);
}

/* ---- A save's course ---- */

struct rdb_format store_saves_format(const struct store *s) {
    return (struct rdb_format){.dialect = s->redis_files.known.dialect,
                               .uncompressed = !s->settings.rdbcompression,
                               .unsummed = !s->settings.rdbchecksum};
}

void store_saves_begin(struct store *s, struct plan plan, struct checkpoint_task_options *options) {
    struct saves *saves = &s->saves;
    saves->current = plan;
    saves->last_was_loose = plan.loose_dump;
    saves->dump_held_since_us = 0;
    saves->dump_is_refused = false;
    if (!plan.is_save && !plan.loose_dump) saves->current.is_save = !has_dump_file(s);
    saves->was_requested = saves->requested && plan.is_save && !plan.skips_checkpoint;
    saves->requested &= !saves->was_requested;
    if (!plan.has_dump) return;
    if (!saves->dumper)
        saves->dumper = worker_start(s->platform.scheduler, "cairn-dump", store_wake_job(s));
    struct dump_options dump = {.files = &s->redis_files,
                                .name = plan.loose_dump ? NULL : s->settings.dbfilename,
                                .format = plan.loose_dump ? plan.loose_dump->format
                                                          : store_saves_format(s),
                                .most_bytes = store_disk_keep_room_for_dump(s)};
    options->dump = saves->dump = dump_task_new(&dump, s->engine);
    options->dump_worker = saves->dumper;
}

static void refuse_job(void *dump) {
    dump_task_refuse(dump, "it has writes that the replicas have not confirmed");
}

/* Not for long, since a replica may need the checkpoint before it can confirm anything. */
bool store_saves_hold_dump(struct store *s) {
    struct saves *saves = &s->saves;
    if (!saves->dump || saves->current.loose_dump || saves->dump_is_refused ||
        s->replicated.commit_limit >= s->checkpoints.current.lsn ||
        !checkpoint_task_is_sealed(s->checkpoints.task))
        return false;
    if (!saves->dump_held_since_us) saves->dump_held_since_us = store_steady_us(s);
    if (store_steady_us(s) - saves->dump_held_since_us < DUMP_PATIENCE_US) return true;
    worker_submit(saves->dumper, refuse_job, saves->dump);
    saves->dump_is_refused = true;
    return false;
}

static void log_dump(const struct store *s, const struct dump_result *dump) {
    const struct rdb_summary *summary = &dump->summary;
    observer_log(
        &s->observer, SEVERITY_NOTICE, "Dump done: %s, %" PRIu64 " key%s, %" PRIu64 " bytes%s%s",
        dump->name.text, summary->key_count, text_plural(summary->key_count), summary->size_bytes,
        dump->kept_as.text[0] ? "; the one that was there is kept as " : "", dump->kept_as.text);
}

static enum status end_dump(struct store *s, enum status st, struct error *err) {
    struct dump_result dump;
    dump_task_end(s->saves.dump, &dump);
    s->saves.dump = NULL;
    if (s->redis_files.folder_sync_failed) store_note_failure(s, STATUS_IO, &dump.error);
    if (st != STATUS_OK) return st;
    if (dump.status == STATUS_OK) {
        log_dump(s, &dump);
        return STATUS_OK;
    }
    observer_log(&s->observer, SEVERITY_WARNING, "%s was not saved: %s", dump.name.text,
                 dump.error.message);
    /* Each try costs a checkpoint, so the next waits for a rule's whole interval. */
    s->saves.tried_at_us = store_steady_us(s);
    *err = dump.error;
    return error_wrap(err, dump.status, "%s was not saved", dump.name.text);
}

enum status store_saves_end(struct store *s, enum status st, struct error *err) {
    struct saves *saves = &s->saves;
    struct plan plan = saves->current;
    bool was_given_up = st == STATUS_BUSY;
    saves->current = (struct plan){0};
    if (plan.loose_dump) store_loose_dump_end(s, plan.loose_dump, st, err);
    if (saves->dump) st = end_dump(s, st, err);
    if (was_given_up) saves->requested |= saves->was_requested;
    if (was_given_up || !plan.is_save) return st;
    if (st != STATUS_OK) {
        saves->info.failures_in_a_row++;
        return st;
    }
    saves->last = s->checkpoints.current;
    saves->tried_at_us = saves->last.steady_us;
    saves->info.completed++;
    saves->info.failures_in_a_row = 0;
    saves->info.last_duration_ms = (store_steady_us(s) - saves->last.steady_us) / 1000;
    /* A script that has sent BGSAVE takes the next move of LASTSAVE to mean that the file is there.
     */
    if (plan.has_dump || !saves->requested) saves->info.time_ms = clock_wall_ms(s->platform.clock);
    return STATUS_OK;
}

enum status store_verify_dump(struct store *s, bool saves_first, struct error *err) {
    const char *name = s->settings.dbfilename;
    if (!writes_dumps(s)) return error_set(err, STATUS_INVALID, "dbfilename is empty");
    struct redis_import import = {0};
    enum status st = saves_first ? store_save(s, err) : STATUS_OK;
    if (st == STATUS_OK) st = redis_reader_open_file(s->fs, name, &import.reader, err);
    if (st != STATUS_OK) return st;

    int64_t *account = data_charge_to(NULL);
    struct engine *copy = recovery_empty_engine(&s->platform, &s->engine->settings);
    st = redis_import_run(&import, copy, 0, err); /* At time 0, so that nothing is due. */
    if (st == STATUS_OK && engine_digest(copy) != engine_digest(s->engine))
        st = error_set(err, STATUS_DAMAGED, "%s does not load as the data in memory", name);
    engine_free(copy);
    data_charge_to(account);
    redis_reader_close(import.reader);
    return st;
}

struct save_info store_saves_describe(const struct store *s, struct cut now) {
    struct save_info info = s->saves.info;
    info.running = s->saves.current.is_save;
    info.scheduled = s->saves.requested || (s->checkpoints.requested && !has_dump_file(s));
    info.running_ms = info.running ? (now.steady_us - s->checkpoints.current.steady_us) / 1000 : 0;
    info.changes_since = now.changes - s->saves.last.changes;
    return info;
}
