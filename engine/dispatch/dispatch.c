#include "engine/dispatch/dispatch.h"

#include <assert.h>

#include "engine/call/registry.h"
#include "engine/client/blocking.h"
#include "engine/client/push.h"
#include "engine/client/tracking.h"
#include "engine/client/unit.h"
#include "engine/dispatch/transaction.h"
#include "engine/keyspace/disposal.h"
#include "engine/keyspace/sliced_copy.h"

void dispatch_resolve(const struct engine *engine, struct request *request) {
    const struct command *command = registry_find(engine->registry, request->argv[0]);
    if (command && UNLIKELY(command->subcommands) && request->argc > 1) {
        const struct command *sub = registry_find_subcommand(command, request->argv[1]);
        if (sub || !(command->flags & CMD_ONE_FOR_ACL)) command = sub;
    }
    request->command = command;
}

/* A script's own keys do not count, only those of the commands that it runs. */
static NO_INLINE void track_reads(const struct call *call) {
    struct client *reader = call->engine->running;
    const struct command *command = call->command;
    if (!(command->flags & CMD_READ) || command->categories & CATEGORY_SCRIPTING || !reader ||
        !tracking_wants_reads(reader))
        return;
    struct key_list keys = {0};
    size_t count = key_list_find(&keys, command, call->argv, call->argc);
    for (size_t i = 0; i < count; i++) tracking_remember(reader, key_list_at(&keys, i));
    key_list_free(&keys);
}

bool dispatch_invoke(const struct request *request, bool may_block) {
    struct client *client = request->client;
    struct engine *engine = client->engine;
    const struct command *command = request->command;
    /* Every field is named, or gcc first clears the struct with a slow string instruction. */
    struct call call = {
        .engine = engine,
        .client = client,
        .db = engine->dbs[client->db_index],
        .command = command,
        .argv = request->argv,
        .argc = request->argc,
        .reply = &client->reply,
        .policy = client->policy,
        .reply_start = client->reply.bytes.size,
        .hashed_key = request->hashed_key,
        .hashed_size = request->hashed_key ? request->argv[command_first_key_at(command)].size : 0,
        .key_hash = request->key_hash,
        .changed = false,
        .logged = false,
        .failed = false,
        .blocked = false,
        .may_block = may_block,
        .relays_error = false,
        .expiring = false,
    };
    data_charge_to(disposal_account(engine->disposal));
    if (UNLIKELY(engine->listener.observe) && !client->blocked)
        engine->listener.observe(engine->listener.context, &call);
    if (UNLIKELY(command->flags & CMD_SHOWS_ALL)) visibility_see_all(&engine->visibility);
    enum status st = command->run(&call);
    engine->stats.commands += !call.blocked; /* afterwards, so that INFO does not count itself */
    command->stats->calls += !call.blocked;
    assert((st != STATUS_OK) == call.failed);
    assert(call.changed || !call.logged); /* or no reader would wait for the change */
    if (call.changed && !call.logged) {
        assert(!call.failed && command->opcode);
        call_log_as(&call, command->opcode);
    }
    if (UNLIKELY(engine->tracking)) track_reads(&call);
    if (UNLIKELY(call.reply->overflowed) && !call.failed)
        call_fail(&call, "ERR the reply is longer than max-reply-size");
    return !call.failed;
}

/* `size_before` is that of the client's output. */
static void report_run(const struct request *request, size_t size_before, uint64_t *ticks) {
    const struct engine_listener *listener = &request->client->engine->listener;
    if (listener->ran)
        listener->ran(listener->context, request, reply_size(&request->client->reply) - size_before,
                      ticks);
}

bool dispatch_invoke_for_script(const struct request *request) {
    bool is_timed = request->command->stats->untimed_calls == 0;
    uint64_t ticks = is_timed ? engine_read_ticks(request->client->engine) : 0;
    bool succeeded = dispatch_invoke(request, false);
    report_run(request, 0, &ticks);
    return succeeded;
}

inline void dispatch_begin_unit(struct client *client) {
    client->engine->running = client;
    /* What it publishes or writes may rest on its earlier requests, though it has no reply yet. */
    client->engine->visibility.shown = client->awaited;
}

inline void dispatch_end_unit(struct client *client) {
    client_await(client, unit_end(client->engine));
    client->engine->running = NULL;
}

