#include "recovery/redis/import.h"

#include <inttypes.h>

#include "engine/client/dispatch.h"
#include "engine/replay.h"
#include "recovery/recover.h"

enum { NAMED_MAX = 50, TEXT_SHOWN = 100, PROGRESS_EVERY = 4096 };

struct importer {
    struct redis_import *import;
    struct engine *engine;
    struct client client;
    struct buffer scratch, text, argv;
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

static const char *describe_key(struct importer *m, const struct redis_item *item, const char *part,
                                const char *cause) {
    m->text.size = 0;
    buffer_printf(&m->text, "%sthe key ", part);
    buffer_append_quoted(&m->text, slice_prefix(item->key, TEXT_SHOWN));
    buffer_printf(&m->text, " in database %" PRIu32 ": %s", item->db, cause);
    return buffer_string(&m->text);
}

/* Leaves `value` with no object if there is nothing to keep. */
static enum status decode(struct importer *m, const struct redis_item *item, struct value *value,
                          struct error *err) {
    struct rdb_value serialized = item->value;
    struct error cause, ignored;
    enum status st = rdb_decode(&serialized, &m->engine->env, &m->scratch, value, &cause);
    if (st == STATUS_OK) return st;
    if (st != STATUS_INVALID)
        return error_set(err, st, "%s", describe_key(m, item, "", cause.message));
    serialized.forget_producers = true;
    bool has_rest =
        m->import->skip_unsupported &&
        rdb_decode(&serialized, &m->engine->env, &m->scratch, value, &ignored) == STATUS_OK;
    return cannot_hold(m, describe_key(m, item, has_rest ? "a part of " : "", cause.message), err);
}

static enum status load_key(struct importer *m, const struct redis_item *item, struct error *err) {
    struct call call = {.engine = m->engine, .db = m->engine->dbs[item->db]};
    struct key key;
    key_peek(&call, call.db, item->key, &key);
    if (key.entry)
        return error_set(err, STATUS_DAMAGED, "%s", describe_key(m, item, "", "it comes twice"));
    struct value value;
    enum status st = decode(m, item, &value, err);
    if (!value.object) return st;
    key_put(&call, &key, value, item->deadline_ms);
    key_changed(&call, &key, EVENT_GENERIC, NULL);
    m->import->loaded_keys++;
    return st;
}

/* Writes, and what old releases log beside them: scripts, and PFCOUNT. */
static bool belongs_in_aof(const struct command *c) {
    return c->flags & (CMD_WRITE | CMD_READ | CMD_HAS_EFFECTS) ||
           strcmp(c->group, "scripting") == 0;
}

/* Returns the error, which is empty if there is none. */
static struct slice try_command(struct importer *m, const struct slice *argv, size_t argc) {
    struct request request = {.client = &m->client, .argv = argv, .argc = argc};
    dispatch_resolve(m->engine, &request);
    const struct command *command = request.command;
    if (!command || !command->run || !belongs_in_aof(command))
        return SLICE("no such write command");
    if (!dispatch_arity_fits(command, argc)) return SLICE("wrong number of arguments");
    struct buffer *reply = &m->client.reply.bytes;
    reply->size = 0;
    dispatch_unit(&request);
    bool failed = reply->size > 3 && reply->data[0] == '-';
    return failed ? slice_make(reply->data + 1, reply->size - 3) : (struct slice){0};
}

/* An idempotent XADD is logged with the ID that it got, so its entry can be kept without the
 * option. Returns whether it was. */
static bool retry_without_producer(struct importer *m, const struct redis_item *item) {
    if (!slice_is(item->argv[0], "xadd")) return false;
    for (size_t i = 2; i + 3 < item->argc; i++) {
        size_t words = slice_is(item->argv[i], "idmp")       ? 3
                       : slice_is(item->argv[i], "idmpauto") ? 2
                                                             : 0;
        if (words == 0) continue;
        m->argv.size = 0;
        for (size_t j = 0; j < item->argc; j++)
            if (j < i || j >= i + words) *ARRAY_PUSH(&m->argv, struct slice) = item->argv[j];
        return try_command(m, ARRAY_ITEMS(&m->argv, struct slice), item->argc - words).size == 0;
    }
    return false;
}

static enum status replay_command(struct importer *m, const struct redis_item *item,
                                  struct error *err) {
    m->client.db_index = item->db;
    struct slice error = try_command(m, item->argv, item->argc);
    if (LIKELY(error.size == 0)) {
        m->import->replayed_commands++;
        return STATUS_OK;
    }
    m->text.size = 0;
    buffer_printf(&m->text, "the command");
    for (size_t i = 0; i < MIN(item->argc, 2); i++) {
        buffer_append_u8(&m->text, ' ');
        buffer_append_quoted(&m->text, slice_prefix(item->argv[i], TEXT_SHOWN));
    }
    buffer_printf(&m->text, ", which fails with ");
    buffer_append_quoted(&m->text, slice_prefix(error, TEXT_SHOWN));
    if (m->import->skip_unsupported && retry_without_producer(m, item))
        buffer_printf(&m->text, "; its entry is kept, without the idempotent producer");
    return cannot_hold(m, buffer_string(&m->text), err);
}

static enum status take_item(struct importer *m, const struct redis_item *item, struct error *err) {
    if (item->kind == REDIS_FOREIGN) return cannot_hold(m, item->description, err);
    if (item->db >= m->engine->settings.databases)
        return error_set(err, STATUS_INVALID,
                         "database %" PRIu32 " is beyond the %" PRId64 " that `databases` allows",
                         item->db, m->engine->settings.databases);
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
                     "Left out a torn tail of %" PRIu64 " bytes from %s at byte %" PRIu64 " (%s)",
                     stop->torn_bytes, stop->file, stop->offset, stop->cause);
}

enum status redis_import_run(struct redis_import *import, struct engine *engine, int64_t now_us,
                             struct error *err) {
    struct importer m = {.import = import, .engine = engine};
    int64_t maxmemory = engine->settings.maxmemory;
    engine->settings.maxmemory = 0; /* or a script's writes would evict */
    engine_set_time(engine, now_us);
    client_init(&m.client, engine);
    struct replay *replay = replay_begin(engine, (struct replay_filter){0});
    enum status st = take_all(&m, err);
    replay_end(replay);
    client_destroy(&m.client);
    buffer_free(&m.scratch);
    buffer_free(&m.text);
    buffer_free(&m.argv);
    engine->settings.maxmemory = maxmemory;
    if (st != STATUS_OK) return st;

    warn_of_losses(import);
    recovery_drop_expired(engine, now_us);
    engine->effects.lsn = engine->effects.visible_lsn = 1;
    return STATUS_OK;
}
