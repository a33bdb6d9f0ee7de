/* Waits for epoll. Going to sleep and being woken can take longer than a request does, so while
 * events keep coming within `window_us` of the last, the wait begins by asking over and over. */
#pragma once

#include <stdint.h>
#include <sys/epoll.h>

/* Start from all zeros. */
struct poller {
    unsigned eagerness; /* grows with short waits, and falls with long ones */
};

struct poll_request {
    int epoll_fd;
    struct epoll_event *events;
    int event_room;
    int wait_ms;
    int64_t window_us;
};

/* Answers as epoll_wait does. */
int poller_wait(struct poller *p, struct poll_request request);
