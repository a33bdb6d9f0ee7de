#include "tools/crashtest/real/failover/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"

enum {
    FIRST_SOURCE = INADDR_LOOPBACK + 10,
    READ_BYTES = 16 * KIB,
    TURN_MS = 20, /* how soon a healed link moves again */
    SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC,
};

/* One end of a relayed connection. */
struct end {
    int fd;
    unsigned place;
    struct buffer unsent; /* what the other end has sent to this one */
};

struct relay {
    struct end ends[2];
};

struct network {
    struct proxy {
        int fd, public_port, real_port;
    } proxies[PLACE_COUNT];
    _Atomic uint32_t unreachable[PLACE_COUNT]; /* from each place */
    atomic_bool has_met_stranger, is_stopping;
    bool is_started;
    pthread_t thread;
    struct buffer relays, polled; /* the thread's */
};

static struct sockaddr_in address_of(uint32_t host, int port) {
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr = {htonl(host)}};
}

struct source_address network_source_address(unsigned place) {
    struct source_address source;
    struct in_addr address = {htonl(FIRST_SOURCE + place)};
    inet_ntop(AF_INET, &address, source.text, sizeof source.text);
    return source;
}

static void send_without_delay(int fd) {
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static int connect_from(uint32_t source, int port, int flags) {
    struct sockaddr_in from = address_of(source, 0), to = address_of(INADDR_LOOPBACK, port);
    int fd = socket(AF_INET, SOCK_STREAM | flags, 0);
    if (fd < 0) return -1;
    send_without_delay(fd);
    setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&from, sizeof from) == 0 &&
        (connect(fd, (struct sockaddr *)&to, sizeof to) == 0 || errno == EINPROGRESS))
        return fd;
    close(fd);
    return -1;
}

int network_dial(const struct network *n, unsigned place, int public_port) {
    for (unsigned i = 0; i < PLACE_COUNT; i++)
        if (n->proxies[i].fd >= 0 && n->proxies[i].public_port == public_port)
            return connect_from(FIRST_SOURCE + place, public_port, SOCK_CLOEXEC);
    return -1;
}

/* ---- Cuts ---- */

void network_cut_one_way(struct network *n, uint32_t senders, uint32_t receivers) {
    for (unsigned place = 0; place < PLACE_COUNT; place++)
        if (senders >> place & 1) n->unreachable[place] |= receivers;
}

void network_cut(struct network *n, uint32_t these, uint32_t those) {
    network_cut_one_way(n, these, those);
    network_cut_one_way(n, those, these);
}

void network_heal(struct network *n) {
    for (unsigned place = 0; place < PLACE_COUNT; place++) n->unreachable[place] = 0;
}

static bool reaches(const struct network *n, unsigned sender, unsigned receiver) {
    return !(n->unreachable[sender] >> receiver & 1);
}

bool network_has_met_stranger(const struct network *n) {
    return n->has_met_stranger;
}

/* ---- Relaying ---- */

static void admit(struct network *n, unsigned callee) {
    struct sockaddr_in from = {0};
    socklen_t size = sizeof from;
    int fd = accept4(n->proxies[callee].fd, (struct sockaddr *)&from, &size, SOCKET_FLAGS);
    if (fd < 0) return;
    unsigned caller = ntohl(from.sin_addr.s_addr) - FIRST_SOURCE;
    int onward_fd = -1;
    if (caller >= PLACE_COUNT)
        n->has_met_stranger = true;
    else if (reaches(n, caller, callee) && reaches(n, callee, caller))
        onward_fd = connect_from(INADDR_LOOPBACK, n->proxies[callee].real_port, SOCKET_FLAGS);
    if (onward_fd < 0) {
        close(fd);
        return;
    }
    send_without_delay(fd);
    *ARRAY_PUSH(&n->relays, struct relay) =
        (struct relay){{{.fd = fd, .place = caller}, {.fd = onward_fd, .place = callee}}};
}

static void close_relay(struct relay *r) {
    for (size_t i = 0; i < COUNT_OF(r->ends); i++) {
        close(r->ends[i].fd);
        buffer_free(&r->ends[i].unsent);
    }
}

static bool may_read(const struct network *n, const struct end *from, const struct end *to) {
    return !to->unsent.size && reaches(n, from->place, to->place);
}

