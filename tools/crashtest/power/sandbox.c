#include "tools/crashtest/power/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"

static pid_t child;

static void pass_on(int signal_number) {
    kill(child, signal_number);
}

/* A second signal of a kind ends the parent, and so the child, at once. */
static _Noreturn void stand_in_for_child(void) {
    struct sigaction action = {.sa_handler = pass_on, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    int status;
    if (waitpid(child, &status, 0) < 0) _exit(1);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static enum status go_on_in_child(struct error *err) {
    child = fork();
    if (child < 0) return error_from_errno(err, errno, "fork");
    if (child > 0) stand_in_for_child();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return STATUS_OK;
}

static bool write_setting(const char *path, const char *format, ...) PRINTF_LIKE(2);
static bool write_setting(const char *path, const char *format, ...) {
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0) return false;
    va_list arguments;
    va_start(arguments, format);
    bool is_written = vdprintf(fd, format, arguments) > 0;
    va_end(arguments);
    close(fd);
    return is_written;
}

/* The user stays who they are, and gains the right to mount in the namespaces made next. */
static bool enter_user_namespace(void) {
    unsigned user = geteuid(), group = getegid();
    return unshare(CLONE_NEWUSER) == 0 && write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/uid_map", "%u %u 1", user, user) &&
           write_setting("/proc/self/gid_map", "%u %u 1", group, group);
}

static bool enter_namespaces(void) {
    const int kinds = CLONE_NEWNS | CLONE_NEWPID;
    return (unshare(kinds) == 0 || (enter_user_namespace() && unshare(kinds) == 0)) &&
           mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

enum status sandbox_enter(struct error *err) {
    signal(SIGCHLD, SIG_DFL);
    /* Only a process with one thread can enter a user namespace, and the allocator has another. */
    enum status st = go_on_in_child(err);
    if (st != STATUS_OK) return st;
    setsid(); /* Or the terminal's interrupt would arrive twice. */
    if (!enter_namespaces())
        return error_set(err, STATUS_IO,
                         "cannot make a private mount for FUSE: %s. That takes root (in a "
                         "container, --cap-add SYS_ADMIN) or unprivileged user namespaces",
                         strerror(errno));
    /* When the first process of a PID namespace ends, so do all. */
    st = go_on_in_child(err);
    /* Few programs look for themselves in /proc by number, so the others can do without this. */
    if (st == STATUS_OK) mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
    return st;
}
