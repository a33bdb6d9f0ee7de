/* Commands that find, delete, rename and copy keys of any type. */
#include "engine/commands/generic.h"

#include "engine/commands/expire.h"
#include "engine/commands/families.h"
#include "engine/dispatch/dispatch.h"
#include "engine/keyspace/access.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/sliced_copy.h"

static enum status cmd_del(struct call *call) {
    int64_t count = 0;
    for (size_t i = 1; i < call->argc; i++) {
        key_prefetch_from(call, i, 1, call->argc, 1);
        struct key key;
        key_peek(call, call->db, call->argv[i], &key);
        count += key.entry != NULL;
        if (key.entry) delete_and_log(call, &key);
    }
    call_count_changes(call, (size_t)count);
    return reply_integer(call->reply, count);
}

static enum status count_existing(struct call *call, bool as_use) {
    int64_t count = 0;
    for (size_t i = 1; i < call->argc; i++) {
        key_prefetch_from(call, i, 1, call->argc, 1);
        struct key key;
        key_peek(call, call->db, call->argv[i], &key);
        if (as_use && key.entry) access_note_use(call->engine, key.entry, false);
        key_count_read(call, &key);
        count += key.entry != NULL;
    }
    return reply_integer(call->reply, count);
}

static enum status cmd_exists(struct call *call) {
    return count_existing(call, false);
}

static enum status cmd_touch(struct call *call) {
    return count_existing(call, true);
}

static enum status cmd_type(struct call *call) {
    struct key key;
    key_peek(call, call->db, call->argv[1], &key);
    key_count_read(call, &key);
    return reply_status(call->reply, key.entry ? value_type(&key.value)->name : "none");
}

static enum status rename_key(struct call *call, bool replace) {
    struct key from, to;
    key_peek(call, call->db, call->argv[1], &from);
    if (!from.entry) return call_fail(call, "ERR no such key");
    key_peek(call, call->db, call->argv[2], &to);
    bool moves = from.entry != to.entry && (replace || !to.entry);
    if (moves) {
        enum type replaced = key_vacate(call, &to);
        key_move(call, &from, &to);
        call_log_as(call, OP_RENAME);
        key_changed(call, &from, EVENT_GENERIC, "rename_from");
        key_changed(call, &to, EVENT_GENERIC, "rename_to");
        key_notify_replaced(call, &to, replaced, to.value.type);
    }
    return replace ? reply_ok(call->reply) : reply_integer(call->reply, moves);
}

static enum status cmd_rename(struct call *call) {
    return rename_key(call, true);
}

static enum status cmd_renamenx(struct call *call) {
    return rename_key(call, false);
}

static enum status fail_same_key(struct call *call) {
    return call_fail(call, "ERR source and destination objects are the same");
}

static enum status cmd_move(struct call *call) {
    struct db *db;
    if (!arg_db(call, call->argv[2], &db)) return STATUS_INVALID;
    if (db == call->db) return fail_same_key(call);
    struct key from, to;
    key_peek(call, call->db, call->argv[1], &from);
    key_peek(call, db, call->argv[1], &to);
    if (!from.entry || to.entry) return reply_integer(call->reply, 0);
    key_move(call, &from, &to);
    key_changed(call, &from, EVENT_GENERIC, "move_from");
    key_changed(call, &to, EVENT_GENERIC, "move_to");
    return reply_integer(call->reply, 1);
}

static enum status cmd_copy(struct call *call) {
    struct db *db = call->db;
    bool replace = false;
    for (size_t i = 3; i < call->argc; i++) {
        if (slice_is(call->argv[i], "replace"))
            replace = true;
        else if (!slice_is(call->argv[i], "db") || i + 1 == call->argc)
            return call_fail_syntax(call);
        else if (!arg_db(call, call->argv[++i], &db))
            return STATUS_INVALID;
    }
    if (db == call->db && slice_equal(call->argv[1], call->argv[2])) return fail_same_key(call);
    struct key from, to;
    if (!key_read(call, call->argv[1], TYPE_ANY, &from)) return STATUS_INVALID;
    key_peek(call, db, call->argv[2], &to);
    if (!from.entry || (to.entry && !replace)) return reply_integer(call->reply, 0);
    struct value copy = sliced_copy_finish(call->engine, &from.value);
    enum type replaced = key_vacate(call, &to);
    key_put(call, &to, copy, key_deadline_ms(&from));
    key_changed(call, &to, EVENT_GENERIC, "copy_to");
    key_notify_replaced(call, &to, replaced, copy.type);
    return reply_integer(call->reply, 1);
}

