#include "recovery/redis/take_over.h"

#include <inttypes.h>

#include "engine/base/text.h"
#include "recovery/folder.h"
#include "recovery/new_folder.h"
#include "recovery/redis/import.h"

/* The first name of the files that were read, for messages. */
static const char *source_name(const struct redis_import *import) {
    return redis_reader_file(import->reader, 0)->name.text;
}

static bool dump_has_items(struct fs *fs, const char *name) {
    struct redis_reader *dump;
    const struct redis_item *item;
    struct error ignored;
    bool has_items = redis_reader_open_file(fs, name, &dump, &ignored) == STATUS_OK &&
                     redis_reader_next(dump, &item, &ignored) == STATUS_OK;
    redis_reader_close(dump);
    return has_items;
}

/* Turning appendonly on in redis.conf leaves an AOF with nothing in it beside the real data. */
static enum status weigh_dump(const struct redis_import *import, struct fs *fs, const char *dump,
                              struct error *err) {
    if (strcmp(source_name(import), dump) == 0 || !dump_has_items(fs, dump)) return STATUS_OK;
    if (import->loaded_keys + import->replayed_commands == 0)
        return error_set(err, STATUS_INVALID,
                         "the AOF is empty but %s is not; move out the one that is stale", dump);
    observer_log(&import->observer, SEVERITY_NOTICE, "Passing over %s, as there is an AOF", dump);
    return STATUS_OK;
}

static enum status advise(const struct redis_import *import, enum status st, struct error *err) {
    if (st != STATUS_DAMAGED && !import->met_unsupported) return st;
    struct error cause = *err;
    return error_set(err, STATUS_INVALID, "%s. %s", cause.message,
                     st == STATUS_DAMAGED
                         ? "Redis's files are as they were; mend them or move them out"
                         : "To go without it, start with --import-skip-unsupported yes");
}

static enum status take_from(struct recovery *r, struct fs *fs,
                             const struct store_settings *settings, struct error *err) {
    struct redis_names names = {settings->dbfilename, settings->appendfilename,
                                settings->appenddirname};
    struct redis_import import = {.observer = r->observer,
                                  .skip_unsupported = settings->import_skip_unsupported};
    enum status st = redis_reader_open_folder(fs, names, &import.reader, err);
    if (st == STATUS_NOT_FOUND) return st;
    if (st == STATUS_OK)
        st = redis_import_run(&import, r->engine, clock_wall_us(r->platform->clock), err);
    if (st == STATUS_OK) st = weigh_dump(&import, fs, names.dbfilename, err);
    st = advise(&import, st, err);
    uint64_t size_bytes;
    if (st == STATUS_OK)
        st = new_folder_save(r->fs, r->folder, r->engine, r->platform, r->observer, &size_bytes,
                             err);
    if (st == STATUS_OK) {
        uint64_t keys = recovery_count_keys(r->engine);
        observer_log(
            &r->observer, SEVERITY_NOTICE,
            "Took over %" PRIu64 " key%s from Redis's %s%s in %s. Those files are unchanged, "
            "and cairn will neither read nor update them again",
            keys, text_plural(keys), source_name(&import),
            redis_reader_file_count(import.reader) > 1 ? " and its increments" : "", fs_path(fs));
    }
    redis_reader_close(import.reader);
    return error_wrap(err, st == STATUS_NOT_FOUND ? STATUS_IO : st, "take over Redis's data in %s",
                      fs_path(fs));
}

static enum status take_from_path(struct recovery *r, const char *path,
                                  const struct store_settings *settings, struct error *err) {
    struct fs *fs;
    if (fs_open_folder(path, FS_FOLDER_EXISTING, &fs, err) != STATUS_OK) return STATUS_NOT_FOUND;
    enum status st = take_from(r, fs, settings, err);
    struct error stranger;
    if (st == STATUS_NOT_FOUND && folder_refuse_redis_files(fs, &stranger) == STATUS_INVALID)
        observer_log(&r->observer, SEVERITY_WARNING, "Starting empty, although in %s %s", path,
                     stranger.message);
    fs_close(fs);
    return st;
}

enum status redis_take_over(struct recovery *r, const struct store_settings *settings,
                            const char *other_path, struct error *err) {
    enum status st = take_from(r, r->fs, settings, err);
    if (st != STATUS_NOT_FOUND) return st;
    st = folder_refuse_redis_files(r->fs, err);
    if (st != STATUS_OK) return st;
    return other_path ? take_from_path(r, other_path, settings, err) : STATUS_NOT_FOUND;
}
