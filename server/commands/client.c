/* CLIENT: a connection's own attributes, and an operator's view of the others. */
#include "base/integer.h"
#include "engine/client/blocking.h"
#include "server/commands/client_tracking.h"
#include "server/commands/families.h"
#include "server/core/connection_text.h"
#include "server/core/waiting.h"

static enum status cmd_id(struct call *call) {
    return reply_integer(call->reply, (int64_t)call->client->id);
}

static enum status cmd_getname(struct call *call) {
    const char *name = call_connection(call)->name;
    return name ? reply_text(call->reply, name) : reply_null(call->reply);
}

static enum status set_label(struct call *call, char **label, const char *what) {
    struct slice text = call->argv[call->argc - 1];
    if (!arg_label(call, text, what)) return STATUS_INVALID;
    connection_set_label(label, text);
    return reply_ok(call->reply);
}

static enum status cmd_setname(struct call *call) {
    signature_renew(&call->client->signature);
    return set_label(call, &call_connection(call)->name, "Client names");
}

static enum status cmd_setinfo(struct call *call) {
    struct connection *c = call_connection(call);
    if (slice_is(call->argv[2], "lib-name")) return set_label(call, &c->library_name, "lib-name");
    if (slice_is(call->argv[2], "lib-ver")) return set_label(call, &c->library_version, "lib-ver");
    return call_fail(call, "ERR Unrecognized option '%.*s'", QUOTED_ARGS(call->argv[2]));
}

static enum status cmd_reply(struct call *call) {
    struct connection *c = call_connection(call);
    if (slice_is(call->argv[2], "on"))
        c->reply_mode = REPLIES_ON;
    else if (slice_is(call->argv[2], "off"))
        c->reply_mode = REPLIES_OFF;
    else if (!slice_is(call->argv[2], "skip"))
        return call_fail_syntax(call);
    else if (c->reply_mode != REPLIES_OFF)
        c->reply_mode = REPLIES_SKIP_NEXT;
    c->client.is_muted = c->reply_mode != REPLIES_ON;
    return reply_ok(call->reply);
}

static enum status set_switch(struct call *call, bool *field) {
    bool on = slice_is(call->argv[2], "on");
    if (!on && !slice_is(call->argv[2], "off")) return call_fail_syntax(call);
    *field = on;
    return reply_ok(call->reply);
}

static enum status cmd_no_evict(struct call *call) {
    return set_switch(call, &call_connection(call)->no_evict);
}

static enum status cmd_no_touch(struct call *call) {
    return set_switch(call, &call->client->no_touch);
}

/* A second pause never shortens or loosens the first. */
static enum status cmd_pause(struct call *call) {
    if (call->argc > 4) return call_fail_subcommand_syntax(call);
    bool reads_too = call->argc == 3 || slice_is(call->argv[3], "all");
    if (!reads_too && !slice_is(call->argv[3], "write"))
        return call_fail(call, "ERR CLIENT PAUSE mode must be WRITE or ALL");
    int64_t until_ms;
    if (!arg_timeout_ms(call, call->argv[2], &until_ms)) return STATUS_INVALID;
    struct pause *pause = &call->engine->pause;
    pause->reads_too = reads_too || (pause->reads_too && engine_clients_are_paused(call->engine));
    if (!slice_equal(call->argv[2], SLICE("0"))) pause->until_ms = MAX(pause->until_ms, until_ms);
    return reply_ok(call->reply);
}

static enum status cmd_unpause(struct call *call) {
    call->engine->pause.until_ms = 0;
    return reply_ok(call->reply);
}

static enum status cmd_info(struct call *call) {
    struct buffer line = {0};
    connection_describe(call_server(call), call_connection(call), &line);
    return reply_report(call->reply, &line);
}

/* What is 0, NULL or false matches every connection. */
struct filter {
    int64_t id, min_age_s;
    const struct slice *address, *own_address;
    bool by_class;
    enum client_class class;
    const struct user *user;
    const struct connection *except;
};

static bool arg_class(struct call *call, struct slice name, struct filter *f) {
    f->by_class = true;
    f->class = CLIENT_CLASSES; /* stands for the link to a primary */
    if (slice_is(name, "master") || slice_is(name, "primary") ||
        client_class_named(name, &f->class))
        return true;
    call_fail(call, "ERR Unknown client type '%.*s'", QUOTED_ARGS(name));
    return false;
}

static bool matches(const struct server *s, const struct connection *c, const struct filter *f) {
    enum client_class class = client_is_subscribed(&c->client) ? CLASS_PUBSUB : CLASS_NORMAL;
    if (c->replica) class = CLASS_REPLICA;
    if (connection_is_primary(c)) class = CLIENT_CLASSES;
    if (f->by_class && c->replica && !replication_is_fed(c->replica)) return false;
    return c != f->except && (!f->id || c->client.id == (uint64_t)f->id) &&
           (!f->by_class || class == f->class) && (!f->user || c->client.user == f->user) &&
           (s->now_ms - c->opened_ms) / 1000 >= f->min_age_s &&
           (!f->address || slice_equal(*f->address, slice_of(connection_peer_text(s, c).text))) &&
           (!f->own_address ||
            slice_equal(*f->own_address, slice_of(connection_own_text(s, c).text)));
}

