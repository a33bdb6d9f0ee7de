#include "recovery/redis/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/glob.h"
#include "base/integer.h"
#include "engine/rdb/crc64.h"
#include "recovery/redis/aof_file.h"
#include "recovery/redis/locate.h"
#include "recovery/redis/rdb_file.h"
#include "recovery/redis/window.h"

enum { OPEN_ATTEMPTS = 5, FIRST_CHECKSUMMED_VERSION = 5 };

enum part { PART_UNKNOWN, PART_RDB, PART_COMMANDS };

struct redis_reader {
    struct fs *fs, *owned_fs;
    struct buffer files; /* of struct redis_file */
    /* Of struct file *: each file of the AOF, until the window takes it. All are opened at once, so
     * that they stay readable when a server's rewrite removes them. */
    struct buffer opened;
    size_t file_index;
    uint64_t earlier_bytes, total_bytes;

    struct window window;
    enum part part;
    struct rdb_parser rdb;
    uint64_t checksum;
    struct buffer argv;
    uint64_t units;

    struct redis_item item;
    struct redis_stop stop;
};

size_t redis_reader_file_count(const struct redis_reader *r) {
    return ARRAY_COUNT(&r->files, struct redis_file);
}

const struct redis_file *redis_reader_file(const struct redis_reader *r, size_t index) {
    return &ARRAY_ITEMS(&r->files, struct redis_file)[index];
}

uint64_t redis_reader_done_bytes(const struct redis_reader *r) {
    return MIN(r->earlier_bytes + window_offset(&r->window), r->total_bytes);
}

uint64_t redis_reader_total_bytes(const struct redis_reader *r) {
    return r->total_bytes;
}

const struct redis_stop *redis_reader_stop(const struct redis_reader *r) {
    return &r->stop;
}

uint32_t redis_reader_stream_db(const struct redis_reader *r) {
    return r->rdb.stream_db;
}

/* Only a manifest can name a file that is not there. */
static enum status open_file(struct redis_reader *r, const char *name, struct file **out,
                             struct error *err) {
    enum status st = fs_open(r->fs, name, FILE_READ, out, err);
    if (st != STATUS_NOT_FOUND) return st;
    return error_set(err, STATUS_DAMAGED, "%s is in the manifest, but it is missing", name);
}

static void begin_file(struct redis_reader *r, size_t index) {
    r->earlier_bytes += window_offset(&r->window);
    window_close(&r->window);
    r->file_index = index;
    r->part = PART_UNKNOWN;
    r->item.file = redis_reader_file(r, index)->name.text;
    r->item.db = 0;
    r->stop = (struct redis_stop){.file = r->item.file, .cause = ""};
    r->window.file = ARRAY_ITEMS(&r->opened, struct file *)[index];
    ARRAY_ITEMS(&r->opened, struct file *)[index] = NULL;
}

static enum status finish_opening(struct redis_reader *r, enum status st, struct redis_reader **out,
                                  struct error *err) {
    for (size_t i = 0; st == STATUS_OK && i < redis_reader_file_count(r); i++) {
        struct redis_file *listed = &ARRAY_ITEMS(&r->files, struct redis_file)[i];
        struct file *file;
        st = open_file(r, listed->name.text, &file, err);
        if (st == STATUS_OK) st = file_size(file, &listed->size, err);
        *ARRAY_PUSH(&r->opened, struct file *) = file;
        r->total_bytes += listed->size;
    }
    if (st == STATUS_OK)
        begin_file(r, 0);
    else
        redis_reader_close(r);
    *out = st == STATUS_OK ? r : NULL;
    return st;
}

enum status redis_reader_open_folder(struct fs *fs, struct redis_names names,
                                     struct redis_reader **out, struct error *err) {
    struct redis_reader *r = mem_zalloc(sizeof *r);
    r->fs = fs;
    return finish_opening(r, redis_locate(fs, names, &r->files, err), out, err);
}

enum status redis_reader_open_file(struct fs *fs, const char *name, struct redis_reader **out,
                                   struct error *err) {
    struct redis_reader *r = mem_zalloc(sizeof *r);
    r->fs = fs;
    return finish_opening(r, redis_locate_file(fs, name, &r->files, err), out, err);
}

static enum status locate_path(struct redis_reader *r, const char *path, struct error *err) {
    struct stat facts;
    if (stat(path, &facts) < 0) return error_from_errno(err, errno, "%s", path);
    bool is_folder = S_ISDIR(facts.st_mode);
    const char *name = NULL;
    enum status st = is_folder ? fs_open_folder(path, FS_FOLDER_EXISTING, &r->fs, err)
                               : fs_open_parent(path, &r->fs, &name, err);
    r->owned_fs = r->fs;
    if (st != STATUS_OK) return st;
    if (!is_folder) return redis_locate_file(r->fs, name, &r->files, err);
    st = redis_locate(r->fs, (struct redis_names){0}, &r->files, err);
    return st == STATUS_NOT_FOUND ? redis_locate_parts(r->fs, &r->files, err) : st;
}

