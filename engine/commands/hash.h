/* What the two tables of the hash family share. */
#pragma once

#include "engine/commands/call.h"
#include "engine/commands/field_request.h"
#include "engine/keyspace/hash_value.h"

extern const struct command hash_commands[], hash_deadline_commands[];

/* These take a key that holds a hash or does not exist, and leave key_changed to the caller. */

MUST_USE bool find_field(const struct key *key, struct slice name, struct field *field);
/* Replies with the field's value, or null. Returns whether the field exists. */
bool reply_field(struct reply *r, const struct key *key, struct slice name, struct field *field);
/* Replies with an array of the values. */
enum status reply_fields(struct reply *r, const struct key *key, const struct slice *names,
                         size_t count);
/* Puts `count` names, each followed by its value, creating the key if need be. Returns how many of
 * the fields are new. */
size_t put_fields(struct call *call, struct key *key, const struct slice *pairs, size_t count,
                  int64_t deadline_ms);
