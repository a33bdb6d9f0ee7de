#include "tools/crashtest/group_network.h"

#include <assert.h>
#include <errno.h>

#include "base/alloc.h"

/* Far above the real descriptors, which a server asks to have watched as well. */
enum { LISTENER_FD = 1 << 20, FIRST_WIRE_FD };
#define FIRST_ADDRESS 0x0a000001U

#define FOR_EACH_WIRE(w, i, n)                                                                     \
    for (size_t i = 0; (i) < ARRAY_COUNT(&(n)->wires, struct wire *); (i)++)                       \
        for (struct wire * (w) = *slot_at(n, i); (w); (w) = NULL)

static struct wire **slot_at(const struct group_network *n, size_t index) {
    return &ARRAY_ITEMS(&n->wires, struct wire *)[index];
}

static struct machine_port *port_of(struct transport *t) {
    return CONTAINER_OF(t, struct machine_port, transport);
}

static struct wire *wire_of(struct transport *t, int fd) {
    struct wire *w = *slot_at(port_of(t)->network, (size_t)(fd - FIRST_WIRE_FD));
    assert(w && w->is_open && w->machine == port_of(t)->machine);
    return w;
}

static int fail_with(int code) {
    errno = code;
    return -1;
}

/* ---- Bytes on their way ---- */

static bool is_inside(const struct wire *w) {
    return w->machine != OUTSIDE && w->other->machine != OUTSIDE;
}

static bool is_cut(const struct group_network *n, const struct wire *w) {
    return is_inside(w) && n->is_cut[w->machine][w->other->machine];
}

static bool has_cargo(const struct wire *w) {
    return w->flight.size || w->owes_end || w->owes_reset || !w->other->has_arrived;
}

static void schedule(struct group_network *n, struct wire *w) {
    if (w->due_us || !has_cargo(w)) return;
    int64_t most_us = is_inside(w) ? n->delay_us[w->machine][w->other->machine] : 0;
    w->due_us = n->now_us + (int64_t)random_below(&n->random, (uint64_t)most_us + 1);
    w->batch_size = w->flight.size;
}

/* A machine without power answers nothing, not even with a reset. */
static bool can_deliver(const struct group_network *n, const struct wire *w) {
    const struct wire *to = w->other;
    return !is_cut(n, w) && (to->has_arrived || !is_cut(n, to)) &&
           (!is_inside(w) || n->ports[to->machine].is_powered);
}

static void arrive(struct group_network *n, struct wire *w) {
    struct wire *to = w->other;
    if (!to->has_arrived) to->is_open = n->ports[to->machine].is_listening;
    to->owes_reset |= !to->is_open && w->is_open && (w->batch_size || !to->has_arrived);
    to->has_arrived = true;
    if (to->is_open)
        buffer_append(&to->inbox, slice_prefix(buffer_slice(&w->flight), w->batch_size));
    if (w->batch_size) buffer_drop_front(&w->flight, w->batch_size);
    if (w->flight.size == 0) {
        to->is_ended |= w->owes_end;
        to->is_reset |= w->owes_reset;
        w->owes_end = w->owes_reset = false;
    }
    w->due_us = 0;
    schedule(n, w);
    schedule(n, to);
}

static bool is_finished(const struct wire *w) {
    return !w->is_open && !w->other->is_open && (w->has_arrived || !w->other->flight.size) &&
           (w->other->has_arrived || !w->flight.size);
}

static void free_wire(struct wire **slot) {
    if ((*slot)->other) (*slot)->other->other = NULL;
    buffer_free(&(*slot)->flight);
    buffer_free(&(*slot)->inbox);
    mem_free(*slot);
    *slot = NULL;
}

int64_t group_network_deliver(struct group_network *n, int64_t now_us) {
    int64_t next_us = INT64_MAX;
    n->now_us = now_us;
    FOR_EACH_WIRE(w, i, n) {
        if (!w->other || is_finished(w)) {
            free_wire(slot_at(n, i));
        } else if (w->due_us && can_deliver(n, w)) {
            if (w->due_us <= now_us) arrive(n, w);
            if (w->due_us) next_us = MIN(next_us, w->due_us);
            if (w->other->due_us && can_deliver(n, w->other))
                next_us = MIN(next_us, w->other->due_us);
        }
    }
    return next_us;
}

