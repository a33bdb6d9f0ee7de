#include "server/replication/dialer.h"

#include <errno.h>

#include "base/integer.h"
#include "server/io/resp.h"

enum { FIRST_REST_MS = 5, LOOKUP_POLL_MS = 5 };

int64_t dialer_own_port(const struct server_settings *settings) {
    int64_t announced = settings->replication.announce_port;
    if (announced) return announced;
    return settings->tls.for_replication && settings->tls.port ? settings->tls.port
                                                               : settings->port;
}

void dialer_aim(struct dialer *d, const struct endpoint *target) {
    peer_close(&d->peer);
    d->target = *target;
    d->stage = DIAL_WAITING;
    d->retry_ms = d->rest_ms = 0;
}

void dialer_retry(struct dialer *d, const struct dial_context *context, int64_t now_ms) {
    peer_close(&d->peer);
    d->stage = DIAL_WAITING;
    d->rest_ms = MIN(MAX(2 * d->rest_ms, FIRST_REST_MS), context->longest_rest_ms);
    d->retry_ms = now_ms + d->rest_ms;
}

void dialer_free(struct dialer *d) {
    peer_close(&d->peer);
    worker_stop(d->resolver);
}

/* The last request is one that only a cairn takes. */
static void greet(struct dialer *d, const struct server_settings *all) {
    const struct replication_settings *settings = &all->replication;
    struct slice user = slice_of(settings->masteruser), password = slice_of(settings->masterauth);
    struct integer_text port;
    if (password.size && user.size) PEER_PUT_COMMAND(&d->peer, SLICE("AUTH"), user, password);
    if (password.size && !user.size) PEER_PUT_COMMAND(&d->peer, SLICE("AUTH"), password);
    PEER_PUT_COMMAND(&d->peer, SLICE("REPLCONF"), SLICE("listening-port"),
                     integer_text(&port, dialer_own_port(all)));
    PEER_PUT_COMMAND(&d->peer, SLICE("REPLCONF"), SLICE("cairn"), SLICE(LINK_VERSION));
    d->replies_due = password.size ? 3 : 2;
    d->stage = DIAL_GREETING;
}

static void connect_to_address(struct dialer *d, const struct dial_context *context,
                               int64_t now_ms) {
    struct transport *t = context->transport;
    int fd = t->connect(t, &d->address, d->target.host, context->settings);
    if (fd < 0) {
        peer_fail(&d->peer, "%s", strerror(errno));
        return;
    }
    peer_open(&d->peer, t, context->traffic, fd, false, now_ms);
    greet(d, context->settings);
}

static void look_up(void *context) {
    struct lookup *l = context;
    l->status = l->transport->resolve(&l->name, l->attempt++, &l->address, &l->error);
}

static bool lookup_is_running(struct dialer *d) {
    return d->resolver && worker_finished(d->resolver) < d->lookup.ticket;
}

static void begin(struct dialer *d, const struct dial_context *context, int64_t now_ms) {
    if (address_parse(d->target.host, d->target.port, &d->address)) {
        connect_to_address(d, context, now_ms);
        return;
    }
    if (!d->resolver)
        d->resolver = worker_start(context->platform->scheduler, "cairn-resolve", (struct job){0});
    d->lookup.transport = context->transport;
    d->lookup.name = d->target;
    d->lookup.ticket = worker_submit(d->resolver, look_up, &d->lookup);
    d->stage = DIAL_RESOLVING;
}

static void finish_lookup(struct dialer *d, const struct dial_context *context, int64_t now_ms) {
    if (d->lookup.status != STATUS_OK) {
        peer_fail(&d->peer, "%s", d->lookup.error.message);
        return;
    }
    d->address = d->lookup.address;
    connect_to_address(d, context, now_ms);
}

static void take_reply(struct dialer *d, struct slice line) {
    static const char unknown_option[] = "-ERR Unrecognized REPLCONF option";
    bool is_last = --d->replies_due == 0;
    if (is_last && d->stage == DIAL_GREETING &&
        slice_equal(slice_prefix(line, sizeof unknown_option - 1), slice_of(unknown_option))) {
        d->stage = DIAL_REDIS;
    } else if (line.size == 0 || line.data[0] != '+') {
        peer_fail(&d->peer, "it answers %.*s", SLICE_ARGS(resp_without_echo(line)));
    } else if (d->stage == DIAL_UPGRADING) {
        d->stage = DIAL_CAIRN;
    } else if (is_last) {
        PEER_PUT_COMMAND(&d->peer, SLICE("PSYNC"), SLICE("cairn"), SLICE(LINK_VERSION));
        d->replies_due = 1;
        d->stage = DIAL_UPGRADING;
    }
}

bool dialer_tick(struct dialer *d, const struct dial_context *context, int64_t now_ms) {
    if (!d->target.host[0] || d->stage >= DIAL_CAIRN || lookup_is_running(d)) return false;
    if (d->stage == DIAL_RESOLVING) finish_lookup(d, context, now_ms);
    if (d->stage == DIAL_WAITING && now_ms >= d->retry_ms) begin(d, context, now_ms);
    if (d->stage < DIAL_GREETING) return false;
    peer_receive(&d->peer, now_ms);
    struct slice line;
    while (d->stage < DIAL_CAIRN && peer_is_sound(&d->peer) && peer_take_line(&d->peer, &line))
        take_reply(d, line);
    if (now_ms - d->peer.heard_ms > context->patience_ms) peer_fail(&d->peer, "it does not answer");
    peer_transmit(&d->peer, now_ms);
    return d->stage >= DIAL_CAIRN;
}

int dialer_wait_ms(const struct dialer *d, int64_t now_ms, int wait_ms) {
    if (!d->target.host[0] || d->stage > DIAL_RESOLVING) return wait_ms;
    int64_t due_ms = d->stage == DIAL_RESOLVING ? LOOKUP_POLL_MS : d->retry_ms - now_ms;
    return (int)MIN(wait_ms, MAX(due_ms, 1));
}
