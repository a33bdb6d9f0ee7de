/* What --client and --user select, in every tool. */
#pragma once

#include "engine/core/author.h"

/* All zeros selects everything. An author must match one of the clients and one of the users. */
struct author_filter {
    struct buffer clients, users; /* of struct slice, which borrow */
};

/* A client's name, its address, or its address without the port; or the name of another kind of
 * author, such as "expiry". */
void author_filter_add_client(struct author_filter *f, const char *client);
void author_filter_add_user(struct author_filter *f, const char *user);
void author_filter_free(struct author_filter *f);

static inline bool author_filter_is_set(const struct author_filter *f) {
    return f->clients.size > 0 || f->users.size > 0;
}

/* An unknown author passes only a filter that is not set. */
bool author_filter_accepts(const struct author_filter *f, const struct author *author);

/* Its address without the port or brackets. */
struct slice author_host(const struct author *author);
/* False for a Unix socket, whose address ends in ":0". */
bool author_has_port(const struct author *author);
/* Printable: "user=default name=web addr=10.0.0.5:4122" or "expiry". Nothing if it is unknown. */
void author_append_text(struct buffer *out, const struct author *author);
