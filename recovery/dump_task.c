#include "recovery/dump_task.h"

#include "base/alloc.h"
#include "recovery/redis/locate.h"
#include "recovery/redis/rdb_file.h"

struct dump_task {
    struct redis_files *files;
    uint64_t most_bytes;
    struct rdb_writer *writer;
    struct file *draft;
    bool is_published;
    struct dump_result result;
};

struct dump_task *dump_task_new(const struct dump_options *options, const struct engine *engine) {
    struct dump_task *t = mem_alloc(sizeof *t);
    *t = (struct dump_task){.files = options->files,
                            .most_bytes = options->most_bytes,
                            .writer = rdb_writer_new(engine, options->format),
                            .result = {.name = fs_name_of(options->name ? options->name : ""),
                                       .lsn = engine_lsn(engine)}};
    return t;
}

static bool has_name(const struct dump_task *t) {
    return t->result.name.text[0];
}

static struct fs *data_folder(const struct dump_task *t) {
    return t->files->folders[IN_DATA_FOLDER];
}

static void close_draft(struct dump_task *t) {
    rdb_writer_free(t->writer);
    t->writer = NULL;
    if (t->draft && !t->is_published) fs_discard(data_folder(t), DUMP_DRAFT_NAME);
    file_close(t->draft);
    t->draft = NULL;
}

static void note_status(struct dump_task *t, enum status st) {
    t->result.status = st == STATUS_NOT_FOUND ? STATUS_IO : st;
    if (st != STATUS_OK) close_draft(t);
}

static bool could_be_a_dump(struct fs *fs, const char *name) {
    struct file *file;
    struct error ignored;
    uint8_t start[RDB_MAGIC_SIZE];
    size_t size;
    bool could = fs_open(fs, name, FILE_READ, &file, &ignored) == STATUS_OK &&
                 file_read(file, 0, start, sizeof start, &size, &ignored) == STATUS_OK &&
                 (size == 0 || rdb_has_magic(slice_make(start, size)));
    file_close(file);
    return could;
}

/* Whether the file that has the dump's name may be replaced, and if so whether it is to be kept. A
 * file under a name that CONFIG SET gave was not looked at before, so it is merely not cairn's. */
static enum status judge_old(const struct dump_task *t, enum place place, bool *must_keep,
                             struct error *err) {
    struct redis_files *f = t->files;
    const char *name = t->result.name.text;
    struct known_file old = {.place = place, .name = t->result.name};
    struct known_files known = {0}; /* a copy, so that the lock is not held while a file is read */
    pthread_mutex_lock(&f->lock);
    buffer_append(&known.files, buffer_slice(&f->known.files));
    bool was_sought = strcmp(name, f->known.dump_names[0].text) == 0;
    pthread_mutex_unlock(&f->lock);
    enum acquaintance acquaintance =
        known_files_examine(&known, f->folders[place], &(struct observer){0}, &old);
    known_files_free(&known);

    *must_keep = acquaintance != FILE_IS_MISSING && !old.is_own;
    if (acquaintance == FILE_HAS_CHANGED || (acquaintance == FILE_IS_NEW && was_sought))
        return error_set(err, STATUS_BUSY,
                         "something else has written %s in %s since cairn started, perhaps another "
                         "server, so it is left alone; move it out, or set another `dbfilename`",
                         name, fs_path(f->folders[place]));
    if (acquaintance == FILE_IS_NEW && !could_be_a_dump(f->folders[place], name))
        return error_set(err, STATUS_BUSY, "%s is not a dump, so it is left alone", name);
    return STATUS_OK;
}

static bool is_writing(struct dump_task *t) {
    struct error *err = &t->result.error;
    if (t->result.status != STATUS_OK || t->draft) return t->result.status == STATUS_OK;
    bool must_keep;
    enum status st = STATUS_OK;
    if (has_name(t)) st = judge_old(t, IN_DATA_FOLDER, &must_keep, err); /* to spare the work */
    if (st == STATUS_OK) st = fs_open(data_folder(t), DUMP_DRAFT_NAME, FILE_CREATE, &t->draft, err);
    if (st == STATUS_OK && !has_name(t)) st = fs_remove(data_folder(t), DUMP_DRAFT_NAME, err);
    if (st == STATUS_OK) rdb_writer_begin(t->writer, t->draft);
    note_status(t, st);
    return st == STATUS_OK;
}

void dump_task_add(struct dump_task *t, const struct rdb_input *input) {
    if (!is_writing(t)) return;
    enum status st = rdb_writer_add(t->writer, input, &t->result.error);
    if (st == STATUS_OK && rdb_writer_size(t->writer) > t->most_bytes)
        st = error_set(
            &t->result.error, STATUS_FULL,
            "it would take room that the log and the checkpoints need: No space left on device");
    note_status(t, st);
}

