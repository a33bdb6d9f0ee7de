#include "base/file_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/link.h"

struct file_lock {
    struct link link;
    int fd; /* -1 in a child */
};

static struct link held = {&held, &held};
static pthread_mutex_t held_mutex = PTHREAD_MUTEX_INITIALIZER;

static void enter(void) {
    pthread_mutex_lock(&held_mutex);
}

static void leave(void) {
    pthread_mutex_unlock(&held_mutex);
}

/* Closing a copy of the descriptor leaves the parent's lock alone. */
static void let_go_in_child(void) {
    while (!link_alone(&held)) {
        struct file_lock *lock = (struct file_lock *)held.next;
        close(lock->fd);
        lock->fd = -1;
        link_remove(&lock->link);
    }
    leave();
}

__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(enter, leave, let_go_in_child);
}

int file_lock_take(int folder_fd, const char *name, int flags, struct file_lock **out) {
    struct file_lock *lock = mem_alloc(sizeof *lock);
    enter();
    lock->fd = openat(folder_fd, name, flags | O_CLOEXEC, 0600);
    int code = lock->fd < 0 || flock(lock->fd, LOCK_EX | LOCK_NB) < 0 ? errno : 0;
    if (!code) link_before(&held, &lock->link);
    if (code && lock->fd >= 0) close(lock->fd);
    leave();
    if (code) mem_free(lock);
    *out = code ? NULL : lock;
    return code;
}

void file_lock_release(struct file_lock *lock) {
    if (!lock) return;
    enter();
    link_remove(&lock->link);
    if (lock->fd >= 0) {
        flock(lock->fd, LOCK_UN); /* A child that has only just been made may still have a copy. */
        close(lock->fd);
    }
    leave();
    mem_free(lock);
}
