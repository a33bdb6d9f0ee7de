/* Preloaded, this holds up the system calls of servers and tools at random, as a busy machine does.
 * A test that counts on the usual order of events then fails. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/random.h"

/* One call in `one_in` waits for up to `most_us`, until `most_waits` of them have. */
struct habit {
    uint32_t one_in, most_us, most_waits;
};

/* Frequent calls are those that each request makes. */
enum frequency { RARE, FREQUENT, FREQUENCIES };

/* Each process draws one. */
static const struct habit tempers[][FREQUENCIES] = {
    {[RARE] = {2, 30000, UINT32_MAX}, [FREQUENT] = {200, 2000, UINT32_MAX}},
    {[RARE] = {2, 3000, UINT32_MAX}, [FREQUENT] = {15, 3000, UINT32_MAX}},
    {[FREQUENT] = {25, 300000, 8}},
    {{0}},
};

static const char *const programs[] = {"cairn-server", "cairn-recover", "cairn-aof", "redis-server",
                                       "valkey-server"};

static const struct habit *temper;
static _Atomic uint64_t draws;
static _Atomic uint32_t waits[FREQUENCIES];

__attribute__((constructor)) static void draw_temper(void) {
    uint64_t seed;
    if (getentropy(&seed, sizeof seed) < 0) _exit(1);
    draws = seed;
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (strcmp(program_invocation_short_name, programs[i]) == 0)
            temper = tempers[seed % COUNT_OF(tempers)];
}

static void hesitate(enum frequency frequency) {
    if (!temper) return;
    const struct habit *habit = &temper[frequency];
    struct random r = {draws++};
    if (!random_one_in(&r, habit->one_in) || waits[frequency]++ >= habit->most_waits) return;
    struct timespec left = {.tv_nsec = (long)random_below(&r, habit->most_us) * 1000};
    int saved = errno;
    while (nanosleep(&left, &left) < 0 && errno == EINTR) continue;
    errno = saved;
}

#define LATE(frequency, call, ...) (hesitate(frequency), syscall(call, __VA_ARGS__))

int listen(int fd, int n) {
    return (int)LATE(RARE, SYS_listen, fd, n);
}

int fsync(int fd) {
    return (int)LATE(RARE, SYS_fsync, fd);
}

int renameat(int oldfd, const char *old, int newfd, const char *new) {
    return (int)LATE(RARE, SYS_renameat2, oldfd, old, newfd, new, 0);
}

int unlinkat(int fd, const char *name, int flag) {
    return (int)LATE(RARE, SYS_unlinkat, fd, name, flag);
}

int fdatasync(int fildes) {
    return (int)LATE(FREQUENT, SYS_fdatasync, fildes);
}

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout) {
    return (int)LATE(FREQUENT, SYS_epoll_pwait, epfd, events, maxevents, timeout, NULL, 0L);
}

ssize_t read(int fd, void *buf, size_t nbytes) {
    return LATE(FREQUENT, SYS_read, fd, buf, nbytes);
}

ssize_t write(int fd, const void *buf, size_t n) {
    return LATE(FREQUENT, SYS_write, fd, buf, n);
}

ssize_t recv(int fd, void *buf, size_t n, int flags) {
    return LATE(FREQUENT, SYS_recvfrom, fd, buf, n, flags, NULL, NULL);
}

ssize_t send(int fd, const void *buf, size_t n, int flags) {
    return LATE(FREQUENT, SYS_sendto, fd, buf, n, flags, NULL, 0L);
}
