#include "recovery/redis_files.h"

#include "base/text.h"
#include "recovery/folder.h"
#include "recovery/new_folder.h"
#include "recovery/redis/locate.h"
#include "recovery/take_over.h"

/* What one place has of the files that the settings name. */
struct survey {
    struct buffer files;     /* of struct known_file */
    struct fs_name stranger; /* the first that is new or changed; or empty */
    const char *complaint;   /* about that */
    bool has_dump, has_aof, has_strange_dump, has_strange_aof;
};

struct start {
    struct redis_files *f;
    struct recovery *r;
    const struct take_over_settings *settings;
    bool may_write;
    bool remembers_nothing;
    struct survey surveys[PLACE_COUNT];
};

/* A memory that cannot be trusted knows no file and vouches for no write, which is the safe side.
 */
static void recall(struct start *s) {
    struct known_files *known = &s->f->known;
    struct error err;
    enum status st = known_files_load(s->f->folders[IN_DATA_FOLDER], known, &err);
    s->remembers_nothing = st == STATUS_NOT_FOUND;
    s->f->is_unsaved = st != STATUS_OK;
    s->f->allows_take_over = known->quiet_lsn > 0 || known->decision == KEEP_REDIS_DATA;
    if (st == STATUS_OK && folder_id_known(known->folder) && s->r->report.lsn > 0 &&
        !folder_id_equal(known->folder, s->r->folder)) {
        st = error_set(&err, STATUS_INVALID, KNOWN_FILES_NAME " belongs to another data folder");
        known_files_free(known);
    }
    if (st != STATUS_OK && st != STATUS_NOT_FOUND)
        observer_log(&s->r->observer, SEVERITY_WARNING, "Any files of Redis's count as new: %s",
                     err.message);
}

/* A dump that a script made under another name is known, but whoever names it wants its data. */
static bool is_another_dump(const struct start *s, const struct known_file *dump) {
    const struct fs_name *names = s->f->known.dump_names;
    return dump->lsn != s->r->report.lsn && strcmp(dump->name.text, names[0].text) != 0 &&
           strcmp(dump->name.text, names[1].text) != 0;
}

static void survey_file(struct start *s, enum place place, const char *name, bool is_dump) {
    struct survey *survey = &s->surveys[place];
    struct known_file file = {.place = place, .name = fs_name_of(name)};
    enum acquaintance acquaintance =
        known_files_examine(&s->f->known, s->f->folders[place], &s->r->observer, &file);
    if (acquaintance == FILE_IS_MISSING) return;
    *ARRAY_PUSH(&survey->files, struct known_file) = file;
    *(is_dump ? &survey->has_dump : &survey->has_aof) = true;
    if (acquaintance == FILE_IS_KNOWN && !(is_dump && is_another_dump(s, &file))) return;
    *(is_dump ? &survey->has_strange_dump : &survey->has_strange_aof) = true;
    if (survey->complaint) return;
    survey->stranger = file.name;
    survey->complaint = file.print.size == FINGERPRINT_UNREADABLE ? "cannot be read"
                        : acquaintance == FILE_IS_NEW             ? "is new"
                        : acquaintance == FILE_HAS_CHANGED        ? "has changed"
                                                           : "was not the `dbfilename` before";
}

/* This comes before any take-over, so what a live Redis adds meanwhile counts as a change. */
static void survey_place(struct start *s, enum place place) {
    if (!s->f->folders[place]) return;
    struct buffer names = {0};
    redis_list_aof(s->f->folders[place], redis_names_of(s->settings), &names);
    for (size_t i = 0; i < ARRAY_COUNT(&names, struct redis_file); i++)
        survey_file(s, place, ARRAY_ITEMS(&names, struct redis_file)[i].name.text, false);
    if (s->settings->dbfilename[0]) survey_file(s, place, s->settings->dbfilename, true);
    buffer_free(&names);
}

static enum status refuse(const struct start *s, enum place place, struct error *err) {
    const struct survey *survey = &s->surveys[place];
    struct buffer room = {0};
    text_append_shell_path(&room, fs_path(s->r->fs));
    const char *dir = buffer_string(&room);
    error_set(err, STATUS_INVALID,
              "%s%s %s, and clients have written to cairn, so each may have data that the other "
              "lacks. Nothing was changed. To go on with cairn's data, run `cairn-recover resolve "
              "%s --keep cairn`. To replace it with that file's, run `cairn-recover resolve %s "
              "--keep redis`. Then start again",
              survey->stranger.text, place == IN_DATA_FOLDER ? "" : " in the working directory",
              survey->complaint, dir, dir);
    buffer_free(&room);
    return STATUS_INVALID;
}