/* A rewrite may end between the reading of the manifest and the opening of the files it lists. */
enum status redis_reader_open(const char *path, struct redis_reader **out, struct error *err) {
    enum status st = STATUS_DAMAGED;
    for (int attempt = 0; attempt < OPEN_ATTEMPTS && st == STATUS_DAMAGED; attempt++) {
        struct redis_reader *r = mem_zalloc(sizeof *r);
        st = finish_opening(r, locate_path(r, path, err), out, err);
    }
    return st;
}

void redis_reader_close(struct redis_reader *r) {
    if (!r) return;
    window_close(&r->window);
    for (size_t i = 0; i < ARRAY_COUNT(&r->opened, struct file *); i++)
        file_close(ARRAY_ITEMS(&r->opened, struct file *)[i]);
    buffer_free(&r->opened);
    fs_close(r->owned_fs);
    rdb_parser_free(&r->rdb);
    buffer_free(&r->files);
    buffer_free(&r->argv);
    mem_free(r);
}

static enum status stop_here(struct redis_reader *r, enum status st, const char *cause,
                             struct error *err) {
    r->stop = (struct redis_stop){r->item.file, window_offset(&r->window), 0, cause};
    return error_set(err, st, "%s: byte %" PRIu64 ": %s", r->stop.file, r->stop.offset, cause);
}

static struct wire wire_over_window(const struct window *w) {
    return (struct wire){.in = cursor_over(window_unparsed(w)),
                         .unseen_bytes = window_unseen_bytes(w)};
}

/* STATUS_OK if there are now more bytes to try with. */
static enum status after_wire_failure(struct redis_reader *r, const struct wire *w,
                                      struct error *err) {
    if (w->fault)
        return stop_here(r, w->beyond_limits ? STATUS_INVALID : STATUS_DAMAGED, w->fault, err);
    enum status st = window_extend(&r->window, window_unparsed(&r->window).size + 1, err);
    return st == STATUS_NOT_FOUND ? stop_here(r, STATUS_DAMAGED, "the RDB data ends early", err)
                                  : st;
}

static void consume(struct redis_reader *r, size_t size) {
    r->item.offset = window_offset(&r->window);
    r->item.size = size;
    r->window.used += size;
}

static void consume_summed(struct redis_reader *r, size_t size) {
    r->checksum = crc64_update(r->checksum, slice_prefix(window_unparsed(&r->window), size));
    consume(r, size);
}

static enum status find_part(struct redis_reader *r, struct error *err) {
    enum status st = window_extend(&r->window, 1, err);
    if (st != STATUS_OK && st != STATUS_NOT_FOUND) return st;
    r->part = rdb_has_magic(window_unparsed(&r->window)) ? PART_RDB : PART_COMMANDS;
    if (r->part == PART_COMMANDS && glob_match(SLICE("*.rdb"), slice_of(r->item.file)))
        return stop_here(r, STATUS_DAMAGED, "it does not start as an RDB file does", err);
    if (r->part == PART_COMMANDS) return STATUS_OK;
    struct wire w = wire_over_window(&r->window);
    rdb_parse_magic(&r->rdb, &w);
    if (!wire_ok(&w)) return after_wire_failure(r, &w, err);
    r->checksum = r->item.unit = r->item.argc = 0;
    consume_summed(r, RDB_MAGIC_SIZE);
    return STATUS_OK;
}

static enum status end_rdb_part(struct redis_reader *r, size_t size, struct error *err) {
    size_t sum_size = r->rdb.version >= FIRST_CHECKSUMMED_VERSION ? sizeof r->checksum : 0;
    consume_summed(r, size - sum_size);
    if (r->rdb.stated_checksum && r->rdb.stated_checksum != r->checksum)
        return stop_here(r, STATUS_DAMAGED, "the checksum of the RDB data is wrong", err);
    consume(r, sum_size);
    r->part = PART_COMMANDS;
    r->item.db = 0;
    return STATUS_OK;
}

static enum status step_in_rdb(struct redis_reader *r, bool *has_item, struct error *err) {
    struct wire w = wire_over_window(&r->window);
    size_t left = w.in.left;
    enum rdb_record record = rdb_parse_record(&r->rdb, &w, &r->item);
    if (!wire_ok(&w)) return after_wire_failure(r, &w, err);
    if (record == RDB_RECORD_END) return end_rdb_part(r, left - w.in.left, err);
    consume_summed(r, left - w.in.left);
    *has_item = record == RDB_RECORD_ITEM;
    return STATUS_OK;
}

