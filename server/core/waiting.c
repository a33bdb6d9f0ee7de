#include "server/core/waiting.h"

#include "engine/call/call.h"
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
    struct log_progress log = store_log_progress(s->store);
    return store_settings(s->store)->appendonly && log.is_whole && log.synced_lsn >= lsn;
}

static int64_t count_replicas(const struct server *s, const struct server_wait *wait) {
    return (int64_t)replication_count_holders(s->replication, wait->lsn, wait->is_for_disks);
}

static bool is_satisfied(const struct server *s, const struct server_wait *wait) {
    return count_replicas(s, wait) >= wait->replica_count &&
           (!wait->needs_own_disk || is_synced(s, wait->lsn) ||
            !store_settings(s->store)->appendonly);
}

enum status waiting_reply_synced(const struct server *s, struct reply *reply,
                                 const struct server_wait *wait) {
    if (wait->is_for_disks) {
        reply_array(reply, 2);
        reply_integer(reply, is_synced(s, wait->lsn));
    }
    return reply_integer(reply, count_replicas(s, wait));
}

/* It is repeated, since a full disk may have kept the writes out of the sync that was asked for. */
static void hurry(struct server *s, const struct server_wait *wait) {
    if (store_info(s->store).disk_full) return;
    if (wait->is_for_disks && !is_synced(s, wait->lsn)) store_request_sync(s->store);
    if (wait->replica_count) replication_hurry(s->replication, wait->lsn, wait->is_for_disks);
}

void waiting_for_sync(struct server *s, struct connection *c, struct server_wait wait) {
    if (is_satisfied(s, &wait)) {
        waiting_reply_synced(s, &c->client.reply, &wait);
        return;
    }
    hurry(s, &wait);
    begin(s, c, wait);
}

bool waiting_for_replicas(struct call *call, int64_t count, int64_t deadline_ms) {
    struct server *s = call->engine->listener.context;
    if (replication_primary(s->replication))
        return call_refuse(
            call, "ERR WAIT cannot be used with replica instances. Please also note that "
                  "since Redis 4.0 if a replica is configured to be writable (which is not the "
                  "default) writes to replicas are just local and are not propagated.");
    struct commit_point awaited = s->engine->running->awaited;
    struct server_wait wait = {.kind = WAIT_SYNC,
                               .lsn = MAX(awaited.lsn, awaited.relaxed_lsn),
                               .deadline_ms = deadline_ms,
                               .replica_count = count};
    if (call->may_block)
        waiting_for_sync(s, connection_of(call->client), wait);
    else
        waiting_reply_synced(s, call->reply, &wait);
    return true;
}

void waiting_interrupt(struct server *s, struct connection *c, const char *error) {
    if (error)
        client_reply_error(&c->client, slice_of(error));
    else
        waiting_reply_synced(s, &c->client.reply, &c->wait);
    end(s, c);
}

static bool command_may_write(struct engine *engine, const struct command *command,
                              const struct slice *argv, size_t argc) {
    if (!(command->flags & WRITING_FLAGS)) return false;
    return !command->script_flags || !command_arity_fits(command, argc) ||
           !(command->script_flags(engine, argv) & CMD_READ);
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
    if (command->flags & CMD_EXEC) return transaction_may_write(request->client);
    return command_may_write(request->client->engine, command, request->argv, request->argc);
}

static bool is_refused_anyway(const struct request *request) {
    const struct command *command = request->command;
    return !command || !command_arity_fits(command, request->argc) ||
           (request->client->needs_auth && !(command->flags & CMD_NO_AUTH)) ||
           permission_check(request->client->user, request).reason;
}

/* A switch-over pauses writes and then demotes the server, whose clients should learn that soon.
 * One that the server makes itself may yet be called off. */
static bool is_refused_by_role(const struct engine *engine, const struct command *command) {
    return command->flags & CMD_WRITE && engine->refusals.write && !engine->pause.for_failover;
}

bool waiting_out_pause(struct server *s, const struct request *request) {
    if (is_refused_anyway(request)) return false;
    bool asked_for = engine_clients_are_paused(s->engine);
    if (asked_for && is_refused_by_role(s->engine, request->command)) return false;
    if (!(asked_for && s->engine->pause.reads_too) && !may_write(request)) return false;
    begin(s, connection_of(request->client),
          (struct server_wait){.kind = asked_for ? WAIT_PAUSE : WAIT_CHECKPOINT,
                               .held_back = request->command});
    return true;
}

/* The next two end the wait if it is over, and otherwise return its deadline. */

static int64_t attend_to_sync(struct server *s, struct connection *c, int64_t now_ms) {
    if (!is_satisfied(s, &c->wait) && now_ms < c->wait.deadline_ms) {
        hurry(s, &c->wait);
        return c->wait.deadline_ms;
    }
    waiting_interrupt(s, c, NULL);
    return NO_DEADLINE;
}

static int64_t attend_to_pause(struct server *s, struct connection *c) {
    const struct pause *pause = &s->engine->pause;
    if (c->wait.kind == WAIT_PAUSE && engine_clients_are_paused(s->engine)) return pause->until_ms;
    if (c->wait.kind == WAIT_PAUSE || !(pause->for_checkpoint || pause->for_failover)) end(s, c);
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
