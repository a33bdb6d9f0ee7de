#include "server/core/scrapers.h"

#include <errno.h>

#include "server/core/listeners.h"
#include "server/core/metrics.h"
#include "server/io/http.h"

enum { PATIENCE_MS = 10 * 1000 };

static void close_scraper(struct server *s, struct scraper *c) {
    if (c->number) s->transport->close(s->transport, c->source.fd);
    buffer_free(&c->request);
    buffer_free(&c->response);
    *c = (struct scraper){.source.kind = SOURCE_SCRAPER}; /* This turn may have an event for it. */
}

void scrapers_accept(struct server *s, int listener_fd) {
    int fd = s->transport->accept(s->transport, listener_fd, s->settings, &(union address){0});
    if (fd < 0) {
        if (errno == EMFILE || errno == ENFILE) listeners_set_paused(s, true);
        return;
    }
    struct scraper *oldest = s->scrapers;
    uint64_t last = 0;
    for (struct scraper *c = s->scrapers; c < s->scrapers + SCRAPERS_MAX; c++) {
        if (c->number < oldest->number) oldest = c;
        last = MAX(last, c->number);
    }
    close_scraper(s, oldest);
    *oldest = (struct scraper){
        .source = {SOURCE_SCRAPER, fd}, .number = last + 1, .opened_ms = s->now_ms};
    if (!server_watch(s, EPOLL_CTL_ADD, &oldest->source, EPOLLIN)) close_scraper(s, oldest);
}

static void respond(struct server *s, struct scraper *c, struct http_request request) {
    if (request.status == HTTP_OK && !slice_equal(request.path, SLICE("/metrics")))
        request.status = HTTP_NOT_FOUND;
    struct buffer body = {0};
    if (request.status == HTTP_OK)
        metrics_write(s, &body);
    else
        buffer_printf(&body, "This is cairn's metrics-port. It answers GET /metrics.\n");
    http_respond(&c->response, &request, "text/plain; version=0.0.4; charset=utf-8",
                 buffer_slice(&body));
    buffer_free(&body);
}

/* The next two return whether it is to stay open. */

static bool take_request(struct server *s, struct scraper *c) {
    uint8_t room[HTTP_REQUEST_SIZE_MAX];
    ssize_t size = s->transport->recv(s->transport, c->source.fd, room, sizeof room);
    if (size <= 0) return size < 0 && errno == EAGAIN;
    buffer_append(&c->request, slice_make(room, (size_t)size));
    struct http_request request = http_parse(buffer_slice(&c->request));
    if (request.status == HTTP_INCOMPLETE) return true;
    respond(s, c, request);
    return server_watch(s, EPOLL_CTL_MOD, &c->source, EPOLLOUT);
}

static bool send_response(struct server *s, struct scraper *c) {
    struct slice rest = slice_after(buffer_slice(&c->response), c->sent);
    ssize_t size = s->transport->send(s->transport, c->source.fd, rest);
    if (size < 0) return errno == EAGAIN;
    c->sent += (size_t)size;
    return c->sent < c->response.size;
}

void scraper_serve(struct server *s, struct scraper *c) {
    if (c->number && !(c->response.size ? send_response(s, c) : take_request(s, c)))
        close_scraper(s, c);
}

void scrapers_sweep(struct server *s, int64_t now_ms) {
    for (struct scraper *c = s->scrapers; c < s->scrapers + SCRAPERS_MAX; c++)
        if (c->number && c->opened_ms < now_ms - PATIENCE_MS) close_scraper(s, c);
}