/* If a crash follows the new checkpoint, the files are still strangers and are taken again. */
static enum status save_and_reload(struct start *s, struct error *err) {
    struct recovery *r = s->r;
    struct known_files *known = &s->f->known;
    if (!folder_id_known(r->folder)) platform_random(r->platform, &r->folder, sizeof r->folder);
    known->folder = r->folder;
    known->quiet_lsn = NO_CLIENT_WRITE;
    fs_discard(r->fs, ROLE_FILE_NAME); /* No primary or replica shares this data. */
    uint64_t size_bytes;
    enum status st = redis_files_save(s->f, err);
    if (st == STATUS_OK)
        st = new_folder_save(r->fs, r->folder, r->engine, r->platform, r->observer, &size_bytes,
                             err);
    if (st != STATUS_OK) return st;
    struct recovery again = {.fs = r->fs,
                             .platform = r->platform,
                             .settings = r->settings,
                             .observer = r->observer,
                             .ignore_redis_files = true};
    recovery_free(r);
    *r = again;
    return recovery_run(r, err);
}

/* The data goes under the next LSN, so what the folder had stays in its history. */
static enum status take_over(struct start *s, enum place place, struct error *err) {
    struct recovery *r = s->r;
    struct survey *survey = &s->surveys[place];
    bool is_decided = s->f->known.decision == KEEP_REDIS_DATA && survey->complaint;
    struct take_over t = {.fs = s->f->folders[place],
                          .settings = s->settings,
                          .has_dump = is_decided ? survey->has_strange_dump : survey->has_dump,
                          .has_aof = is_decided ? survey->has_strange_aof : survey->has_aof};
    if (r->report.lsn > 0)
        observer_log(&r->observer, SEVERITY_NOTICE, "Taking over again, as %s %s and %s",
                     survey->stranger.text, survey->complaint,
                     is_decided ? "that was decided" : "no client has written to cairn");
    enum status st = take_over_run(&t, r, err);
    if (st != STATUS_OK) return st;
    uint64_t lsn = r->report.lsn + 1;
    effects_set_lsn(&r->engine->effects, lsn);
    s->f->known.dialect = t.dialect;
    for (size_t i = 0; i < ARRAY_COUNT(&survey->files, struct known_file); i++) {
        struct known_file *file = &ARRAY_ITEMS(&survey->files, struct known_file)[i];
        bool is_dump = strcmp(file->name.text, s->settings->dbfilename) == 0;
        if (is_dump == t.chose_dump) file->lsn = lsn;
    }
    if (s->may_write) return save_and_reload(s, err);
    r->report = (struct recovery_report){.lsn = lsn, .keys = recovery_count_keys(r->engine)};
    return STATUS_OK;
}

/* SAVE on a server that never had a write leaves one. */
static bool has_just_own_empty_dump(const struct survey *survey) {
    const struct known_file *file = ARRAY_ITEMS(&survey->files, struct known_file);
    return !survey->has_aof && file->is_own && file->lsn == 0;
}

static enum status start_without_data(struct start *s, struct error *err) {
    for (enum place place = 0; place < PLACE_COUNT && s->f->folders[place]; place++) {
        const struct survey *survey = &s->surveys[place];
        if (survey->files.size && !has_just_own_empty_dump(survey)) return take_over(s, place, err);
        enum status st = folder_refuse_redis_files(s->f->folders[place], err);
        if (st != STATUS_OK && place == IN_DATA_FOLDER) return st;
        if (st == STATUS_INVALID)
            observer_log(&s->r->observer, SEVERITY_WARNING, "Starting empty, although in %s %s",
                         fs_path(s->f->folders[place]), err->message);
    }
    s->f->is_unsaved |= s->f->known.quiet_lsn != 0;
    s->f->known.quiet_lsn = 0;
    return STATUS_OK;
}

static enum status start_with_data(struct start *s, struct error *err) {
    const struct known_files *known = &s->f->known;
    for (enum place place = 0; place < PLACE_COUNT; place++) {
        const struct survey *survey = &s->surveys[place];
        if (!survey->complaint) continue;
        if (s->remembers_nothing || known->decision == KEEP_CAIRNS_DATA)
            observer_log(&s->r->observer, SEVERITY_NOTICE,
                         "Going on with cairn's data: %s in %s counts as known from now on",
                         survey->stranger.text, fs_path(s->f->folders[place]));
        else if (known->decision == KEEP_REDIS_DATA || s->r->report.lsn <= known->quiet_lsn)
            return take_over(s, place, err);
        else
            return refuse(s, place, err);
    }
    return STATUS_OK;
}

/* Completes the replacement of a dump that a crash caught between its two renames. After a kill
 * the note of that dump may be unsynced, and the dump must not outlast it. */
static void attend_to_draft(struct start *s, enum place place) {
    struct fs *fs = s->f->folders[place];
    const char *name = s->settings->dbfilename;
    const struct known_file *noted = known_files_find(&s->f->known, place, name);
    struct fingerprint draft;
    struct error ignored;
    if (!fs || !redis_file_exists(fs, DUMP_DRAFT_NAME)) return;
    if (s->surveys[place].has_dump || !noted ||
        !fingerprint_take(fs, DUMP_DRAFT_NAME, &noted->print, &s->r->observer, &draft) ||
        !fingerprint_same_content(&draft, &noted->print) ||
        fs_sync(s->f->folders[IN_DATA_FOLDER], &ignored) != STATUS_OK ||
        fs_rename(fs, DUMP_DRAFT_NAME, name, &ignored) != STATUS_OK)
        fs_discard(fs, DUMP_DRAFT_NAME);
    else
        survey_file(s, place, name, true);
}

