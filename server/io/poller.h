/* Waits for epoll. Going to sleep and being woken can take longer than a request does, so while
 * events keep coming within `busy_poll_us` of the last, the wait begins by asking over and over. */
#pragma once

#include "server/io/transport.h"

/* Start from all zeros. */
struct poller {
    unsigned eagerness; /* grows with short waits, and falls with long ones */
};

/* Answers as epoll_wait does. */
int poller_wait(struct poller *p, int epoll_fd, struct transport_wait request);
