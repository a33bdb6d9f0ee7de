/* Copies for a snapshot, a slice at a time, the big values that a request is about to edit. */
#include "engine/client/dispatch.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/key.h"
#include "engine/keyspace/snapshot.h"

/* The commands left out mostly replace, move or delete a value, which needs no copy. What a script
 * will do to its keys is not known. */
static bool may_edit_in_place(const struct command *c) {
    if (c->flags & CMD_MAY_GROW) return true;
    return c->flags & CMD_WRITE && strcmp(c->group, "string") != 0 &&
           strcmp(c->group, "generic") != 0 && !strstr(c->name, "store");
}

static bool clear_key(struct snapshot *snapshot, struct db *db, struct slice name) {
    struct key key = {.db = db, .name = name, .hash = table_hash(&db->entries, name)};
    key.entry = table_find(&db->entries, name, key.hash, NULL);
    if (!key.entry) return true;
    key.value = entry_value(key.entry);
    return snapshot_work_towards_edit(snapshot, &key);
}

bool dispatch_clear_way(const struct request *request) {
    const struct client *client = request->client;
    struct engine *engine = client->engine;
    struct db *db = engine->dbs[client->db_index];
    if (!db->walk || engine->running || client->needs_auth || !request->command ||
        !may_edit_in_place(request->command))
        return true;
    struct key_list keys = {0};
    size_t count = key_list_find(&keys, request->command, request->argv, request->argc), done = 0;
    while (done < count && clear_key(engine->snapshot, db, key_list_at(&keys, done))) done++;
    key_list_free(&keys);
    return done == count;
}
