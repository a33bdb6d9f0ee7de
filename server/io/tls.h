/* TLS on the system's sockets. sockets.c hands over the calls for a socket that has a session, so
 * its owner sees an ordinary level-triggered socket that carries the plain text.
 *
 * The steps of a handshake run on a worker, since one takes as long as a thousand requests. Until
 * it has ended the owner gets no event, and reading or writing gives EAGAIN. All else is for the
 * thread of the event loop. */
#pragma once

#include "server/config/config.h"
#include "server/io/transport.h"

struct tls;
struct tls_session;

struct tls_outcome {
    void *owner;              /* the `data.ptr` that the socket is watched with */
    bool has_failed;          /* The owner's next read then fails too. */
    const char *reason;       /* for that, unless the socket just broke or closed; or NULL */
    struct slice common_name; /* of the peer's verified certificate; NULL data without one */
};

/* Hears of the end of each handshake, in the middle of a wait. It must close no socket. */
struct tls_observer {
    void *context;
    void (*handshake_ended)(void *context, const struct tls_outcome *outcome);
};

struct tls *tls_new(int epoll_fd);
void tls_free(struct tls *t); /* After its sockets are closed. */
void tls_observe(struct tls *t, struct tls_observer observer);
/* Reads the certificates anew, for the handshakes from now on. A failure changes nothing. */
MUST_USE enum status tls_configure(struct tls *t, const struct config *config, struct error *err);

/* Each gives a session to a socket that is not watched yet. Call tls_configure first. */
void tls_accept(struct tls *t, int fd);
void tls_connect(struct tls *t, int fd, const char *host);
/* As tls_connect, for a socket that is not the transport's. The caller owns and drives it. */
struct ssl_st *tls_new_client(const struct tls *t, int fd, const char *host);

/* The rest is for sockets.c, and as in transport.h. */

struct tls_session *tls_find(const struct tls *t, int fd); /* or NULL */
ssize_t tls_recv(struct tls_session *s, void *to, size_t room);
/* After a short write, the next must begin with the bytes that were left. */
ssize_t tls_writev(struct tls_session *s, const struct iovec *pieces, size_t count);
int tls_watch(struct tls_session *s, int operation, struct epoll_event event);
void tls_close(struct tls_session *s);
/* Whether there is input that epoll cannot know of, so that a wait must not sleep. */
bool tls_holds_input(const struct tls *t);
/* Takes the handshakes' own events out of epoll's, and adds those for such input. Returns the new
 * count. */
int tls_amend_events(struct tls *t, struct epoll_event *events, int count, int room);
