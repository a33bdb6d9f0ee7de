#include "server/io/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cli/cli.h"
#include "base/host.h"

/* So that clients never take those that the store, scrapers and MIGRATE need. */
enum { RESERVED_FILES = 64 };

static enum status daemonize(struct process *p, struct error *err) {
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0) return error_from_errno(err, errno, "cannot go into the background");
    if (child > 0) {
        char ready;
        close(ends[1]);
        _exit(read(ends[0], &ready, 1) == 1 ? EXIT_FINE : EXIT_PROBLEM);
    }
    close(ends[0]);
    p->parent_fd = ends[1];
    setsid();
    mem_resume_after_fork();
    return STATUS_OK;
}

enum status process_open(struct process *p, const struct server_settings *settings,
                         struct error *err) {
    *p = (struct process){.is_ours = true, .signal_fd = -1, .parent_fd = -1};
    p->supervised = settings->supervised != SUPERVISED_NO && getenv("NOTIFY_SOCKET");
    host_fill_standard_streams();
    if (settings->daemonize && !p->supervised) {
        enum status st = daemonize(p, err);
        if (st != STATUS_OK) return st;
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* The write fails instead, as on a full disk. */
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    p->signal_fd = signalfd(-1, &stops, SFD_NONBLOCK | SFD_CLOEXEC);
    return p->signal_fd < 0 ? error_from_errno(err, errno, "cannot watch for signals") : STATUS_OK;
}

void process_write_pid_file(struct process *p, const struct config *config,
                            const struct logger *log) {
    if (!p->is_ours || p->tried_pid_file || !config->server.pidfile[0]) return;
    p->tried_pid_file = true;
    char *path = config_resolve_path(config, config->server.pidfile);
    FILE *file = fopen(path, "we");
    if (file) fprintf(file, "%d\n", getpid());
    if (file && fclose(file) == 0) {
        p->pid_path = path;
        return;
    }
    logger_write(log, LEVEL_WARNING, "Cannot write the pidfile %s: %s", path, strerror(errno));
    mem_free(path);
}

static void release_parent(struct process *p, const struct logger *log) {
    int nowhere = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) dup2(nowhere, fd);
    close(nowhere);
    if (write(p->parent_fd, "", 1) != 1)
        logger_write(log, LEVEL_VERBOSE, "The process that started the server has gone");
    close(p->parent_fd);
    p->parent_fd = -1;
}

void process_announce_ready(struct process *p, const struct config *config,
                            const struct logger *log) {
    if (!p->is_ours) return;
    process_write_pid_file(p, config, log);
    if (p->parent_fd >= 0) release_parent(p, log);
    if (config->server.supervised == SUPERVISED_SYSTEMD && !p->supervised)
        logger_write(log, LEVEL_WARNING, "supervised is systemd, but NOTIFY_SOCKET is not set");
    process_notify(p, "STATUS=Ready to accept connections\nREADY=1");
}

void process_notify(const struct process *p, const char *state) {
    if (p->supervised) sd_notify(0, state);
}

/* `parent_fd` stays open, so that the parent outlasts the message that says what went wrong. */
void process_close(struct process *p) {
    if (p->pid_path) unlink(p->pid_path);
    mem_free(p->pid_path);
    if (p->is_ours && p->signal_fd >= 0) close(p->signal_fd);
}

int process_take_signal(const struct process *p) {
    struct signalfd_siginfo info;
    if (!p->is_ours || read(p->signal_fd, &info, sizeof info) != sizeof info) return 0;
    return (int)info.ssi_signo;
}

int64_t process_make_room_for_clients(const struct process *p, int64_t wanted) {
    if (!p->is_ours) return wanted;
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = MAX(files.rlim_cur, MIN((rlim_t)wanted + RESERVED_FILES, files.rlim_max));
    if (setrlimit(RLIMIT_NOFILE, &files) != 0) getrlimit(RLIMIT_NOFILE, &files);
    return MIN(wanted, (int64_t)files.rlim_cur - RESERVED_FILES);
}

size_t process_resident_bytes(void) {
    size_t pages = 0;
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file) return mem_stats().resident;
    if (fscanf(file, "%*u %zu", &pages) != 1) pages = 0;
    fclose(file);
    return pages * (size_t)sysconf(_SC_PAGESIZE);
}