static void remember(struct start *s) {
    struct known_files *known = &s->f->known;
    struct buffer before = {0}, after = {0};
    known_files_encode(known, &before);
    for (enum place place = 0; place < PLACE_COUNT; place++) {
        const struct buffer *files = &s->surveys[place].files;
        attend_to_draft(s, place);
        for (size_t i = 0; i < ARRAY_COUNT(files, struct known_file); i++)
            known_files_put(known, &ARRAY_ITEMS(files, struct known_file)[i]);
    }
    known_files_prune(known, s->f->folders);
    known->decision = UNDECIDED;
    /* A write that was admitted but changed nothing does not count. */
    if (s->r->report.lsn > 0 && s->r->report.lsn <= known->quiet_lsn)
        known->quiet_lsn = NO_CLIENT_WRITE;
    if (s->settings->dbfilename[0] && (s->settings->writes_dumps || !known->dump_names[0].text[0]))
        known->dump_names[0] = known->dump_names[1] = fs_name_of(s->settings->dbfilename);
    known_files_encode(known, &after);
    s->f->is_unsaved |= !slice_equal(buffer_slice(&before), buffer_slice(&after));
    buffer_free(&before);
    buffer_free(&after);
}

static void tell_of_stale_files(const struct start *s) {
    if (s->r->report.lsn <= s->f->known.quiet_lsn) return;
    for (enum place place = 0; place < PLACE_COUNT; place++) {
        const struct buffer *files = &s->surveys[place].files;
        const char *path = files->size ? fs_path(s->f->folders[place]) : "";
        if (s->surveys[place].has_aof)
            observer_log(
                &s->r->observer, SEVERITY_NOTICE,
                "Redis's AOF in %s lacks what clients have written to cairn. To go back to "
                "Redis, use `cairn-recover export DIR --to NEWDIR`",
                path);
        if (s->surveys[place].has_dump &&
            known_files_find(&s->f->known, place, s->settings->dbfilename)->lsn < s->r->report.lsn)
            observer_log(&s->r->observer, SEVERITY_NOTICE,
                         "%s in %s is known, and behind cairn's data until the next save",
                         s->settings->dbfilename, path);
    }
}

enum status redis_files_open(struct redis_files *f, struct recovery *r,
                             const struct take_over_settings *settings, bool may_write,
                             struct error *err) {
    struct start s = {.f = f, .r = r, .settings = settings, .may_write = may_write};
    recall(&s);
    for (enum place place = 0; place < PLACE_COUNT; place++) survey_place(&s, place);
    enum status st = r->report.lsn ? start_with_data(&s, err) : start_without_data(&s, err);
    if (st == STATUS_OK && may_write) {
        remember(&s);
        tell_of_stale_files(&s);
    }
    for (enum place place = 0; place < PLACE_COUNT; place++) buffer_free(&s.surveys[place].files);
    return st;
}

enum status redis_files_sync(struct redis_files *f, struct fs *fs, struct error *err) {
    enum status st = fs_sync(fs, err);
    if (st == STATUS_IO && fs == f->folders[IN_DATA_FOLDER]) f->folder_sync_failed = true;
    return st;
}

enum status redis_files_save(struct redis_files *f, struct error *err) {
    struct fs *fs = f->folders[IN_DATA_FOLDER];
    enum status st = known_files_save(fs, &f->known, err);
    if (st == STATUS_OK) st = redis_files_sync(f, fs, err);
    if (st == STATUS_OK) f->allows_take_over = f->known.quiet_lsn == NO_CLIENT_WRITE;
    f->is_unsaved = st != STATUS_OK;
    return st;
}

enum status redis_files_commit(struct redis_files *f, struct folder_id folder, struct error *err) {
    f->is_unsaved |= !folder_id_equal(f->known.folder, folder);
    f->known.folder = folder;
    if (f->is_unsaved) return redis_files_save(f, err);
    f->allows_take_over = f->known.quiet_lsn == NO_CLIENT_WRITE;
    return STATUS_OK;
}

enum status redis_files_decide(struct fs *fs, enum decision decision, struct error *err) {
    struct known_files known;
    enum status st = known_files_load(fs, &known, err);
    if (st == STATUS_NOT_FOUND || st == STATUS_DAMAGED || st == STATUS_INVALID) st = STATUS_OK;
    struct buffer lsns = {0};
    if (st == STATUS_OK) st = folder_list_checkpoints(fs, &lsns, err);
    struct folder_id folder = folder_identify(fs, &lsns);
    if (st == STATUS_OK && !folder_id_known(folder))
        st = error_set(err, STATUS_INVALID, "%s has none of cairn's files", fs_path(fs));
    if (!folder_id_equal(known.folder, folder)) known_files_free(&known);
    known.folder = folder;
    known.decision = decision;
    if (st == STATUS_OK) st = known_files_save(fs, &known, err);
    if (st == STATUS_OK) st = fs_sync(fs, err);
    known_files_free(&known);
    buffer_free(&lsns);
    return st;
}
