#include "server/io/http.h"

/* Takes what comes before `end`, and that byte. Without one it takes nothing. */
static bool take_until(struct slice *text, char end, struct slice *part) {
    const uint8_t *found = text->size ? memchr(text->data, end, text->size) : NULL;
    if (!found) return false;
    *part = slice_prefix(*text, (size_t)(found - text->data));
    *text = slice_after(*text, part->size + 1);
    return true;
}

static bool take_line(struct slice *text, struct slice *line) {
    if (!take_until(text, '\n', line)) return false;
    if (line->size && line->data[line->size - 1] == '\r') line->size--;
    return true;
}

static struct http_request parse_first_line(struct slice line) {
    struct slice method, target;
    if (!take_until(&line, ' ', &method) || !take_until(&line, ' ', &target) ||
        !(slice_equal(line, SLICE("HTTP/1.1")) || slice_equal(line, SLICE("HTTP/1.0"))))
        return (struct http_request){.status = HTTP_BAD_REQUEST};
    bool is_head = slice_equal(method, SLICE("HEAD"));
    if (!is_head && !slice_equal(method, SLICE("GET")))
        return (struct http_request){.status = HTTP_BAD_METHOD};
    struct slice path = target;
    take_until(&target, '?', &path);
    return (struct http_request){HTTP_OK, is_head, path};
}

struct http_request http_parse(struct slice input) {
    struct slice rest = slice_prefix(input, HTTP_REQUEST_SIZE_MAX), line;
    if (take_line(&rest, &line)) {
        struct http_request request = parse_first_line(line);
        if (request.status == HTTP_BAD_REQUEST) return request;
        while (take_line(&rest, &line))
            if (line.size == 0) return request;
    }
    return (struct http_request){.status = input.size < HTTP_REQUEST_SIZE_MAX ? HTTP_INCOMPLETE
                                                                              : HTTP_TOO_LARGE};
}

static const char *reason_for(enum http_status status) {
    switch (status) {
    case HTTP_OK: return "OK";
    case HTTP_NOT_FOUND: return "Not Found";
    case HTTP_BAD_METHOD: return "Method Not Allowed";
    case HTTP_TOO_LARGE: return "Request Header Fields Too Large";
    default: return "Bad Request";
    }
}

void http_respond(struct buffer *out, const struct http_request *request, const char *type,
                  struct slice body) {
    buffer_printf(out,
                  "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
                  "Allow: GET, HEAD\r\nConnection: close\r\n\r\n",
                  (int)request->status, reason_for(request->status), type, body.size);
    if (!request->is_head) buffer_append(out, body);
}