/* Leaves the record unconsumed. STATUS_NOT_FOUND if the file ends before it does. */
static inline enum status peek_record(struct redis_reader *r, struct redis_record *record,
                                      struct error *err) {
    for (;;) {
        *record = redis_record_parse(window_unparsed(&r->window), &r->argv);
        if (LIKELY(record->kind < REDIS_RECORD_INCOMPLETE)) return STATUS_OK;
        if (record->fault) return stop_here(r, STATUS_DAMAGED, record->fault, err);
        enum status st = window_extend(&r->window, record->size, err);
        if (st != STATUS_OK) return st;
    }
}

static inline bool command_is(const struct redis_reader *r, const char *name) {
    return slice_is(ARRAY_ITEMS(&r->argv, struct slice)[0], name);
}

/* Looks for the EXEC of the MULTI that is next, and comes back. */
static enum status find_exec(struct redis_reader *r, struct redis_record record,
                             struct error *err) {
    uint64_t offset = window_offset(&r->window);
    enum status st;
    do {
        r->window.used += record.size;
        st = peek_record(r, &record, err);
    } while (st == STATUS_OK && !(record.kind == REDIS_RECORD_COMMAND && command_is(r, "exec")));
    window_seek(&r->window, offset);
    return st;
}

static enum status begin_transaction(struct redis_reader *r, struct redis_record record,
                                     struct error *err) {
    enum status st = find_exec(r, record, err);
    if (st != STATUS_OK) return st;
    window_seek(&r->window, window_offset(&r->window) + record.size);
    r->item.in_transaction = true;
    r->units++;
    return STATUS_OK;
}

/* Redis 6.2 can log a MULTI or an EXEC too many, and passes over it when it loads. */
static enum status take_command(struct redis_reader *r, struct redis_record record, bool *has_item,
                                struct error *err) {
    const struct slice *argv = ARRAY_ITEMS(&r->argv, struct slice);
    size_t argc = ARRAY_COUNT(&r->argv, struct slice);
    uint64_t db;
    if (command_is(r, "multi")) {
        if (!r->item.in_transaction) return begin_transaction(r, record, err);
    } else if (command_is(r, "exec")) {
        r->item.in_transaction = false;
    } else if (command_is(r, "select")) {
        if (argc != 2 || !parse_uint64(argv[1], &db) || db > INT32_MAX)
            return stop_here(r, STATUS_DAMAGED, "SELECT names no database", err);
        r->item.db = (uint32_t)db;
    } else {
        r->item.kind = REDIS_COMMAND;
        r->item.unit = r->units += !r->item.in_transaction;
        r->item.argv = argv;
        r->item.argc = argc;
        *has_item = true;
    }
    consume(r, record.size);
    return STATUS_OK;
}

static enum status end_file(struct redis_reader *r, const char *unfinished, struct error *err) {
    uint64_t offset = window_offset(&r->window);
    uint64_t torn_bytes = r->window.file_size - MIN(offset, r->window.file_size);
    if (r->file_index + 1 < redis_reader_file_count(r)) {
        if (torn_bytes) return stop_here(r, STATUS_DAMAGED, unfinished, err);
        begin_file(r, r->file_index + 1);
        return STATUS_OK;
    }
    window_forget(&r->window);
    r->stop = (struct redis_stop){r->item.file, offset, torn_bytes, torn_bytes ? unfinished : ""};
    return error_set(err, STATUS_NOT_FOUND, "%s has no more", r->item.file);
}

static enum status step_in_commands(struct redis_reader *r, bool *has_item, struct error *err) {
    struct redis_record record;
    enum status st = peek_record(r, &record, err);
    if (st == STATUS_NOT_FOUND) return end_file(r, "the file ends inside a command", err);
    if (st != STATUS_OK) return st;
    if (record.kind == REDIS_RECORD_ANNOTATION) {
        if (record.time_ms) r->item.time_ms = record.time_ms;
        consume(r, record.size);
        return STATUS_OK;
    }
    st = take_command(r, record, has_item, err);
    return st == STATUS_NOT_FOUND ? end_file(r, "the file ends inside a transaction", err) : st;
}

enum status redis_reader_next(struct redis_reader *r, const struct redis_item **item,
                              struct error *err) {
    enum status st = STATUS_OK;
    for (bool has_item = false; st == STATUS_OK && !has_item;) {
        if (r->part == PART_COMMANDS)
            st = step_in_commands(r, &has_item, err);
        else
            st = r->part == PART_RDB ? step_in_rdb(r, &has_item, err) : find_part(r, err);
    }
    *item = st == STATUS_OK ? &r->item : NULL;
    return st;
}
