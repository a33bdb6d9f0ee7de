/* A command's row in the shapes that COMMAND INFO and COMMAND DOCS give it. */
#pragma once

#include "engine/call/command.h"
#include "engine/call/reply.h"

/* One array. */
void describe_info(const struct command *c, struct reply *r);
/* A name and a map. */
void describe_docs(const struct command *c, struct reply *r);
/* The array of arguments in that map. */
void describe_syntax(const char *syntax, struct reply *r);

/* `category` is an ACL category without its @, such as "read". */
bool describe_in_category(const struct command *c, struct slice category);
/* Whether the positions of its keys depend on other arguments. */
bool describe_keys_move(const struct command *c);
