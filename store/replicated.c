#include "store/replicated.h"

#include <assert.h>
#include <inttypes.h>

#include "engine/live_replay.h"
#include "recovery/role/replace.h"
#include "store/state.h"

struct fs *store_folder(const struct store *s) {
    return s->log ? s->fs : NULL;
}

/* ---- The role file ---- */

const struct role *store_role(const struct store *s) {
    return &s->replicated.role;
}

bool store_has_role(const struct store *s) {
    return s->replicated.has_role;
}

bool store_term_is_own(const struct store *s) {
    return s->replicated.own_term_id &&
           s->replicated.own_term_id == terms_last(&s->replicated.role.terms).id;
}

bool store_is_untouched(const struct store *s) {
    return engine_lsn(s->engine) == 0 || s->redis_files.allows_take_over;
}

enum status store_role_load(struct store *s, struct error *err) {
    struct replicated *r = &s->replicated;
    enum status st = role_load(s->fs, &r->role, err);
    r->has_role = st == STATUS_OK;
    if (st == STATUS_NOT_FOUND) return STATUS_OK;
    if (st != STATUS_DAMAGED) return st;
    return error_wrap(err, STATUS_INVALID,
                      "remove the damaged file to start with this data and no role in replication");
}

static enum status write_role(struct store *s, const struct role *role, struct error *err) {
    if (role_save(s->fs, role, err) != STATUS_OK) return STATUS_FULL;
    if (fs_sync(s->fs, err) != STATUS_OK) return store_note_failure(s, STATUS_IO, err);
    s->replicated.role = *role;
    s->replicated.has_role = true;
    return STATUS_OK;
}

void store_role_mend(struct store *s) {
    struct error err;
    if (s->replicated.has_role && fs_lacks(s->fs, ROLE_FILE_NAME) &&
        write_role(s, &s->replicated.role, &err) != STATUS_OK)
        observer_log(&s->observer, SEVERITY_WARNING, "%s", err.message);
}

static enum status write_term(struct store *s, struct role role, struct term term,
                              struct error *err) {
    if (!term.number) term.number = MAX(terms_last(&role.terms).number, role.promise.term) + 1;
    term.id = platform_seed(&s->platform) | 1;
    terms_begin(&role.terms, term);
    enum status st = write_role(s, &role, err);
    if (st == STATUS_OK) s->replicated.own_term_id = term.id;
    return st;
}

enum status store_role_admit_frame(struct store *s, uint64_t first_lsn, struct error *err) {
    if (!s->replicated.role.terms.count || store_term_is_own(s)) return STATUS_OK;
    return write_term(s, s->replicated.role, (struct term){.first_lsn = first_lsn}, err);
}

static enum status sync_for_role(struct store *s, struct error *err) {
    if (!s->log) return error_set(err, STATUS_INVALID, "the data folder is read-only");
    if (engine_unit_is_open(s->engine)) return error_set(err, STATUS_BUSY, "a write is under way");
    return store_synced_lsn(s) == engine_lsn(s->engine) ? STATUS_OK : store_sync(s, err);
}

enum status store_save_role(struct store *s, const struct role *role, struct error *err) {
    enum status st = sync_for_role(s, err);
    if (st == STATUS_OK) st = write_role(s, role, err);
    return st == STATUS_OK ? store_apply_settings(s, err) : st;
}

enum status store_begin_term(struct store *s, const struct role *role, enum term_cause cause,
                             uint64_t number, struct error *err) {
    struct term term = {.number = number, .first_lsn = engine_lsn(s->engine) + 1, .cause = cause};
    enum status st = sync_for_role(s, err);
    if (st == STATUS_OK) st = write_term(s, *role, term, err);
    return st == STATUS_OK ? store_apply_settings(s, err) : st;
}

/* ---- The log ---- */

struct log_progress store_log_progress(const struct store *s) {
    const struct effects *effects = &s->engine->effects;
    return (struct log_progress){.written_lsn = effects->lsn - effects->unit_count,
                                 .committed_lsn = s->committed_lsn,
                                 .synced_lsn = store_synced_lsn(s),
                                 .is_whole = s->log && aof_writer_logging(s->log) == AOF_ON};
}

void store_limit_commit(struct store *s, uint64_t lsn) {
    s->replicated.commit_limit = MAX(lsn, store_commit_point(s).lsn);
    visibility_note_commit(&s->engine->visibility, store_commit_point(s));
}

enum status store_take_frame(struct store *s, const struct aof_frame *frame, struct error *err) {
    struct engine *engine = s->engine;
    assert(engine->role == ROLE_REPLICA && !engine->running && !engine->effects.unit_count);
    const char *refusal = engine->pause.for_checkpoint
                              ? "a checkpoint needs the room"
                              : engine_admit_to_log(engine, frame->payload.size, true);
    engine_readmit(engine);
    if (refusal) return error_set(err, STATUS_FULL, "%s", refusal);
    enum status st = aof_writer_append(s->log, frame, false, err);
    if (st != STATUS_OK) return store_note_failure(s, st, err);
    if (aof_writer_logging(s->log) != AOF_ON) s->unlogged_lsn = aof_frame_last_lsn(frame);
    if (!s->replicated.replay) s->replicated.replay = replay_new_live(engine);
    return replay_live(s->replicated.replay, engine, frame->payload, frame->first_lsn,
                       frame->lsn_count, err);
}

/* ---- Replacing the data ---- */

/* No dump has the data that is to come, which may be under another folder's identity. */
static enum status outdate_redis_files(struct store *s, struct error *err) {
    struct known_files *known = &s->redis_files.known;
    known->folder = (struct folder_id){0};
    known->quiet_lsn = 0;
    for (size_t i = 0; i < ARRAY_COUNT(&known->files, struct known_file); i++)
        ARRAY_ITEMS(&known->files, struct known_file)[i].lsn = 0;
    return redis_files_save(&s->redis_files, err);
}

static enum status prepare(struct store *s, const struct replacement *change,
                           int64_t database_count, struct error *err) {
    struct parallel parallel = parallel_all_cores(&s->platform, s->observer);
    struct fs_name aside = {0};
    enum status st = change->terms ? replace_check_incoming(s->fs, change->least_lsn,
                                                            database_count, &parallel, err)
                                   : replace_check_cut(s->fs, change->fork_lsn, err);
    if (st == STATUS_OK && change->fork_lsn != NO_COMMIT_LIMIT)
        st = replace_keep_aside(s->fs, change->fork_lsn, &aside, err);
    if (st == STATUS_OK) st = outdate_redis_files(s, err);
    if (st == STATUS_OK && aside.text[0])
        observer_log(&s->observer, SEVERITY_WARNING,
                     "Dropping the writes after LSN %" PRIu64 "; they are kept in %s",
                     change->fork_lsn, aside.text);
    return st;
}

enum status store_role_replace(struct store *s, struct replacement *change, int64_t database_count,
                               struct error *err) {
    change->outcome = prepare(s, change, database_count, &change->error);
    if (change->outcome != STATUS_OK) return STATUS_OK;
    if (!change->terms) return replace_cut_back(s->fs, change->fork_lsn, err);
    struct role role = s->replicated.role;
    role.terms = *change->terms;
    role.is_installing = true;
    change->outcome = write_role(s, &role, &change->error);
    return store_note_failure(s, STATUS_OK, err);
}
