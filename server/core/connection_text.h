/* A connection as CLIENT LIST and ACL LOG show it. */
#pragma once

#include "server/core/connection.h"

/* The link to a primary is no connection. If it is up, this fills in a stand-in that owns nothing,
 * and is good only for being described and compared. The second tells such a one. */
MUST_USE bool connection_pose_as_primary(const struct server *s, struct connection *c);
bool connection_is_primary(const struct connection *c);

/* Appends one line, with its line feed. */
void connection_describe(const struct server *s, const struct connection *c, struct buffer *out);
/* The address that it connected to. */
struct address_text connection_own_text(const struct server *s, const struct connection *c);
