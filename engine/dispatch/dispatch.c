#include "engine/dispatch/dispatch.h"

#include <assert.h>

#include "engine/call/registry.h"
#include "engine/client/blocking.h"
#include "engine/client/transaction.h"
#include "engine/keyspace/disposal.h"
#include "engine/upkeep/eviction.h"
#include "engine/keyspace/sliced_copy.h"

enum { ECHOED_MAX = 128, ARGUMENT_LOG_OVERHEAD = 5, RECORD_LOG_OVERHEAD = 64 };

void dispatch_resolve(const struct engine *engine, struct request *request) {
    const struct command *command = registry_find(engine->registry, request->argv[0]);
    if (command && UNLIKELY(command->subcommands) && request->argc > 1)
        command = registry_find_subcommand(command, request->argv[1]);
    request->command = command;
}

void dispatch_prepare(struct engine *engine, struct request *requests, size_t count) {
    struct db *dbs[DISPATCH_BATCH];
    if (count == 0) return;
    assert(count <= DISPATCH_BATCH);
    for (size_t i = 0; i < count; i++) {
        dispatch_resolve(engine, &requests[i]);
        dbs[i] = engine->dbs[requests[i].client->db_index];
    }
    dispatch_prefetch(requests, dbs, count);
}

const char *dispatch_admit(struct engine *engine, unsigned flags, size_t size) {
    if (flags & CMD_WRITE && UNLIKELY(engine->effects.bytes.size + size > engine->effects.room)) {
        const char *refusal =
            engine->host.admit_write(engine->host.context, size, flags & CMD_DENY_OOM);
        if (refusal) return refusal;
    }
    if (LIKELY(!engine->settings.maxmemory) || !(flags & (CMD_DENY_OOM | CMD_MAY_GROW)))
        return NULL;
    /* Evictions are logged, so on a full disk a script that may only read runs without them. */
    if (!(flags & (CMD_WRITE | CMD_DENY_OOM)) && dispatch_admit(engine, CMD_WRITE, size))
        return NULL;
    if (!eviction_make_room(engine) && flags & CMD_DENY_OOM)
        return "OOM command not allowed when used memory > 'maxmemory'.";
    return NULL;
}

bool dispatch_invoke(const struct request *request, bool may_block) {
    struct client *client = request->client;
    struct engine *engine = client->engine;
    const struct command *command = request->command;
    struct call call = {
        .engine = engine,
        .client = client,
        .db = engine->dbs[client->db_index],
        .command = command,
        .argv = request->argv,
        .argc = request->argc,
        .reply = &client->reply,
        .reply_start = client->reply.bytes.size,
        .hashed_key = request->hashed_key,
        .hashed_size = request->hashed_key ? request->argv[command_first_key_at(command)].size : 0,
        .key_hash = request->key_hash,
        .may_block = may_block,
    };
    data_charge_to(disposal_account(engine->disposal));
    bool first_run = !client->blocked;
    if (UNLIKELY(engine->listener.observe) && first_run)
        engine->listener.observe(engine->listener.context, &call);
    enum status st = command->run(&call);
    engine->stats.commands += first_run; /* afterwards, so that INFO does not count itself */
    command->stats->calls += first_run;
    assert((st != STATUS_OK) == call.failed);
    if (call.changed && !call.logged) {
        assert(!call.failed && command->opcode);
        call_log_as(&call, command->opcode);
    }
    if (UNLIKELY(call.reply->overflowed) && !call.failed)
        call_fail(&call, "ERR the reply is longer than max-reply-size");
    return !call.failed;
}

void dispatch_unit(const struct request *request) {
    struct client *client = request->client;
    struct engine *engine = client->engine;
    client->reply.limit = client->reply.bytes.size + (size_t)engine->settings.max_reply_size;
    if (UNLIKELY(engine->running)) { /* A script has let this one in; it changes no data. */
        dispatch_invoke(request, false);
        return;
    }
    engine->running = client;
    dispatch_invoke(request, client->may_block);
    effects_end_unit(&engine->effects);
    engine->running = NULL;
    if (UNLIKELY(engine->copy)) sliced_copy_release(engine, client); /* It was not needed. */
    if (UNLIKELY(client->held_pushes.size)) {
        buffer_append(&client->reply.bytes, buffer_slice(&client->held_pushes));
        buffer_free(&client->held_pushes);
    }
}

