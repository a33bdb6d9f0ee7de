#include "tools/crashtest/real/victim.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/integer.h"

enum { RETRY_US = 2000, SHOWN_OUTPUT_BYTES = 600 };

/* Checks that nothing listens on the port, or for 0 picks such a port, and binds to it without
 * listening, which leaves the server free to. */
static enum status reserve_port(struct victim *v, struct error *err) {
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)v->port),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), yes = 1;
    enum status st = STATUS_OK;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) < 0 ||
        bind(fd, (struct sockaddr *)&address, size) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        st = error_from_errno(err, errno, "port %d of " LOOPBACK, v->port);
    if (v->port_fd >= 0) close(v->port_fd);
    v->port_fd = fd;
    v->port = ntohs(address.sin_port);
    return st;
}

static bool mentions(char *const *command, const char *placeholder) {
    for (; *command; command++)
        if (strstr(*command, placeholder)) return true;
    return false;
}

static const char *flag_value(char *const *command, const char *flag) {
    const char *value = NULL;
    for (; command[0] && command[1]; command++)
        if (strcmp(command[0], flag) == 0) value = command[1];
    return value;
}

static void add_argument(struct victim *v, const char *pattern) {
    struct buffer text = {0};
    while (*pattern) {
        if (strncmp(pattern, "{port}", strlen("{port}")) == 0) {
            buffer_printf(&text, "%d", v->port);
            pattern += strlen("{port}");
        } else if (strncmp(pattern, "{dir}", strlen("{dir}")) == 0) {
            buffer_append(&text, buffer_slice(&v->data_path));
            pattern += strlen("{dir}");
        } else {
            buffer_append_u8(&text, (uint8_t)*pattern++);
        }
    }
    *ARRAY_PUSH(&v->argv, char *) = mem_copy_string(buffer_slice(&text));
    buffer_free(&text);
}

static void add_flag_if_missing(struct victim *v, char *const *command, const char *flag,
                                const char *placeholder, const char *value) {
    if (mentions(command, placeholder) || flag_value(command, flag)) return;
    add_argument(v, flag);
    add_argument(v, value);
}

