/* The server's side of `cairn-recover undo`. The tool watches some keys, reads the log as far as
 * the LSN that it is told, and puts back in a transaction those keys that nobody has written. */
#include "engine/client/watch.h"
#include "engine/dispatch/admission.h"
#include "engine/dispatch/transaction.h"
#include "engine/rdb/rdb.h"
#include "server/commands/families.h"
#include "store/folder_mark.h"

enum { FIRST_PART = 5 };

static enum status cmd_undo_folder(struct call *call) {
    const struct server *server = call_server(call);
    int64_t mark;
    struct error err;
    if (store_folder_mark(server->store, &mark, &err) != STATUS_OK)
        return call_fail(call, "ERR %s", err.message);
    reply_array(call->reply, 3);
    reply_integer(call->reply, mark);
    reply_integer(call->reply, (int64_t)call->engine->effects.visible_lsn);
    return reply_integer(call->reply, MIN(server->settings->client_query_buffer_limit,
                                          (int64_t)TRANSACTION_SIZE_MAX));
}

static enum status cmd_undo_watch(struct call *call) {
    struct transaction *t = &call->client->transaction;
    if (t->open) return call_fail(call, "ERR WATCH inside MULTI is not allowed");
    t->watches_quiet_changes = true;
    for (size_t i = 2; i < call->argc; i++) {
        key_prefetch_from(call, i, 2, call->argc, 1);
        struct key expired_first; /* or its removal would count as a change */
        key_peek(call, call->db, call->argv[i], &expired_first);
        watch_add(call->client, call->argv[i]);
    }
    return reply_integer(call->reply, (int64_t)call->engine->effects.visible_lsn);
}

static bool takes_less_memory(struct call *call, struct slice name, struct slice payload) {
    struct key key;
    key_peek(call, call->db, name, &key);
    struct rdb_value serialized;
    if (!key.entry || !rdb_open_dump(payload, &serialized)) return false;
    struct buffer scratch = {0};
    struct value value = {0};
    struct error ignored;
    bool is_less = false;
    if (rdb_decode(&serialized, &call->engine->env, &scratch, &value, &ignored) == STATUS_OK &&
        value.object) {
        struct value kept = entry_form(value);
        bool is_inline = kept.type == TYPE_STRING ? string_is_inline(&kept) : kept.inline_size > 0;
        size_t bytes = is_inline ? kept.inline_size : value_type(&kept)->memory(&kept);
        is_less = bytes <= key.entry->value_size + entry_value_memory(key.entry);
        value_free(&value);
    }
    buffer_free(&scratch);
    return is_less;
}

/* A mistake that filled the memory must be undone while it is full. */
static const char *check_room(struct call *call, struct slice name, struct slice payload) {
    const char *refusal =
        admission_check_room(call->client, CMD_WRITE | CMD_DENY_OOM, name.size + payload.size);
    bool is_oom = refusal && strncmp(refusal, "OOM ", 4) == 0;
    return is_oom && takes_less_memory(call, name, payload) ? NULL : refusal;
}

static enum status restore(struct call *call, bool replaces, struct slice payload) {
    const struct slice *argv = call->argv;
    size_t argc = call->argc;
    const char *refusal = check_room(call, argv[2], payload);
    if (refusal) return call_fail(call, "%s", refusal);
    struct slice plain[] = {argv[0], argv[2], argv[3], payload, SLICE("ABSTTL"), SLICE("REPLACE")};
    call->argv = plain;
    call->argc = COUNT_OF(plain) - !replaces;
    enum status st = registry_by_opcode(call->engine->registry, OP_RESTORE)->run(call);
    call->argv = argv;
    call->argc = argc;
    return st;
}

static enum status cmd_undo_restore(struct call *call) {
    bool replaces = slice_is(call->argv[4], "replace");
    if (!replaces && !slice_is(call->argv[4], "nx")) return call_fail_syntax(call);
    if (call->argc == FIRST_PART + 1) return restore(call, replaces, call->argv[FIRST_PART]);
    struct buffer payload = {0};
    for (size_t i = FIRST_PART; i < call->argc; i++) buffer_append(&payload, call->argv[i]);
    enum status st = restore(call, replaces, buffer_slice(&payload));
    buffer_free(&payload);
    return st;
}

enum { UNDOING = CMD_ADMIN | CMD_NO_SCRIPT };

/* clang-format off */
static const struct command undo_subcommands[] = {
    {.name = "folder", .run = cmd_undo_folder, .arity = 2, .flags = UNDOING, .syntax = "",
     .summary = "Gives a mark of the data folder, the last LSN, and the size of the longest request."},
    {.name = "watch", .run = cmd_undo_watch, .arity = -3,
     .flags = UNDOING | CMD_NOT_QUEUED | CMD_SHOWS_ALL, .keys = {KEYS_FROM(2, KEY_INSPECTS)},
     .syntax = "key...",
     .summary = "As WATCH, but a change to a stream's groups counts too. Gives the last LSN."},
    {.name = "restore", .run = cmd_undo_restore, .arity = -6,
     .flags = UNDOING | CMD_WRITE | CMD_MAY_GROW | CMD_SHOWS_ALL,
     .keys = {KEY_AT(2, KEY_REPLACES)},
     .syntax = "key unix-time-milliseconds <REPLACE|NX> part...",
     .summary = "As RESTORE, with the value in parts. One that frees memory never gets `OOM`."},
    {0},
};

const struct command undo_commands[] = {
    {.name = "undo", .arity = -2, .subcommands = undo_subcommands,
     .summary = "Serves `cairn-recover undo`.", .difference = "Redis has no such command."},
    {0},
};
/* clang-format on */
