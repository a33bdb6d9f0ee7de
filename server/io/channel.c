#include "server/io/channel.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "base/alloc.h"
#include "server/io/tls.h"
#include "server/io/tls_context.h"

enum { READ_SIZE = 16 * KIB, LONGEST_LINE = 64 * KIB, MOST_ADDRESSES = 4 };

static bool await(struct channel *c, short events) {
    struct pollfd wanted = {.fd = c->fd, .events = events};
    int count;
    do count = poll(&wanted, 1, c->timeout_ms);
    while (count < 0 && errno == EINTR);
    c->has_timed_out = count == 0;
    return count > 0;
}

/* For a call of OpenSSL that has just failed with `result`: whether to repeat it. */
static bool await_tls(struct channel *c, int result) {
    int reason = SSL_get_error(c->ssl, result);
    return (reason == SSL_ERROR_WANT_READ && await(c, POLLIN)) ||
           (reason == SSL_ERROR_WANT_WRITE && await(c, POLLOUT));
}

/* Returns 0 or an errno. */
static int connect_to(struct channel *c, const union address *address) {
    if (c->fd >= 0) close(c->fd);
    c->fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (c->fd < 0) return errno;
    setsockopt(c->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(c->fd, &address->any, sizeof *address) != 0 && errno != EINPROGRESS) return errno;
    if (!await(c, POLLOUT)) return ETIMEDOUT;
    int code = 0;
    getsockopt(c->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    return code;
}

/* A name such as localhost may have an address on which the target does not listen. */
static enum status connect_by_name(struct channel *c, const struct transport *resolver,
                                   struct error *err) {
    union address first = {0};
    int code = 0;
    for (unsigned attempt = 0; attempt < MOST_ADDRESSES && code != ETIMEDOUT; attempt++) {
        union address address = {0};
        enum status st = resolver->resolve(&c->target, attempt, &address, err);
        if (st != STATUS_OK) return st;
        if (slice_equal(slice_make(&address, sizeof address), slice_make(&first, sizeof first)))
            break;
        if (attempt == 0) first = address;
        if ((code = connect_to(c, &address)) == 0) return STATUS_OK;
    }
    return error_set(err, code == ECONNREFUSED ? STATUS_IO : STATUS_NOT_FOUND, "%s",
                     strerror(code));
}

static enum status shake_hands(struct channel *c, const struct tls *tls, struct error *err) {
    c->ssl = tls_new_client(tls, c->fd, c->target.host);
    for (int result; (result = SSL_connect(c->ssl)) != 1;) {
        if (await_tls(c, result)) continue;
        const char *reason = tls_take_reason();
        return error_set(err, STATUS_INVALID, "TLS: %s", reason ? reason : "no answer");
    }
    return STATUS_OK;
}

enum status channel_open(const struct transport *transport, const struct config *config,
                         const struct endpoint *target, int timeout_ms, struct channel **out,
                         struct error *err) {
    struct channel *c = mem_alloc(sizeof *c);
    *c = (struct channel){.target = *target, .fd = -1, .timeout_ms = timeout_ms};
    enum status st = connect_by_name(c, transport, err);
    if (st == STATUS_OK && config->server.tls.for_migrate) st = shake_hands(c, transport->tls, err);
    if (st != STATUS_OK) channel_close(c);
    *out = st == STATUS_OK ? c : NULL;
    return st;
}

void channel_close(struct channel *c) {
    if (!c) return;
    if (c->ssl) {
        SSL_shutdown(c->ssl);
        tls_take_reason(); /* or the next session on this thread would get the blame */
        SSL_free(c->ssl);
    }
    if (c->fd >= 0) close(c->fd);
    buffer_free(&c->input);
    mem_free(c);
}

/* The next two move at least one byte, or give 0. */

static size_t write_some(struct channel *c, struct slice bytes) {
    for (;;) {
        if (c->ssl) {
            size_t size;
            if (SSL_write_ex(c->ssl, bytes.data, bytes.size, &size)) return size;
            if (!await_tls(c, 0)) return 0;
        } else {
            ssize_t size = send(c->fd, bytes.data, bytes.size, MSG_NOSIGNAL);
            if (size >= 0) return (size_t)size;
            if (errno != EAGAIN || !await(c, POLLOUT)) return 0;
        }
    }
}

static size_t read_some(struct channel *c, uint8_t *to, size_t room) {
    for (;;) {
        if (c->ssl) {
            size_t size;
            if (SSL_read_ex(c->ssl, to, room, &size)) return size;
            if (!await_tls(c, 0)) return 0;
        } else {
            ssize_t size = recv(c->fd, to, room, 0);
            if (size >= 0) return (size_t)size;
            if (errno != EAGAIN || !await(c, POLLIN)) return 0;
        }
    }
}

bool channel_write(struct channel *c, struct slice bytes) {
    for (size_t size; bytes.size; bytes = slice_after(bytes, size))
        if ((size = write_some(c, bytes)) == 0) return false;
    return true;
}

bool channel_read_line(struct channel *c, struct slice *line) {
    for (;;) {
        struct slice rest = slice_after(buffer_slice(&c->input), c->taken);
        const uint8_t *end = rest.size ? memmem(rest.data, rest.size, "\r\n", 2) : NULL;
        if (end) {
            *line = slice_prefix(rest, (size_t)(end - rest.data));
            c->taken += line->size + 2;
            return true;
        }
        if (rest.size > LONGEST_LINE) return false;
        buffer_drop_front(&c->input, c->taken);
        c->taken = 0;
        uint8_t room[READ_SIZE];
        size_t size = read_some(c, room, sizeof room);
        if (size == 0) return false;
        buffer_append(&c->input, slice_make(room, size));
    }
}

static struct channel *take_at(struct channel_cache *cache, size_t index) {
    struct channel *c = cache->channels[index];
    for (cache->count--; index < cache->count; index++)
        cache->channels[index] = cache->channels[index + 1];
    return c;
}

struct channel *channel_cache_take(struct channel_cache *cache, const struct endpoint *target) {
    for (size_t i = 0; i < cache->count; i++)
        if (endpoint_equal(&cache->channels[i]->target, target)) return take_at(cache, i);
    return NULL;
}

void channel_cache_put(struct channel_cache *cache, struct channel *c, int64_t now_ms) {
    if (cache->count == CHANNELS_MAX) channel_close(take_at(cache, 0));
    c->used_ms = now_ms;
    cache->channels[cache->count++] = c;
}

void channel_cache_sweep(struct channel_cache *cache, int64_t now_ms) {
    while (cache->count && cache->channels[0]->used_ms < now_ms - CHANNEL_IDLE_MS)
        channel_close(take_at(cache, 0));
}
