#include "server/core/roles.h"

#include "engine/call/call.h"
#include "server/core/loading.h"
#include "server/core/waiting.h"

static const char unblocked[] = "UNBLOCKED force unblock from blocking operation, instance state "
                                "changed (master -> replica?)";

/* Unlike a timeout, the error says nothing of its keys, so it waits for no write. */
static void unblock(struct client *client) {
    struct commit_point awaited = client->awaited;
    blocking_interrupt(client, unblocked);
    client->awaited = awaited;
}

/* A reply that shows a write after `lsn` can never be sent, and nor can any behind it. */
static void release_clients(void *context, uint64_t lsn) {
    struct server *s = context;
    FOR_EACH_CONNECTION(c, &s->connections, all) {
        if (c->client.awaited.lsn > lsn)
            connection_close(s, c, "the writes that it has seen may be replaced");
        else if (c->client.blocked)
            unblock(&c->client);
        else if (c->phase == PHASE_WAITING && c->wait.kind == WAIT_SYNC)
            waiting_interrupt(s, c, unblocked);
    }
}

/* Sentinel closes a primary's clients as it demotes it, so that they look for the next. One that
 * steps down before that closes them itself. */
static void note_step_down(void *context, uint64_t lsn, bool was_replaced) {
    struct server *s = context;
    release_clients(s, lsn);
    if (!was_replaced) return;
    FOR_EACH_CONNECTION(c, &s->connections, all) {
        if (c->phase != PHASE_LINKED && !c->changes_roles) connection_finish(s, c);
    }
}

static void close_link(void *context, void *connection, const char *reason) {
    connection_close(context, connection, reason);
}

void roles_open(struct server *s) {
    s->replication = replication_new(&(struct replication_host){.transport = s->transport,
                                                                .platform = &s->platform,
                                                                .log = &s->log,
                                                                .settings = s->settings,
                                                                .context = s,
                                                                .stepped_down = note_step_down,
                                                                .close = close_link});
}

void roles_make_link(struct server *s, struct connection *c) {
    c->phase = PHASE_LINKED;
    c->no_evict = true;
    c->replica = replication_accept(s->replication, c, c->source.fd, &c->peer);
}

/* LSNs are about to mean other writes, and any watched key may change. */
static void forget_data(struct server *s) {
    s->committed = (struct commit_point){0};
    s->group_commit = (struct group_commit){0};
    FOR_EACH_CONNECTION(c, &s->connections, all) {
        c->client.transaction.dirty_watch |= !link_alone(&c->client.transaction.watches);
        c->client.awaited = c->first.point = c->last.point = s->committed;
        connection_queue_write(s, c);
    }
}

enum status roles_replace_data(struct server *s, struct error *err) {
    struct store *old = s->store, *store = NULL;
    release_clients(s, store_commit_point(old).lsn);
    replication_leave_store(s->replication);
    connection_free_closed(s);
    forget_data(s);
    enum status st = loading_begin(s, err);
    if (st != STATUS_OK) return st;
    st = store_reopen(old, replication_replacement(s->replication), &store, err);
    enum status ended = loading_end(s, store, err);
    if (st == STATUS_OK) replication_resume(s->replication, store);
    return st == STATUS_OK ? ended : st;
}

/* A transaction or a script may yet write, and its message must then wait for that too. */
void roles_note_published(void *context, const struct call *call, bool to_shard) {
    struct server *s = context;
    struct commit_point shown = s->engine->visibility.shown;
    bool is_nested = call->client != s->engine->running || call->client->transaction.open;
    struct message publish = {.kind = MESSAGE_PUBLISH,
                              .lsn = is_nested ? engine_lsn(s->engine) + 1 : shown.lsn,
                              .flag = to_shard,
                              .channel = call->argv[1],
                              .bytes = call->argv[2]};
    if (!replication_primary(s->replication) || call->client->signature.kind == AUTHOR_PRIMARY)
        replication_publish(s->replication, &publish);
}
