/* MONITOR and SLOWLOG: which commands the server runs. */
#include "server/commands/families.h"
#include "server/core/monitor.h"

enum { DEFAULT_SLOWLOG_COUNT = 10 };

static enum status cmd_monitor(struct call *call) {
    if (!call->may_block)
        return call_fail(call, "ERR MONITOR isn't allowed for DENY BLOCKING client");
    monitor_add(call_server(call), call_connection(call));
    return reply_ok(call->reply);
}

static enum status cmd_slowlog_get(struct call *call) {
    int64_t count = DEFAULT_SLOWLOG_COUNT;
    if (call->argc > 3) return call_fail_subcommand_syntax(call);
    if (call->argc == 3 && !arg_in_range(call, call->argv[2], -1, INT64_MAX,
                                         "ERR count should be greater than or equal to -1", &count))
        return STATUS_INVALID;
    const struct server *s = call_server(call);
    if (s->slowlog.lsn > s->committed.lsn) visibility_see_all(&call->engine->visibility);
    return slowlog_reply(&s->slowlog, (size_t)count, call->reply);
}

static enum status cmd_slowlog_len(struct call *call) {
    return reply_integer(call->reply, (int64_t)call_server(call)->slowlog.count);
}

static enum status cmd_slowlog_reset(struct call *call) {
    slowlog_trim(&call_server(call)->slowlog, 0);
    return reply_ok(call->reply);
}

enum { INSPECTING = CMD_ADMIN | CMD_ANY_TIME };

/* clang-format off */
static const struct command slowlog_subcommands[] = {
    {.name = "get", .run = cmd_slowlog_get, .arity = -2, .flags = INSPECTING, .syntax = "[count]",
     .summary = "Gives the latest slow commands."},
    {.name = "len", .run = cmd_slowlog_len, .arity = 2, .flags = INSPECTING, .syntax = "",
     .summary = "Counts the slow commands that are kept."},
    {.name = "reset", .run = cmd_slowlog_reset, .arity = 2, .flags = INSPECTING, .syntax = "",
     .summary = "Forgets them."},
    {0},
};

const struct command diagnostic_commands[] = {
    {.name = "monitor", .run = cmd_monitor, .arity = 1,
     .flags = CMD_SHOWS_NO_DATA | CMD_OPERATOR, .syntax = "",
     .summary = "Sends this connection a line for each command that runs.",
     .difference = "A monitor may go on using keys."},
    {.name = "slowlog", .arity = -2, .subcommands = slowlog_subcommands, .flags = CMD_SHOWS_NO_DATA,
     .summary = "Shows the commands that ran for long."},
    {0},
};
/* clang-format on */
