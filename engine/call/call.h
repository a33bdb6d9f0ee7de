/* One run of one command: all that a handler is given, and how it fails, logs and blocks. A file of
 * handlers includes this. */
#pragma once

#include "engine/call/command.h"
#include "engine/call/key.h"
#include "engine/client/blocking.h"

struct call {
    struct engine *engine;
    struct client *client; /* NULL when the engine acts by itself, as in expiry */
    struct db *db;
    const struct command *command;
    const struct slice *argv; /* argv[0] is the name as it was typed, and empty in replay */
    size_t argc;
    struct reply *reply;

    size_t reply_start;
    const uint8_t *hashed_key; /* the argument that `key_hash` is of, or NULL */
    size_t hashed_size;
    uint64_t key_hash;
    unsigned policy; /* enum policy */
    bool changed, logged, failed, blocked;
    bool may_block;
    bool relays_error; /* so that failing does not count the error again */
    bool expiring;     /* what it logs now only removes what is due */
};

/* Replaces what the call has replied so far with an error, which starts with its code, as in
 * "ERR no such key". Returns STATUS_INVALID. */
enum status call_fail(struct call *call, const char *format, ...) PRINTF_LIKE(2);
/* The same for a parser: takes the error as it is, and returns false. */
bool call_refuse(struct call *call, const char *error);
#define ARITY_ERROR "ERR wrong number of arguments for '%s' command"
#define NO_SUCH_DB_ERROR "ERR DB index is out of range"
enum status call_fail_syntax(struct call *call);
enum status call_fail_arity(struct call *call);
enum status call_fail_subcommand_syntax(struct call *call);
enum status call_fail_type(struct call *call);

/* Whether a deadline that a client gave has come, so that the key is to be deleted instead. */
static inline bool call_is_past(const struct call *call, int64_t deadline_ms) {
    return deadline_ms <= call->engine->now_ms && !(call->policy & POLICY_NO_EXPIRY);
}

/* A call that changes anything counts as one change, for the `save` rules and INFO. After its
 * changes, this makes it count as `count`, where Redis counts each key or element. */
static inline void call_count_changes(struct call *call, size_t count) {
    call->engine->changes += count - call->changed;
}

/* Fails the call if a string would grow past `proto-max-bulk-len`. */
MUST_USE bool call_check_string_size(struct call *call, uint64_t offset, uint64_t added);
/* For a read that would like to store something, as PFCOUNT does: whether the log has room. */
bool call_may_write(struct call *call);

/* Logging an effect takes the place of logging the call as it was given. A call may log several
 * records, before or after its changes. `args` leaves out the command's name. */
void call_log(struct call *call, enum opcode opcode, const struct slice *args, size_t count);
#define CALL_LOG(call, opcode, ...)                                                                \
    call_log(call, opcode, (const struct slice[]){__VA_ARGS__},                                    \
             sizeof((const struct slice[]){__VA_ARGS__}) / sizeof(struct slice))
/* The call's own arguments under another opcode, as HMSET is logged as HSET. */
void call_log_as(struct call *call, enum opcode opcode);
/* A record a piece at a time: exactly `count` arguments must follow, with no key opened between. */
void call_log_begin(struct call *call, enum opcode opcode, size_t count);
void call_log_argument(struct call *call, struct slice argument);
void call_log_integer(struct call *call, int64_t argument);

/* For a handler that has nothing to give yet, and has not replied. Clients are served in the order
 * in which they blocked; one whose handler blocks again keeps its place and its first deadline.
 * Unless `call->may_block`, as inside MULTI, this replies with a null array at once. */
enum status call_block(struct call *call, const struct wait *wait);
