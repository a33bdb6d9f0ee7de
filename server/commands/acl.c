/* ACL: the users, their rules, and what has been refused. */
#include "server/acl/user_text.h"
#include "server/commands/families.h"
#include "server/core/access.h"

enum { DEFAULT_LOG_ENTRIES = 10, DEFAULT_PASSWORD_BITS = 256, MAX_PASSWORD_BITS = 4096 };

static const struct users *users_of(const struct call *call) {
    return &call_server(call)->users;
}

static enum status fail_rule(struct call *call, enum rule_fault fault, struct slice rule) {
    if (fault == FAULT_UNMATCHED_PARENTHESIS)
        return call_fail(call, "ERR Unmatched parenthesis in acl selector starting at '%.*s'.",
                         QUOTED_ARGS(rule));
    return call_fail(call, "ERR Error in ACL SETUSER modifier '%.*s': %s", QUOTED_ARGS(rule),
                     rule_fault_text(fault));
}

/* Applies all the rules or none. */
static enum status cmd_setuser(struct call *call) {
    struct slice name = call->argv[2];
    if (!acl_is_one_word(name))
        return call_fail(call, "ERR Usernames can't contain spaces or null characters");
    struct rule_context context = access_rule_context(call_server(call));
    const struct user *old = users_find(users_of(call), name);
    struct user *user = old ? user_copy(old) : user_new(name, &context);
    struct culprit culprit = {0};
    enum rule_fault fault = user_apply(user, call->argv + 3, call->argc - 3, &context, &culprit);
    if (fault)
        user_free(user);
    else
        access_put_user(call_server(call), user);
    enum status st =
        fault ? fail_rule(call, fault, buffer_slice(&culprit.text)) : reply_ok(call->reply);
    buffer_free(&culprit.text);
    return st;
}

static enum status cmd_deluser(struct call *call) {
    for (size_t i = 2; i < call->argc; i++)
        if (slice_equal(call->argv[i], SLICE("default")))
            return call_fail(call, "ERR The 'default' user cannot be removed");
    int64_t count = 0;
    for (size_t i = 2; i < call->argc; i++)
        count += access_delete_user(call_server(call), call->argv[i]);
    return reply_integer(call->reply, count);
}

static enum status cmd_getuser(struct call *call) {
    const struct user *user = users_find(users_of(call), call->argv[2]);
    return user ? user_reply(user, call->reply) : reply_null(call->reply);
}

static enum status cmd_list(struct call *call) {
    const struct users *users = users_of(call);
    struct buffer line = {0};
    reply_array(call->reply, users_count(users));
    for (size_t i = 0; i < users_count(users); i++, line.size = 0) {
        user_append_line(users_at(users, i), &line);
        reply_bulk(call->reply, buffer_slice(&line));
    }
    buffer_free(&line);
    return STATUS_OK;
}

static enum status cmd_users(struct call *call) {
    const struct users *users = users_of(call);
    reply_array(call->reply, users_count(users));
    for (size_t i = 0; i < users_count(users); i++)
        reply_text(call->reply, users_at(users, i)->name);
    return STATUS_OK;
}

static enum status cmd_whoami(struct call *call) {
    return reply_text(call->reply, call->client->user->name);
}

static size_t list_members(const struct command *c, unsigned category, struct reply *reply) {
    size_t count = c->categories & category && command_for_acl(c) == c;
    if (count) reply_text(reply, c->full_name);
    for (const struct command *sub = c->subcommands; sub && sub->name; sub++)
        count += list_members(sub, category, reply);
    return count;
}

static enum status cmd_cat(struct call *call) {
    if (call->argc > 3) return call_fail_subcommand_syntax(call);
    size_t mark = reply_mark(call->reply), count = 0;
    if (call->argc == 2) {
        for (; count < CATEGORY_COUNT; count++)
            reply_text(call->reply, category_name((unsigned)count));
    } else {
        unsigned category = category_named(call->argv[2]);
        if (!category)
            return call_fail(call, "ERR Unknown category '%.*s'", QUOTED_ARGS(call->argv[2]));
        const struct registry *registry = call->engine->registry;
        for (size_t i = 0; i < registry_count(registry); i++)
            count += list_members(registry_at(registry, i), category, call->reply);
    }
    return reply_header_at(call->reply, mark, REPLY_ARRAY, count);
}

static enum status cmd_dryrun(struct call *call) {
    const struct user *user = users_find(users_of(call), call->argv[2]);
    if (!user) return call_fail(call, "ERR User '%.*s' not found", QUOTED_ARGS(call->argv[2]));
    struct request asked = {.client = call->client, .argv = call->argv + 3, .argc = call->argc - 3};
    dispatch_resolve(call->engine, &asked);
    if (!asked.command)
        return call_fail(call, "ERR Command '%.*s' not found", QUOTED_ARGS(asked.argv[0]));
    if (!command_arity_fits(asked.command, asked.argc))
        return call_fail(call, ARITY_ERROR, asked.command->full_name);
    struct denial denial = permission_check(user, &asked);
    if (!denial.reason) return reply_ok(call->reply);
    struct buffer text = {0};
    permission_describe(user, &asked, denial, true, &text);
    reply_bulk(call->reply, buffer_slice(&text));
    buffer_free(&text);
    return STATUS_OK;
}