static enum status list_by_id(struct call *call) {
    struct server *s = call_server(call);
    struct connection primary;
    bool has_primary = connection_pose_as_primary(s, &primary);
    struct buffer lines = {0};
    for (size_t i = 3; i < call->argc; i++) {
        int64_t id;
        if (!parse_int64(call->argv[i], &id)) {
            buffer_free(&lines);
            return call_fail(call, "ERR Invalid client ID");
        }
        const struct connection *c = connection_find(s, (uint64_t)id);
        if (has_primary && primary.client.id == (uint64_t)id) c = &primary;
        if (c) connection_describe(s, c, &lines);
    }
    return reply_report(call->reply, &lines);
}

static enum status cmd_list(struct call *call) {
    if (call->argc > 3 && slice_is(call->argv[2], "id")) return list_by_id(call);
    struct filter filter = {0};
    bool by_type = call->argc == 4 && slice_is(call->argv[2], "type");
    if (!by_type && call->argc > 2) return call_fail_syntax(call);
    if (by_type && !arg_class(call, call->argv[3], &filter)) return STATUS_INVALID;

    struct server *s = call_server(call);
    struct buffer lines = {0};
    FOR_EACH_CONNECTION(c, &s->connections, all) {
        if (matches(s, c, &filter)) connection_describe(s, c, &lines);
    }
    struct connection primary;
    if (connection_pose_as_primary(s, &primary) && matches(s, &primary, &filter))
        connection_describe(s, &primary, &lines);
    return reply_report(call->reply, &lines);
}

static enum status read_kill_option(struct call *call, const struct slice *pair, struct filter *f) {
    struct slice name = pair[0], value = pair[1];
    if (slice_is(name, "id")) {
        if (!parse_int64(value, &f->id) || f->id < 1)
            return call_fail(call, "ERR client-id should be greater than 0");
    } else if (slice_is(name, "maxage")) {
        if (!parse_int64(value, &f->min_age_s))
            return call_fail(call, "ERR maxage is not an integer or out of range");
        if (f->min_age_s < 1) return call_fail(call, "ERR maxage should be greater than 0");
    } else if (slice_is(name, "type")) {
        if (!arg_class(call, value, f)) return STATUS_INVALID;
    } else if (slice_is(name, "user")) {
        f->user = users_find(&call_server(call)->users, value);
        if (!f->user) return call_fail(call, "ERR No such user '%.*s'", QUOTED_ARGS(value));
    } else if (slice_is(name, "addr")) {
        f->address = &pair[1];
    } else if (slice_is(name, "laddr")) {
        f->own_address = &pair[1];
    } else if (slice_is(name, "skipme") && (slice_is(value, "yes") || slice_is(value, "no"))) {
        f->except = slice_is(value, "yes") ? call_connection(call) : NULL;
    } else {
        return call_fail_syntax(call);
    }
    return STATUS_OK;
}

/* TYPE MASTER alone also ends a link that is not yet up. */
static bool means_primary(struct call *call, const struct filter *filter) {
    if (filter->by_class && filter->class == CLIENT_CLASSES && call->argc == 4) return true;
    struct connection primary;
    return connection_pose_as_primary(call_server(call), &primary) &&
           matches(call_server(call), &primary, filter);
}

static int64_t kill_matching(struct call *call, const struct filter *filter) {
    struct server *s = call_server(call);
    int64_t count = means_primary(call, filter) && replication_break_link(s->replication);
    FOR_EACH_CONNECTION(c, &s->connections, all) {
        if (!matches(s, c, filter)) continue;
        count++;
        if (c == call_connection(call))
            connection_finish(s, c);
        else
            connection_close(s, c, "killed");
    }
    return count;
}

static enum status cmd_kill(struct call *call) {
    if (call->argc == 3) {
        if (kill_matching(call, &(struct filter){.address = &call->argv[2]}))
            return reply_ok(call->reply);
        return call_fail(call, "ERR No such client");
    }
    struct filter filter = {.except = call_connection(call)};
    for (size_t i = 2; i < call->argc; i += 2) {
        if (i + 1 == call->argc) return call_fail_syntax(call);
        if (read_kill_option(call, &call->argv[i], &filter) != STATUS_OK) return STATUS_INVALID;
    }
    return reply_integer(call->reply, kill_matching(call, &filter));
}

