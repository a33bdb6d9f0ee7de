/* The commands about a client that need no socket. */
#include "engine/client/client.h"
#include "engine/commands/argument.h"
#include "engine/commands/families.h"
#include "engine/keyspace/db.h"

static enum status cmd_ping(struct call *call) {
    if (call->argc > 2) return call_fail_arity(call);
    if (client_is_subscribed(call->client) && call->reply->protocol == 2) {
        reply_array(call->reply, 2);
        reply_text(call->reply, "pong");
        return reply_bulk(call->reply, call->argc == 2 ? call->argv[1] : SLICE(""));
    }
    return call->argc == 2 ? reply_bulk(call->reply, call->argv[1])
                           : reply_status(call->reply, "PONG");
}

static enum status cmd_echo(struct call *call) {
    return reply_bulk(call->reply, call->argv[1]);
}

static enum status cmd_select(struct call *call) {
    struct db *db;
    if (!arg_db(call, call->argv[1], &db)) return STATUS_INVALID;
    call->client->db_index = db->index;
    return reply_ok(call->reply);
}

/* clang-format off */
static const struct command connection_commands[] = {
    {.name = "ping", .run = cmd_ping, .arity = -1, .flags = CMD_FAST | CMD_WHILE_SUBSCRIBED,
     .syntax = "[message]", .summary = "Answers PONG, or the message."},
    {.name = "echo", .run = cmd_echo, .arity = 2, .flags = CMD_LOADING | CMD_STALE | CMD_FAST,
     .syntax = "message", .summary = "Answers with the message."},
    {.name = "select", .run = cmd_select, .arity = 2,
     .flags = CMD_LOADING | CMD_STALE | CMD_FAST | CMD_SELECTS_DB, .syntax = "index",
     .summary = "Chooses the database for the commands that follow."},
    {0},
};
/* clang-format on */

const struct command_family connection_family = {"connection", COMMAND_TABLES(connection_commands)};
