#include "recovery/import.h"

#include <inttypes.h>

#include "base/data.h"
#include "base/integer.h"
#include "base/text.h"
#include "engine/call/registry.h"
#include "engine/dispatch/dispatch.h"
#include "engine/keyspace/disposal.h"
#include "engine/script/libraries.h"
#include "engine/upkeep/eviction.h"
#include "recovery/recover.h"

enum { NAMED_MAX = 50, PROGRESS_EVERY = 4096 };

struct importer {
    struct redis_import *import;
    struct engine *engine;
    struct client client;
    struct buffer scratch, text, argv;
    struct integer_text digits;
};

/* Stops the import at `what`, or notes that it is left out. */
static enum status cannot_hold(struct importer *m, const char *what, struct error *err) {
    struct redis_import *import = m->import;
    if (!import->skip_unsupported) {
        import->met_unsupported = true;
        return error_set(err, STATUS_INVALID, "cairn cannot hold %s", what);
    }
    if (++import->left_out <= NAMED_MAX)
        observer_log(&import->observer, SEVERITY_WARNING, "Left out %s", what);
    return STATUS_OK;
}

static const char *describe_key(struct importer *m, const struct redis_item *item,
                                const char *cause) {
    m->text.size = 0;
    buffer_printf(&m->text, "the key ");
    text_append_brief(&m->text, item->key);
    buffer_printf(&m->text, " in database %" PRIu32 ": %s", item->db, cause);
    return buffer_string(&m->text);
}

/* Leaves `value` with no object if there is nothing to keep. */
static enum status decode(struct importer *m, const struct redis_item *item, struct value *value,
                          struct error *err) {
    struct error cause;
    enum status st = rdb_decode(&item->value, &m->engine->env, &m->scratch, value, &cause);
    if (st == STATUS_OK) return st;
    const char *what = describe_key(m, item, cause.message);
    return st == STATUS_INVALID ? cannot_hold(m, what, err) : error_set(err, st, "%s", what);
}

static enum status load_key(struct importer *m, const struct redis_item *item, struct error *err) {
    struct call call = {
        .engine = m->engine, .db = m->engine->dbs[item->db], .policy = POLICY_RECORDED};
    struct key key;
    key_peek(&call, call.db, item->key, &key);
    if (key.entry)
        return error_set(err, STATUS_DAMAGED, "%s", describe_key(m, item, "it comes twice"));
    struct value value;
    enum status st = decode(m, item, &value, err);
    if (!value.object) return st;
    key_put(&call, &key, value, item->deadline_ms);
    key_changed(&call, &key, EVENT_GENERIC, NULL);
    m->import->loaded_keys++;
    m->import->dialect = item->value.dialect;
    return st;
}

/* Returns the error, which is empty if there is none. */
static struct slice try_command(struct importer *m, const struct slice *argv, size_t argc) {
    struct request request = {.client = &m->client, .argv = argv, .argc = argc};
    const struct registry *renamed = m->engine->settings.renamed;
    const struct command *meant = renamed ? registry_find(renamed, argv[0]) : NULL;
    if (meant && meant->called != meant->name)
        request.command = registry_find(m->engine->registry, slice_of(meant->name));
    else
        dispatch_resolve(m->engine, &request);
    const char *refusal = admission_check(&request, ORIGIN_IMPORT, NULL);
    if (refusal) return slice_of(refusal);
    struct buffer *reply = &m->client.reply.bytes;
    reply->size = 0;
    dispatch_unit(&request);
    bool failed = reply->size > 3 && reply->data[0] == '-';
    return failed ? slice_make(reply->data + 1, reply->size - 3) : (struct slice){0};
}

/* The words of the option of XADD or XTRIM that `argv` starts with, or 0. It has two or more. */
static size_t stream_option_size(const struct slice *argv) {
    static const struct {
        const char *name;
        size_t size;
    } options[] = {{"nomkstream", 1}, {"keepref", 1},  {"delref", 1}, {"acked", 1},
                   {"limit", 2},      {"idmpauto", 2}, {"idmp", 3}};
    if (slice_is(argv[0], "maxlen") || slice_is(argv[0], "minid"))
        return slice_is(argv[1], "=") || slice_is(argv[1], "~") ? 3 : 2;
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (slice_is(argv[0], options[i].name)) return options[i].size;
    return 0;
}

static void keep_words(struct importer *m, const struct slice *words, size_t count) {
    buffer_append(&m->argv, slice_make(words, count * sizeof *words));
}

/* Redis logs a trim as an exact one, but may leave in the LIMIT that only "~" allows. */
static void drop_trim_limit(struct importer *m, const struct redis_item *item) {
    size_t at = MIN(item->argc, 2);
    keep_words(m, item->argv, at);
    for (size_t size; at + 1 < item->argc && (size = stream_option_size(&item->argv[at])) &&
                      size <= item->argc - at;
         at += size)
        if (!slice_is(item->argv[at], "limit")) keep_words(m, &item->argv[at], size);
    keep_words(m, &item->argv[at], item->argc - at);
}

