#include "server/io/tls.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/link.h"
#include "base/worker.h"
#include "server/io/tls_context.h"

enum {
    RECORD_SIZE = SSL3_RT_MAX_PLAIN_LENGTH,
    MOST_WRITTEN_BYTES = 256 * KIB, /* Other clients wait while they are encrypted. */
    HANDSHAKE_MARK = 1, /* in the low bit of an event's data, whose rest is the socket */
};

struct tls {
    int epoll_fd;
    SSL_CTX *contexts[TLS_SIDES];
    struct tls_observer observer;
    struct worker *worker;
    struct buffer sessions; /* of struct tls_session *, by socket */
    size_t handshake_count;
    struct link holding; /* sessions with input that the socket will not announce */
};

/* While `is_shaking_hands`, the socket is watched for one event at a time. That event starts a job,
 * which has the session to itself until it asks for the next. */
struct tls_session {
    struct tls *tls;
    SSL *ssl;
    int fd;
    struct epoll_event watched; /* as the owner has asked */
    bool is_shaking_hands;
    atomic_bool needs_step; /* A job's last word, and so it also orders memory. */
    uint64_t step_ticket;
    int failure; /* an errno, for good */
    const char *reason;
    struct link holding;
};

struct tls *tls_new(int epoll_fd) {
    struct tls *t = mem_alloc(sizeof *t);
    *t = (struct tls){.epoll_fd = epoll_fd};
    link_init(&t->holding);
    return t;
}

static void free_contexts(SSL_CTX *const contexts[TLS_SIDES]) {
    for (size_t i = 0; i < TLS_SIDES; i++) SSL_CTX_free(contexts[i]);
}

void tls_free(struct tls *t) {
    worker_stop(t->worker);
    free_contexts(t->contexts);
    buffer_free(&t->sessions);
    mem_free(t);
}

void tls_observe(struct tls *t, struct tls_observer observer) {
    t->observer = observer;
}

enum status tls_configure(struct tls *t, const struct config *config, struct error *err) {
    SSL_CTX *made[TLS_SIDES] = {0};
    enum status st = tls_context_make(config, TLS_ACCEPTING, &made[TLS_ACCEPTING], err);
    if (st == STATUS_OK) st = tls_context_make(config, TLS_CONNECTING, &made[TLS_CONNECTING], err);
    free_contexts(st == STATUS_OK ? t->contexts : made); /* Sessions keep theirs alive. */
    if (st == STATUS_OK) memcpy(t->contexts, made, sizeof made);
    return st;
}

/* ---- Sessions ---- */

struct tls_session *tls_find(const struct tls *t, int fd) {
    if ((size_t)fd >= ARRAY_COUNT(&t->sessions, struct tls_session *)) return NULL;
    return ARRAY_ITEMS(&t->sessions, struct tls_session *)[fd];
}

static SSL *new_ssl(const struct tls *t, int fd, enum tls_side side) {
    SSL *ssl = SSL_new(t->contexts[side]);
    if (!ssl || !SSL_set_fd(ssl, fd)) mem_fail("OpenSSL cannot make a session");
    return ssl;
}

SSL *tls_new_client(const struct tls *t, int fd, const char *host) {
    SSL *ssl = new_ssl(t, fd, TLS_CONNECTING);
    SSL_set_connect_state(ssl);
    bool is_address = strchr(host, ':') || inet_addr(host) != INADDR_NONE;
    if (!is_address) SSL_set_tlsext_host_name(ssl, host);
    return ssl;
}

static void add_session(struct tls *t, int fd, SSL *ssl) {
    struct tls_session *s = mem_alloc(sizeof *s);
    *s = (struct tls_session){
        .tls = t, .ssl = ssl, .fd = fd, .is_shaking_hands = true, .needs_step = true};
    link_init(&s->holding);
    while (ARRAY_COUNT(&t->sessions, struct tls_session *) <= (size_t)fd)
        *ARRAY_PUSH(&t->sessions, struct tls_session *) = NULL;
    ARRAY_ITEMS(&t->sessions, struct tls_session *)[fd] = s;
    t->handshake_count++;
    if (!t->worker) t->worker = worker_start(&thread_scheduler, "cairn-tls", (struct job){0});
}

void tls_accept(struct tls *t, int fd) {
    SSL *ssl = new_ssl(t, fd, TLS_ACCEPTING);
    SSL_set_accept_state(ssl);
    add_session(t, fd, ssl);
}

