/* An engine's commands, by name and by opcode. */
#pragma once

#include "engine/call/command.h"

/* `families` ends with NULL. Tools that only need names may make one without an engine. */
struct registry *registry_new(const struct command_family *const *families);
void registry_free(struct registry *r);
/* Copies the rows. Their names must be new. */
void registry_add(struct registry *r, const struct command_family *family);

/* Requests must use `name` for it from now on, or with an empty one cannot call it at all. Returns
 * false, changing nothing, if another command has that name. */
MUST_USE bool registry_rename(struct registry *r, const struct command *command, struct slice name);

/* In any letter case. These return NULL if there is none. */
const struct command *registry_find(const struct registry *r, struct slice name);
/* By a name such as "get" or "config|get". */
const struct command *registry_find_full(const struct registry *r, struct slice full_name);
/* The same, whatever has been renamed. It is slow. */
const struct command *registry_find_original(const struct registry *r, struct slice full_name);
const struct command *registry_find_subcommand(const struct command *container, struct slice name);
const struct command *registry_by_opcode(const struct registry *r, enum opcode opcode);

/* The commands in the order of their adding, without subcommands. */
size_t registry_count(const struct registry *r);
const struct command *registry_at(const struct registry *r, size_t index);

void registry_reset_stats(struct registry *r);