static enum status cmd_genpass(struct call *call) {
    if (call->argc > 3) return call_fail_subcommand_syntax(call);
    int64_t bits = DEFAULT_PASSWORD_BITS;
    if (call->argc == 3 && !arg_int64(call, call->argv[2], &bits)) return STATUS_INVALID;
    if (bits < 1 || bits > MAX_PASSWORD_BITS)
        return call_fail(call,
                         "ERR ACL GENPASS argument must be the number of bits for the output "
                         "password, a positive number up to %d",
                         MAX_PASSWORD_BITS);
    uint8_t digits[MAX_PASSWORD_BITS / 4];
    size_t count = (size_t)(bits + 3) / 4;
    platform_random(&call_server(call)->platform, digits, count);
    for (size_t i = 0; i < count; i++) digits[i] = (uint8_t) "0123456789abcdef"[digits[i] % 16];
    return reply_bulk(call->reply, slice_make(digits, count));
}

static enum status cmd_log(struct call *call) {
    if (call->argc > 3) return call_fail_subcommand_syntax(call);
    struct denials *log = &call_server(call)->denials;
    if (call->argc == 3 && slice_is(call->argv[2], "reset")) {
        denials_trim(log, 0);
        return reply_ok(call->reply);
    }
    int64_t count = DEFAULT_LOG_ENTRIES;
    if (call->argc == 3 && !arg_int64(call, call->argv[2], &count)) return STATUS_INVALID;
    return denials_reply(log, (size_t)MAX(count, 0), call->engine->clock_us / 1000, call->reply);
}

static bool check_has_file(struct call *call) {
    return call_server(call)->settings->aclfile[0] ||
           call_refuse(call,
                       "ERR This Redis instance is not configured to use an ACL file. You may "
                       "want to specify users via the ACL SETUSER command and then issue a "
                       "CONFIG REWRITE (assuming you have a Redis configuration file set) in "
                       "order to store users in the Redis configuration.");
}

static enum status cmd_load(struct call *call) {
    if (!check_has_file(call)) return STATUS_INVALID;
    struct error err;
    if (access_load_file(call_server(call), &err) == STATUS_OK) return reply_ok(call->reply);
    return call_fail(call,
                     "ERR %s. WARNING: ACL errors detected, no change to the previously active ACL "
                     "rules was performed",
                     err.message);
}

static enum status cmd_save(struct call *call) {
    if (!check_has_file(call)) return STATUS_INVALID;
    struct server *s = call_server(call);
    struct error err;
    if (access_save_file(s, &err) == STATUS_OK) return reply_ok(call->reply);
    logger_write(&s->log, LEVEL_WARNING, "ACL SAVE failed: %s", err.message);
    return call_fail(call,
                     "ERR There was an error trying to save the ACLs. Please check the server "
                     "logs for more information");
}

static bool follows_subcommand(const struct slice *argv, size_t index) {
    (void)argv;
    return index > 1;
}

/* The request may be an AUTH. */
static bool is_argument_of_request(const struct slice *argv, size_t index) {
    (void)argv;
    return index > 3;
}

/* clang-format off */
static const struct command subcommands[] = {
    {.name = "cat", .run = cmd_cat, .arity = -2, .flags = CMD_SESSION, .syntax = "[category]",
     .summary = "Lists the categories, or the commands in one."},
    {.name = "deluser", .run = cmd_deluser, .arity = -3, .flags = CMD_OPERATOR,
     .is_secret = follows_subcommand, .syntax = "username...",
     .summary = "Deletes users, and closes their connections."},
    {.name = "dryrun", .run = cmd_dryrun, .arity = -4, .flags = CMD_OPERATOR,
     .is_secret = is_argument_of_request, .syntax = "username command [arg]...",
     .summary = "Tells whether a user may make a request, without running it."},
    {.name = "genpass", .run = cmd_genpass, .arity = -2, .flags = CMD_SESSION, .syntax = "[bits]",
     .summary = "Gives a random password in hex, of 256 bits by default."},
    {.name = "getuser", .run = cmd_getuser, .arity = 3, .flags = CMD_OPERATOR,
     .is_secret = follows_subcommand, .syntax = "username",
     .summary = "Gives a user's flags, password hashes and permissions."},
    {.name = "list", .run = cmd_list, .arity = 2, .flags = CMD_OPERATOR, .syntax = "",
     .summary = "Gives each user as a line of an ACL file."},
    {.name = "load", .run = cmd_load, .arity = 2, .flags = CMD_OPERATOR, .syntax = "",
     .summary = "Replaces all users with those in the `aclfile`.",
     .difference = "Only the first mistake in the file is reported."},
    {.name = "log", .run = cmd_log, .arity = -2, .flags = CMD_OPERATOR, .syntax = "[<count|RESET>]",
     .summary = "Gives the latest refusals, 10 by default, or forgets them."},
    {.name = "save", .run = cmd_save, .arity = 2, .flags = CMD_OPERATOR, .syntax = "",
     .summary = "Writes all users to the `aclfile`."},
    {.name = "setuser", .run = cmd_setuser, .arity = -3, .flags = CMD_OPERATOR,
     .is_secret = follows_subcommand, .syntax = "username [rule]...",
     .summary = "Creates or changes a user, by all the rules or none.",
     .difference = "An error does not repeat a password or its hash."},
    {.name = "users", .run = cmd_users, .arity = 2, .flags = CMD_OPERATOR, .syntax = "",
     .summary = "Lists the users' names."},
    {.name = "whoami", .run = cmd_whoami, .arity = 2, .flags = CMD_SESSION, .syntax = "",
     .summary = "Gives this connection's user."},
    {0},
};

const struct command acl_commands[] = {
    {.name = "acl", .arity = -2, .subcommands = subcommands, .flags = CMD_SHOWS_NO_DATA,
     .summary = "Manages users and what they may do."},
    {0},
};
/* clang-format on */
