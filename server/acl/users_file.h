/* Users in files: the `aclfile`, and the `user` lines of a config file. Both have a line for each,
 *
 *     user NAME RULE...
 *
 * but only a config file has quotes. No message repeats a password or a word that might be one. */
#pragma once

#include "server/acl/users.h"
#include "server/config/config.h"

/* Each adds to `users`, which the caller frees even after a failure. `origin` names the file. */
MUST_USE enum status users_read_aclfile(struct users *users, struct slice text, const char *origin,
                                        const struct rule_context *context, struct error *err);
MUST_USE enum status users_read_config(struct users *users, const struct config *config,
                                       const struct rule_context *context, struct error *err);

void users_write_aclfile(const struct users *users, struct buffer *out);
/* Appends the lines for CONFIG REWRITE, each with a line feed: none if `requirepass` says it all.
 */
void users_write_config(const struct users *users, const struct config *config, struct buffer *out);
