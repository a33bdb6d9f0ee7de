/* What clients ask to learn about clusters and modules. A cairn server has none, and answers as
 * such a Redis does. */
#include "server/commands/families.h"

static enum status cmd_needs_cluster(struct call *call) {
    return call_fail(call, "ERR This instance has cluster support disabled");
}

static enum status cmd_module_refused(struct call *call) {
    return call_fail(call, "ERR MODULE command not allowed. cairn cannot load modules.");
}

/* Client libraries look for "Redis ver." in it. */
static enum status cmd_lolwut(struct call *call) {
    int64_t version;
    if (call->argc > 2 && slice_is(call->argv[1], "version") &&
        !arg_int64(call, call->argv[2], &version))
        return STATUS_INVALID;
    return reply_verbatim(call->reply, SLICE("    (_)\n   (___)\n  (_____)\n (_______)\n"
                                             "cairn " CAIRN_VERSION
                                             ", which answers as Redis ver. " REDIS_VERSION "\n"));
}

static enum status cmd_module_list(struct call *call) {
    return reply_array(call->reply, 0);
}

static const char module_summary[] = "Fails, as where `enable-module-command` is no.";
static const char cluster_summary[] = "Fails, as on any server that is not in a cluster.";

/* clang-format off */
static const struct command module_subcommands[] = {
    {.name = "list", .run = cmd_module_list, .arity = 2, .flags = CMD_ADMIN | CMD_NO_SCRIPT,
     .syntax = "", .summary = "Gives an empty list."},
    {.name = "load", .run = cmd_module_refused, .arity = -3, .flags = CMD_ADMIN | CMD_NO_SCRIPT,
     .syntax = "path [arg]...", .summary = module_summary},
    {.name = "loadex", .run = cmd_module_refused, .arity = -3, .flags = CMD_ADMIN | CMD_NO_SCRIPT,
     .syntax = "path [arg]...", .summary = module_summary},
    {.name = "unload", .run = cmd_module_refused, .arity = 3, .flags = CMD_ADMIN | CMD_NO_SCRIPT,
     .syntax = "name", .summary = module_summary},
    {0},
};

const struct command standalone_commands[] = {
    {.name = "lolwut", .run = cmd_lolwut, .arity = -1, .flags = CMD_SHOWS_NO_DATA | CMD_READ | CMD_FAST,
     .syntax = "[VERSION version]", .summary = "Gives a drawing and the server's version.",
     .difference = "The drawing is always the same."},
    {.name = "module", .arity = -2, .subcommands = module_subcommands, .summary = "Lists modules.",
     .difference = "None can be loaded."},
    {0},
};

const struct command cluster_commands[] = {
    {.name = "asking", .run = cmd_needs_cluster, .arity = 1, .flags = CMD_FAST,
     .categories = CATEGORY_CONNECTION, .syntax = "", .summary = cluster_summary},
    {.name = "cluster", .run = cmd_needs_cluster, .arity = -2, .syntax = "subcommand [arg]...",
     .summary = cluster_summary},
    {.name = "readonly", .run = cmd_needs_cluster, .arity = 1, .flags = CMD_ANY_TIME | CMD_FAST,
     .categories = CATEGORY_CONNECTION, .syntax = "", .summary = cluster_summary},
    {.name = "readwrite", .run = cmd_needs_cluster, .arity = 1, .flags = CMD_ANY_TIME | CMD_FAST,
     .categories = CATEGORY_CONNECTION, .syntax = "", .summary = cluster_summary},
    {0},
};
/* clang-format on */
