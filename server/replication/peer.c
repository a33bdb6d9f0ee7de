#include "server/replication/peer.h"

#include <errno.h>
#include <stdio.h>

#include "base/resp_put.h"

enum {
    LEAST_READ_SIZE = 4 * KIB,
    MOST_READ_SIZE = 512 * KIB,
    KEPT_BYTES = 2 * MIB,
    LINE_SIZE_MAX = 4 * KIB,
    SUSPECT_SILENCE_MS = 300,
};

void peer_fail(struct peer *p, const char *format, ...) {
    if (p->fault[0]) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(p->fault, sizeof p->fault, format, arguments);
    va_end(arguments);
}

void peer_reject(struct peer *p, const char *reason) {
    p->taken = p->input.size;
    peer_fail(p, "%s", reason);
}

static void watch(struct peer *p, int operation, uint32_t events) {
    struct epoll_event event = {.events = p->events = events, .data.ptr = &p->source};
    if (p->transport->watch(p->transport, operation, p->source.fd, event) != 0)
        peer_fail(p, "%s", strerror(errno));
}

void peer_open(struct peer *p, struct transport *transport, struct traffic *traffic, int fd,
               bool is_borrowed, int64_t now_ms) {
    *p = (struct peer){.source = {SOURCE_PEER, fd},
                       .transport = transport,
                       .traffic = traffic,
                       .is_borrowed = is_borrowed,
                       .heard_ms = now_ms,
                       .spoke_ms = now_ms};
    watch(p, is_borrowed ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, EPOLLIN);
}

void peer_close(struct peer *p) {
    if (p->transport && !p->is_borrowed) p->transport->close(p->transport, p->source.fd);
    buffer_free(&p->input);
    buffer_free(&p->output);
    *p = (struct peer){.source.kind = SOURCE_PEER};
}

static bool is_passing(int code) {
    return code == EAGAIN || code == EINTR;
}

void peer_receive(struct peer *p, int64_t now_ms) {
    /* The silence may be this server's own, if it has stalled since it last looked for events. */
    bool is_worth_it = p->is_readable || now_ms - p->heard_ms > SUSPECT_SILENCE_MS;
    if (!is_worth_it || !peer_is_sound(p)) return;
    size_t room = MIN(MAX(2 * p->input.size, (size_t)LEAST_READ_SIZE), (size_t)MOST_READ_SIZE);
    if (p->taken == p->input.size)
        buffer_reset(&p->input, KEPT_BYTES);
    else if (p->taken)
        buffer_drop_front(&p->input, p->taken);
    p->taken = 0;
    p->is_readable = false;
    uint8_t *to = buffer_reserve(&p->input, room);
    room = MIN(p->input.capacity - p->input.size, (size_t)MOST_READ_SIZE);
    ssize_t size = p->transport->recv(p->transport, p->source.fd, to, room);
    if (size == 0) peer_fail(p, "the other side has hung up");
    if (size < 0 && !is_passing(errno)) peer_fail(p, "%s", strerror(errno));
    if (size <= 0) return;
    p->input.size += (size_t)size;
    p->traffic->received += (size_t)size;
    p->heard_ms = now_ms;
}

static void send_some(struct peer *p, int64_t now_ms) {
    ssize_t size = p->transport->send(p->transport, p->source.fd,
                                      slice_after(buffer_slice(&p->output), p->sent));
    if (size < 0 && !is_passing(errno)) peer_fail(p, "%s", strerror(errno));
    p->sent += (size_t)MAX(size, 0);
    p->traffic->sent += (size_t)MAX(size, 0);
    p->spoke_ms = now_ms;
    p->is_jammed = peer_unsent_bytes(p) > 0;
    if (p->sent < peer_unsent_bytes(p)) return;
    if (p->is_jammed)
        buffer_drop_front(&p->output, p->sent);
    else
        buffer_reset(&p->output, KEPT_BYTES);
    p->sent = 0;
}

void peer_transmit(struct peer *p, int64_t now_ms) {
    if (!peer_is_sound(p)) return;
    if (peer_unsent_bytes(p) && !p->is_jammed) send_some(p, now_ms);
    uint32_t events = (p->is_resting ? 0 : EPOLLIN) | (peer_unsent_bytes(p) ? EPOLLOUT : 0);
    if (events != p->events) watch(p, EPOLL_CTL_MOD, events);
}

bool peer_take_line(struct peer *p, struct slice *line) {
    struct slice input = slice_prefix(peer_input(p), LINE_SIZE_MAX);
    const uint8_t *end = input.size ? memchr(input.data, '\n', input.size) : NULL;
    if (!end && input.size == LINE_SIZE_MAX) peer_reject(p, "it does not speak Redis's protocol");
    if (!end) return false;
    *line = slice_prefix(input, (size_t)(end - input.data));
    p->taken += line->size + 1;
    if (line->size && end[-1] == '\r') line->size--;
    return true;
}

bool peer_take_message(struct peer *p, struct message *m) {
    size_t size = 0;
    enum status st = message_decode(peer_input(p), m, &size);
    if (st == STATUS_DAMAGED) peer_reject(p, "it has sent a malformed message");
    if (st == STATUS_OK) p->taken += size;
    return st == STATUS_OK;
}

void peer_put_command(struct peer *p, const struct slice *argv, size_t argc) {
    resp_put_command(&p->output, argv, argc);
}
