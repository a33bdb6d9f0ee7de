#include "tests/bench/load/traffic.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "tests/bench/load/tally.h"

enum { INBOX_SIZE = 1 << 16, PATIENCE_MS = 60000, HISTOGRAM_US = 1000000 };

struct peer {
    int fd;
    SSL *tls; /* or NULL */
    bool is_subscriber;
    bool sent_other;
    struct tally tally;
    uint64_t replies_due;
    int64_t sent_us;
    size_t held;
    uint8_t inbox[INBOX_SIZE];
};

struct traffic {
    const struct traffic_plan *plan;
    struct requests *requests, *other;
    int poller;
    SSL_CTX *tls;
    size_t busy_clients;
    int64_t began_us, now_us;
    uint64_t issued, batches, max_us, other_max_us;
    uint32_t batches_by_us[HISTOGRAM_US + 1];
    size_t peer_count;
    struct peer peers[];
};

static enum status peer_send(struct peer *p, struct slice bytes, struct error *err) {
    while (bytes.size) {
        ssize_t sent = p->tls ? SSL_write(p->tls, bytes.data, (int)bytes.size)
                              : send(p->fd, bytes.data, bytes.size, MSG_NOSIGNAL);
        if (sent <= 0) return error_from_errno(err, errno, "send");
        bytes = slice_after(bytes, (size_t)sent);
    }
    return STATUS_OK;
}

static enum status peer_receive(struct peer *p, struct error *err) {
    size_t room = INBOX_SIZE - p->held;
    ssize_t got = p->tls ? SSL_read(p->tls, p->inbox + p->held, (int)room)
                         : read(p->fd, p->inbox + p->held, room);
    if (got <= 0) return error_from_errno(err, got ? errno : ECONNRESET, "receive");
    struct slice rest = slice_make(p->inbox, p->held + (size_t)got);
    enum status st = tally_count(&p->tally, &rest, err);
    memmove(p->inbox, rest.data, rest.size);
    p->held = rest.size;
    return st;
}

static enum status peer_ask(struct peer *p, const char *line, struct error *err) {
    enum status st = peer_send(p, slice_of(line), err);
    while (st == STATUS_OK && !p->tally.replies) st = peer_receive(p, err);
    p->tally = (struct tally){0};
    return st;
}

static bool dial(const struct traffic_plan *plan, int fd) {
    if (plan->socket_path) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        snprintf(address.sun_path, sizeof address.sun_path, "%s", plan->socket_path);
        return connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    }
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)plan->port),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
           connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

/* The greeting also keeps the server's accepting out of the timed part. */
static enum status add_peer(struct traffic *t, struct error *err) {
    struct peer *p = &t->peers[t->peer_count];
    p->fd = socket(t->plan->socket_path ? AF_UNIX : AF_INET, SOCK_STREAM, 0);
    if (p->fd < 0) return error_from_errno(err, errno, "open a socket");
    p->is_subscriber = t->peer_count++ >= t->plan->clients;
    struct epoll_event event = {EPOLLIN, {.ptr = p}};
    if (!dial(t->plan, p->fd) || epoll_ctl(t->poller, EPOLL_CTL_ADD, p->fd, &event) != 0)
        return error_from_errno(err, errno, "connect");
    if (t->tls &&
        (!(p->tls = SSL_new(t->tls)) || !SSL_set_fd(p->tls, p->fd) || SSL_connect(p->tls) != 1))
        return error_set(err, STATUS_IO, "the TLS handshake failed");
    enum status st = peer_ask(p, t->plan->protocol == 3 ? "HELLO 3\r\n" : "PING\r\n", err);
    return st == STATUS_OK && p->is_subscriber ? peer_ask(p, "SUBSCRIBE news\r\n", err) : st;
}

