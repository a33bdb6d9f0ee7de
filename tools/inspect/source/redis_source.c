/* The files of Redis or Valkey, which come as one series: the keys of an RDB part, then commands.
 */
#include "base/alloc.h"
#include "base/integer.h"
#include "engine/call/registry.h"
#include "engine/script/libraries.h"
#include "recovery/redis/reader.h"
#include "tools/inspect/source/drivers.h"

enum { ITEMS_PER_PROGRESS = 4096 };

struct redis_source {
    struct redis_reader *reader;
    /* The reader's last answer, which is given again while it is held. */
    const struct redis_item *item;
    enum status status;
    struct error error;
    bool is_held, is_stuck;
    uint64_t item_count;
    struct buffer scratch;

    /* For following a log from one increment to the next, each time with a new reader. */
    const char *path;
    uint64_t done_increment; /* the files up to this one have been read */
    uint64_t lsn, unit;      /* of the last command */
};

static enum status advance(struct source *s, struct error *err) {
    struct redis_source *r = s->state;
    if (r->is_stuck) return STATUS_NOT_FOUND;
    if (!r->is_held) r->status = redis_reader_next(r->reader, &r->item, &r->error);
    r->is_held = false;
    if (++r->item_count % ITEMS_PER_PROGRESS == 0)
        observer_progress(&s->observer, "reading", redis_reader_done_bytes(r->reader),
                          redis_reader_total_bytes(r->reader));
    if (LIKELY(r->status == STATUS_OK)) return STATUS_OK;
    const struct redis_stop *stop = redis_reader_stop(r->reader);
    source_note_torn_tail(s, stop->file, stop->offset, stop->torn_bytes, stop->cause);
    r->is_stuck = r->status != STATUS_NOT_FOUND;
    *err = r->error;
    return r->status;
}

/* N for "appendonly.aof.N.incr.aof", and otherwise 0. */
static uint64_t increment_number(const char *file) {
    const char *end = strstr(file, ".incr.aof"), *dot = end ? memrchr(file, '.', end - file) : NULL;
    uint64_t number;
    return dot && parse_uint64(slice_make(dot + 1, end - dot - 1), &number) ? number : 0;
}

/* The lowest of the reader's increments above `number`, or 0. */
static uint64_t increment_after(const struct redis_reader *reader, uint64_t number) {
    for (size_t i = 0; i < redis_reader_file_count(reader); i++) {
        uint64_t candidate = increment_number(redis_reader_file(reader, i)->name.text);
        if (candidate > number) return candidate;
    }
    return 0;
}

/* At the end of the last file: STATUS_OK if a rewrite has begun another, and there is more. */
static enum status follow_rewrite(struct redis_source *r, struct error *err) {
    uint64_t current = increment_number(redis_reader_stop(r->reader)->file);
    struct redis_reader *fresh;
    if (!current || redis_reader_open(r->path, &fresh, err) != STATUS_OK) return STATUS_NOT_FOUND;
    uint64_t next = increment_after(fresh, current);
    /* Only now is it sure that the old file has all that it will get. */
    if (next) r->status = redis_reader_next(r->reader, &r->item, &r->error);
    r->is_held = next && r->status != STATUS_NOT_FOUND;
    if (!next || r->is_held) {
        redis_reader_close(fresh);
        return next ? STATUS_OK : STATUS_NOT_FOUND;
    }
    redis_reader_close(r->reader);
    r->reader = fresh;
    r->done_increment = current;
    r->unit = 0;
    if (next == current + 1) return STATUS_OK;
    return error_set(err, STATUS_DAMAGED, "the server removed an increment before it was read");
}

static enum status next_command(struct source *s, struct error *err) {
    struct redis_source *r = s->state;
    for (;;) {
        enum status st = advance(s, err);
        if (st == STATUS_OK && r->item->kind == REDIS_COMMAND &&
            (!r->done_increment || increment_number(r->item->file) > r->done_increment))
            return STATUS_OK;
        if (st == STATUS_NOT_FOUND && s->follows && !r->is_stuck) st = follow_rewrite(r, err);
        if (st != STATUS_OK) return st;
    }
}