inline void dispatch_unit(const struct request *request) {
    struct client *client = request->client;
    struct engine *engine = client->engine;
    client->reply.limit = client->reply.bytes.size + (size_t)engine->settings.max_reply_size;
    if (UNLIKELY(engine->running)) { /* A script has let this one in; it changes no data. */
        dispatch_invoke(request, false);
        return;
    }
    dispatch_begin_unit(client);
    dispatch_invoke(request, client->may_block);
    dispatch_end_unit(client);
    if (UNLIKELY(engine->copy)) sliced_copy_release(engine, client); /* It was not needed. */
    if (UNLIKELY(client->held_pushes.size) && !client->is_muted) push_release(client);
}

static void reply_refusal(const struct request *request, const char *prefix, const char *refusal) {
    struct client *client = request->client;
    struct call call = {
        .engine = client->engine, .reply = &client->reply, .reply_start = client->reply.bytes.size};
    if (request->command) request->command->stats->rejected++;
    call_fail(&call, "%s%s", prefix, refusal);
}

/* What was allowed when a request was queued or blocked may no longer be. */
static bool may_still_run(const struct request *request, enum origin origin) {
    struct buffer scratch = {0};
    const char *refusal = admission_check(request, origin, &scratch);
    if (LIKELY(!refusal)) return true;
    reply_refusal(request, "", refusal);
    buffer_free(&scratch);
    return false;
}

void dispatch_run_queued(const struct request *request, uint64_t *ticks) {
    if (!may_still_run(request, ORIGIN_TRANSACTION)) return;
    size_t size_before = reply_size(&request->client->reply);
    dispatch_invoke(request, false);
    report_run(request, size_before, ticks);
}

static void run_woken(struct client *client, const struct command *command,
                      const struct wait *wait) {
    struct request request = {
        .client = client, .argv = wait->argv, .argc = wait->argc, .command = command};
    if (!may_still_run(&request, ORIGIN_WOKEN)) {
        /* That the refusal comes now shows the write that woke it. */
        client_await(client, unit_latest_write(client->engine));
        return;
    }
    uint64_t calls = command->stats->calls, ticks = engine_read_ticks(client->engine);
    size_t size_before = reply_size(&client->reply);
    dispatch_unit(&request);
    if (command->stats->calls != calls) report_run(&request, size_before, &ticks);
}

bool dispatch_serve_blocked(struct engine *engine) {
    return !engine->running && blocking_serve(engine, run_woken);
}

static NO_INLINE void refuse(const struct request *request, const char *refusal) {
    struct client *client = request->client;
    client->transaction.dirty_exec |= client->transaction.open;
    if (request->command && request->command->flags & CMD_EXEC) {
        client_discard_transaction(client);
        bool is_plain = strncmp(refusal, "ERR ", 4) == 0;
        reply_refusal(request,
                      "EXECABORT Transaction discarded because of: ", refusal + 4 * is_plain);
    } else {
        reply_refusal(request, "", refusal);
    }
}

/* CLIENT CACHING holds for the next request or transaction, other CLIENT commands aside. */
static void end_caching(struct client *client) {
    const struct command *last = client->last_command;
    if (!client->transaction.open && (!last || last->parent != client->tracker->caching))
        client->tracker->caching = NULL;
}

void dispatch_run_alone(const struct request *request) {
    struct client *client = request->client;
    struct buffer scratch = {0};
    if (UNLIKELY(client->tracker)) end_caching(client);
    client->last_command = request->command;
    const char *refusal = admission_check_client(request, &scratch);
    if (UNLIKELY(refusal)) {
        refuse(request, refusal);
        buffer_free(&scratch);
    } else if (!dispatch_would_queue(request)) {
        dispatch_unit(request);
    } else if (transaction_queue(request)) {
        reply_status(&client->reply, "QUEUED");
    } else {
        refuse(request, "ERR the transaction is longer than 1 GiB");
    }
}

void dispatch_run(const struct request *request) {
    dispatch_run_alone(request);
    dispatch_serve_blocked(request->client->engine);
}

void dispatch_one(struct client *client, const struct slice *argv, size_t argc) {
    struct request request = {.client = client, .argv = argv, .argc = argc};
    dispatch_resolve(client->engine, &request);
    dispatch_run(&request);
}