static bool copy_ahead(struct client *client, struct db *db, const struct slice *argv,
                       size_t argc) {
    /* Neither of these would be copied. */
    if (argc == 3 && table_get(&db->entries, argv[2])) return true;
    if (!client->engine->copy && admission_check_room(client, CMD_WRITE | CMD_DENY_OOM, 0))
        return true;
    const struct entry *source = table_get(&db->entries, argv[1]);
    return !source || sliced_copy_work(client->engine, client, entry_value(source),
                                       &client->progress.copies_begun);
}

static enum status reply_no_replicas(struct reply *r) {
    return reply_integer(r, 0);
}

static enum status cmd_wait(struct call *call) {
    int64_t replicas;
    struct wait wait = {.on_timeout = reply_no_replicas};
    if (!arg_int64(call, call->argv[1], &replicas) ||
        !arg_timeout_ms(call, call->argv[2], &wait.deadline_ms))
        return STATUS_INVALID;
    const struct engine_listener *listener = &call->engine->listener;
    if (listener->wait_for_replicas)
        return listener->wait_for_replicas(call, replicas, wait.deadline_ms) ? STATUS_OK
                                                                             : STATUS_INVALID;
    return replicas > 0 ? call_block(call, &wait) : reply_no_replicas(call->reply);
}

/* clang-format off */
static const struct command key_commands[] = {
    {.name = "del", .run = cmd_del, .arity = -2, .flags = CMD_WRITE,
     .keys = {KEYS_FROM(1, KEY_DELETES | KEY_BLIND)}, .opcode = OP_DEL, .syntax = "key...",
     .summary = "Deletes keys. Big values are freed in the background."},
    {.name = "unlink", .run = cmd_del, .arity = -2, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEYS_FROM(1, KEY_DELETES | KEY_BLIND)}, .syntax = "key...",
     .summary = "The same as DEL."},
    {.name = "exists", .run = cmd_exists, .arity = -2, .flags = CMD_READ | CMD_FAST,
     .keys = {KEYS_FROM(1, KEY_INSPECTS)}, .syntax = "key...",
     .summary = "Counts the keys that exist."},
    {.name = "touch", .run = cmd_touch, .arity = -2, .flags = CMD_READ | CMD_FAST,
     .keys = {KEYS_FROM(1, KEY_INSPECTS)}, .syntax = "key...",
     .summary = "Marks keys as just used, and counts them."},
    {.name = "type", .run = cmd_type, .arity = 2, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_INSPECTS)}, .syntax = "key",
     .summary = "Gives the type of a key's value."},
    {.name = "rename", .run = cmd_rename, .arity = 3, .flags = CMD_WRITE,
     .keys = {KEY_AT(1, KEY_TAKES_FROM | KEY_MOVED), KEY_AT(2, KEY_REPLACES)}, .opcode = OP_RENAME,
     .syntax = "key newkey", .summary = "Moves a value and its deadline to another key."},
    {.name = "renamenx", .run = cmd_renamenx, .arity = 3, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_TAKES_FROM | KEY_MOVED), KEY_AT(2, KEY_CREATES)},
     .syntax = "key newkey", .summary = "Renames a key, if the name is free."},
    {.name = "move", .run = cmd_move, .arity = 3, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_READS_AND_EDITS | KEY_MOVED)}, .opcode = OP_MOVE, .syntax = "key db",
     .summary = "Moves a key to another database, if it is not there yet."},
    {.name = "copy", .run = cmd_copy, .arity = -3, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_READS), KEY_AT(2, KEY_REPLACES)}, .work_ahead = copy_ahead,
     .opcode = OP_COPY, .syntax = "source destination [DB destination-db] [REPLACE]",
     .summary = "Copies a value and its deadline to another key."},
    {.name = "wait", .run = cmd_wait, .arity = 3, .flags = CMD_BLOCKING,
     .categories = CATEGORY_CONNECTION, .syntax = "numreplicas timeout",
     .summary = "Waits until that many replicas have the client's writes, and says how many do."},
    {0},
};
/* clang-format on */

const struct command_family generic_family = {
    "generic",
    COMMAND_TABLES(key_commands, expire_commands, key_listing_commands, object_commands)};
