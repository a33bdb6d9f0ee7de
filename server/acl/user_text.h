/* A user as the rules that would build it again. */
#pragma once

#include "engine/client/reply.h"
#include "server/acl/user.h"

/* Appends the rules, apart by single spaces, as ACL LIST shows them and files hold them. */
void user_append_rules(const struct user *user, struct buffer *out);
/* The same after "user NAME ". */
void user_append_line(const struct user *user, struct buffer *out);
/* ACL GETUSER's reply. */
enum status user_reply(const struct user *user, struct reply *reply);
