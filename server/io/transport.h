/* The seam for sockets. The event loop reaches the network only through this, so it can be run on a
 * simulated one. One thread at a time.
 *
 * A socket is known by a number, and never blocks. The functions that are named after system calls
 * answer as those do, errno included. Events are epoll's, and level-triggered. */
#pragma once

#include <sys/epoll.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "server/config/settings.h"
#include "server/io/address.h"

struct transport_wait {
    struct epoll_event *events;
    int event_room;
    int wait_ms;
    int64_t busy_poll_us; /* how long it may look for events before it sleeps */
    int64_t at_most_us;   /* a finer limit on the wait, or 0 */
};

struct transport {
    struct tls *tls; /* see tls.h; NULL on a simulated network */

    /* `host` is one word of `bind`. STATUS_NOT_FOUND: the machine has no such address. */
    enum status (*listen_tcp)(struct transport *, const char *host, uint16_t port,
                              const struct server_settings *, int *fd, struct error *err);
    /* Replaces a socket at `path` that nothing listens on, but no other file. */
    enum status (*listen_unix)(struct transport *, const char *path, const struct server_settings *,
                               int *fd, struct error *err);
    int (*accept)(struct transport *, int listener, const struct server_settings *,
                  union address *peer);
    union address (*own_address)(struct transport *, int fd);
    /* May block, and any thread may call it. Successive attempts take a name's addresses in turn.
     */
    enum status (*resolve)(const struct endpoint *name, unsigned attempt, union address *,
                           struct error *err);
    /* Begins to connect to another server, known as `host`. Sends give EAGAIN until it is done. */
    int (*connect)(struct transport *, const union address *, const char *host,
                   const struct server_settings *);

    ssize_t (*recv)(struct transport *, int fd, void *to, size_t room);
    ssize_t (*send)(struct transport *, int fd, struct slice bytes);
    /* As send, for up to IOV_MAX pieces. */
    ssize_t (*writev)(struct transport *, int fd, const struct iovec *pieces, size_t count);
    void (*close)(struct transport *, int fd); /* and stops watching it */

    /* As epoll_ctl. `fd` may also be one of the process's own, such as store_wake_fd. */
    int (*watch)(struct transport *, int operation, int fd, struct epoll_event event);
    /* As epoll_wait. */
    int (*wait)(struct transport *, struct transport_wait);
};
