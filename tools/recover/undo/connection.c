#include "tools/recover/undo/connection.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/integer.h"

enum { GREETING_TIMEOUT_S = 10, READ_BYTES = 64 * KIB, LINE_BYTES_MAX = 64 * KIB };

static const char *host_of(const struct endpoint *e) {
    return e->host ? e->host : "127.0.0.1";
}

void endpoint_append_text(struct buffer *out, const struct endpoint *e) {
    if (e->socket)
        buffer_printf(out, "%s", e->socket);
    else
        buffer_printf(out, strchr(host_of(e), ':') ? "[%s]:%s" : "%s:%s", host_of(e), e->port);
}

/* The cause of the last failure of OpenSSL's, or else of the system's. */
static enum status fail(struct error *err, const char *what) {
    unsigned long code = ERR_get_error();
    int system_code = ERR_SYSTEM_ERROR(code) ? ERR_GET_REASON(code) : errno;
    const char *reason = ERR_reason_error_string(code);
    ERR_clear_error();
    if (!reason && system_code == 0) reason = "the server closed the connection";
    if (!reason && (system_code == EAGAIN || system_code == EINPROGRESS)) reason = "no answer";
    return error_set(err, STATUS_IO, "%s: %s", what, reason ? reason : strerror(system_code));
}

/* 0 is for ever. */
static void set_timeout(int fd, time_t seconds) {
    struct timeval timeout = {.tv_sec = seconds};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
}

/* Returns a descriptor, or -1 with errno set. */
static int connect_to(const struct sockaddr *address, socklen_t size) {
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return fd;
    set_timeout(fd, GREETING_TIMEOUT_S);
    if (connect(fd, address, size) == 0) return fd;
    int code = errno;
    close(fd);
    errno = code;
    return -1;
}

static enum status connect_unix(const char *path, int *fd, struct error *err) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return error_from_errno(err, ENAMETOOLONG, "connect");
    memcpy(address.sun_path, path, strlen(path));
    *fd = connect_to((struct sockaddr *)&address, sizeof address);
    return *fd < 0 ? fail(err, "connect") : STATUS_OK;
}

static enum status connect_tcp(const struct endpoint *e, int *fd, struct error *err) {
    struct addrinfo *list;
    int code =
        getaddrinfo(host_of(e), e->port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    if (code) return error_set(err, STATUS_IO, "find the host: %s", gai_strerror(code));
    for (const struct addrinfo *a = list; a && *fd < 0; a = a->ai_next)
        *fd = connect_to(a->ai_addr, a->ai_addrlen);
    enum status st = *fd < 0 ? fail(err, "connect") : STATUS_OK;
    freeaddrinfo(list);
    if (st == STATUS_OK) setsockopt(*fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return st;
}

static enum status load_certificates(SSL_CTX *context, const struct endpoint *e,
                                     struct error *err) {
    const char *key_file = e->key_file ? e->key_file : e->cert_file;
    if (e->ca_file ? !SSL_CTX_load_verify_file(context, e->ca_file)
                   : !SSL_CTX_set_default_verify_paths(context))
        return fail(err, e->ca_file ? e->ca_file : "the system's certificates");
    if (e->cert_file && !SSL_CTX_use_certificate_chain_file(context, e->cert_file))
        return fail(err, e->cert_file);
    if (key_file && !SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM))
        return fail(err, key_file);
    return STATUS_OK;
}

static enum status shake_hands(struct connection *c, const char *name, struct error *err) {
    SSL *ssl = NULL;
    BIO_get_ssl(c->stream, &ssl);
    SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
    bool is_named = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name) ||
                    (SSL_set1_host(ssl, name) && SSL_set_tlsext_host_name(ssl, name));
    errno = 0;
    if (is_named && BIO_do_handshake(c->stream) == 1) return STATUS_OK;
    long verdict = SSL_get_verify_result(ssl);
    if (verdict == X509_V_OK) return fail(err, "TLS");
    if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH)
        return error_set(err, STATUS_IO,
                         "TLS: the server's certificate is not for %s; give its name with --sni",
                         name);
    return error_set(err, STATUS_IO, "TLS: the server's certificate is not trusted: %s",
                     X509_verify_cert_error_string(verdict));
}

static enum status start_tls(struct connection *c, const struct endpoint *e, struct error *err) {
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    enum status st = context ? load_certificates(context, e, err) : fail(err, "TLS");
    BIO *filter = st == STATUS_OK ? BIO_new_ssl(context, true) : NULL;
    SSL_CTX_free(context);
    if (!filter) return st == STATUS_OK ? fail(err, "TLS") : st;
    c->stream = BIO_push(filter, c->stream);
    return shake_hands(c, e->server_name ? e->server_name : host_of(e), err);
}

