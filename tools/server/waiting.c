#include "tools/server/waiting.h"

static void begin(struct server *s, struct connection *c, struct sync_wait wait) {
    c->wait = wait;
    c->phase = PHASE_WAITING;
    link_before(&s->waiting, &c->waiting);
}

static bool is_synced(const struct server *s, uint64_t lsn) {
    return store_info(s->store).logging == AOF_ON && store_synced_lsn(s->store) >= lsn;
}

static bool is_satisfied(const struct server *s, const struct sync_wait *wait) {
    return !wait->needs_replicas &&
           (is_synced(s, wait->lsn) || !store_settings(s->store)->appendonly);
}

enum status waiting_reply_synced(const struct server *s, struct reply *reply, uint64_t lsn) {
    reply_array(reply, 2);
    reply_integer(reply, is_synced(s, lsn));
    return reply_integer(reply, 0);
}

void waiting_for_sync(struct server *s, struct connection *c, struct sync_wait wait) {
    if (is_satisfied(s, &wait)) {
        waiting_reply_synced(s, &c->client.reply, wait.lsn);
        return;
    }
    store_request_sync(s->store);
    begin(s, c, wait);
}

void waiting_interrupt(struct server *s, struct connection *c, const char *error) {
    if (error)
        reply_error(&c->client.reply, slice_of(error));
    else
        waiting_reply_synced(s, &c->client.reply, c->wait.lsn);
    c->phase = PHASE_SERVING;
    link_remove(&c->waiting);
    connection_note(s, c);
}

int waiting_tick(struct server *s, int wait_ms) {
    int64_t now_ms = s->engine->clock_us / 1000;
    FOR_EACH_CONNECTION(c, &s->waiting, waiting) {
        if (c->wait.for_shutdown) continue;
        if (is_satisfied(s, &c->wait) || c->wait.deadline_ms <= now_ms)
            waiting_interrupt(s, c, NULL);
        else
            wait_ms = (int)MIN(wait_ms, c->wait.deadline_ms - now_ms);
    }
    return wait_ms;
}

void waiting_for_shutdown(struct server *s, struct connection *c) {
    begin(s, c, (struct sync_wait){.for_shutdown = true});
}

void waiting_refuse_shutdown(struct server *s) {
    FOR_EACH_CONNECTION(c, &s->waiting, waiting) {
        if (c->wait.for_shutdown)
            waiting_interrupt(s, c, "ERR Errors trying to SHUTDOWN. Check logs.");
    }
}
