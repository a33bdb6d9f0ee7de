/* A socket to another server, and the bytes on their way in and out. The event loop only notes what
 * it is ready for; the owner reads and writes when replication has its turn. After a failure it
 * moves no more bytes, and keeps the reason until the owner closes it. */
#pragma once

#include "server/io/source.h"
#include "server/io/transport.h"
#include "server/replication/message.h"

/* Bytes that all of a server's peers have moved. */
struct traffic {
    uint64_t received, sent;
};

/* All zeros is a closed one. It must outlive the events of the turn in which it is closed. */
struct peer {
    struct source source;
    struct transport *transport; /* NULL once the socket is closed */
    struct traffic *traffic;
    bool is_borrowed; /* The socket is a client connection's, and goes with that. */
    uint32_t events;  /* that are watched for */
    bool is_readable, is_jammed;
    bool is_resting; /* The owner cannot take more input for now. */

    struct buffer input, output;
    size_t taken, sent;
    int64_t heard_ms, spoke_ms;
    char fault[160]; /* empty while all is well */
};

/* `is_borrowed` means that the transport watches `fd` already. */
void peer_open(struct peer *p, struct transport *transport, struct traffic *traffic, int fd,
               bool is_borrowed, int64_t now_ms);
void peer_close(struct peer *p);
/* Keeps the first reason. */
void peer_fail(struct peer *p, const char *format, ...) PRINTF_LIKE(2);

static inline void peer_note_events(struct peer *p, uint32_t events) {
    p->is_readable |= (events & ~(uint32_t)EPOLLOUT) != 0;
    p->is_jammed &= events == EPOLLIN;
}

static inline bool peer_is_sound(const struct peer *p) {
    return p->transport && !p->fault[0];
}

static inline struct slice peer_input(const struct peer *p) {
    return slice_after(buffer_slice(&p->input), p->taken);
}

static inline size_t peer_unsent_bytes(const struct peer *p) {
    return p->output.size - p->sent;
}

/* Reads once, if there may be something. Earlier slices of the input are no good afterwards. */
void peer_receive(struct peer *p, int64_t now_ms);
void peer_transmit(struct peer *p, int64_t now_ms);

/* Each takes the next one off the input, if it is whole. A line comes without its ending. What had
 * arrived before the other side hung up is still given. */
MUST_USE bool peer_take_line(struct peer *p, struct slice *line);
MUST_USE bool peer_take_message(struct peer *p, struct message *m);
/* Fails the peer, and drops its input. */
void peer_reject(struct peer *p, const char *reason);

static inline void peer_put(struct peer *p, const struct message *m) {
    message_encode(m, &p->output);
}

/* Adds a request in Redis's protocol. */
void peer_put_command(struct peer *p, const struct slice *argv, size_t argc);
#define PEER_PUT_COMMAND(p, ...)                                                                   \
    peer_put_command(p, (const struct slice[]){__VA_ARGS__},                                       \
                     sizeof((const struct slice[]){__VA_ARGS__}) / sizeof(struct slice))