static enum status next_change(struct source *s, struct change *change, struct error *err) {
    struct redis_source *r = s->state;
    enum status st = next_command(s, err);
    if (st != STATUS_OK) return st;
    const struct redis_item *item = r->item;
    r->lsn += item->unit != r->unit;
    r->unit = item->unit;
    s->totals.stored_bytes += item->size;
    *change = (struct change){.lsn = r->lsn,
                              .time_ms = item->time_ms,
                              .db = item->db,
                              .in_transaction = item->in_transaction,
                              .command = registry_find(s->engine->registry, item->argv[0]),
                              .argv = item->argv,
                              .argc = item->argc,
                              .size_bytes = item->size};
    return STATUS_OK;
}

static enum status visit_item(const struct redis_item *item, const struct key_visitor *visitor,
                              struct error *err) {
    if (!visitor->visit || (visitor->only && !slice_equal(*visitor->only, item->key)))
        return STATUS_OK;
    struct stored_key key = {.db = item->db,
                             .name = item->key,
                             .type = rdb_value_type(&item->value),
                             .deadline_ms = item->deadline_ms,
                             .size_bytes = item->size};
    return visitor->visit(visitor->context, &key, err);
}

static void take_library(struct source *s, const struct redis_item *item) {
    struct error err;
    if (libraries_store(s->engine->libraries, item->code, &err) != STATUS_OK)
        observer_log(&s->observer, SEVERITY_NOTICE, "%s: passed over a function library: %s",
                     item->file, err.message);
}

static enum status read_checkpoint(struct source *s, struct source_checkpoint *about,
                                   const struct key_visitor *visitor, struct error *err) {
    struct redis_source *r = s->state;
    enum status st;
    while ((st = advance(s, err)) == STATUS_OK && r->item->kind != REDIS_COMMAND) {
        about->size_bytes = r->item->offset + r->item->size;
        if (r->item->kind == REDIS_LIBRARY) {
            if (key_visitor_takes_all(visitor)) take_library(s, r->item);
            continue;
        }
        if (r->item->kind == REDIS_FOREIGN) {
            observer_log(&s->observer, SEVERITY_NOTICE, "%s: passed over %s", r->item->file,
                         r->item->description);
            continue;
        }
        about->key_count++;
        st = visit_item(r->item, visitor, err);
        if (st != STATUS_OK) return st;
    }
    r->is_held = st == STATUS_OK;
    return st == STATUS_NOT_FOUND ? STATUS_OK : st;
}

static enum status load_value(struct source *s, struct value *value, struct error *err) {
    struct redis_source *r = s->state;
    return rdb_decode(&r->item->value, &s->engine->env, &r->scratch, value, err);
}

static enum status dump_value(struct source *s, struct buffer *out, struct error *err) {
    (void)err;
    const struct redis_source *r = s->state;
    rdb_dump_serialized(&r->item->value, r->item->rdb_version, out);
    return STATUS_OK;
}

static void close_source(struct source *s) {
    struct redis_source *r = s->state;
    redis_reader_close(r->reader);
    buffer_free(&r->scratch);
    mem_free(r);
}

enum status redis_source_open(struct source *s, const char *path, struct error *err) {
    static const struct source_driver driver = {next_change, read_checkpoint, load_value,
                                                dump_value, close_source};
    struct redis_reader *reader;
    enum status st = redis_reader_open(path, &reader, err);
    if (st != STATUS_OK) return st;
    struct redis_source *r = s->state = mem_alloc(sizeof *r);
    *r = (struct redis_source){.reader = reader, .is_held = true, .path = path};
    r->status = redis_reader_next(reader, &r->item, &r->error);
    bool has_keys = r->status == STATUS_OK && r->item->kind != REDIS_COMMAND;
    if (has_keys)
        *ARRAY_PUSH(&s->checkpoints, struct source_checkpoint) = (struct source_checkpoint){
            .file = fs_name_of(r->item->file), .time_ms = r->item->time_ms};
    s->kind = SOURCE_REDIS;
    s->first_lsn = 1;
    s->starts_empty = !has_keys && !increment_number(basename(path));
    s->tick_ms = 999;
    s->driver = &driver;
    return STATUS_OK;
}
