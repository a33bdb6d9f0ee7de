/* How a connection begins and ends: HELLO, AUTH, RESET and QUIT. */
#include "base/integer.h"
#include "server/commands/families.h"
#include "server/core/access.h"
#include "server/core/monitor.h"

enum { PASSWORD_WORDS_MAX = 32 }; /* so that a long request is not gone through for each word */

static bool authenticate(struct call *call, struct slice name, struct slice guess) {
    struct server *s = call_server(call);
    const struct user *user = users_find(&s->users, name);
    if (user && user->enabled && user_has_password(user, guess)) {
        access_log_in(call_connection(call), user);
        return true;
    }
    access_note_failure(s, call_connection(call), DENIED_AUTH, call->argv[0], name);
    call_fail(call, "WRONGPASS invalid username-password pair or user is disabled.");
    return false;
}

static enum status cmd_auth(struct call *call) {
    if (call->argc > 3) return call_fail_syntax(call);
    if (call->argc == 2 && users_default(&call_server(call)->users)->takes_any_password)
        return call_fail(call, "ERR AUTH <password> called without any password configured for the "
                               "default user. Are you sure your configuration is correct?");
    struct slice user = call->argc == 3 ? call->argv[1] : SLICE("default");
    if (!authenticate(call, user, call->argv[call->argc - 1])) return STATUS_INVALID;
    return reply_ok(call->reply);
}

static enum status reply_greeting(struct reply *r, const struct client *client) {
    reply_map(r, 7);
    reply_text(r, "server"), reply_text(r, "redis");
    reply_text(r, "version"), reply_text(r, REDIS_VERSION);
    reply_text(r, "proto"), reply_integer(r, r->protocol);
    reply_text(r, "id"), reply_integer(r, (int64_t)client->id);
    reply_text(r, "mode"), reply_text(r, "standalone");
    const struct server *s = client->engine->listener.context;
    reply_text(r, "role"),
        reply_text(r, replication_primary(s->replication) ? "replica" : "master");
    reply_text(r, "modules");
    return reply_array(r, 0);
}

/* A password with spaces that was not quoted runs on, unless SETNAME comes next. */
static bool follows_auth(const struct slice *argv, size_t index) {
    for (size_t back = 1; back < index && back <= PASSWORD_WORDS_MAX; back++)
        if (slice_is(argv[index - back], "auth") &&
            (back <= 2 || !slice_is(argv[index - back + 3], "setname")))
            return true;
    return false;
}

static enum status cmd_hello(struct call *call) {
    int64_t protocol = call->reply->protocol;
    if (call->argc > 1 && !parse_int64(call->argv[1], &protocol))
        return call_fail(call, "ERR Protocol version is not an integer or out of range");
    if (protocol != 2 && protocol != 3)
        return call_fail(call, "NOPROTO unsupported protocol version");

    const struct slice *credentials = NULL, *name = NULL;
    for (size_t i = 2; i < call->argc; i++) {
        if (slice_is(call->argv[i], "auth") && i + 2 < call->argc) {
            credentials = &call->argv[i + 1];
            i += 2;
        } else if (slice_is(call->argv[i], "setname") && i + 1 < call->argc) {
            name = &call->argv[++i];
            if (!arg_label(call, *name, "Client names")) return STATUS_INVALID;
        } else {
            struct slice shown = command_shown_argument(call->command, call->argv, i);
            return call_fail(call, "ERR Syntax error in HELLO option '%.*s'", QUOTED_ARGS(shown));
        }
    }
    if (credentials && !authenticate(call, credentials[0], credentials[1])) return STATUS_INVALID;
    if (!call_connection(call)->logged_in)
        return call_fail(call, "NOAUTH HELLO must be called with the client already authenticated, "
                               "otherwise the HELLO <proto> AUTH <user> <pass> option can be used "
                               "to authenticate the client and select the RESP protocol version at "
                               "the same time");
    if (name) connection_set_label(&call_connection(call)->name, *name);
    signature_renew(&call->client->signature);
    call->reply->protocol = (uint8_t)protocol;
    return reply_greeting(call->reply, call->client);
}

static enum status cmd_reset(struct call *call) {
    struct server *s = call_server(call);
    struct connection *c = call_connection(call);
    client_reset(&c->client);
    monitor_remove(s, c);
    connection_set_label(&c->name, SLICE(""));
    if (c->reply_mode == REPLIES_OFF) c->reply_mode = REPLIES_ON; /* A SKIP is of this reply. */
    c->no_evict = false;
    access_greet(s, c);
    return reply_status(call->reply, "RESET");
}

static enum status cmd_quit(struct call *call) {
    connection_finish(call_server(call), call_connection(call));
    return reply_ok(call->reply);
}

enum {
    GREETING = CMD_SESSION | CMD_FAST | CMD_NO_AUTH | CMD_ALLOW_BUSY,
    FAREWELL = GREETING | CMD_NOT_QUEUED | CMD_WHILE_SUBSCRIBED,
};

static bool is_any_argument(const struct slice *argv, size_t index) {
    (void)argv, (void)index;
    return true;
}

/* clang-format off */
const struct command session_commands[] = {
    {.name = "auth", .run = cmd_auth, .arity = -2, .flags = GREETING, .is_secret = is_any_argument,
     .syntax = "[username] password", .summary = "Logs in as a user, or as `default`."},
    {.name = "hello", .run = cmd_hello, .arity = -1, .flags = GREETING, .is_secret = follows_auth,
     .syntax = "[protover [AUTH username password] [SETNAME clientname]]",
     .summary = "Chooses RESP2 or RESP3, and describes the server."},
    {.name = "quit", .run = cmd_quit, .arity = -1, .flags = FAREWELL, .syntax = "",
     .summary = "Closes the connection once its replies are sent."},
    {.name = "reset", .run = cmd_reset, .arity = 1, .flags = FAREWELL, .syntax = "",
     .summary = "Makes the connection like a new one."},
    {0},
};
/* clang-format on */
