#include "tools/crashtest/victim.h"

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

#define LOOPBACK "127.0.0.1"
enum { PATIENCE_SECONDS = 60, RETRY_US = 2000, SHOWN_OUTPUT_BYTES = 600 };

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
            buffer_printf(&text, "%s", buffer_string(&v->scratch_path));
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

enum status victim_init(struct victim *v, char *const *command, struct error *err) {
    *v = (struct victim){.port_fd = -1};
    const char *given_port = mentions(command, "{port}") ? NULL : flag_value(command, "--port");
    uint64_t port = 0;
    if (given_port && (!parse_uint64(slice_of(given_port), &port) || !port || port > UINT16_MAX))
        return error_set(err, STATUS_INVALID, "the server's --port must be from 1 to 65535");
    v->port = (int)port;
    enum status st = reserve_port(v, err);
    if (st != STATUS_OK) return st;

    const char *temporary = getenv("TMPDIR");
    buffer_printf(&v->scratch_path, "%s/cairn-crashtest-XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp((char *)buffer_string(&v->scratch_path))) {
        st = error_from_errno(err, errno, "create %s", buffer_string(&v->scratch_path));
        v->scratch_path.size = 0;
        return st;
    }
    buffer_printf(&v->output_path, "%s/server-output", buffer_string(&v->scratch_path));

    for (char *const *word = command; *word; word++) add_argument(v, *word);
    if (!given_port) add_flag_if_missing(v, command, "--bind", "{port}", LOOPBACK);
    add_flag_if_missing(v, command, "--port", "{port}", "{port}");
    add_flag_if_missing(v, command, "--dir", "{dir}", "{dir}");
    *ARRAY_PUSH(&v->argv, char *) = NULL;
    /* Orphans of the server come to this process, which can then wait until they are gone. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return STATUS_OK;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

void victim_destroy(struct victim *v) {
    victim_kill(v);
    if (v->port_fd >= 0) close(v->port_fd);
    if (v->scratch_path.size)
        nftw(buffer_string(&v->scratch_path), remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    for (size_t i = 0; i < ARRAY_COUNT(&v->argv, char *); i++)
        mem_free(ARRAY_ITEMS(&v->argv, char *)[i]);
    buffer_free(&v->argv);
    buffer_free(&v->scratch_path);
    buffer_free(&v->output_path);
}

static _Noreturn void become_server(char *const *argv, int output_fd) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output_fd, STDOUT_FILENO);
    dup2(output_fd, STDERR_FILENO);
    execvp(argv[0], argv);
    perror(argv[0]);
    _exit(127);
}

enum status victim_connect(const struct victim *v, redisContext **out, struct error *err) {
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    *out = redisConnectWithTimeout(LOOPBACK, v->port, patience);
    if (*out && !(*out)->err && redisSetTimeout(*out, patience) == REDIS_OK) return STATUS_OK;
    error_set(err, STATUS_IO, "connect to port %d: %s", v->port, *out ? (*out)->errstr : "failed");
    redisFree(*out);
    *out = NULL;
    return STATUS_IO;
}

/* STATUS_BUSY if it may yet become ready. */
static enum status probe(const struct victim *v, struct error *err) {
    siginfo_t ended = {0};
    if (waitid(P_PID, (id_t)v->pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid)
        return error_set(err, STATUS_IO, "it ended with %s %d (it must stay in the foreground)",
                         ended.si_code == CLD_EXITED ? "status" : "signal", ended.si_status);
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

static void append_last_output(int output_fd, struct error *err) {
    char text[SHOWN_OUTPUT_BYTES];
    off_t end = lseek(output_fd, 0, SEEK_END);
    ssize_t size = pread(output_fd, text, sizeof text, MAX(end - (off_t)sizeof text, 0));
    if (size > 0)
        error_set(err, STATUS_IO, "%s. Its last output:\n%.*s", err->message,
                  (int)size - (text[size - 1] == '\n'), text);
}

enum status victim_start(struct victim *v, struct error *err) {
    enum status st = reserve_port(v, err);
    if (st != STATUS_OK) return st;
    const char *path = buffer_string(&v->output_path);
    int output_fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    if (output_fd < 0) return error_from_errno(err, errno, "create %s", path);

    pid_t pid = fork();
    if (pid == 0) become_server(ARRAY_ITEMS(&v->argv, char *), output_fd);
    st = pid < 0 ? error_from_errno(err, errno, "fork") : STATUS_OK;
    if (st == STATUS_OK) {
        setpgid(pid, pid);
        v->pid = pid;
        int64_t deadline_ms = clock_steady_ms(&system_clock) + PATIENCE_SECONDS * 1000;
        while ((st = probe(v, err)) == STATUS_BUSY &&
               clock_steady_ms(&system_clock) < deadline_ms && usleep(RETRY_US) == 0)
            continue;
    }
    if (st != STATUS_OK) append_last_output(output_fd, err);
    close(output_fd);
    return error_wrap(err, st, "the server did not start");
}

void victim_kill(struct victim *v) {
    if (!v->pid) return;
    kill(-v->pid, SIGKILL);
    while (waitpid(-v->pid, NULL, 0) > 0 || errno == EINTR) continue;
    v->pid = 0;
}