static enum status greet(struct connection *c, const struct endpoint *e, struct error *err) {
    if (e->password && e->user)
        REQUEST(c, SLICE("AUTH"), slice_of(e->user), slice_of(e->password));
    else if (e->password)
        REQUEST(c, SLICE("AUTH"), slice_of(e->password));
    else
        REQUEST(c, SLICE("PING"));
    struct reply_item reply;
    enum status st = connection_read(c, &reply, err);
    /* PING is sent only to hear an answer in time, so it needs no permission. */
    if (st != STATUS_OK || reply.kind == REPLY_KIND_STATUS || reply_has_code(&reply, "NOPERM "))
        return st;
    return connection_refuse(&reply, err);
}

enum status connection_open(struct connection *c, const struct endpoint *e, struct error *err) {
    signal(SIGPIPE, SIG_IGN);
    int fd = -1;
    enum status st = e->socket ? connect_unix(e->socket, &fd, err) : connect_tcp(e, &fd, err);
    if (st != STATUS_OK) return st;
    c->stream = BIO_new_socket(fd, BIO_CLOSE);
    if (!c->stream) return fail(err, "connect");
    if (e->uses_tls) st = start_tls(c, e, err);
    if (st == STATUS_OK) st = greet(c, e, err);
    set_timeout(fd, 0); /* A big value, a pause or a slow disk may take any time. */
    return st;
}

void connection_close(struct connection *c) {
    BIO_free_all(c->stream);
    buffer_free(&c->out);
    buffer_free(&c->in);
    *c = (struct connection){0};
}

static void add_header(struct connection *c, char kind, size_t number) {
    buffer_append_u8(&c->out, (uint8_t)kind);
    buffer_commit(&c->out, store_uint64(buffer_reserve(&c->out, INTEGER_TEXT_SIZE), number));
    buffer_append(&c->out, SLICE("\r\n"));
}

void connection_begin_request(struct connection *c, size_t count) {
    add_header(c, '*', count);
}

void connection_add_argument(struct connection *c, struct slice argument) {
    add_header(c, '$', argument.size);
    buffer_append(&c->out, argument);
    buffer_append(&c->out, SLICE("\r\n"));
}

void connection_request(struct connection *c, const struct slice *argv, size_t argc) {
    connection_begin_request(c, argc);
    for (size_t i = 0; i < argc; i++) connection_add_argument(c, argv[i]);
}

static enum status send_requests(struct connection *c, struct error *err) {
    for (size_t at = 0, sent = 0; at < c->out.size; at += sent) {
        errno = 0;
        if (!BIO_write_ex(c->stream, c->out.data + at, MIN(c->out.size - at, MIB), &sent))
            return fail(err, "send");
    }
    buffer_reset(&c->out, 4 * MIB);
    return STATUS_OK;
}

static enum status read_line(struct connection *c, struct slice *line, struct error *err) {
    for (;;) {
        struct slice rest = slice_after(buffer_slice(&c->in), c->taken);
        const uint8_t *end = rest.size ? memchr(rest.data, '\n', rest.size) : NULL;
        if (end || rest.size > LINE_BYTES_MAX) {
            *line = end ? slice_prefix(rest, (size_t)(end + 1 - rest.data)) : rest;
            c->taken += line->size;
            return STATUS_OK;
        }
        buffer_drop_front(&c->in, c->taken);
        c->taken = 0;
        size_t got;
        errno = 0;
        if (BIO_read_ex(c->stream, buffer_reserve(&c->in, READ_BYTES), READ_BYTES, &got))
            c->in.size += got;
        else if (errno != EINTR)
            return fail(err, "receive");
    }
}

enum status connection_read(struct connection *c, struct reply_item *item, struct error *err) {
    struct slice line = {0};
    enum status st = c->out.size ? send_requests(c, err) : STATUS_OK;
    if (st == STATUS_OK) st = read_line(c, &line, err);
    if (st != STATUS_OK) return st;
    /* reply_read would want an array's items to be there already. */
    uint64_t count;
    if (line.size > 3 && line.data[0] == '*' &&
        parse_uint64(slice_make(line.data + 1, line.size - 3), &count)) {
        *item = (struct reply_item){.kind = REPLY_KIND_ARRAY, .count = count};
        return STATUS_OK;
    }
    struct cursor in = cursor_over(line);
    if (reply_read(&in, item)) return STATUS_OK;
    return error_set(err, STATUS_IO, "its answer is not a cairn server's");
}

bool reply_has_code(const struct reply_item *reply, const char *code) {
    return reply->kind == REPLY_KIND_ERROR &&
           slice_equal(slice_prefix(reply->text, strlen(code)), slice_of(code));
}

enum status connection_refuse(const struct reply_item *item, struct error *err) {
    if (item->kind != REPLY_KIND_ERROR)
        return error_set(err, STATUS_INVALID, "its answer is not a cairn server's");
    return error_set(err, STATUS_INVALID, "%.*s", SLICE_ARGS(slice_prefix(item->text, 300)));
}

enum status connection_expect(struct connection *c, enum reply_kind kind, struct reply_item *item,
                              struct error *err) {
    enum status st = connection_read(c, item, err);
    return st != STATUS_OK || item->kind == kind ? st : connection_refuse(item, err);
}