/* Returns false once `from` has hung up. If `to` has, the other direction will find that. */
static bool pass_on(const struct network *n, struct end *from, struct end *to, bool is_ready) {
    if (is_ready && may_read(n, from, to)) {
        ssize_t size = recv(from->fd, buffer_reserve(&to->unsent, READ_BYTES), READ_BYTES, 0);
        if (size <= 0) return size < 0 && errno == EAGAIN;
        to->unsent.size = (size_t)size;
    }
    if (!to->unsent.size) return true;
    ssize_t sent = send(to->fd, to->unsent.data, to->unsent.size, MSG_NOSIGNAL);
    if (sent >= 0 || errno != EAGAIN)
        buffer_drop_front(&to->unsent, sent >= 0 ? (size_t)sent : to->unsent.size);
    return true;
}

static void watch(struct network *n, const struct end *own, const struct end *other) {
    short events =
        (short)((may_read(n, own, other) ? POLLIN : 0) | (own->unsent.size ? POLLOUT : 0));
    *ARRAY_PUSH(&n->polled, struct pollfd) =
        (struct pollfd){.fd = events ? own->fd : -1, .events = events};
}

static void take_turn(struct network *n) {
    struct relay *relays = ARRAY_ITEMS(&n->relays, struct relay);
    size_t count = ARRAY_COUNT(&n->relays, struct relay), kept = 0;
    n->polled.size = 0;
    for (size_t i = 0; i < count; i++) {
        watch(n, &relays[i].ends[0], &relays[i].ends[1]);
        watch(n, &relays[i].ends[1], &relays[i].ends[0]);
    }
    for (unsigned place = 0; place < PLACE_COUNT; place++)
        *ARRAY_PUSH(&n->polled, struct pollfd) =
            (struct pollfd){.fd = n->proxies[place].fd, .events = POLLIN};
    struct pollfd *polled = ARRAY_ITEMS(&n->polled, struct pollfd);
    if (poll(polled, ARRAY_COUNT(&n->polled, struct pollfd), TURN_MS) <= 0) return;

    for (size_t i = 0; i < count; i++, polled += 2) {
        struct end *ends = relays[i].ends;
        if (pass_on(n, &ends[0], &ends[1], polled[0].revents) &&
            pass_on(n, &ends[1], &ends[0], polled[1].revents))
            relays[kept++] = relays[i];
        else
            close_relay(&relays[i]);
    }
    n->relays.size = kept * sizeof *relays;
    for (unsigned place = 0; place < PLACE_COUNT; place++)
        if (polled[place].revents) admit(n, place);
}

static void *relay_until_stopped(void *context) {
    struct network *n = context;
    while (!n->is_stopping) take_turn(n);
    return NULL;
}

/* ---- Lifetime ---- */

struct network *network_new(void) {
    struct network *n = mem_zalloc(sizeof *n);
    for (unsigned place = 0; place < PLACE_COUNT; place++) n->proxies[place].fd = -1;
    return n;
}

enum status network_add(struct network *n, unsigned place, int *public_port, struct error *err) {
    struct proxy *p = &n->proxies[place];
    struct sockaddr_in address = address_of(INADDR_LOOPBACK, 0);
    socklen_t size = sizeof address;
    p->fd = socket(AF_INET, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (p->fd < 0 || bind(p->fd, (struct sockaddr *)&address, size) < 0 ||
        listen(p->fd, SOMAXCONN) < 0 || getsockname(p->fd, (struct sockaddr *)&address, &size) < 0)
        return error_from_errno(err, errno, "listen on " LOOPBACK);
    *public_port = p->public_port = ntohs(address.sin_port);
    return STATUS_OK;
}

void network_route(struct network *n, unsigned place, int real_port) {
    n->proxies[place].real_port = real_port;
}

void network_start(struct network *n) {
    if (pthread_create(&n->thread, NULL, relay_until_stopped, n)) mem_fail("cannot start a thread");
    n->is_started = true;
}

void network_free(struct network *n) {
    n->is_stopping = true;
    if (n->is_started) pthread_join(n->thread, NULL);
    for (size_t i = 0; i < ARRAY_COUNT(&n->relays, struct relay); i++)
        close_relay(&ARRAY_ITEMS(&n->relays, struct relay)[i]);
    for (unsigned place = 0; place < PLACE_COUNT; place++)
        if (n->proxies[place].fd >= 0) close(n->proxies[place].fd);
    buffer_free(&n->relays);
    buffer_free(&n->polled);
    mem_free(n);
}
