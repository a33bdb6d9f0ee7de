#include "tools/crashtest/power/mount.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/worker.h"
#include "tools/crashtest/power/file_system.h"
#include "tools/crashtest/power/fuse.h"

#define DEVICE "/dev/fuse"
enum { LONGEST_SLEEP_US = 2000 }; /* before a new plan, or the end, is noticed */

struct mount {
    struct file_system fs;
    const char *path; /* NULL until it is mounted */
    struct fuse_session *session;
    struct worker *worker;
    atomic_bool is_closing;
};

static enum status open_device(int *fd, struct error *err) {
    *fd = open(DEVICE, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (*fd >= 0) return STATUS_OK;
    return error_set(err, STATUS_IO, "FUSE is needed, and " DEVICE " does not open: %s. %s",
                     strerror(errno),
                     errno == EACCES ? "Run as root, or let this user read and write it"
                                     : "Run 'modprobe fuse', or give a container --device " DEVICE);
}

enum status mount_check_fuse(struct error *err) {
    int fd;
    enum status st = open_device(&fd, err);
    if (st == STATUS_OK) close(fd);
    return st;
}

static bool await_request(const struct mount *m, int64_t until_us) {
    int64_t sleep_us = MIN(until_us - clock_steady_us(&system_clock), LONGEST_SLEEP_US);
    struct pollfd device = {.fd = fuse_session_fd(m->session), .events = POLLIN};
    return ppoll(&device, 1, &(struct timespec){.tv_nsec = MAX(sleep_us, 0) * 1000}, NULL) > 0;
}

static void serve(void *context) {
    struct mount *m = context;
    struct drive *drive = m->fs.drive;
    struct fuse_buf request = {0};
    for (int64_t next_us = NEVER; !m->is_closing;) {
        bool has_request =
            await_request(m, next_us) && fuse_session_receive_buf(m->session, &request) > 0;
        pthread_mutex_lock(&drive->lock);
        if (has_request) fuse_session_process_buf(m->session, &request);
        int64_t sync_us = file_system_finish_syncs(&m->fs), tick_us = drive_tick(drive);
        next_us = MIN(sync_us, tick_us);
        pthread_mutex_unlock(&drive->lock);
    }
    free(request.mem);
}

/* libfuse would mount and unmount through fusermount3, which cannot work in a user namespace. */
static enum status attach(struct mount *m, const char *path, struct error *err) {
    int fd;
    enum status st = open_device(&fd, err);
    if (st != STATUS_OK) return st;
    char text[128];
    snprintf(text, sizeof text, "/dev/fd/%d", fd);
    m->session = file_system_new_session(&m->fs);
    if (!m->session || fuse_session_mount(m->session, text) != 0) {
        close(fd);
        return error_set(err, STATUS_IO, "libfuse does not start");
    }
    snprintf(text, sizeof text, "fd=%d,rootmode=%o,user_id=%u,group_id=%u", fd, S_IFDIR, geteuid(),
             getegid());
    if (mount("cairn-crashtest", path, "fuse", MS_NOSUID | MS_NODEV, text) < 0)
        return error_from_errno(err, errno, "FUSE is needed, and cannot be mounted on %s", path);
    m->path = path;
    return STATUS_OK;
}

enum status mount_open(struct drive *drive, const char *path, struct mount **out,
                       struct error *err) {
    struct mount *m = mem_zalloc(sizeof *m);
    m->fs.drive = drive;
    enum status st = attach(m, path, err);
    if (st == STATUS_OK) {
        m->worker = worker_start(&thread_scheduler, "fuse", (struct job){0});
        worker_submit(m->worker, serve, m);
    } else {
        mount_close(m);
    }
    *out = st == STATUS_OK ? m : NULL;
    return st;
}

void mount_close(struct mount *m) {
    if (!m) return;
    m->is_closing = true;
    worker_stop(m->worker);
    file_system_destroy(&m->fs);
    if (m->session) fuse_session_destroy(m->session); /* It closes the device. */
    if (m->path) umount2(m->path, MNT_DETACH);
    mem_free(m);
}
