#include "server/core/waiting.h"

#include "engine/dispatch/permission.h"
#include "engine/dispatch/transaction.h"

enum { WRITING_FLAGS = CMD_WRITE | CMD_MAY_GROW | CMD_HAS_EFFECTS | CMD_MAY_WRITE };

static void begin(struct server *s, struct connection *c, struct server_wait wait) {
    c->wait = wait;
    c->phase = PHASE_WAITING;
    link_before(&s->waiting, &c->waiting);
}

static void end(struct server *s, struct connection *c) {
    c->phase = PHASE_SERVING;
    link_remove(&c->waiting);
    connection_queue_write(s, c);
}

static bool is_synced(const struct server *s, uint64_t lsn) {
    return store_info(s->store).logging == AOF_ON && store_synced_lsn(s->store) >= lsn;
}

static bool is_satisfied(const struct server *s, const struct server_wait *wait) {
    return !wait->needs_replicas &&
           (is_synced(s, wait->lsn) || !store_settings(s->store)->appendonly);
}

enum status waiting_reply_synced(const struct server *s, struct reply *reply, uint64_t lsn) {
    reply_array(reply, 2);
    reply_integer(reply, is_synced(s, lsn));
    return reply_integer(reply, 0);
}

void waiting_for_sync(struct server *s, struct connection *c, struct server_wait wait) {
    if (is_satisfied(s, &wait)) {
        waiting_reply_synced(s, &c->client.reply, wait.lsn);
        return;
    }
    store_request_sync(s->store);
    begin(s, c, wait);
}

void waiting_interrupt(struct server *s, struct connection *c, const char *error) {
    if (error)
        client_reply_error(&c->client, slice_of(error));
    else
        waiting_reply_synced(s, &c->client.reply, c->wait.lsn);
    end(s, c);
}

static bool command_may_write(struct engine *engine, const struct command *command,
                              const struct slice *argv, size_t argc) {
    if (!(command->flags & WRITING_FLAGS)) return false;
    return !command->only_reads || !command_arity_fits(command, argc) ||
           !command->only_reads(engine, argv);
}

static bool transaction_may_write(const struct client *client) {
    if (!(client->transaction.flags & WRITING_FLAGS)) return false;
    struct cursor queued = cursor_over(buffer_slice(&client->transaction.queued));
    struct buffer arguments = {0};
    bool writes = false;
    for (; queued.left && !writes; arguments.size = 0) {
        struct request request = transaction_read(&queued, &arguments);
        writes = command_may_write(client->engine, request.command,
                                   ARRAY_ITEMS(&arguments, struct slice), request.argc);
    }
    buffer_free(&arguments);
    return writes;
}

static bool may_write(const struct request *request) {
    const struct command *command = request->command;
    if (!command) return false;
    if (command->flags & CMD_EXEC) return transaction_may_write(request->client);
    return command_may_write(request->client->engine, command, request->argv, request->argc);
}

static bool is_denied(const struct request *request) {
    return request->command && command_arity_fits(request->command, request->argc) &&
           permission_check(request->client->user, request).reason;
}

bool waiting_out_pause(struct server *s, const struct request *request) {
    if (is_denied(request)) return false;
    bool asked_for = engine_clients_are_paused(s->engine);
    if (!(asked_for && s->engine->pause.reads_too) && !may_write(request)) return false;
    begin(s, connection_of(request->client),
          (struct server_wait){.kind = asked_for ? WAIT_PAUSE : WAIT_CHECKPOINT});
    return true;
}

/* The next two end the wait if it is over, and otherwise return its deadline. */

static int64_t attend_to_sync(struct server *s, struct connection *c, int64_t now_ms) {
    if (!is_satisfied(s, &c->wait) && now_ms < c->wait.deadline_ms) {
        /* A full disk may have kept the writes out of the sync that was asked for. */
        if (!is_synced(s, c->wait.lsn) && !store_info(s->store).disk_full)
            store_request_sync(s->store);
        return c->wait.deadline_ms;
    }
    waiting_interrupt(s, c, NULL);
    return NO_DEADLINE;
}

static int64_t attend_to_pause(struct server *s, struct connection *c) {
    const struct pause *pause = &s->engine->pause;
    if (c->wait.kind == WAIT_PAUSE && engine_clients_are_paused(s->engine)) return pause->until_ms;
    if (c->wait.kind == WAIT_PAUSE || !pause->for_checkpoint) end(s, c);
    return NO_DEADLINE;
}

int waiting_tick(struct server *s, int wait_ms) {
    int64_t now_ms = engine_steady_ms(s->engine);
    FOR_EACH_CONNECTION(c, &s->waiting, waiting) {
        if (c->wait.kind == WAIT_SHUTDOWN) continue;
        int64_t deadline_ms =
            c->wait.kind == WAIT_SYNC ? attend_to_sync(s, c, now_ms) : attend_to_pause(s, c);
        wait_ms = (int)MIN(wait_ms, MAX(deadline_ms - now_ms, 0));
    }
    return wait_ms;
}

void waiting_for_shutdown(struct server *s, struct connection *c) {
    begin(s, c, (struct server_wait){.kind = WAIT_SHUTDOWN});
}

void waiting_refuse_shutdown(struct server *s) {
    FOR_EACH_CONNECTION(c, &s->waiting, waiting) {
        if (c->wait.kind == WAIT_SHUTDOWN)
            waiting_interrupt(s, c, "ERR Errors trying to SHUTDOWN. Check logs.");
    }
}
