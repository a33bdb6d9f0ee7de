/* Transactions. One is a single LSN, so a crash keeps all of it or none. */
#include "engine/client/waiters.h"
#include "engine/client/watch.h"
#include "engine/commands/families.h"
#include "engine/dispatch/transaction.h"

static enum status cmd_multi(struct call *call) {
    if (call->client->transaction.open) return call_fail(call, "ERR MULTI calls can not be nested");
    call->client->transaction.open = true;
    return reply_ok(call->reply);
}

static enum status cmd_discard(struct call *call) {
    if (!call->client->transaction.open) return call_fail(call, "ERR DISCARD without MULTI");
    client_discard_transaction(call->client);
    return reply_ok(call->reply);
}

/* Whether no watched key has changed or expired. It looks up every one, since a failure shows that
 * one of them was written. */
static bool watches_hold(struct call *call) {
    struct transaction *t = &call->client->transaction;
    for (struct link *link = t->watches.next; link != &t->watches; link = link->next) {
        const struct waiters *waiters = MEMBER_OF_CLIENT(link)->waiters;
        struct db *db = watches_db_of(call->engine, waiters);
        struct key expired_now;
        key_peek(call, db, waiters_name(waiters), &expired_now);
    }
    return !t->dirty_watch;
}

static enum status cmd_exec(struct call *call) {
    struct transaction *t = &call->client->transaction;
    if (!t->open) return call_fail(call, "ERR EXEC without MULTI");
    enum status st;
    if (t->dirty_exec) {
        st = call_fail(call, "EXECABORT Transaction discarded because of previous errors.");
    } else if (watches_hold(call)) {
        st = reply_array(call->reply, t->count);
        transaction_run(call->client);
    } else {
        st = reply_null_array(call->reply);
    }
    client_discard_transaction(call->client);
    return st;
}

static enum status cmd_watch(struct call *call) {
    if (call->client->transaction.open)
        return call_fail(call, "ERR WATCH inside MULTI is not allowed");
    for (size_t i = 1; i < call->argc; i++) {
        struct key expired_first; /* or its removal would count as a change */
        key_peek(call, call->db, call->argv[i], &expired_first);
        watch_add(call->client, call->argv[i]);
    }
    return reply_ok(call->reply);
}

static enum status cmd_unwatch(struct call *call) {
    watches_clear(call->client);
    return reply_ok(call->reply);
}

enum {
    ANY_TIME = CMD_NO_SCRIPT | CMD_LOADING | CMD_STALE,
    PREPARES = ANY_TIME | CMD_FAST | CMD_ALLOW_BUSY,
};

/* clang-format off */
static const struct command transaction_commands[] = {
    {.name = "multi", .run = cmd_multi, .arity = 1, .flags = PREPARES | CMD_NOT_QUEUED,
     .syntax = "", .summary = "Starts queueing commands for EXEC."},
    {.name = "exec", .run = cmd_exec, .arity = 1,
     .flags = ANY_TIME | CMD_SKIP_SLOWLOG | CMD_NOT_QUEUED | CMD_EXEC, .syntax = "",
     .summary = "Runs the queued commands as one, unless a watched key has changed.",
     .difference = "The queued arguments may come to at most 1 GiB."},
    {.name = "discard", .run = cmd_discard, .arity = 1, .flags = PREPARES | CMD_NOT_QUEUED,
     .syntax = "", .summary = "Drops the queued commands and all watches."},
    {.name = "watch", .run = cmd_watch, .arity = -2, .flags = PREPARES | CMD_NOT_QUEUED,
     .keys = {KEYS_FROM(1, KEY_INSPECTS)}, .syntax = "key...",
     .summary = "Makes the next EXEC do nothing if one of the keys changes first."},
    {.name = "unwatch", .run = cmd_unwatch, .arity = 1, .flags = PREPARES, .syntax = "",
     .summary = "Drops all watches."},
    {0},
};
/* clang-format on */

const struct command_family transaction_family = {"transactions",
                                                  COMMAND_TABLES(transaction_commands)};