static enum status cmd_unblock(struct call *call) {
    if (call->argc > 4) return call_fail_subcommand_syntax(call);
    const char *error = NULL;
    if (call->argc == 4 && slice_is(call->argv[3], "error"))
        error = "UNBLOCKED client unblocked via CLIENT UNBLOCK";
    else if (call->argc == 4 && !slice_is(call->argv[3], "timeout"))
        return call_fail(call, "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
    int64_t id;
    if (!arg_int64(call, call->argv[2], &id)) return STATUS_INVALID;

    struct connection *c = connection_find(call_server(call), (uint64_t)id);
    if (c && c->client.blocked)
        blocking_interrupt(&c->client, error);
    else if (c && c->phase == PHASE_WAITING && c->wait.kind == WAIT_SYNC)
        waiting_interrupt(call_server(call), c, error);
    else
        return reply_integer(call->reply, 0);
    return reply_integer(call->reply, 1);
}

/* clang-format off */
static const struct command subcommands[] = {
    {.name = "caching", .run = cmd_client_caching, .arity = 3, .flags = CMD_SESSION,
     .syntax = "<YES|NO>",
     .summary = "Has the next command's keys tracked under OPTIN, or not under OPTOUT."},
    {.name = "getname", .run = cmd_getname, .arity = 2, .flags = CMD_SESSION, .syntax = "",
     .summary = "Gives this connection's name."},
    {.name = "getredir", .run = cmd_client_getredir, .arity = 2, .flags = CMD_SESSION, .syntax = "",
     .summary = "Gives the id of the connection that gets this one's invalidations."},
    {.name = "id", .run = cmd_id, .arity = 2, .flags = CMD_SESSION, .syntax = "",
     .summary = "Gives this connection's id."},
    {.name = "info", .run = cmd_info, .arity = 2, .flags = CMD_SESSION, .syntax = "",
     .summary = "Gives this connection's line of CLIENT LIST."},
    {.name = "kill", .run = cmd_kill, .arity = -3, .flags = CMD_OPERATOR,
     .syntax = "<address|<ID client-id|TYPE <NORMAL|PUBSUB>|USER username|ADDR address|"
               "LADDR address|SKIPME <YES|NO>|MAXAGE maxage>...>",
     .summary = "Closes the connections that match every filter."},
    {.name = "list", .run = cmd_list, .arity = -2, .flags = CMD_OPERATOR,
     .syntax = "[<TYPE <NORMAL|PUBSUB>|ID client-id...>]",
     .summary = "Describes connections, one a line.",
     .difference = "Output is one buffer: `rbs` is its size, `rbp` how much of it is in use, and "
                   "`oll` is 0. The link to a primary shows no buffers, traffic or command."},
    {.name = "no-evict", .run = cmd_no_evict, .arity = 3, .flags = CMD_OPERATOR,
     .syntax = "<ON|OFF>", .summary = "Exempts this connection from `maxmemory-clients`.",
     .difference = "Its memory does not count against the other connections either."},
    {.name = "no-touch", .run = cmd_no_touch, .arity = 3, .flags = CMD_SESSION,
     .syntax = "<ON|OFF>",
     .summary = "Stops this connection's commands, but for TOUCH, from counting as uses of a key."},
    {.name = "pause", .run = cmd_pause, .arity = -3, .flags = CMD_OPERATOR,
     .syntax = "timeout [<WRITE|ALL>]",
     .summary = "Makes writes or all commands wait, and with them expiry and eviction."},
    {.name = "reply", .run = cmd_reply, .arity = 3, .flags = CMD_SESSION,
     .syntax = "<ON|OFF|SKIP>", .summary = "Turns replies on or off, or drops the next one."},
    {.name = "setinfo", .run = cmd_setinfo, .arity = 4, .flags = CMD_SESSION,
     .syntax = "<LIB-NAME libname|LIB-VER libver>",
     .summary = "Records which library this connection uses."},
    {.name = "setname", .run = cmd_setname, .arity = 3, .flags = CMD_SESSION,
     .syntax = "connection-name", .summary = "Names this connection."},
    {.name = "tracking", .run = cmd_client_tracking, .arity = -3, .flags = CMD_SESSION,
     .syntax = "<ON|OFF> [REDIRECT client-id] [PREFIX prefix]... [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
     .summary = "Has this connection told when keys that it may have cached change.",
     .difference = "BCAST sends the keys of each command, transaction or script on their own."},
    {.name = "trackinginfo", .run = cmd_client_trackinginfo, .arity = 2, .flags = CMD_SESSION,
     .syntax = "", .summary = "Gives this connection's options of CLIENT TRACKING."},
    {.name = "unblock", .run = cmd_unblock, .arity = -3, .flags = CMD_OPERATOR,
     .syntax = "client-id [<TIMEOUT|ERROR>]", .summary = "Ends another connection's wait."},
    {.name = "unpause", .run = cmd_unpause, .arity = 2, .flags = CMD_OPERATOR, .syntax = "",
     .summary = "Ends a pause of writes."},
    {0},
};

const struct command client_commands[] = {
    {.name = "client", .arity = -2, .subcommands = subcommands,
     .summary = "Inspects and controls connections."},
    {0},
};
/* clang-format on */
