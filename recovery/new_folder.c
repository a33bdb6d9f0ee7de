#include "recovery/new_folder.h"

#include "recovery/checkpoint_task.h"
#include "recovery/folder.h"
#include "recovery/redis/known_files.h"

/* What an empty folder may have: a failed attempt's lock, and a mount point's own folder. */
static bool is_harmless(const char *name) {
    return strcmp(name, "LOCK") == 0 || strcmp(name, "lost+found") == 0;
}

enum status new_folder_check_empty(struct fs *fs, struct error *err) {
    struct buffer names = {0};
    enum status st = fs_list(fs, &names, err);
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&names, struct fs_name); i++) {
        const char *name = ARRAY_ITEMS(&names, struct fs_name)[i].text;
        if (!is_harmless(name))
            st = error_set(err, STATUS_INVALID,
                           "%s is not empty (it has %s); name a new or empty folder", fs_path(fs),
                           name);
    }
    buffer_free(&names);
    return st;
}

enum status new_folder_check(const char *path, struct error *err) {
    struct fs *fs;
    enum status st = fs_open_folder(path, FS_FOLDER_EXISTING, &fs, err);
    if (st == STATUS_NOT_FOUND) return STATUS_OK;
    if (st == STATUS_OK) st = new_folder_check_empty(fs, err);
    fs_close(fs);
    return st;
}

enum status new_folder_mark(struct fs *fs, const char *name, struct error *err) {
    struct file *marker;
    enum status st = fs_open(fs, name, FILE_CREATE, &marker, err);
    file_close(marker);
    return st == STATUS_OK ? fs_sync(fs, err) : st;
}

/* Checks, creates, locks and marks it. */
static enum status begin_folder(const char *path, struct fs **out, struct error *err) {
    struct fs *fs = NULL;
    enum status st = new_folder_check(path, err);
    if (st == STATUS_OK) st = fs_open_folder(path, FS_FOLDER_CREATE, &fs, err);
    if (st == STATUS_OK) st = fs_lock(fs, err);
    if (st == STATUS_OK)
        st = new_folder_check_empty(fs, err); /* again, now that nobody else can write */
    if (st == STATUS_OK) st = new_folder_mark(fs, FOLDER_UNFINISHED_NAME, err);
    if (st != STATUS_OK) fs_close(fs);
    *out = st == STATUS_OK ? fs : NULL;
    return st;
}

/* The marker goes last, and only if all the rest went. */
void new_folder_abandon(struct fs *fs) {
    struct buffer names = {0};
    struct error ignored;
    enum status st = fs_list(fs, &names, &ignored);
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&names, struct fs_name); i++) {
        const char *name = ARRAY_ITEMS(&names, struct fs_name)[i].text;
        if (!is_harmless(name) && strcmp(name, FOLDER_UNFINISHED_NAME) != 0)
            st = fs_remove(fs, name, &ignored);
    }
    if (st == STATUS_OK && fs_sync(fs, &ignored) == STATUS_OK)
        fs_discard(fs, FOLDER_UNFINISHED_NAME);
    buffer_free(&names);
}

enum status new_folder_finish(struct fs *fs, struct error *err) {
    /* An empty list of known files makes a start notice any file of Redis's that is put here. */
    enum status st = known_files_save(fs, &(struct known_files){0}, err);
    if (st == STATUS_OK) st = fs_sync(fs, err);
    if (st == STATUS_OK) st = fs_remove(fs, FOLDER_UNFINISHED_NAME, err);
    return st == STATUS_OK ? fs_sync(fs, err) : st;
}

/* Finishes or abandons it, by `outcome`, and closes `fs`, which may be NULL. */
static enum status end_folder(struct fs *fs, enum status outcome, struct error *err) {
    if (!fs) return outcome;
    enum status st = outcome == STATUS_OK ? new_folder_finish(fs, err) : outcome;
    if (st != STATUS_OK) new_folder_abandon(fs);
    fs_discard(fs, "LOCK");
    fs_close(fs);
    return st;
}

enum status new_folder_save(struct fs *fs, struct folder_id id, struct engine *engine,
                            const struct platform *platform, struct observer observer,
                            uint64_t *size_bytes, struct error *err) {
    if (!folder_id_known(id)) platform_random(platform, &id, sizeof id);
    /* A tool may have left writes out, so its result is at no place in a primary's stream. */
    effects_set_bookmark(&engine->effects, 0, (struct slice){0});
    struct checkpoint_task_options options = {
        .engine = engine,
        .fs = fs,
        .worker = worker_start(platform->scheduler, "cairn-save", (struct job){0}),
        .clock = platform->clock,
        .folder = id,
        .observer = observer};
    struct checkpoint_task *task = NULL;
    struct checkpoint_result result = {0};
    enum status st = checkpoint_task_begin(&options, &task, err);
    if (st == STATUS_OK) {
        checkpoint_task_complete(task);
        st = checkpoint_task_end(task, &result, err);
    }
    worker_stop(options.worker);
    *size_bytes = result.size_bytes;
    return st;
}

enum status new_folder_write(const char *path, struct engine *engine,
                             const struct platform *platform, struct observer observer,
                             uint64_t *size_bytes, struct error *err) {
    struct fs *fs;
    enum status st = begin_folder(path, &fs, err);
    if (st == STATUS_OK)
        st =
            new_folder_save(fs, (struct folder_id){0}, engine, platform, observer, size_bytes, err);
    return error_wrap(err, end_folder(fs, st, err), "write %s", path);
}