static void describe_unknown(const struct request *request, struct buffer *text) {
    const struct slice *argv = request->argv;
    const struct command *container = registry_find(request->client->engine->registry, argv[0]);
    if (container) {
        buffer_printf(text, "ERR unknown subcommand '%.*s'. Try ",
                      SLICE_ARGS(slice_prefix(argv[1], ECHOED_MAX)));
        buffer_append_upper(text, slice_of(container->name));
        buffer_append(text, SLICE(" HELP."));
        return;
    }
    buffer_printf(text, "ERR unknown command '%.*s'",
                  SLICE_ARGS(slice_prefix(argv[0], ECHOED_MAX)));
    if (request->argc > 1) buffer_append(text, SLICE(", with args beginning with: "));
    size_t end = text->size + ECHOED_MAX;
    for (size_t i = 1; i < request->argc && text->size < end; i++)
        buffer_printf(text, "'%.*s' ", SLICE_ARGS(slice_prefix(argv[i], end - text->size)));
}

static size_t log_size(const struct request *request) {
    size_t size = RECORD_LOG_OVERHEAD;
    for (size_t i = 1; i < request->argc; i++)
        size += ARGUMENT_LOG_OVERHEAD + request->argv[i].size;
    return size;
}

/* Why the request may not run now, or NULL. The text may be in `scratch`. */
static const char *find_refusal(const struct request *request, struct buffer *scratch) {
    const struct command *command = request->command;
    const struct client *client = request->client;
    if (UNLIKELY(!command)) {
        describe_unknown(request, scratch);
        return buffer_string(scratch);
    }
    unsigned flags = command->flags;
    if (UNLIKELY(!command_arity_fits(command, request->argc) || !command->run)) {
        buffer_printf(scratch, ARITY_ERROR, command->full_name);
        return buffer_string(scratch);
    }
    if (UNLIKELY(client->needs_auth) && !(flags & CMD_NO_AUTH))
        return "NOAUTH Authentication required.";
    if (UNLIKELY(flags & CMD_NO_MULTI) && client->transaction.open)
        return "ERR Command not allowed inside a transaction";
    if (UNLIKELY(client->engine->running) && !(flags & CMD_ALLOW_BUSY))
        return "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN "
               "NOSAVE.";
    if (UNLIKELY(client_is_subscribed(client)) && client->reply.protocol == 2 &&
        !(flags & CMD_WHILE_SUBSCRIBED)) {
        buffer_printf(scratch,
                      "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / "
                      "QUIT / RESET are allowed in this context",
                      command->full_name);
        return buffer_string(scratch);
    }
    if (UNLIKELY(client->engine->loading) && !(flags & CMD_LOADING))
        return "LOADING Redis is loading the dataset in memory";
    if (flags & CMD_EXEC)
        return dispatch_admit(client->engine, client->transaction.flags,
                              client->transaction.queued.size +
                                  client->transaction.count * RECORD_LOG_OVERHEAD);
    return flags & (CMD_WRITE | CMD_DENY_OOM | CMD_MAY_GROW)
               ? dispatch_admit(client->engine, flags, log_size(request))
               : NULL;
}

static void refuse(const struct request *request, const char *refusal) {
    struct client *client = request->client;
    struct call call = {
        .engine = client->engine, .reply = &client->reply, .reply_start = client->reply.bytes.size};
    if (request->command) request->command->stats->rejected++;
    client->transaction.dirty_exec |= client->transaction.open;
    if (request->command && request->command->flags & CMD_EXEC) {
        transaction_discard(client);
        bool plain = strncmp(refusal, "ERR ", 4) == 0;
        call_fail(&call, "EXECABORT Transaction discarded because of: %s", refusal + 4 * plain);
    } else {
        call_fail(&call, "%s", refusal);
    }
}

void dispatch_run(const struct request *request) {
    struct client *client = request->client;
    struct buffer scratch = {0};
    client->last_command = request->command;
    const char *refusal = find_refusal(request, &scratch);
    if (UNLIKELY(refusal)) {
        refuse(request, refusal);
        buffer_free(&scratch);
    } else if (!client->transaction.open || request->command->flags & CMD_NOT_QUEUED) {
        dispatch_unit(request);
        if (!client->engine->running) blocking_serve(client->engine);
    } else if (transaction_queue(request)) {
        reply_status(&client->reply, "QUEUED");
    } else {
        refuse(request, "ERR the transaction is longer than 1 GiB");
    }
}

void dispatch_one(struct client *client, const struct slice *argv, size_t argc) {
    struct request request = {.client = client, .argv = argv, .argc = argc};
    dispatch_resolve(client->engine, &request);
    dispatch_run(&request);
}