void dump_task_seal(struct dump_task *t) {
    if (!is_writing(t)) return;
    enum status st = rdb_writer_finish(t->writer, &t->result.summary, &t->result.error);
    note_status(t, st == STATUS_OK && has_name(t) ? file_sync(t->draft, &t->result.error) : st);
}

static enum status note_dump(struct dump_task *t, const struct known_file *dump, bool alone,
                             struct error *err) {
    struct redis_files *f = t->files;
    pthread_mutex_lock(&f->lock);
    (alone ? known_files_put : known_files_add)(&f->known, dump);
    if (alone) known_files_prune(&f->known, f->folders);
    enum status st = redis_files_save(f, err);
    pthread_mutex_unlock(&f->lock);
    return st;
}

static enum status move_aside(struct dump_task *t, struct fs *fs, struct error *err) {
    const char *name = t->result.name.text;
    struct buffer kept = {0};
    buffer_printf(&kept, "%s.before-cairn", name);
    for (unsigned number = 2; redis_file_exists(fs, buffer_string(&kept)); number++) {
        kept.size = 0;
        buffer_printf(&kept, "%s.before-cairn-%u", name, number);
    }
    enum status st = fs_rename(fs, name, buffer_string(&kept), err);
    if (st == STATUS_OK) t->result.kept_as = fs_name_of(buffer_string(&kept));
    buffer_free(&kept);
    return st == STATUS_OK ? redis_files_sync(t->files, fs, err)
                           : st; /* or the next rename could land alone */
}

/* Whoever could read the old dump, as a backup job may, can read the new. */
static void inherit_mode(struct fs *fs, const char *name, struct file *draft) {
    struct file *old;
    struct error ignored;
    if (fs_open(fs, name, FILE_READ, &old, &ignored) == STATUS_OK) file_copy_mode(old, draft);
    file_close(old);
}

static enum status put_in_place(struct dump_task *t, enum place place, struct file *draft,
                                struct error *err) {
    struct fs *fs = t->files->folders[place];
    struct known_file dump = {.place = place,
                              .name = t->result.name,
                              .print = fingerprint_glance(draft),
                              .lsn = t->result.lsn,
                              .is_own = true};
    dump.print.checksum = t->result.summary.checksum;
    bool must_keep;
    inherit_mode(fs, dump.name.text, draft);
    enum status st = judge_old(t, place, &must_keep, err);
    if (st == STATUS_OK) st = note_dump(t, &dump, false, err);
    /* The note took two syncs, in which a live Redis may have saved. */
    if (st == STATUS_OK && redis_file_exists(fs, dump.name.text))
        st = judge_old(t, place, &must_keep, err);
    if (st == STATUS_OK && must_keep) st = move_aside(t, fs, err);
    if (st == STATUS_OK) st = file_rename(fs, draft, dump.name.text, err);
    if (st == STATUS_OK) st = redis_files_sync(t->files, fs, err);
    return st == STATUS_OK ? note_dump(t, &dump, true, err) : st;
}

/* A server with no `dir` has Redis's dump in its working directory, where scripts go on looking. */
static enum status copy_to_working_directory(struct dump_task *t, struct error *err) {
    struct fs *fs = t->files->folders[IN_WORKING_DIRECTORY];
    if (!fs || !redis_file_exists(fs, t->result.name.text)) return STATUS_OK;
    struct file *copy;
    enum status st = fs_open(fs, DUMP_DRAFT_NAME, FILE_CREATE, &copy, err);
    if (st == STATUS_OK) st = file_copy(t->draft, 0, copy, 0, t->result.summary.size_bytes, err);
    if (st == STATUS_OK) st = file_sync(copy, err);
    if (st == STATUS_OK) st = put_in_place(t, IN_WORKING_DIRECTORY, copy, err);
    if (st != STATUS_OK) fs_discard(fs, DUMP_DRAFT_NAME);
    file_close(copy);
    return st;
}

void dump_task_publish(struct dump_task *t) {
    if (t->result.status != STATUS_OK) return;
    if (!has_name(t)) {
        t->result.file = t->draft;
        t->draft = NULL;
        t->is_published = true;
        return;
    }
    enum status st = put_in_place(t, IN_DATA_FOLDER, t->draft, &t->result.error);
    t->is_published = st == STATUS_OK;
    note_status(t, st == STATUS_OK ? copy_to_working_directory(t, &t->result.error) : st);
    close_draft(t);
}

void dump_task_refuse(struct dump_task *t, const char *reason) {
    if (t->result.status == STATUS_OK)
        note_status(t, error_set(&t->result.error, STATUS_IO, "%s", reason));
}

void dump_task_discard(struct dump_task *t) {
    if (t->result.status == STATUS_OK && !t->is_published) t->result.status = STATUS_NOT_FOUND;
    close_draft(t);
}

void dump_task_end(struct dump_task *t, struct dump_result *result) {
    dump_task_discard(t);
    *result = t->result;
    mem_free(t);
}
