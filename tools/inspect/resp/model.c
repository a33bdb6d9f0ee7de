#include "tools/inspect/resp/model.h"

#include <inttypes.h>

#include "base/text.h"
#include "engine/call/key.h"
#include "engine/dispatch/dispatch.h"
#include "engine/keyspace/db.h"

void model_init(struct model *m, struct source *source) {
    m->source = source;
    m->engine = source->engine;
    client_init(&m->client, source->engine);
    m->client.reply.limit = SIZE_MAX;
    m->client.policy = POLICY_RECORDED;
}

void model_destroy(struct model *m) {
    client_destroy(&m->client);
}

/* Returns the error reply, which is empty if there is none. */
static struct slice run(struct model *m, uint32_t db, const struct slice *argv, size_t argc) {
    struct buffer *reply = &m->client.reply.bytes;
    reply->size = 0;
    m->client.db_index = db;
    dispatch_one(&m->client, argv, argc);
    bool failed = reply->size > 3 && reply->data[0] == '-';
    return failed ? slice_make(reply->data + 1, reply->size - 3) : (struct slice){0};
}

void model_clear(struct model *m) {
    run(m, 0, &SLICE("FLUSHALL"), 1);
}

static enum status check_database(const struct model *m, uint32_t db, struct error *err) {
    if (model_entries(m, db)) return STATUS_OK;
    return error_set(err, STATUS_INVALID, "database %" PRIu32 " needs a higher --databases", db);
}

enum status model_add_stored(struct model *m, const struct stored_key *stored, struct error *err) {
    struct engine *engine = m->source->engine;
    struct value value = {0};
    enum status st = check_database(m, stored->db, err);
    if (st == STATUS_OK) st = source_load_value(m->source, &value, err);
    if (st != STATUS_OK || !value.object) return st;
    struct call call = {.engine = engine, .db = engine->dbs[stored->db], .policy = POLICY_RECORDED};
    struct key key;
    key_peek(&call, call.db, stored->name, &key);
    key_put(&call, &key, value, stored->deadline_ms);
    key_changed(&call, &key, EVENT_GENERIC, NULL);
    return STATUS_OK;
}

enum status model_apply(struct model *m, const struct change *c, struct error *err) {
    enum status st = check_database(m, c->db, err);
    if (st != STATUS_OK) return st;
    engine_set_time(m->source->engine, c->time_ms * 1000);
    struct slice failure = run(m, c->db, c->argv, c->argc);
    if (failure.size == 0) return STATUS_OK;
    struct buffer text = {0};
    change_append_name(&text, c);
    buffer_printf(&text, " fails with ");
    text_append_brief(&text, failure);
    error_set(err, STATUS_INVALID, "%s", buffer_string(&text));
    buffer_free(&text);
    return STATUS_INVALID;
}

const struct table *model_entries(const struct model *m, uint32_t db) {
    return db < m->engine->settings.databases ? &m->engine->dbs[db]->entries : NULL;
}

const struct entry *model_find(const struct model *m, struct db_key key) {
    const struct table *entries = model_entries(m, key.db);
    return entries ? table_find(entries, key.name, table_hash(entries, key.name), NULL) : NULL;
}
