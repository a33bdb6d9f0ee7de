/* What the files of hash commands share. */
#pragma once

#include "engine/call/call.h"
#include "engine/call/field_expiry.h"
#include "engine/commands/field_request.h"
#include "engine/types/hash_value.h"

extern const struct command hash_deadline_commands[];

/* Opens argv[1] with key_read, key_find or key_edit, for a command with CMD_NAMED_PARTS. Expired
 * fields that the command names are removed. If very many others have expired they are left to the
 * sweep, which spares the command a long pause. */
typedef bool key_opener(struct call *call, struct slice name, enum type type, struct key *key);

MUST_USE static inline bool open_fields(struct call *call, key_opener *open, struct key *key) {
    struct engine *engine = call->engine;
    if (!open(call, call->argv[1], TYPE_HASH, key)) return false;
    /* Taking every argument for a name does no harm, and serves each syntax. */
    if (key->entry && UNLIKELY(hash_earliest_ms(&key->value) < engine->now_ms) &&
        !(call->policy & POLICY_NO_EXPIRY) && engine->role != ROLE_REPLICA)
        field_expiry_remove_named(engine, key, call->argv + 2, call->argc - 2);
    return true;
}

/* These take a key that holds a hash or does not exist, and leave key_changed to the caller. */

MUST_USE bool find_field(const struct key *key, struct slice name, struct field *field);
/* Replies with the field's value, or null. Returns whether the field exists. */
bool reply_field(struct reply *r, const struct key *key, struct slice name, struct field *field);
/* Replies with an array of the values. */
enum status reply_fields(struct reply *r, const struct key *key, const struct slice *names,
                         size_t count);
/* Puts `count` names, each followed by its value, creating the key if need be. Returns how many of
 * the fields are new. They are the subkeys of the next event. */
size_t put_fields(struct call *call, struct key *key, const struct slice *pairs, size_t count,
                  int64_t deadline_ms);
