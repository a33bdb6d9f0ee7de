/* TCP in memory among several machines. Bytes are delayed, and a link can be cut in one direction,
 * which holds them until it is mended. Machine i has the address 10.0.0.(i+1). One thread. */
#pragma once

#include "base/random.h"
#include "server/io/transport.h"

enum {
    MACHINES_MAX = GROUP_SIZE_MAX,
    OUTSIDE = MACHINES_MAX /* where clients are, never cut off */
};

/* One end of a connection. */
struct wire {
    struct wire *other;
    unsigned machine;
    bool is_open;     /* Its owner has not closed it. */
    bool is_accepted; /* or is the end that connected */
    bool has_arrived; /* The listening machine has seen the connection. */
    bool is_ended, is_reset;
    bool owes_end, owes_reset; /* to the other end, behind what is in flight */
    struct buffer flight;      /* on its way to the other end */
    size_t batch_size;         /* of that, which arrives at `due_us` */
    int64_t due_us;            /* 0 if nothing is on its way */
    struct buffer inbox;
    struct epoll_event watch;
};

struct machine_port {
    struct transport transport;
    struct group_network *network;
    unsigned machine;
    const bool *is_dead; /* From then on, nothing more leaves the machine. */
    bool is_powered, is_listening;
    struct epoll_event listener_watch;
};

/* `is_cut` and `delay_us` may be changed at any time. */
struct group_network {
    bool is_cut[MACHINES_MAX][MACHINES_MAX];
    int64_t delay_us[MACHINES_MAX][MACHINES_MAX]; /* at most */
    size_t window;
    int64_t now_us;
    struct random random;
    struct machine_port ports[MACHINES_MAX];
    struct buffer wires; /* of struct wire *, by descriptor; NULL where one is free */
};

/* The struct must then stay where it is. */
void group_network_init(struct group_network *n, uint64_t seed);
void group_network_destroy(struct group_network *n);
/* Delivers what is due. Returns when more will be, or INT64_MAX. */
int64_t group_network_deliver(struct group_network *n, int64_t now_us);
bool group_network_has_events(struct group_network *n, unsigned machine);

/* For clients. Their bytes take no time. */
struct wire *group_network_connect(struct group_network *n, unsigned machine);
void group_network_send(struct group_network *n, struct wire *w, struct slice bytes);
void group_network_close(struct group_network *n, struct wire *w);