void tls_connect(struct tls *t, int fd, const char *host) {
    add_session(t, fd, tls_new_client(t, fd, host));
}

static void destroy_session(void *session) {
    struct tls_session *s = session;
    SSL_free(s->ssl);
    close(s->fd);
    mem_free(s);
}

void tls_close(struct tls_session *s) {
    struct tls *t = s->tls;
    ARRAY_ITEMS(&t->sessions, struct tls_session *)[s->fd] = NULL;
    link_remove(&s->holding);
    t->handshake_count -= s->is_shaking_hands;
    /* Only a step that is under way delays this, or refused clients could use up all files. */
    if (worker_finished(t->worker) < s->step_ticket) {
        epoll_ctl(t->epoll_fd, EPOLL_CTL_DEL, s->fd, NULL);
        worker_submit(t->worker, destroy_session, s);
        return;
    }
    if (!s->is_shaking_hands && !s->failure && SSL_shutdown(s->ssl) < 0) tls_take_reason();
    destroy_session(s);
}

/* For a call of OpenSSL that has just given `result`. Returns the event that it waits for, or 0 if
 * the input has ended or the session has failed. */
static uint32_t diagnose(struct tls_session *s, int result) {
    int code = errno;
    switch (SSL_get_error(s->ssl, result)) {
    case SSL_ERROR_WANT_READ: return EPOLLIN;
    case SSL_ERROR_WANT_WRITE: return EPOLLOUT;
    case SSL_ERROR_ZERO_RETURN: break;
    case SSL_ERROR_SYSCALL: s->failure = code && code != EAGAIN ? code : ECONNRESET; break;
    default: s->failure = EPROTO; break;
    }
    s->reason = tls_take_reason();
    return 0;
}

/* ---- The handshake ---- */

static int await_step(int epoll_fd, int operation, int fd, uint32_t events) {
    struct epoll_event event = {.events = events | EPOLLONESHOT,
                                .data.u64 = (uint64_t)fd << 1 | HANDSHAKE_MARK};
    return epoll_ctl(epoll_fd, operation, fd, &event);
}

static void step_job(void *session) {
    struct tls_session *s = session;
    int epoll_fd = s->tls->epoll_fd, fd = s->fd;
    int result = SSL_do_handshake(s->ssl);
    uint32_t awaited = result == 1 ? 0 : diagnose(s, result);
    if (result != 1 && !awaited && !s->failure) s->failure = ECONNRESET;
    s->needs_step = awaited != 0;
    await_step(epoll_fd, EPOLL_CTL_MOD, fd, awaited ? awaited : EPOLLIN | EPOLLOUT);
}

static void note_holding(struct tls_session *s, bool holds_input) {
    link_remove(&s->holding);
    if (holds_input) link_before(&s->tls->holding, &s->holding);
}

/* Free `*text` with OPENSSL_free. */
static struct slice common_name(const SSL *ssl, uint8_t **text) {
    const X509 *certificate = SSL_get0_peer_certificate(ssl);
    const X509_NAME *subject = certificate ? X509_get_subject_name(certificate) : NULL;
    int at = subject ? X509_NAME_get_index_by_NID(subject, NID_commonName, -1) : -1;
    if (at < 0) return (struct slice){0};
    int size =
        ASN1_STRING_to_UTF8(text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
    tls_take_reason();
    return size < 0 ? (struct slice){0} : slice_make(*text, (size_t)size);
}

static void end_handshake(struct tls_session *s) {
    struct tls *t = s->tls;
    worker_wait(t->worker, s->step_ticket); /* It has only to return from asking for this event. */
    s->is_shaking_hands = false;
    t->handshake_count--;
    epoll_ctl(t->epoll_fd, EPOLL_CTL_MOD, s->fd, &s->watched);
    note_holding(s, true); /* Requests may have come with its last message. */

    uint8_t *name = NULL;
    struct tls_outcome outcome = {.owner = s->watched.data.ptr,
                                  .has_failed = s->failure != 0,
                                  .reason = s->failure == EPROTO ? s->reason : NULL};
    if (!s->failure) outcome.common_name = common_name(s->ssl, &name);
    t->observer.handshake_ended(t->observer.context, &outcome);
    OPENSSL_free(name);
}

int tls_watch(struct tls_session *s, int operation, struct epoll_event event) {
    s->watched = operation == EPOLL_CTL_DEL ? (struct epoll_event){.data = s->watched.data} : event;
    if (!s->is_shaking_hands) return epoll_ctl(s->tls->epoll_fd, operation, s->fd, &event);
    if (operation != EPOLL_CTL_ADD) return 0;
    return await_step(s->tls->epoll_fd, operation, s->fd,
                      SSL_is_server(s->ssl) ? EPOLLIN : EPOLLOUT);
}

/* ---- Events ---- */

bool tls_holds_input(const struct tls *t) {
    for (const struct link *at = t->holding.next; at != &t->holding; at = at->next)
        if (CONTAINER_OF(at, struct tls_session, holding)->watched.events & EPOLLIN) return true;
    return false;
}

static int take_handshake_events(struct tls *t, struct epoll_event *events, int count) {
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (!(events[i].data.u64 & HANDSHAKE_MARK)) {
            events[kept++] = events[i];
            continue;
        }
        struct tls_session *s = tls_find(t, (int)(events[i].data.u64 >> 1));
        if (s->needs_step)
            s->step_ticket = worker_submit(t->worker, step_job, s);
        else
            end_handshake(s);
    }
    return kept;
}

