/* The commands that set and show a server's role, and those with which a replica begins. */
#include "base/alloc.h"
#include "base/integer.h"
#include "base/words.h"
#include "server/commands/families.h"
#include "server/core/roles.h"

static struct replication *replication_of(const struct call *call) {
    return call_server(call)->replication;
}

static enum status conclude(struct call *call, const char *error) {
    return error ? call_fail(call, "%s", error) : reply_ok(call->reply);
}

static enum status cmd_role(struct call *call) {
    replication_reply_role(replication_of(call), call->reply);
    return STATUS_OK;
}

static bool arg_endpoint(struct call *call, const struct slice *pair, struct endpoint *endpoint) {
    int64_t port;
    if (!parse_int64(pair[1], &port) || port < 0 || port > UINT16_MAX)
        return call_refuse(call, "ERR Invalid master port");
    return endpoint_make(pair[0], port, endpoint) || call_refuse(call, "ERR Invalid master host");
}

/* Sentinel always sends it in a transaction. One outside is an operator's, who means it. */
static enum status cmd_replicaof(struct call *call) {
    struct replication *r = replication_of(call);
    bool is_forced = call->argc == 4 && slice_is(call->argv[3], "force");
    if (call->argc > 3 && !is_forced) return call_fail_arity(call);
    if (replication_is_failing_over(r))
        return call_fail(call, "ERR REPLICAOF not allowed while failing over.");
    call_connection(call)->changes_roles = true;
    if (slice_is(call->argv[1], "no") && slice_is(call->argv[2], "one"))
        return conclude(call, replication_promote(r, is_forced));
    struct endpoint primary;
    if (!arg_endpoint(call, call->argv + 1, &primary)) return STATUS_INVALID;
    bool is_same = replication_primary(r) && endpoint_equal(replication_primary(r), &primary);
    const char *error =
        replication_follow(r, &primary, is_forced || !call->client->transaction.open);
    if (error || !is_same) return conclude(call, error);
    return reply_status(call->reply, "OK Already connected to specified master");
}

/* The words say what a dump is to have, and `functions` is the only one. */
static enum status note_filter(struct call *call, struct slice words, struct greeting *g) {
    bool wants_functions = false;
    for (struct slice word; (word = words_take_plain(&words)).size; wants_functions = true)
        if (!slice_is(word, "functions"))
            return call_fail(call, "ERR Unsupported rdb-filter-only option: %.*s",
                             QUOTED_ARGS(word));
    g->wants_no_keys = true;
    g->wants_no_functions = !wants_functions;
    return STATUS_OK;
}

static enum status note_option(struct call *call, struct slice option, struct slice value,
                               struct greeting *g) {
    int64_t number;
    if (slice_is(option, "listening-port")) {
        if (!arg_int64(call, value, &number)) return STATUS_INVALID;
        g->address.port = (uint16_t)number;
    } else if (slice_is(option, "ip-address")) {
        struct endpoint address;
        if (!endpoint_make(value, g->address.port, &address))
            return call_fail(call, "ERR REPLCONF ip-address is no address or host name");
        g->address = address;
    } else if (slice_is(option, "capa")) {
        g->is_redis_8 |= slice_is(value, "rdb-channel-repl");
    } else if (slice_is(option, "version")) {
        if (!release_parse(value, &g->valkey_number))
            return call_fail(call, "ERR Unrecognized version format: %.*s", QUOTED_ARGS(value));
    } else if (slice_is(option, "rdb-only")) {
        if (!arg_in_range(call, value, 0, 1, "ERR value is out of range, must be between 0 and 1",
                          &number))
            return STATUS_INVALID;
        g->wants_no_stream = number;
    } else if (slice_is(option, "rdb-filter-only")) {
        return note_filter(call, value, g);
    } else if (!slice_is(option, "cairn")) {
        return call_fail(call, "ERR Unrecognized REPLCONF option: %.*s", QUOTED_ARGS(option));
    } else if (!slice_is(value, LINK_VERSION)) {
        return call_fail(call, "ERR this server's links have version " LINK_VERSION);
    }
    return STATUS_OK;
}

static enum status cmd_replconf(struct call *call) {
    if (call->argc % 2 == 0) return call_fail_syntax(call);
    struct connection *c = call_connection(call);
    if (!c->greeting) c->greeting = mem_zalloc(sizeof *c->greeting);
    for (size_t i = 1; i < call->argc; i += 2) {
        struct slice option = call->argv[i];
        if (slice_is(option, "ack") || slice_is(option, "getack")) return STATUS_OK; /* No reply. */
        if (note_option(call, option, call->argv[i + 1], c->greeting) != STATUS_OK)
            return STATUS_INVALID;
    }
    return reply_ok(call->reply);
}

static bool make_link(struct call *call) {
    struct connection *c = call_connection(call);
    if (connection_unsent_bytes(c) || client_is_subscribed(call->client) ||
        !link_alone(&c->monitor) || call->client->tracker)
        return call_refuse(call, "ERR SYNC and PSYNC are invalid with pending output");
    roles_make_link(call_server(call), c);
    return true;
}

