#include "tools/crashtest/sim_network.h"

#include <assert.h>
#include <errno.h>

#include "base/alloc.h"

/* Far above the real descriptors, which the server asks to have watched as well. */
enum { LISTENER_FD = 1 << 20, FIRST_SOCKET_FD };

static struct sim_network *network_of(struct transport *t) {
    return CONTAINER_OF(t, struct sim_network, transport);
}

static size_t socket_count(const struct sim_network *n) {
    return ARRAY_COUNT(&n->sockets, struct sim_socket *);
}

static struct sim_socket *socket_at(const struct sim_network *n, size_t index) {
    return ARRAY_ITEMS(&n->sockets, struct sim_socket *)[index];
}

struct sim_socket *sim_network_socket(const struct sim_network *n, int fd) {
    return socket_at(n, (size_t)(fd - FIRST_SOCKET_FD));
}

static struct sim_socket *open_socket(struct transport *t, int fd) {
    struct sim_socket *socket = sim_network_socket(network_of(t), fd);
    assert(socket->is_accepted && !socket->is_closed);
    return socket;
}

static struct sim_socket *first_unaccepted(const struct sim_network *n) {
    for (size_t i = 0; i < socket_count(n); i++)
        if (!socket_at(n, i)->is_accepted) return socket_at(n, i);
    return NULL;
}

static int fail_with(int code) {
    errno = code;
    return -1;
}

/* How many of `size` bytes one call moves. */
static size_t portion(struct sim_network *n, size_t size) {
    return random_one_in(&n->random, 6) ? 1 + random_below(&n->random, size) : size;
}

static enum status sim_listen(struct transport *t, const char *where,
                              const struct server_settings *settings, int *fd, struct error *err) {
    (void)t, (void)where, (void)settings, (void)err;
    *fd = LISTENER_FD;
    return STATUS_OK;
}

static enum status sim_listen_tcp(struct transport *t, const char *host, uint16_t port,
                                  const struct server_settings *settings, int *fd,
                                  struct error *err) {
    (void)port;
    return sim_listen(t, host, settings, fd, err);
}

static union address sim_own_address(struct transport *t, int fd) {
    (void)t, (void)fd;
    return (union address){.v4 = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};
}

static int sim_accept(struct transport *t, int listener, const struct server_settings *settings,
                      union address *peer) {
    (void)settings;
    struct sim_socket *socket = first_unaccepted(network_of(t));
    if (!socket) return fail_with(EAGAIN);
    socket->is_accepted = true;
    *peer = sim_own_address(t, listener);
    return FIRST_SOCKET_FD + socket->number;
}

static ssize_t sim_recv(struct transport *t, int fd, void *to, size_t room) {
    struct sim_socket *socket = open_socket(t, fd);
    if (socket->hangup == SIM_RESET) return fail_with(ECONNRESET);
    if (socket->input.size == 0) return socket->hangup == SIM_HALF_CLOSED ? 0 : fail_with(EAGAIN);
    size_t size = portion(network_of(t), MIN(room, socket->input.size));
    memcpy(to, socket->input.data, size);
    buffer_drop_front(&socket->input, size);
    return (ssize_t)size;
}

static ssize_t sim_send(struct transport *t, int fd, struct slice bytes) {
    struct sim_network *n = network_of(t);
    struct sim_socket *socket = open_socket(t, fd);
    if (socket->hangup == SIM_RESET) return fail_with(EPIPE);
    if (socket->window == 0 || !n->before_send(n->context)) return fail_with(EAGAIN);
    size_t size = portion(n, MIN(bytes.size, socket->window));
    buffer_append(&socket->output, slice_prefix(bytes, size));
    socket->window -= size;
    return (ssize_t)size;
}

static ssize_t sim_writev(struct transport *t, int fd, const struct iovec *pieces, size_t count) {
    struct buffer all = {0};
    for (size_t i = 0; i < count; i++)
        buffer_append(&all, slice_make(pieces[i].iov_base, pieces[i].iov_len));
    ssize_t size = sim_send(t, fd, buffer_slice(&all));
    int code = errno;
    buffer_free(&all);
    return size < 0 ? fail_with(code) : size;
}

static void sim_close(struct transport *t, int fd) {
    if (fd != LISTENER_FD) open_socket(t, fd)->is_closed = true;
}

static int sim_watch(struct transport *t, int operation, int fd, struct epoll_event event) {
    if (operation == EPOLL_CTL_DEL) event = (struct epoll_event){0};
    if (fd == LISTENER_FD) network_of(t)->listener_watch = event;
    if (fd >= FIRST_SOCKET_FD) open_socket(t, fd)->watch = event;
    return 0;
}

static struct epoll_event socket_event(const struct sim_socket *socket) {
    if (socket->is_closed || !socket->watch.data.ptr) return (struct epoll_event){0};
    uint32_t events = (socket->input.size ? EPOLLIN : 0) | (socket->window ? EPOLLOUT : 0) |
                      (socket->hangup != SIM_CONNECTED ? EPOLLIN | EPOLLRDHUP : 0);
    events &= socket->watch.events;
    if (socket->hangup == SIM_RESET) events |= EPOLLHUP | EPOLLERR;
    return (struct epoll_event){events, socket->watch.data};
}

static int gather_events(struct sim_network *n, struct transport_wait wait) {
    int count = 0;
    if (first_unaccepted(n) && n->listener_watch.events & EPOLLIN)
        wait.events[count++] = (struct epoll_event){EPOLLIN, n->listener_watch.data};
    for (size_t i = 0; i < socket_count(n) && count < wait.event_room; i++) {
        struct epoll_event event = socket_event(socket_at(n, i));
        if (!event.events) continue;
        size_t place = random_below(&n->random, (uint64_t)count + 1);
        wait.events[count] = event;
        wait.events[count++] = wait.events[place];
        wait.events[place] = event;
    }
    return count;
}

static int sim_wait(struct transport *t, struct transport_wait wait) {
    struct sim_network *n = network_of(t);
    int64_t wait_us = (int64_t)wait.wait_ms * 1000;
    if (wait.at_most_us) wait_us = MIN(wait_us, wait.at_most_us);
    n->before_wait(n->context, gather_events(n, wait) ? 0 : wait_us);
    return gather_events(n, wait);
}

void sim_network_init(struct sim_network *n, uint64_t seed) {
    *n = (struct sim_network){.transport = {.listen_tcp = sim_listen_tcp,
                                            .listen_unix = sim_listen,
                                            .accept = sim_accept,
                                            .own_address = sim_own_address,
                                            .recv = sim_recv,
                                            .send = sim_send,
                                            .writev = sim_writev,
                                            .close = sim_close,
                                            .watch = sim_watch,
                                            .wait = sim_wait},
                              .random = {seed}};
}

void sim_network_destroy(struct sim_network *n) {
    for (size_t i = 0; i < socket_count(n); i++) {
        buffer_free(&socket_at(n, i)->input);
        buffer_free(&socket_at(n, i)->output);
        mem_free(socket_at(n, i));
    }
    buffer_free(&n->sockets);
}

struct sim_socket *sim_network_connect(struct sim_network *n) {
    struct sim_socket *socket = mem_alloc(sizeof *socket);
    *socket = (struct sim_socket){.number = (int)socket_count(n)};
    *ARRAY_PUSH(&n->sockets, struct sim_socket *) = socket;
    return socket;
}
