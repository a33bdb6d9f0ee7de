#include "engine/commands/expire.h"

void delete_and_log(struct call *call, struct key *key) {
    key_delete(call, key);
    CALL_LOG(call, OP_DEL, key->name);
    key_changed(call, key, EVENT_GENERIC, "del");
}

bool retime_and_log(struct call *call, struct key *key, int64_t deadline_ms) {
    bool persist = deadline_ms == NO_DEADLINE;
    if (persist && key_deadline_ms(key) == NO_DEADLINE) return false;
    if (call_is_past(call, deadline_ms) || deadline_ms < 0) {
        delete_and_log(call, key);
        return true;
    }
    key_set_deadline(call, key, deadline_ms);
    call_log_begin(call, persist ? OP_PERSIST : OP_PEXPIREAT, persist ? 1 : 2);
    call_log_argument(call, key->name);
    if (!persist) call_log_integer(call, deadline_ms);
    key_changed(call, key, EVENT_GENERIC, persist ? "persist" : "expire");
    return true;
}

struct conditions {
    bool if_none, if_any, if_later, if_earlier;
};

static enum status parse_conditions(struct call *call, struct conditions *c) {
    for (size_t i = 3; i < call->argc; i++) {
        struct slice option = call->argv[i];
        if (slice_is(option, "nx"))
            c->if_none = true;
        else if (slice_is(option, "xx"))
            c->if_any = true;
        else if (slice_is(option, "gt"))
            c->if_later = true;
        else if (slice_is(option, "lt"))
            c->if_earlier = true;
        else
            return call_fail(call, "ERR Unsupported option %.*s", SLICE_ARGS(option));
    }
    if (c->if_none && (c->if_any || c->if_later || c->if_earlier))
        return call_fail(call,
                         "ERR NX and XX, GT or LT options at the same time are not compatible");
    if (c->if_later && c->if_earlier)
        return call_fail(call, "ERR GT and LT options at the same time are not compatible");
    return STATUS_OK;
}

static enum status expire(struct call *call, enum time_form form) {
    struct conditions c = {0};
    int64_t time, deadline_ms;
    if (parse_conditions(call, &c) != STATUS_OK || !arg_int64(call, call->argv[2], &time))
        return STATUS_INVALID;
    if (!time_to_deadline(form, time, call->engine->now_ms, &deadline_ms))
        return call_fail_expire_time(call);
    struct key key;
    if (!key_find(call, call->argv[1], TYPE_ANY, &key)) return STATUS_INVALID;
    int64_t old_ms = key_deadline_ms(&key);
    if (!key.entry || (old_ms == NO_DEADLINE ? c.if_any : c.if_none) ||
        (c.if_later && deadline_ms <= old_ms) || (c.if_earlier && deadline_ms >= old_ms))
        return reply_integer(call->reply, 0);
    return reply_integer(call->reply, retime_and_log(call, &key, deadline_ms));
}

static enum status cmd_expire(struct call *call) {
    return expire(call, TIME_EX);
}

static enum status cmd_pexpire(struct call *call) {
    return expire(call, TIME_PX);
}

static enum status cmd_expireat(struct call *call) {
    return expire(call, TIME_EXAT);
}

static enum status cmd_pexpireat(struct call *call) {
    return expire(call, TIME_PXAT);
}

static enum status cmd_persist(struct call *call) {
    struct key key;
    if (!key_find(call, call->argv[1], TYPE_ANY, &key)) return STATUS_INVALID;
    return reply_integer(call->reply, key.entry && retime_and_log(call, &key, NO_DEADLINE));
}

static enum status reply_deadline(struct call *call, enum time_form form) {
    struct key key;
    key_peek(call, call->db, call->argv[1], &key);
    key_count_read(call, &key);
    int64_t deadline_ms = key_deadline_ms(&key);
    if (deadline_ms == NO_DEADLINE) return reply_integer(call->reply, key.entry ? -1 : -2);
    uint64_t ms = (uint64_t)deadline_as_shown_ms(deadline_ms);
    if (form == TIME_EX || form == TIME_PX) ms -= (uint64_t)call->engine->now_ms;
    bool in_seconds = form == TIME_EX || form == TIME_EXAT;
    return reply_integer(call->reply, (int64_t)(in_seconds ? (ms + 500) / 1000 : ms));
}

static enum status cmd_ttl(struct call *call) {
    return reply_deadline(call, TIME_EX);
}

static enum status cmd_pttl(struct call *call) {
    return reply_deadline(call, TIME_PX);
}

static enum status cmd_expiretime(struct call *call) {
    return reply_deadline(call, TIME_EXAT);
}

static enum status cmd_pexpiretime(struct call *call) {
    return reply_deadline(call, TIME_PXAT);
}

#define SETS .arity = -3, .flags = CMD_WRITE | CMD_FAST, .keys = {KEY_AT(1, KEY_EDITS)}
#define TELLS                                                                                      \
    .arity = 2, .flags = CMD_READ | CMD_FAST, .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key"

/* clang-format off */
const struct command expire_commands[] = {
    {.name = "expire", .run = cmd_expire, SETS, .syntax = "key seconds [<NX|XX|GT|LT>]",
     .summary = "Gives a key some seconds to live."},
    {.name = "pexpire", .run = cmd_pexpire, SETS, .syntax = "key milliseconds [<NX|XX|GT|LT>]",
     .summary = "Gives a key some milliseconds to live."},
    {.name = "expireat", .run = cmd_expireat, SETS,
     .syntax = "key unix-time-seconds [<NX|XX|GT|LT>]", .summary = "Gives a key a deadline."},
    {.name = "pexpireat", .run = cmd_pexpireat, SETS, .opcode = OP_PEXPIREAT,
     .syntax = "key unix-time-milliseconds [<NX|XX|GT|LT>]",
     .summary = "Gives a key a deadline in milliseconds.",
     .difference = "The two highest deadlines, 2^63 - 2 and 2^63 - 1, are kept as the same one."},
    {.name = "persist", .run = cmd_persist, .arity = 2, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_EDITS)}, .opcode = OP_PERSIST, .syntax = "key",
     .summary = "Removes a key's deadline."},
    {.name = "ttl", .run = cmd_ttl, TELLS, .summary = "Gives the seconds that a key has left."},
    {.name = "pttl", .run = cmd_pttl, TELLS,
     .summary = "Gives the milliseconds that a key has left."},
    {.name = "expiretime", .run = cmd_expiretime, TELLS, .summary = "Gives a key's deadline."},
    {.name = "pexpiretime", .run = cmd_pexpiretime, TELLS,
     .summary = "Gives a key's deadline in milliseconds."},
    {0},
};
/* clang-format on */
