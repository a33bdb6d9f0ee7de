/* A connection as CLIENT LIST and ACL LOG show it. */
#pragma once

#include "server/core/connection.h"

/* Appends one line, with its line feed. */
void connection_describe(const struct server *s, const struct connection *c, struct buffer *out);
/* The address that it connected to. */
struct address_text connection_own_text(const struct server *s, const struct connection *c);
