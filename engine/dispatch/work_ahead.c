/* Does, a slice at a time, what a request would otherwise have to do while everyone waits. */
#include "base/integer.h"
#include "engine/call/expiry.h"
#include "engine/client/unit.h"
#include "engine/client/waiters.h"
#include "engine/client/watch.h"
#include "engine/dispatch/dispatch.h"
#include "engine/dispatch/permission.h"
#include "engine/dispatch/transaction.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/disposal.h"
#include "engine/keyspace/sliced_copy.h"

enum {
    SLICE_PARTS = 4 * EXPIRY_PARTS_AT_ONCE,
    /* Each pass removes what fell due during the last. Parts may keep coming due for ever. */
    PASSES_MAX = 4,
};

/* Returns whether opening the key would now have few parts to remove. */
static bool remove_due_parts(struct client *client, struct db *db, struct entry *entry) {
    struct engine *engine = client->engine;
    struct work_progress *p = &client->progress;
    struct value value = entry_value(entry);
    int64_t due_ms = entry_due_ms(entry);
    if (engine->role == ROLE_REPLICA || due_ms >= engine->now_ms ||
        entry_deadline_ms(entry) < engine->now_ms || value_count(&value) <= EXPIRY_PARTS_AT_ONCE)
        return true;
    if (p->passes == 0 || due_ms >= p->goal_ms) {
        if (p->passes == PASSES_MAX) return true;
        p->passes++;
        p->goal_ms = engine->now_ms;
    }
    struct buffer name = {0};
    struct key key;
    key_open_entry(db, entry, &name, &key);
    expiry_remove_due(engine, &key, SLICE_PARTS);
    unit_end(engine);
    bool is_done = !key.entry || entry_due_ms(key.entry) >= engine->now_ms;
    buffer_free(&name);
    return is_done;
}

static bool key_is_ready(struct client *client, struct db *db, struct slice name, unsigned flags,
                         unsigned access) {
    struct entry *entry = table_get(&db->entries, name);
    if (!entry) return true;
    if (key_access_changes(access) && sliced_copy_holds(client->engine, client, entry_value(entry)))
        return false;
    return flags & CMD_NAMED_PARTS || remove_due_parts(client, db, entry);
}

static bool command_is_ready(const struct request *request, struct db *db, struct key_list *keys) {
    const struct command *command = request->command;
    size_t count = key_list_find(keys, command, request->argv, request->argc);
    for (size_t i = 0; i < count; i++)
        if (!key_is_ready(request->client, db, key_list_at(keys, i), command->flags,
                          key_list_access(keys, i)))
            return false;
    return !command->work_ahead ||
           command->work_ahead(request->client, db, request->argv, request->argc);
}

static bool watches_are_ready(struct client *client) {
    const struct link *watches = &client->transaction.watches;
    for (struct link *link = watches->next; link != watches; link = link->next) {
        const struct waiters *waiters = MEMBER_OF_CLIENT(link)->waiters;
        if (!key_is_ready(client, watches_db_of(client->engine, waiters), waiters_name(waiters), 0,
                          KEY_READS))
            return false;
    }
    return true;
}

static bool transaction_is_ready(struct client *client, struct db *db, struct key_list *keys) {
    const struct engine *engine = client->engine;
    struct cursor queued = cursor_over(buffer_slice(&client->transaction.queued));
    struct buffer arguments = {0};
    bool is_ready = watches_are_ready(client);
    for (; is_ready && queued.left; arguments.size = 0) {
        struct request request = transaction_read(&queued, &arguments);
        request.client = client;
        request.argv = ARRAY_ITEMS(&arguments, struct slice);
        is_ready = command_is_ready(&request, db, keys);
        int64_t index;
        if (request.command->flags & CMD_SELECTS_DB && parse_int64(request.argv[1], &index) &&
            index >= 0 && index < engine->settings.databases)
            db = engine->dbs[index];
    }
    buffer_free(&arguments);
    return is_ready;
}

static bool would_run(const struct request *request) {
    const struct client *client = request->client;
    return !client->engine->running && !client->needs_auth &&
           command_arity_fits(request->command, request->argc) &&
           (!client->transaction.open || request->command->flags & CMD_NOT_QUEUED) &&
           !permission_check(client->user, request).reason;
}

bool dispatch_work_ahead(const struct request *request) {
    struct client *client = request->client;
    struct engine *engine = client->engine;
    const struct command *command = request->command;
    if (UNLIKELY(!command)) return true;
    bool is_exec = command->flags & CMD_EXEC;
    unsigned flags = is_exec ? client->transaction.flags : command->flags;
    struct db *db = engine->dbs[client->db_index];
    bool may_meet_due_parts =
        engine->has_many_timed_parts && (is_exec || db->entries.earliest_ms < engine->now_ms);
    if (LIKELY(!may_meet_due_parts && !engine->copy && !(flags & CMD_WORKS_AHEAD)) ||
        !would_run(request))
        return true;

    data_charge_to(disposal_account(engine->disposal));
    struct key_list keys = {0};
    bool is_ready =
        is_exec ? transaction_is_ready(client, db, &keys) : command_is_ready(request, db, &keys);
    key_list_free(&keys);
    if (is_ready) client->progress.passes = client->progress.copies_begun = 0;
    return is_ready;
}
