/* Preloaded into a server, this makes each sync take SYNC_DELAY_US longer, as on an ordinary SSD or
 * a cloud volume. A server that makes data durable with another call needs that call added here.
 * With SYNC_IN_TURN set, syncs also wait for each other, as on a disk that takes one at a time. */
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static struct timespec delay;
static bool in_turn;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

__attribute__((constructor)) static void read_delay(void) {
    const char *text = getenv("SYNC_DELAY_US");
    long us = text ? strtol(text, NULL, 10) : 0;
    delay = (struct timespec){.tv_sec = us / 1000000, .tv_nsec = us % 1000000 * 1000};
    in_turn = getenv("SYNC_IN_TURN") != NULL;
}

static int call_late(long call, int fd) {
    struct timespec left = delay;
    if (in_turn) pthread_mutex_lock(&turn);
    while (nanosleep(&left, &left) < 0 && errno == EINTR) continue;
    if (in_turn) pthread_mutex_unlock(&turn);
    return (int)syscall(call, fd);
}

int fsync(int fd) {
    return call_late(SYS_fsync, fd);
}

int fdatasync(int fildes) {
    return call_late(SYS_fdatasync, fildes);
}