static int add_wire(struct group_network *n, struct wire *w) {
    size_t index = 0, count = ARRAY_COUNT(&n->wires, struct wire *);
    while (index < count && *slot_at(n, index)) index++;
    if (index == count) ARRAY_PUSH(&n->wires, struct wire *);
    *slot_at(n, index) = w;
    return FIRST_WIRE_FD + (int)index;
}

static int connect_machines(struct group_network *n, unsigned from, unsigned to) {
    struct wire *near = mem_alloc(sizeof *near), *far = mem_alloc(sizeof *far);
    *near = (struct wire){far, from, .is_open = true, .is_accepted = true, .has_arrived = true};
    *far = (struct wire){.other = near, .machine = to};
    schedule(n, near);
    add_wire(n, far);
    return add_wire(n, near);
}

struct wire *group_network_connect(struct group_network *n, unsigned machine) {
    return *slot_at(n, (size_t)(connect_machines(n, OUTSIDE, machine) - FIRST_WIRE_FD));
}

void group_network_send(struct group_network *n, struct wire *w, struct slice bytes) {
    buffer_append(&w->flight, bytes);
    schedule(n, w);
}

/* What a machine had not yet sent is lost with its power. */
void group_network_close(struct group_network *n, struct wire *w) {
    bool is_silent = is_inside(w) && !n->ports[w->machine].is_powered;
    w->is_open = false;
    w->owes_end = !is_silent;
    if (is_silent && random_one_in(&n->random, 2)) w->batch_size = 0;
    if (is_silent) w->flight.size = w->batch_size = w->due_us ? w->batch_size : 0;
    schedule(n, w);
}

/* ---- A server's transport ---- */

static enum status listen_on(struct transport *t, const char *where, uint16_t port,
                             const struct server_settings *settings, int *fd, struct error *err) {
    (void)where, (void)port, (void)settings, (void)err;
    port_of(t)->is_listening = true;
    *fd = LISTENER_FD;
    return STATUS_OK;
}

static union address address_of(unsigned machine) {
    return (union address){
        .v4 = {.sin_family = AF_INET, .sin_addr = {htonl(FIRST_ADDRESS + machine)}}};
}

static union address own_address(struct transport *t, int fd) {
    (void)fd;
    return address_of(port_of(t)->machine);
}

static bool awaits_accept(const struct wire *w, unsigned machine) {
    return w->machine == machine && w->is_open && !w->is_accepted;
}

static int accept_one(struct transport *t, int listener, const struct server_settings *settings,
                      union address *peer) {
    (void)listener, (void)settings;
    FOR_EACH_WIRE(w, i, port_of(t)->network) {
        if (!awaits_accept(w, port_of(t)->machine)) continue;
        w->is_accepted = true;
        *peer = address_of(w->other->machine);
        return FIRST_WIRE_FD + (int)i;
    }
    return fail_with(EAGAIN);
}

static int connect_one(struct transport *t, const union address *to, const char *host,
                       const struct server_settings *settings) {
    (void)host, (void)settings;
    unsigned machine = ntohl(to->v4.sin_addr.s_addr) - FIRST_ADDRESS;
    if (machine >= MACHINES_MAX) return fail_with(ENETUNREACH);
    return connect_machines(port_of(t)->network, port_of(t)->machine, machine);
}

/* How many of `size` bytes one call moves. */
static size_t portion(struct group_network *n, size_t size) {
    return random_one_in(&n->random, 20) ? 1 + random_below(&n->random, size) : size;
}

static ssize_t receive(struct transport *t, int fd, void *to, size_t room) {
    struct wire *w = wire_of(t, fd);
    if (w->is_reset) return fail_with(ECONNRESET);
    if (w->inbox.size == 0) return w->is_ended ? 0 : fail_with(EAGAIN);
    size_t size = portion(port_of(t)->network, MIN(room, w->inbox.size));
    memcpy(to, w->inbox.data, size);
    buffer_drop_front(&w->inbox, size);
    return (ssize_t)size;
}

