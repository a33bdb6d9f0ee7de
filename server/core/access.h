/* Keeps connections in step with the server's users: who each is, and what a change of rules does
 * to those that are open. The engine checks each request (engine/dispatch/permission.h). */
#pragma once

#include "server/core/connection.h"

/* Once the commands are registered: applies `rename-command`, and reads the users. */
MUST_USE enum status access_open(struct server *s, struct error *err);
void access_close(struct server *s);

struct rule_context access_rule_context(const struct server *s);
/* Whether a new connection is served without AUTH. */
bool access_is_open(const struct server *s);

/* Makes a connection the default user's, as a new one is. */
void access_greet(const struct server *s, struct connection *c);
void access_log_in(struct connection *c, const struct user *user);
/* Counts a failure to log in, and adds it to ACL LOG. */
void access_note_failure(struct server *s, const struct connection *c, enum denial_reason reason,
                         struct slice object, struct slice username);
/* The engine's listener for a request that it has denied. */
void access_note_denied(void *context, const struct denied_request *denied);

/* These close the connections that have lost their user, or a channel that they subscribe to. */

/* Takes `user` over, in place of any with its name. */
void access_put_user(struct server *s, struct user *user);
/* Not the default user. Returns whether there was one. */
bool access_delete_user(struct server *s, struct slice name);
/* Makes `requirepass` the default user's only password. */
void access_adopt_requirepass(struct server *s);
/* Replaces all users with those of the `aclfile`, or changes nothing. */
MUST_USE enum status access_load_file(struct server *s, struct error *err);

MUST_USE enum status access_save_file(const struct server *s, struct error *err);
