/* As much of HTTP/1 as serving one page takes. No I/O here, and the parser takes any bytes. */
#pragma once

#include "base/buffer.h"

enum { HTTP_REQUEST_SIZE_MAX = 8 * KIB };

enum http_status {
    HTTP_INCOMPLETE = 0,
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_NOT_FOUND = 404,
    HTTP_BAD_METHOD = 405,
    HTTP_TOO_LARGE = 431,
};

struct http_request {
    enum http_status status;
    bool is_head;
    struct slice path; /* without any query; only with HTTP_OK */
};

/* Judges all that a connection has sent. The headers are skipped. More input does not change an
 * outcome other than HTTP_INCOMPLETE, which HTTP_REQUEST_SIZE_MAX bytes never get. */
struct http_request http_parse(struct slice input);
/* Appends the only response of a connection. */
void http_respond(struct buffer *out, const struct http_request *request, const char *type,
                  struct slice body);