static size_t room_to_send(const struct group_network *n, const struct wire *w) {
    size_t held = w->flight.size + w->other->inbox.size * w->other->is_open;
    return w->other->has_arrived ? n->window - MIN(held, n->window) : 0;
}

static ssize_t transmit(struct transport *t, int fd, struct slice bytes) {
    struct group_network *n = port_of(t)->network;
    struct wire *w = wire_of(t, fd);
    if (w->is_reset) return fail_with(EPIPE);
    if (*port_of(t)->is_dead || room_to_send(n, w) == 0) return fail_with(EAGAIN);
    size_t size = portion(n, MIN(bytes.size, room_to_send(n, w)));
    group_network_send(n, w, slice_prefix(bytes, size));
    return (ssize_t)size;
}

static ssize_t transmit_pieces(struct transport *t, int fd, const struct iovec *pieces,
                               size_t count) {
    (void)count;
    return transmit(t, fd, slice_make(pieces[0].iov_base, pieces[0].iov_len));
}

static void close_one(struct transport *t, int fd) {
    struct machine_port *port = port_of(t);
    if (fd != LISTENER_FD) {
        group_network_close(port->network, wire_of(t, fd));
        return;
    }
    port->is_listening = false;
    port->listener_watch = (struct epoll_event){0};
    FOR_EACH_WIRE(w, i, port->network) {
        if (awaits_accept(w, port->machine)) group_network_close(port->network, w);
    }
}

static int watch(struct transport *t, int operation, int fd, struct epoll_event event) {
    if (operation == EPOLL_CTL_DEL) event = (struct epoll_event){0};
    if (fd == LISTENER_FD) port_of(t)->listener_watch = event;
    if (fd >= FIRST_WIRE_FD) wire_of(t, fd)->watch = event;
    return 0;
}

static uint32_t events_of(const struct group_network *n, const struct wire *w) {
    uint32_t events = (w->inbox.size ? EPOLLIN : 0) | (w->is_ended ? EPOLLIN | EPOLLRDHUP : 0);
    if (w->watch.events & EPOLLOUT && room_to_send(n, w)) events |= EPOLLOUT;
    return (events & w->watch.events) |
           (w->is_reset && w->watch.data.ptr ? EPOLLERR | EPOLLHUP : 0);
}

static int gather_events(struct transport *t, struct transport_wait wait) {
    struct machine_port *port = port_of(t);
    int count = 0;
    bool may_accept = port->listener_watch.events & EPOLLIN;
    FOR_EACH_WIRE(w, i, port->network) {
        if (w->machine != port->machine || !w->is_open || count == wait.event_room) continue;
        if (!w->is_accepted && may_accept)
            wait.events[count++] = (struct epoll_event){EPOLLIN, port->listener_watch.data};
        may_accept &= w->is_accepted;
        uint32_t events = events_of(port->network, w);
        if (events) wait.events[count++] = (struct epoll_event){events, w->watch.data};
    }
    return count;
}

bool group_network_has_events(struct group_network *n, unsigned machine) {
    struct epoll_event event;
    return gather_events(&n->ports[machine].transport,
                         (struct transport_wait){.events = &event, .event_room = 1});
}

void group_network_init(struct group_network *n, uint64_t seed) {
    *n = (struct group_network){.random = {seed}};
    n->window = random_one_in(&n->random, 3) ? 600 : 64 * KIB;
    for (unsigned i = 0; i < MACHINES_MAX; i++)
        n->ports[i] = (struct machine_port){.transport = {.listen_tcp = listen_on,
                                                          .accept = accept_one,
                                                          .own_address = own_address,
                                                          .connect = connect_one,
                                                          .recv = receive,
                                                          .send = transmit,
                                                          .writev = transmit_pieces,
                                                          .close = close_one,
                                                          .watch = watch,
                                                          .wait = gather_events},
                                            .network = n,
                                            .machine = i};
}

void group_network_destroy(struct group_network *n) {
    FOR_EACH_WIRE(w, i, n) free_wire(slot_at(n, i));
    buffer_free(&n->wires);
}
