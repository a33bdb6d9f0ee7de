/* COMMAND: what the table of commands says, for clients that route or complete them. */
#include "base/glob.h"
#include "server/commands/describe.h"
#include "server/commands/families.h"

/* The commands that the call names after its subcommand, or all if it names none. */
static size_t chosen_count(const struct call *call) {
    return call->argc > 2 ? call->argc - 2 : registry_count(call->engine->registry);
}

/* NULL for a name that is unknown, or a command that `rename-command` has taken away. */
static const struct command *chosen_at(const struct call *call, size_t index) {
    const struct registry *registry = call->engine->registry;
    if (call->argc > 2) return registry_find_full(registry, call->argv[2 + index]);
    return registry_at(registry, index)->called[0] ? registry_at(registry, index) : NULL;
}

static size_t callable_count(const struct registry *registry) {
    size_t count = 0;
    for (size_t i = 0; i < registry_count(registry); i++)
        count += registry_at(registry, i)->called[0] != '\0';
    return count;
}

static enum status cmd_info(struct call *call) {
    reply_array(call->reply,
                call->argc > 2 ? chosen_count(call) : callable_count(call->engine->registry));
    for (size_t i = 0; i < chosen_count(call) && !call->reply->overflowed; i++) {
        const struct command *c = chosen_at(call, i);
        if (c)
            describe_info(c, call->reply);
        else if (call->argc > 2)
            reply_null(call->reply);
    }
    return STATUS_OK;
}

static enum status cmd_docs(struct call *call) {
    size_t mark = reply_mark(call->reply), count = 0;
    for (size_t i = 0; i < chosen_count(call) && !call->reply->overflowed; i++) {
        const struct command *c = chosen_at(call, i);
        if (c) describe_docs(c, call->reply), count++;
    }
    return reply_header_at(call->reply, mark, REPLY_MAP, count);
}

static enum status cmd_count(struct call *call) {
    return reply_integer(call->reply, (int64_t)callable_count(call->engine->registry));
}

static bool passes_filter(const struct call *call, const struct command *c) {
    if (call->argc == 2) return true;
    if (slice_is(call->argv[3], "aclcat")) return c->categories & category_named(call->argv[4]);
    return slice_is(call->argv[3], "pattern") &&
           glob_match_any_case(call->argv[4], slice_of(c->full_name));
}

static size_t list_names(struct call *call, const struct command *c) {
    if (!c->called[0]) return 0;
    size_t count = passes_filter(call, c);
    if (count) reply_text(call->reply, c->full_name);
    for (const struct command *sub = c->subcommands; sub && sub->name; sub++)
        count += list_names(call, sub);
    return count;
}

static enum status cmd_list(struct call *call) {
    const struct slice *argv = call->argv;
    bool filtered = call->argc == 5 && slice_is(argv[2], "filterby") &&
                    (slice_is(argv[3], "aclcat") || slice_is(argv[3], "pattern") ||
                     slice_is(argv[3], "module"));
    if (call->argc > 2 && !filtered) return call_fail_syntax(call);
    const struct registry *registry = call->engine->registry;
    size_t mark = reply_mark(call->reply), count = 0;
    for (size_t i = 0; i < registry_count(registry); i++)
        count += list_names(call, registry_at(registry, i));
    return reply_header_at(call->reply, mark, REPLY_ARRAY, count);
}

static enum status give_keys(struct call *call, bool with_flags) {
    struct request asked = {.argv = call->argv + 2, .argc = call->argc - 2};
    dispatch_resolve(call->engine, &asked);
    const struct command *c = asked.command;
    if (!c) return call_fail(call, "ERR Invalid command specified");
    if (command_key_spec_count(c) == 0)
        return call_fail(call, "ERR The command has no key arguments");
    if (!command_arity_fits(c, asked.argc))
        return call_fail(call, "ERR Invalid number of arguments specified for command");

    struct key_list keys = {0};
    size_t count = key_list_find(&keys, c, asked.argv, asked.argc);
    reply_array(call->reply, count);
    for (size_t i = 0; i < count; i++) {
        if (with_flags) reply_array(call->reply, 2);
        reply_bulk(call->reply, key_list_at(&keys, i));
        if (with_flags) describe_key_access(key_list_access(&keys, i), call->reply);
    }
    key_list_free(&keys);
    if (count || c->categories & CATEGORY_SCRIPTING) return STATUS_OK;
    return call_fail(call, "ERR Invalid arguments specified for command");
}

static enum status cmd_getkeys(struct call *call) {
    return give_keys(call, false);
}

static enum status cmd_getkeysandflags(struct call *call) {
    return give_keys(call, true);
}

/* Clients ask this about the very request that they will send, such as a MIGRATE with AUTH. */
static bool follows_command_name(const struct slice *argv, size_t index) {
    (void)argv;
    return index > 2;
}

/* clang-format off */
static const struct command subcommands[] = {
    {.name = "count", .run = cmd_count, .arity = 2, .flags = CMD_ANY_TIME, .syntax = "",
     .summary = "Counts the commands."},
    {.name = "docs", .run = cmd_docs, .arity = -2, .flags = CMD_ANY_TIME,
     .syntax = "[command-name]...", .summary = "Gives commands' summaries and arguments.",
     .difference = "No `since`, `complexity` or `history`, and a number's type is `string`."},
    {.name = "getkeys", .run = cmd_getkeys, .arity = -3, .flags = CMD_ANY_TIME,
     .is_secret = follows_command_name,
     .syntax = "command [arg]...", .summary = "Picks the keys out of a request."},
    {.name = "getkeysandflags", .run = cmd_getkeysandflags, .arity = -3, .flags = CMD_ANY_TIME,
     .is_secret = follows_command_name,
     .syntax = "command [arg]...", .summary = "Picks out the keys, and says what is done to each."},
    {.name = "info", .run = cmd_info, .arity = -2, .flags = CMD_ANY_TIME,
     .syntax = "[command-name]...", .summary = "Gives commands' arity, flags and key positions.",
     .difference = "Key specifications have no notes."},
    {.name = "list", .run = cmd_list, .arity = -2, .flags = CMD_ANY_TIME,
     .syntax = "[FILTERBY <MODULE module-name|ACLCAT category|PATTERN pattern>]",
     .summary = "Gives the commands' names."},
    {0},
};

const struct command catalog_commands[] = {
    {.name = "command", .run = cmd_info, .arity = -1, .flags = CMD_ANY_TIME,
     .categories = CATEGORY_CONNECTION, .subcommands = subcommands, .syntax = "",
     .summary = "Describes the commands."},
    {0},
};
/* clang-format on */
