/* A connection's output is one buffer, which four offsets divide:
 *
 *   0 ..... sent ..... sendable ..... first.end ..... last.end ..... size
 *     gone     may leave   waits for       waits for      not yet
 *                          first.point     last.point     given a point
 *
 * Say the log is committed up to LSN 6, and a client sends SET, which becomes LSN 7. Its 5-byte
 * reply makes both holds {end 5, LSN 7}. Two more SETs come before the sync ends, as LSNs 8 and 9:
 * `last` moves on to {15, 9}, while `first` stays. Once 7 is committed, 5 bytes are sendable and
 * `first` becomes {15, 9}. So the second reply waits for one write more than it must, but two holds
 * serve any number of replies. With `last` alone, a client that never stops writing would never
 * get one.
 *
 * Long strings are not in the buffer, but are sent from where they lie: see reply_output.h. */
#include "server/core/output.h"

#include <assert.h>
#include <errno.h>

#include "engine/client/push.h"
#include "engine/client/reply_output.h"
#include "server/core/client_memory.h"
#include "server/core/metrics.h"
#include "server/core/monitor.h"

enum {
    GATHERED_BYTES = 32 * 1024, /* of messages, which are then worth a send of their own */
    MIN_SUBSCRIBER_SHARE = 4,   /* A few subscribers are all served at once. */
    FLUSHES_FOR_ALL = 16,       /* Each subscriber has its turn within this many. */
    PIECES_PER_SEND = 256,
};

static void check_order(const struct connection *c) {
    assert(c->sent <= c->sendable && c->sendable <= c->first.end);
    assert(c->first.end <= c->last.end && c->last.end <= c->client.reply.bytes.size);
    assert(commit_point_reached(c->first.point, c->last.point));
}

/* Output that is new will wait for all that the client has been shown so far. */
static void hold_new_output(struct connection *c) {
    size_t size = c->client.reply.bytes.size;
    if (size > c->last.end) c->last = (struct hold){size, c->client.awaited};
}

void output_mute_wake(struct connection *c) {
    hold_new_output(c);
    c->mute_wake = true;
}

void output_set_held(struct server *s, struct connection *c, bool is_held) {
    if (is_held == !link_alone(&c->held)) return;
    if (is_held) {
        link_before(&s->held, &c->held);
        s->held_count++;
    } else {
        link_remove(&c->held);
        s->held_count--;
    }
}

/* Makes sendable whatever is committed. */
static void release_committed(struct server *s, struct connection *c) {
    bool was_held = !link_alone(&c->held);
    hold_new_output(c);
    if (commit_point_reached(c->last.point, s->committed)) {
        c->sendable = c->last.end;
    } else if (commit_point_reached(c->first.point, s->committed)) {
        c->sendable = c->first.end;
    }
    if (c->sendable >= c->first.end) c->first = c->last;
    check_order(c);
    output_set_held(s, c, c->sendable < c->last.end);
    s->serves_others |= !was_held && c->sendable == c->last.end && c->sent < c->sendable;
}

/* Waiting until half has been sent keeps the copying linear. */
static void drop_sent(struct server *s, struct connection *c) {
    struct buffer *bytes = &c->client.reply.bytes;
    if (c->sent < bytes->size - c->sent) return;
    reply_drop_sent(&c->client.reply, c->sent);
    if (bytes->size == 0) client_memory_reset_output(s, c);
    c->sendable -= c->sent;
    c->first.end -= c->sent;
    c->last.end -= c->sent;
    c->sent = 0;
}

static ssize_t send_with_loans(struct transport *transport, const struct connection *c) {
    struct iovec pieces[PIECES_PER_SEND];
    size_t count = reply_gather(&c->client.reply, c->sent, c->sendable, pieces, COUNT_OF(pieces));
    return transport->writev(transport, c->source.fd, pieces, count);
}

static void transmit(struct server *s, struct connection *c) {
    check_order(c);
    struct reply *reply = &c->client.reply;
    struct slice bytes = slice_make(reply->bytes.data + c->sent, c->sendable - c->sent);
    ssize_t size = reply->borrowed_bytes ? send_with_loans(s->transport, c)
                                         : s->transport->send(s->transport, c->source.fd, bytes);
    if (size < 0) {
        if (errno != EAGAIN && errno != EINTR) connection_close(s, c, strerror(errno));
        return;
    }
    c->sent = reply_advance(reply, c->sent, (size_t)size);
    assert(c->sent <= c->sendable);
    c->active_ms = s->now_ms;
    c->output_bytes += (size_t)size;
    s->stats.output_bytes += (size_t)size;
    s->stats.writes++;
    drop_sent(s, c);
    client_memory_count(s, c);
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
    assert(!c->round && c->phase != PHASE_CLOSED);
    if (UNLIKELY(c->replica)) {
        if (c->phase == PHASE_DRAINING) connection_close(s, c, "finished");
        return;
    }
    if (UNLIKELY(c->mute_wake) && !connection_is_blocked(c)) {
        reply_truncate(&c->client.reply, c->last.end);
        c->mute_wake = false;
        c->client.is_muted = c->reply_mode != REPLIES_ON;
    }
    push_release(&c->client);
    if (!connection_check_output_limit(s, c)) return;
    release_committed(s, c);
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
    struct commit_point committed = store_commit_point(s->store);
    assert(commit_point_reached(s->committed, committed) && committed.lsn <= engine_lsn(s->engine));
    /* The relaxed half moves with every round, but a reply waits for that half only in a stall. */
    bool has_moved = committed.lsn != s->committed.lsn ||
                     (s->holds_relaxed && committed.relaxed_lsn != s->committed.relaxed_lsn);
    s->committed = committed;
    metrics_note_progress(s);
    s->holds_relaxed = committed.relaxed_lsn < s->engine->visibility.latest.relaxed_lsn;
    if (has_moved) {
        FOR_EACH_CONNECTION(c, &s->held, held) {
            if (commit_point_reached(c->first.point, committed)) connection_queue_write(s, c);
        }
    }
    size_t share = MAX(s->connection_count / FLUSHES_FOR_ALL, (size_t)MIN_SUBSCRIBER_SHARE);
    FOR_EACH_CONNECTION(c, &s->pending_write, pending_write) {
        if (UNLIKELY(may_gather_more(s, c))) {
            if (share == 0) {
                release_committed(s, c); /* A later LSN would make its messages wait longer. */
                continue;
            }
            share--;
        }
        link_remove(&c->pending_write);
        if (c != s->busy) attend(s, c); /* round_finish notes the script's client again. */
    }
}

void output_resume(struct server *s, struct connection *c) {
    if (c->sent < c->sendable) transmit(s, c);
    connection_queue_write(s, c);
}
