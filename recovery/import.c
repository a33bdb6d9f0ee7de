#include "recovery/import.h"

#include <inttypes.h>

#include "base/data.h"
#include "base/text.h"
#include "engine/dispatch/dispatch.h"
#include "engine/keyspace/disposal.h"
#include "engine/script/libraries.h"
#include "engine/upkeep/eviction.h"
#include "recovery/recover.h"
#include "recovery/redis/commands.h"

enum { NAMED_MAX = 50, PROGRESS_EVERY = 4096 };

struct importer {
    struct redis_import *import;
    struct engine *engine;
    struct client client;
    struct buffer scratch, text;
    struct redis_mending mending;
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

static enum status replay_command(struct importer *m, const struct redis_item *item,
                                  struct error *err) {
    struct request request = {.client = &m->client, .argv = item->argv, .argc = item->argc};
    m->client.db_index = item->db;
    m->client.reply.bytes.size = 0;
    redis_command_resolve(m->engine, &request);
    const char *refusal = admission_check(&request, ORIGIN_IMPORT, NULL);
    if (!refusal) {
        redis_command_mend(&m->mending, &request);
        dispatch_unit(&request);
    }
    struct slice error = refusal ? slice_of(refusal) : redis_command_error(&m->client);
    if (UNLIKELY(error.size))
        return cannot_hold(m, redis_command_describe(&request, error, &m->text), err);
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
        if (count % PROGRESS_EVERY) continue;
        if (m->import->is_futile && *m->import->is_futile)
            return error_set(err, STATUS_BUSY, "the import was called off");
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
    buffer_free(&m.mending.argv);
    if (st != STATUS_OK) return st;

    warn_of_losses(import);
    if (!import->keeps_due) recovery_drop_expired(engine, now_us);
    effects_set_lsn(&engine->effects, 1);
    return STATUS_OK;
}
