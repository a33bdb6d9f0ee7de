#include "tools/server/output.h"

#include <errno.h>

#include "tools/server/client_memory.h"
#include "tools/server/monitor.h"

enum {
    GATHERED_BYTES = 32 * 1024,
    MIN_SUBSCRIBER_SHARE = 4,
    FLUSHES_FOR_ALL = 16,
};

static void hold_until(struct connection *c, uint64_t lsn) {
    size_t size = c->client.reply.bytes.size;
    if (size > c->last.end) c->last = (struct hold){size, MAX(lsn, c->last.lsn)};
}

void output_hold_for_script(struct server *s) {
    const struct effects *effects = &s->engine->effects;
    monitor_deliver(s);
    FOR_EACH_CONNECTION(c, &s->noted, noted) {
        if (c != s->busy)
            hold_until(c, effects->unit_open ? effects->lsn + 1 : effects->visible_lsn);
    }
}

void output_hold_less(struct connection *c, size_t mark, uint64_t lsn) {
    if (mark == c->last.end) hold_until(c, lsn); /* or it follows output that has to wait */
}

void output_mute_wake(struct connection *c) {
    hold_until(c, c->client.engine->effects.visible_lsn);
    c->mute_wake = true;
}

static void pass_gate(struct server *s, struct connection *c) {
    hold_until(c, s->busy ? 0 : s->engine->effects.visible_lsn);
    if (c->last.lsn <= s->released_lsn) {
        c->sendable = c->last.end;
    } else if (c->first.lsn <= s->released_lsn) {
        c->sendable = c->first.end;
    }
    if (c->sendable >= c->first.end) c->first = c->last;
    if (c->sendable == c->last.end)
        link_remove(&c->held);
    else if (link_alone(&c->held))
        link_before(&s->held, &c->held);
}

/* Waiting until half has been sent keeps the copying linear. */
static void drop_sent(struct server *s, struct connection *c) {
    struct buffer *bytes = &c->client.reply.bytes;
    if (c->sent < bytes->size - c->sent) return;
    if (c->sent == bytes->size)
        client_memory_reset_output(s, c);
    else
        buffer_drop_front(bytes, c->sent);
    c->sendable -= c->sent;
    c->first.end -= c->sent;
    c->last.end -= c->sent;
    c->sent = 0;
    client_memory_count(s, c);
}

static void transmit(struct server *s, struct connection *c) {
    const uint8_t *from = c->client.reply.bytes.data + c->sent;
    ssize_t size =
        s->transport->send(s->transport, c->source.fd, slice_make(from, c->sendable - c->sent));
    if (size < 0) {
        if (errno != EAGAIN && errno != EINTR) connection_close(s, c, strerror(errno));
        return;
    }
    c->sent += (size_t)size;
    c->active_ms = s->now_ms;
    c->output_bytes += (size_t)size;
    s->stats.output_bytes += (size_t)size;
    s->stats.writes++;
    drop_sent(s, c);
}

static void watch(struct server *s, struct connection *c, uint32_t events) {
    if (events == c->events) return;
    c->events = events;
    if (!server_watch(s, EPOLL_CTL_MOD, &c->source, events))
        connection_close(s, c, strerror(errno));
}

static void decide_next(struct server *s, struct connection *c) {
    if (c->input_ended && (!c->paused || connection_is_blocked(c))) connection_finish(s, c);
    if (c->phase == PHASE_DRAINING && connection_unsent_bytes(c) == 0) {
        connection_close(s, c, "finished");
        return;
    }
    if (c->paused && link_alone(&c->ready) && connection_may_run(c, c->unread.size))
        link_before(&s->ready, &c->ready);
    watch(s, c,
          (c->input_ended ? 0 : EPOLLIN | EPOLLRDHUP) | (c->sent < c->sendable ? EPOLLOUT : 0));
}

static void attend(struct server *s, struct connection *c) {
    if (UNLIKELY(c->mute_wake) && !connection_is_blocked(c)) {
        c->client.reply.bytes.size = c->last.end;
        c->mute_wake = false;
    }
    if (!connection_check_output_limit(s, c)) return;
    pass_gate(s, c);
    if (c->sent < c->sendable && !(c->events & EPOLLOUT)) transmit(s, c);
    if (c->phase != PHASE_CLOSED) decide_next(s, c);
}

/* A send costs as much as hundreds of messages. So many subscribers are served a share at a time,
 * in turn, and the others gather what is published meanwhile. */
static bool may_gather_more(const struct server *s, const struct connection *c) {
    return client_is_subscribed(&c->client) && connection_unsent_bytes(c) < GATHERED_BYTES &&
           !c->mute_wake && !s->stopped && !s->busy;
}

void output_flush(struct server *s) {
    monitor_deliver(s);
    client_memory_enforce(s);
    uint64_t released_lsn = store_released_lsn(s->store);
    if (released_lsn != s->released_lsn) {
        s->released_lsn = released_lsn;
        FOR_EACH_CONNECTION(c, &s->held, held) {
            if (c->first.lsn <= released_lsn) connection_note(s, c);
        }
    }
    size_t share = MAX(s->connection_count / FLUSHES_FOR_ALL, (size_t)MIN_SUBSCRIBER_SHARE);
    FOR_EACH_CONNECTION(c, &s->noted, noted) {
        if (UNLIKELY(may_gather_more(s, c))) {
            if (share == 0) {
                pass_gate(s, c); /* now, or what it has would wait for later writes too */
                continue;
            }
            share--;
        }
        link_remove(&c->noted);
        if (c != s->busy) attend(s, c); /* That one is noted again when its round ends. */
    }
}

void output_resume(struct server *s, struct connection *c) {
    if (c->sent < c->sendable) transmit(s, c);
    connection_note(s, c);
}