int tls_amend_events(struct tls *t, struct epoll_event *events, int count, int room) {
    if (t->handshake_count) count = take_handshake_events(t, events, count);
    for (struct link *at = t->holding.next; at != &t->holding && count < room; at = at->next) {
        const struct tls_session *s = CONTAINER_OF(at, struct tls_session, holding);
        if (s->watched.events & EPOLLIN)
            events[count++] = (struct epoll_event){.events = EPOLLIN, .data = s->watched.data};
    }
    return count;
}

/* ---- Reading and writing ---- */

static ssize_t fail_with(int code) {
    errno = code;
    return -1;
}

ssize_t tls_recv(struct tls_session *s, void *to, size_t room) {
    if (s->is_shaking_hands) return fail_with(EAGAIN);
    size_t size = 0;
    while (!s->failure) {
        size_t got;
        int result = SSL_read_ex(s->ssl, (uint8_t *)to + size, room - size, &got);
        if (result != 1) {
            bool has_ended = !diagnose(s, result);
            note_holding(s, has_ended && size); /* The next read tells of that. */
            if (size || (has_ended && !s->failure)) return (ssize_t)size;
            return fail_with(has_ended ? s->failure : EAGAIN);
        }
        size += got;
        bool holds_input = SSL_has_pending(s->ssl);
        /* Behind a full record the socket is likely to have more. */
        if (size < room && (holds_input || got == RECORD_SIZE)) continue;
        note_holding(s, holds_input);
        return (ssize_t)size;
    }
    note_holding(s, false);
    return fail_with(s->failure);
}

/* The next record's worth from `skipped` bytes into the first piece, copied only if it is in
 * several. */
static struct slice next_record(const struct iovec *pieces, size_t count, size_t skipped,
                                uint8_t room[RECORD_SIZE]) {
    size_t size = 0;
    for (size_t i = 0; i < count && size < RECORD_SIZE; i++, skipped = 0) {
        struct slice piece =
            slice_after(slice_make(pieces[i].iov_base, pieces[i].iov_len), skipped);
        piece = slice_prefix(piece, RECORD_SIZE - size);
        if (count == 1 || piece.size == RECORD_SIZE) return piece;
        slice_copy(room + size, piece);
        size += piece.size;
    }
    return slice_make(room, size);
}

ssize_t tls_writev(struct tls_session *s, const struct iovec *pieces, size_t count) {
    if (s->is_shaking_hands) return fail_with(EAGAIN);
    uint8_t room[RECORD_SIZE];
    size_t size = 0, skipped = 0;
    while (!s->failure && count && size < MOST_WRITTEN_BYTES) {
        struct slice record = next_record(pieces, count, skipped, room);
        size_t written;
        int result = SSL_write_ex(s->ssl, record.data, record.size, &written);
        if (result != 1) {
            if (!diagnose(s, result) && !s->failure) s->failure = EPIPE;
            break;
        }
        size += written;
        for (skipped += written; count && skipped >= pieces->iov_len; pieces++, count--)
            skipped -= pieces->iov_len;
    }
    return size || !count ? (ssize_t)size : fail_with(s->failure ? s->failure : EAGAIN);
}
