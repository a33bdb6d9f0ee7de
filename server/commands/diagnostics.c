/* Commands for finding out what the server is doing. */
#include <inttypes.h>
#include <stdio.h>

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
    return slowlog_reply(&call_server(call)->slowlog, (size_t)count, call->reply);
}

static enum status cmd_slowlog_len(struct call *call) {
    return reply_integer(call->reply, (int64_t)call_server(call)->slowlog.count);
}

static enum status cmd_slowlog_reset(struct call *call) {
    slowlog_trim(&call_server(call)->slowlog, 0);
    return reply_ok(call->reply);
}

static enum status cmd_latency_events(struct call *call) {
    return reply_array(call->reply, 0);
}

static enum status cmd_latency_histogram(struct call *call) {
    return reply_map(call->reply, 0);
}

static enum status cmd_latency_reset(struct call *call) {
    return reply_integer(call->reply, 0);
}

static enum status check_debug_is_allowed(struct call *call) {
    if (!call_is_permitted(call, call_server(call)->settings->enable_debug_command))
        return call_fail(call, "ERR DEBUG command not allowed. Start the server with "
                               "enable-debug-command set to yes or local.");
    return STATUS_OK;
}

static enum status cmd_debug_reload(struct call *call) {
    if (check_debug_is_allowed(call) != STATUS_OK) return STATUS_INVALID;
    if (call->argc > 2)
        return call_fail(call, "ERR DEBUG RELOAD takes no options. To load a dump, stop the server "
                               "and see `cairn-recover resolve --help`");
    struct error err;
    if (store_save_and_verify(call_server(call)->store, &err) != STATUS_OK)
        return call_fail(call, "ERR %s", err.message);
    return reply_ok(call->reply);
}

static enum status cmd_debug_digest(struct call *call) {
    if (check_debug_is_allowed(call) != STATUS_OK) return STATUS_INVALID;
    char hex[17];
    snprintf(hex, sizeof hex, "%016" PRIx64, engine_keys_digest(call->engine));
    return reply_status(call->reply, hex);
}

static enum status cmd_debug_unknown(struct call *call) {
    if (check_debug_is_allowed(call) != STATUS_OK) return STATUS_INVALID;
    return call_fail(call, "ERR unknown subcommand '%.*s'. Try DEBUG HELP.",
                     QUOTED_ARGS(call->argv[1]));
}

enum { INSPECTING = CMD_ADMIN | CMD_ANY_TIME };

/* clang-format off */
static const struct command slowlog_subcommands[] = {
    {.name = "get", .run = cmd_slowlog_get, .arity = -2, .flags = INSPECTING, .syntax = "[count]",
     .summary = "Gives the latest slow commands.",
     .difference = "A transaction is one entry, under EXEC."},
    {.name = "len", .run = cmd_slowlog_len, .arity = 2, .flags = INSPECTING, .syntax = "",
     .summary = "Counts the slow commands that are kept."},
    {.name = "reset", .run = cmd_slowlog_reset, .arity = 2, .flags = INSPECTING, .syntax = "",
     .summary = "Forgets them."},
    {0},
};

static const struct command latency_subcommands[] = {
    {.name = "histogram", .run = cmd_latency_histogram, .arity = -2, .flags = CMD_OPERATOR,
     .syntax = "[command]...", .summary = "Gives an empty map."},
    {.name = "history", .run = cmd_latency_events, .arity = 3, .flags = CMD_OPERATOR,
     .syntax = "event", .summary = "Gives an empty list."},
    {.name = "latest", .run = cmd_latency_events, .arity = 2, .flags = CMD_OPERATOR, .syntax = "",
     .summary = "Gives an empty list."},
    {.name = "reset", .run = cmd_latency_reset, .arity = -2, .flags = CMD_OPERATOR,
     .syntax = "[event]...", .summary = "Gives 0."},
    {0},
};

static const struct command debug_subcommands[] = {
    {.name = "digest", .run = cmd_debug_digest, .arity = 2, .flags = CMD_OPERATOR, .syntax = "",
     .summary = "Gives a fingerprint of all the data, if `enable-debug-command` allows.",
     .difference = "16 hex digits, to be compared only with another cairn's."},
    {.name = "reload", .run = cmd_debug_reload, .arity = -2, .flags = CMD_ADMIN | CMD_NO_SCRIPT,
     .syntax = "", .summary = "Saves, and loads the dump again, if `enable-debug-command` allows.",
     .difference = "It loads a second copy, checks that it is equal, and keeps the first. It takes "
                   "no options."},
    {0},
};

const struct command diagnostic_commands[] = {
    {.name = "debug", .run = cmd_debug_unknown, .arity = -2, .flags = CMD_OPERATOR | CMD_ONE_FOR_ACL,
     .subcommands = debug_subcommands, .summary = "Helps tests."},
    {.name = "latency", .arity = -2, .subcommands = latency_subcommands,
     .summary = "Answers tools that poll Redis's latency monitor.",
     .difference = "There is no latency monitor: the replies are Redis's with it turned off."},
    {.name = "monitor", .run = cmd_monitor, .arity = 1, .flags = CMD_OPERATOR, .syntax = "",
     .summary = "Sends this connection a line for each command that runs.",
     .difference = "A monitor may go on using keys."},
    {.name = "slowlog", .arity = -2, .subcommands = slowlog_subcommands,
     .summary = "Shows the commands that ran for long."},
    {0},
};
/* clang-format on */