enum status scratch_create(struct buffer *path, const char *parent, const char *prefix,
                           struct error *err) {
    if (!parent) parent = getenv("TMPDIR");
    buffer_printf(path, "%s/%s-XXXXXX", parent && *parent ? parent : "/tmp", prefix);
    if (mkdtemp((char *)buffer_string(path))) return STATUS_OK;
    enum status st = error_from_errno(err, errno, "create %s", buffer_string(path));
    path->size = 0;
    return st;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

void scratch_remove(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

enum status victim_init(struct victim *v, enum victim_kind kind, char *const *command,
                        struct error *err) {
    *v = VICTIM_NONE;
    bool serves = kind == VICTIM_SERVER;
    const char *given_port =
        !serves || mentions(command, "{port}") ? NULL : flag_value(command, "--port");
    uint64_t port = 0;
    if (given_port && (!parse_uint64(slice_of(given_port), &port) || !port || port > UINT16_MAX))
        return error_set(err, STATUS_INVALID, "the server's --port must be from 1 to 65535");
    v->port = (int)port;
    enum status st = reserve_port(v, err);
    if (st == STATUS_OK) st = scratch_create(&v->scratch_path, NULL, "cairn-crashtest", err);
    if (st != STATUS_OK) return st;
    buffer_printf(&v->output_path, "%s/output", buffer_string(&v->scratch_path));
    buffer_printf(&v->data_path, "%s/data", buffer_string(&v->scratch_path));
    if (mkdir(buffer_string(&v->data_path), 0700) < 0)
        return error_from_errno(err, errno, "create %s", buffer_string(&v->data_path));

    for (char *const *word = command; *word; word++) add_argument(v, *word);
    if (serves) {
        if (!given_port) add_flag_if_missing(v, command, "--bind", "{port}", LOOPBACK);
        add_flag_if_missing(v, command, "--port", "{port}", "{port}");
        add_flag_if_missing(v, command, "--dir", "{dir}", "{dir}");
    }
    *ARRAY_PUSH(&v->argv, char *) = NULL;
    /* Orphans of the server come to this process, which can then wait until they are gone. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return STATUS_OK;
}

bool victim_uses_data_path(struct victim *v) {
    return mentions(ARRAY_ITEMS(&v->argv, char *), buffer_string(&v->data_path));
}

void victim_destroy(struct victim *v) {
    victim_kill(v);
    if (v->port_fd >= 0) close(v->port_fd);
    if (v->scratch_path.size) scratch_remove(buffer_string(&v->scratch_path));
    for (size_t i = 0; i < ARRAY_COUNT(&v->argv, char *); i++)
        mem_free(ARRAY_ITEMS(&v->argv, char *)[i]);
    buffer_free(&v->argv);
    buffer_free(&v->scratch_path);
    buffer_free(&v->data_path);
    buffer_free(&v->output_path);
}

/* When the pipe's other end closes, the kernel sends the signal for I/O to the whole group. That
 * reaches the program's own children, stopped ones too, as the signal for a parent's death does
 * not. */
static void hang_on(int lifeline_fd) {
    fcntl(lifeline_fd, F_SETFD, 0);
    fcntl(lifeline_fd, F_SETOWN, -getpid());
    fcntl(lifeline_fd, F_SETSIG, SIGKILL);
    fcntl(lifeline_fd, F_SETFL, O_ASYNC);
}

static _Noreturn void become_victim(char *const *argv, int stdout_fd, int stderr_fd,
                                    int lifeline_fd) {
    setpgid(0, 0);
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC); /* hiredis does not see to that. */
    hang_on(lifeline_fd);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(stdout_fd, STDOUT_FILENO);
    dup2(stderr_fd, STDERR_FILENO);
    execvp(argv[0], argv);
    perror(argv[0]);
    _exit(127);
}

enum status victim_connect(const struct victim *v, redisContext **out, struct error *err) {
    struct timeval patience = {.tv_sec = VICTIM_PATIENCE_SECONDS};
    *out = redisConnectWithTimeout(LOOPBACK, v->port, patience);
    if (*out && !(*out)->err && redisSetTimeout(*out, patience) == REDIS_OK) return STATUS_OK;
    error_set(err, STATUS_IO, "connect to port %d: %s", v->port, *out ? (*out)->errstr : "failed");
    redisFree(*out);
    *out = NULL;
    return STATUS_IO;
}

enum victim_state victim_state(const struct victim *v, struct error *err) {
    siginfo_t ended = {0};
    if (waitid(P_PID, (id_t)v->pid, &ended, WEXITED | WNOHANG | WNOWAIT) < 0 || !ended.si_pid)
        return VICTIM_RUNS;
    error_set(err, STATUS_IO, "it ended with %s %d",
              ended.si_code == CLD_EXITED ? "status" : "signal", ended.si_status);
    return ended.si_status == 0 ? VICTIM_FINISHED : VICTIM_FAILED;
}

/* STATUS_BUSY if it may yet become ready. */
static enum status probe(const struct victim *v, struct error *err) {
    enum victim_state state = victim_state(v, err);
    if (state == VICTIM_FINISHED)
        error_set(err, STATUS_IO, "%s (it must stay in the foreground)", err->message);
    if (state != VICTIM_RUNS) return STATUS_IO;
    redisContext *connection;
    if (victim_connect(v, &connection, err) != STATUS_OK) return STATUS_BUSY;
    redisReply *reply = redisCommand(connection, "GET crashtest:ready");
    enum status st = STATUS_OK;
    if (!reply)
        st = error_set(err, STATUS_BUSY, "%s", connection->errstr);
    else if (reply->type == REDIS_REPLY_ERROR)
        st = error_set(err, strstr(reply->str, "LOADING") ? STATUS_BUSY : STATUS_IO,
                       "it answers GET with %s", reply->str);
    freeReplyObject(reply);
    redisFree(connection);
    return st;
}

void victim_quote_output(struct victim *v, struct error *err) {
    int output_fd = open(buffer_string(&v->output_path), O_RDONLY | O_CLOEXEC);
    if (output_fd < 0) return;
    char text[SHOWN_OUTPUT_BYTES];
    off_t end = lseek(output_fd, 0, SEEK_END);
    ssize_t size = pread(output_fd, text, sizeof text, MAX(end - (off_t)sizeof text, 0));
    close(output_fd);
    if (size > 0)
        error_set(err, STATUS_IO, "%s. Its last output:\n%.*s", err->message,
                  (int)size - (text[size - 1] == '\n'), text);
}

enum status victim_launch(struct victim *v, int stdout_fd, struct error *err) {
    enum status st = reserve_port(v, err);
    if (st != STATUS_OK) return st;
    const char *path = buffer_string(&v->output_path);
    int output_fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    if (output_fd < 0) return error_from_errno(err, errno, "create %s", path);

    int lifeline[2] = {-1, -1};
    pid_t pid = pipe2(lifeline, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0)
        become_victim(ARRAY_ITEMS(&v->argv, char *), stdout_fd < 0 ? output_fd : stdout_fd,
                      output_fd, lifeline[0]);
    if (pid < 0) st = error_from_errno(err, errno, "fork");
    close(output_fd);
    if (lifeline[0] >= 0) close(lifeline[0]);
    if (pid < 0 && lifeline[1] >= 0) close(lifeline[1]);
    if (st != STATUS_OK) return st;
    v->lifeline_fd = lifeline[1];
    setpgid(pid, pid);
    v->pid = pid;
    return STATUS_OK;
}

enum status victim_await_service(struct victim *v, struct error *err) {
    int64_t deadline_ms = clock_steady_ms(&system_clock) + VICTIM_PATIENCE_SECONDS * 1000;
    enum status st;
    while ((st = probe(v, err)) == STATUS_BUSY && clock_steady_ms(&system_clock) < deadline_ms &&
           usleep(RETRY_US) == 0)
        continue;
    if (st != STATUS_OK) victim_quote_output(v, err);
    return st;
}

enum status victim_start(struct victim *v, struct error *err) {
    enum status st = victim_launch(v, -1, err);
    if (st != STATUS_OK) return st;
    return error_wrap(err, victim_await_service(v, err), "the server did not start");
}

void victim_signal(const struct victim *v, int signal_number) {
    if (v->pid) kill(-v->pid, signal_number);
}

void victim_kill(struct victim *v) {
    if (!v->pid) return;
    victim_signal(v, SIGKILL);
    while (waitpid(-v->pid, NULL, 0) > 0 || errno == EINTR) continue;
    close(v->lifeline_fd);
    v->pid = 0;
}