static enum status feed_redis(struct call *call, struct redis_request request) {
    struct connection *c = call_connection(call);
    if (c->greeting) request.greeting = *c->greeting;
    if (!make_link(call)) return STATUS_INVALID;
    replication_speak_redis(c->replica, &request);
    return STATUS_OK;
}

static enum status cmd_sync(struct call *call) {
    return feed_redis(call, (struct redis_request){0});
}

static enum status cmd_psync(struct call *call) {
    if (slice_is(call->argv[1], "cairn")) {
        if (!slice_is(call->argv[2], LINK_VERSION)) return call_fail_syntax(call);
        return make_link(call) ? STATUS_OK : STATUS_INVALID;
    }
    int64_t offset;
    if (!arg_int64(call, call->argv[2], &offset)) return STATUS_INVALID;
    if (call->argc > 3 && slice_is(call->argv[3], "failover"))
        return call_fail(call, "ERR cairn takes over from a Redis with REPLICAOF NO ONE only");
    return feed_redis(call, (struct redis_request){
                                .is_psync = true, .id = call->argv[1], .offset = (uint64_t)offset});
}

static enum status cmd_failover(struct call *call) {
    if (call->argc == 2 && slice_is(call->argv[1], "abort"))
        return conclude(call, replication_abort_failover(replication_of(call)));
    struct failover_request request = {0};
    for (size_t i = 1; i < call->argc; i++) {
        struct slice option = call->argv[i];
        if (slice_is(option, "timeout") && i + 1 < call->argc && !request.timeout_ms) {
            if (!arg_int64(call, call->argv[++i], &request.timeout_ms)) return STATUS_INVALID;
            if (request.timeout_ms <= 0)
                return call_fail(call, "ERR FAILOVER timeout must be greater than 0");
            request.timeout_ms = MIN(request.timeout_ms, INT64_MAX / 2);
        } else if (slice_is(option, "to") && i + 2 < call->argc && !request.target.host[0]) {
            if (!arg_endpoint(call, call->argv + i + 1, &request.target)) return STATUS_INVALID;
            i += 2;
        } else if (slice_is(option, "force") && !request.is_forced) {
            request.is_forced = true;
        } else {
            return call_fail_syntax(call);
        }
    }
    call_connection(call)->changes_roles = true;
    return conclude(call, replication_begin_failover(replication_of(call), &request));
}

enum { REPLICATING = CMD_ADMIN | CMD_NO_SCRIPT | CMD_STALE | CMD_SHOWS_NO_DATA };

static const char replicaof_syntax[] = "<host port|NO ONE> [FORCE]";
static const char replicaof_summary[] = "Follows a primary, or becomes one.";
static const char replicaof_difference[] =
    "The role survives a restart. Inside MULTI, data is not given up for an empty, unrelated or "
    "older primary without FORCE. In a `replica-group`, NO ONE is a nomination. See "
    "[replication](replication.md).";

/* clang-format off */
const struct command replication_commands[] = {
    {.name = "failover", .run = cmd_failover, .arity = -1, .flags = REPLICATING,
     .syntax = "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
     .summary = "Pauses writes until a replica has them all, and changes roles with it."},
    {.name = "psync", .run = cmd_psync, .arity = -3, .flags = REPLICATING | CMD_NO_MULTI,
     .syntax = "replicationid offset", .summary = "Makes the connection a replica's link."},
    {.name = "replconf", .run = cmd_replconf, .arity = -1,
     .flags = REPLICATING | CMD_LOADING | CMD_ALLOW_BUSY, .syntax = "[option value]...",
     .summary = "Tells a primary about a replica, before PSYNC."},
    {.name = "replicaof", .run = cmd_replicaof, .arity = -3, .flags = REPLICATING,
     .syntax = replicaof_syntax, .summary = replicaof_summary, .difference = replicaof_difference},
    {.name = "role", .run = cmd_role, .arity = 1, .flags = CMD_SHOWS_NO_DATA | CMD_SESSION | CMD_FAST,
     .categories = CATEGORY_ADMIN | CATEGORY_DANGEROUS, .syntax = "",
     .summary = "Says whether the server is a primary or a replica, and how far it has come.",
     .difference = "Between cairn servers an offset is an LSN, not a count of bytes."},
    {.name = "slaveof", .run = cmd_replicaof, .arity = -3, .flags = REPLICATING,
     .syntax = replicaof_syntax, .summary = replicaof_summary, .difference = replicaof_difference},
    {.name = "sync", .run = cmd_sync, .arity = 1,
     .flags = (REPLICATING & ~CMD_STALE) | CMD_NO_MULTI, .syntax = "",
     .summary = "Asks for all the data and the writes after it, as old replicas do."},
    {0},
};
/* clang-format on */
