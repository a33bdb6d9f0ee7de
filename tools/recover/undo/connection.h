/* A blocking connection to a server, over TCP, TLS or a Unix socket. Requests are gathered, and
 * sent together when the first reply is asked for. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "engine/client/reply_reader.h"

/* The texts are borrowed, and NULL where they were not given. */
struct endpoint {
    const char *host, *port, *socket;
    const char *user, *password;
    bool uses_tls;
    const char *ca_file, *cert_file, *key_file, *server_name;
};

/* "127.0.0.1:6379", or the socket's path. */
void endpoint_append_text(struct buffer *out, const struct endpoint *e);

/* All zeros is a closed one. */
struct connection {
    struct bio_st *stream;
    struct buffer out, in;
    size_t taken; /* of `in` */
};

/* Connects and logs in. Close it even if this fails. */
MUST_USE enum status connection_open(struct connection *c, const struct endpoint *e,
                                     struct error *err);
void connection_close(struct connection *c);

/* Exactly `count` arguments must follow. */
void connection_begin_request(struct connection *c, size_t count);
void connection_add_argument(struct connection *c, struct slice argument);
void connection_request(struct connection *c, const struct slice *argv, size_t argc);
#define REQUEST(c, ...)                                                                            \
    connection_request(c, (const struct slice[]){__VA_ARGS__},                                     \
                       sizeof((const struct slice[]){__VA_ARGS__}) / sizeof(struct slice))

/* The next status, error, integer or null, or the header of an array; good until the next call. */
MUST_USE enum status connection_read(struct connection *c, struct reply_item *item,
                                     struct error *err);
/* The same, failing unless it is of that kind. */
MUST_USE enum status connection_expect(struct connection *c, enum reply_kind kind,
                                       struct reply_item *item, struct error *err);
/* Whether it is an error that begins so. */
bool reply_has_code(const struct reply_item *reply, const char *code);
/* Turns a reply that was not expected into a failure, STATUS_INVALID. */
enum status connection_refuse(const struct reply_item *item, struct error *err);
