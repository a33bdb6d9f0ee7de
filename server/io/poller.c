#include "server/io/poller.h"

#include <poll.h>
#include <sched.h>

#include "base/clock.h"
#include "base/slice.h"

/* A long wait costs more than a short one gains, so it polls only if most waits are short. */
enum { EAGER = 8, MOST_EAGERNESS = 16, LONG_WAIT_COST = 3 };
enum { WAKE_UP_US = 10 };

static int wait_for(int epoll_fd, const struct transport_wait *request, int wait_ms) {
    return epoll_wait(epoll_fd, request->events, request->event_room, wait_ms);
}

/* epoll_wait counts in milliseconds. A wait that is shorter than a wake-up is only a look. */
static int wait_briefly(int epoll_fd, const struct transport_wait *request) {
    struct timespec limit = {.tv_nsec = MIN(request->at_most_us, 999999) * 1000};
    if (request->at_most_us > WAKE_UP_US)
        ppoll(&(struct pollfd){.fd = epoll_fd, .events = POLLIN}, 1, &limit, NULL);
    return wait_for(epoll_fd, request, 0);
}

int poller_wait(struct poller *p, int epoll_fd, struct transport_wait request) {
    if (request.wait_ms == 0) return wait_for(epoll_fd, &request, 0);
    if (request.at_most_us) return wait_briefly(epoll_fd, &request);
    int64_t deadline_us = clock_steady_us(&system_clock) + request.busy_poll_us;
    int count = 0;
    while (p->eagerness >= EAGER && (count = wait_for(epoll_fd, &request, 0)) == 0 &&
           clock_steady_us(&system_clock) < deadline_us)
        sched_yield(); /* The client, or the thread that syncs, may be waiting for this core. */
    if (count == 0) count = wait_for(epoll_fd, &request, request.wait_ms);

    if (clock_steady_us(&system_clock) < deadline_us)
        p->eagerness = MIN(p->eagerness + 1, (unsigned)MOST_EAGERNESS);
    else
        p->eagerness -= MIN(p->eagerness, (unsigned)LONG_WAIT_COST);
    return count;
}