/* Redis takes the low 32 bits of LSET's index, and logs the index as it was given. */
static void narrow_list_index(struct importer *m, const struct redis_item *item) {
    int64_t index;
    keep_words(m, item->argv, item->argc);
    if (item->argc == 4 && parse_int64(item->argv[2], &index))
        ARRAY_ITEMS(&m->argv, struct slice)[2] = integer_text(&m->digits, (int32_t)index);
}

static const char *describe_command(struct importer *m, const struct redis_item *item,
                                    struct slice error) {
    m->text.size = 0;
    buffer_printf(&m->text, "the command");
    for (size_t i = 0; i < MIN(item->argc, 2); i++) {
        buffer_append_u8(&m->text, ' ');
        text_append_brief(&m->text, item->argv[i]);
    }
    if (error.size) {
        buffer_printf(&m->text, ", which fails with ");
        text_append_brief(&m->text, error);
    }
    return buffer_string(&m->text);
}

static enum status replay_command(struct importer *m, const struct redis_item *item,
                                  struct error *err) {
    const struct slice *argv = item->argv;
    size_t argc = item->argc;
    m->argv.size = 0;
    if (slice_is(argv[0], "xadd") || slice_is(argv[0], "xtrim"))
        drop_trim_limit(m, item);
    else if (slice_is(argv[0], "lset"))
        narrow_list_index(m, item);
    if (m->argv.size) {
        argv = ARRAY_ITEMS(&m->argv, struct slice);
        argc = ARRAY_COUNT(&m->argv, struct slice);
    }
    m->client.db_index = item->db;
    struct slice error = try_command(m, argv, argc);
    if (UNLIKELY(error.size)) return cannot_hold(m, describe_command(m, item, error), err);
    m->import->replayed_commands++;
    return STATUS_OK;
}

static enum status load_library(struct importer *m, struct slice code, struct error *err) {
    struct error cause;
    if (libraries_store(m->engine->libraries, code, &cause) == STATUS_OK) return STATUS_OK;
    m->text.size = 0;
    buffer_printf(&m->text, "the function library ");
    text_append_brief(&m->text, code);
    buffer_printf(&m->text, ": %s", cause.message);
    return cannot_hold(m, buffer_string(&m->text), err);
}

static enum status take_item(struct importer *m, const struct redis_item *item, struct error *err) {
    if (item->kind == REDIS_FOREIGN) return cannot_hold(m, item->description, err);
    if (item->kind == REDIS_LIBRARY) return load_library(m, item->code, err);
    if (item->db >= m->engine->settings.databases)
        return error_set(err, STATUS_INVALID,
                         "database %" PRIu32 " is beyond the %" PRId64 " that `databases` allows",
                         item->db, m->engine->settings.databases);
    if (m->engine->settings.maxmemory) eviction_pack_while_loading(m->engine);
    return item->kind == REDIS_KEY ? load_key(m, item, err) : replay_command(m, item, err);
}

static enum status take_all(struct importer *m, struct error *err) {
    struct redis_reader *reader = m->import->reader;
    for (uint64_t count = 1;; count++) {
        const struct redis_item *item;
        enum status st = redis_reader_next(reader, &item, err);
        if (st != STATUS_OK) return st == STATUS_NOT_FOUND ? STATUS_OK : st;
        st = take_item(m, item, err);
        if (st != STATUS_OK)
            return error_wrap(err, st, "%s: byte %" PRIu64, item->file, item->offset);
        if (count % PROGRESS_EVERY == 0)
            observer_progress(&m->import->observer, "reading Redis's files",
                              redis_reader_done_bytes(reader), redis_reader_total_bytes(reader));
    }
}

static void warn_of_losses(const struct redis_import *import) {
    const struct redis_stop *stop = redis_reader_stop(import->reader);
    if (import->left_out > NAMED_MAX)
        observer_log(&import->observer, SEVERITY_WARNING, "Left out %" PRIu64 " more",
                     import->left_out - NAMED_MAX);
    if (stop->torn_bytes)
        observer_log(&import->observer, SEVERITY_WARNING,
                     "Left out a torn tail of %" PRIu64 " byte%s from %s at byte %" PRIu64 " (%s)",
                     stop->torn_bytes, text_plural(stop->torn_bytes), stop->file, stop->offset,
                     stop->cause);
}

enum status redis_import_run(struct redis_import *import, struct engine *engine, int64_t now_us,
                             struct error *err) {
    struct importer m = {.import = import, .engine = engine};
    data_charge_to(disposal_account(engine->disposal));
    engine_set_time(engine, now_us);
    client_init(&m.client, engine);
    m.client.policy = POLICY_RECORDED;
    engine_begin_loading(engine);
    enum status st = take_all(&m, err);
    engine_end_loading(engine);
    client_destroy(&m.client);
    buffer_free(&m.scratch);
    buffer_free(&m.text);
    buffer_free(&m.argv);
    if (st != STATUS_OK) return st;

    warn_of_losses(import);
    recovery_drop_expired(engine, now_us);
    effects_set_lsn(&engine->effects, 1);
    return STATUS_OK;
}
