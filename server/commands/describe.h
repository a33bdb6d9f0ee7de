/* A command's row in the shapes that COMMAND INFO and COMMAND DOCS give it. */
#pragma once

#include "engine/call/command.h"
#include "engine/client/reply.h"

/* One array. */
void describe_info(const struct command *c, struct reply *r);
/* A name and a map. */
void describe_docs(const struct command *c, struct reply *r);
/* The array of arguments in that map. */
void describe_syntax(const char *syntax, struct reply *r);

/* The set of words for an enum key_access. */
void describe_key_access(unsigned access, struct reply *r);
