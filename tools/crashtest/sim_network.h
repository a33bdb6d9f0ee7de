/* Sockets in memory for one server, with one listener. Reads and writes come short, and events in
 * any order, as a seed decides. One thread. */
#pragma once

#include "base/random.h"
#include "server/io/transport.h"

enum sim_hangup {
    SIM_CONNECTED,
    SIM_HALF_CLOSED, /* the client sends no more, but still reads */
    SIM_RESET,
};

/* One connection. The client may change the first three fields at any time. */
struct sim_socket {
    struct buffer input; /* on its way to the server */
    size_t window;       /* how many more bytes the client will take */
    enum sim_hangup hangup;

    struct buffer output; /* all that the client has received */
    bool is_accepted, is_closed;
    int number; /* from 0, in the order of connecting */
    struct epoll_event watch;
};

/* Set the first three fields after sim_network_init. */
struct sim_network {
    void *context;
    /* The world's turn, in which clients act and time passes. `wait_us` is 0 if events are ready.
     */
    void (*before_wait)(void *context, int64_t wait_us);
    /* Returns false if the server has crashed, and so sends nothing. */
    bool (*before_send)(void *context);

    struct transport transport;
    struct random random;
    struct buffer sockets; /* of struct sim_socket *, owned */
    struct epoll_event listener_watch;
};

/* The struct must then stay where it is. */
void sim_network_init(struct sim_network *n, uint64_t seed);
void sim_network_destroy(struct sim_network *n);
struct sim_socket *sim_network_socket(const struct sim_network *n, int fd);
/* The socket lives as long as the network. */
struct sim_socket *sim_network_connect(struct sim_network *n);