static enum status send_batch(struct traffic *t, struct peer *p, struct error *err) {
    uint64_t count = MIN(t->requests->shape.pipeline, t->plan->requests - t->issued);
    if (!count || (uint64_t)(t->now_us - t->began_us) / 1000 >= t->plan->duration_ms) {
        t->busy_clients--;
        return STATUS_OK;
    }
    p->sent_other =
        t->plan->other_percent && random_below(&t->other->random, 100) < t->plan->other_percent;
    struct requests *kind = p->sent_other ? t->other : t->requests;
    struct slice batch = requests_next(kind, count);
    t->issued += count;
    p->replies_due += count * kind->command_count;
    p->sent_us = clock_steady_us(&system_clock);
    return peer_send(p, batch, err);
}

static enum status serve(struct traffic *t, struct peer *p, struct error *err) {
    enum status st = peer_receive(p, err);
    if (st != STATUS_OK || p->is_subscriber || p->tally.replies < p->replies_due) return st;
    t->now_us = clock_steady_us(&system_clock);
    uint64_t waited_us = (uint64_t)(t->now_us - p->sent_us);
    if (p->sent_other) {
        t->other_max_us = MAX(t->other_max_us, waited_us);
    } else {
        t->batches++;
        t->batches_by_us[MIN(waited_us, HISTOGRAM_US)]++;
        t->max_us = MAX(t->max_us, waited_us);
    }
    return send_batch(t, p, err);
}

static enum status keep_busy(struct traffic *t, struct error *err) {
    enum status st = STATUS_OK;
    t->began_us = t->now_us = clock_steady_us(&system_clock);
    t->busy_clients = t->plan->clients;
    for (size_t i = 0; st == STATUS_OK && i < t->plan->clients; i++)
        st = send_batch(t, &t->peers[i], err);
    while (st == STATUS_OK && t->busy_clients) {
        struct epoll_event ready[256];
        int count = epoll_wait(t->poller, ready, COUNT_OF(ready), PATIENCE_MS);
        if (count == 0 || (count < 0 && errno != EINTR))
            return error_from_errno(err, count ? errno : ETIMEDOUT, "wait for a reply");
        for (int i = 0; st == STATUS_OK && i < count; i++) st = serve(t, ready[i].data.ptr, err);
    }
    return st;
}

static uint64_t quantile_us(const struct traffic *t, uint64_t thousandths) {
    uint64_t us = 0;
    for (uint64_t seen = t->batches_by_us[0]; seen * 1000 < t->batches * thousandths;)
        seen += t->batches_by_us[++us];
    return us;
}

enum status traffic_run(const struct traffic_plan *plan, struct requests *requests,
                        struct requests *other, struct traffic_report *report, struct error *err) {
    int poller = epoll_create1(0);
    if (poller < 0) return error_from_errno(err, errno, "create a poller");
    size_t wanted = plan->clients + plan->subscribers;
    struct traffic *t = mem_zalloc(sizeof *t + wanted * sizeof(struct peer));
    t->plan = plan;
    t->requests = requests;
    t->other = other;
    t->poller = poller;
    t->tls = plan->uses_tls ? SSL_CTX_new(TLS_client_method()) : NULL;

    enum status st = STATUS_OK;
    while (st == STATUS_OK && t->peer_count < wanted) st = add_peer(t, err);
    clock_t cpu_before = clock();
    if (st == STATUS_OK) st = keep_busy(t, err);
    *report =
        (struct traffic_report){.requests = t->issued,
                                .seconds = (double)(t->now_us - t->began_us) / 1e6,
                                .cpu_seconds = (double)(clock() - cpu_before) / CLOCKS_PER_SEC,
                                .p99_us = quantile_us(t, 990),
                                .p999_us = quantile_us(t, 999),
                                .max_us = t->max_us,
                                .other_max_us = t->other_max_us};
    for (size_t i = 0; i < t->peer_count; i++) {
        report->nulls += t->peers[i].tally.nulls;
        SSL_free(t->peers[i].tls);
        close(t->peers[i].fd);
    }
    SSL_CTX_free(t->tls);
    close(poller);
    mem_free(t);
    return st;
}
