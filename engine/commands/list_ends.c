/* Pushes, pops and moves, and their blocking forms. Every pop is logged as LPOP or RPOP, and every
 * move as LMOVE. */
#include "engine/commands/argument.h"
#include "engine/commands/list.h"
#include "engine/commands/pop.h"

static const struct {
    struct slice word;
    const char *push_event, *pop_event;
    enum opcode push_opcode, pop_opcode;
} ends[] = {
    [LIST_HEAD] = {{(const uint8_t *)"LEFT", 4}, "lpush", "lpop", OP_LPUSH, OP_LPOP},
    [LIST_TAIL] = {{(const uint8_t *)"RIGHT", 5}, "rpush", "rpop", OP_RPUSH, OP_RPOP},
};

bool list_prefetch_head(struct prefetch *p) {
    return quicklist_prefetch(p->value.object, LIST_HEAD, p->step);
}

bool list_prefetch_tail(struct prefetch *p) {
    return quicklist_prefetch(p->value.object, LIST_TAIL, p->step);
}

static bool arg_end(struct call *call, struct slice arg, enum list_end *end) {
    *end = slice_is(arg, "left") ? LIST_HEAD : LIST_TAIL;
    if (*end == LIST_HEAD || slice_is(arg, "right")) return true;
    call_fail_syntax(call);
    return false;
}

/* Creates the key if it does not exist. */
static void push_to_key(struct call *call, struct key *key, enum list_end end,
                        const struct slice *texts, size_t count) {
    if (!key->entry) key_set_value(call, key, list_new());
    list_push(&key->value, end, texts, count, &call->engine->env);
    key_changed(call, key, EVENT_LIST, ends[end].push_event);
    call_count_changes(call, count);
}

static void drop_from_key(struct call *call, struct key *key, enum list_end end, size_t count) {
    list_drop(&key->value, end, count, &call->engine->env);
    key_changed(call, key, EVENT_LIST, ends[end].pop_event);
    call_count_changes(call, count);
}

static enum status push(struct call *call, enum list_end end, bool only_existing) {
    struct key key;
    if (!key_edit(call, call->argv[1], TYPE_LIST, &key)) return STATUS_INVALID;
    if (only_existing && !key.entry) return reply_integer(call->reply, 0);
    push_to_key(call, &key, end, &call->argv[2], call->argc - 2);
    if (only_existing) call_log_as(call, ends[end].push_opcode);
    return reply_integer(call->reply, (int64_t)list_count(&key.value));
}

static enum status cmd_lpush(struct call *call) {
    return push(call, LIST_HEAD, false);
}

static enum status cmd_rpush(struct call *call) {
    return push(call, LIST_TAIL, false);
}

static enum status cmd_lpushx(struct call *call) {
    return push(call, LIST_HEAD, true);
}

static enum status cmd_rpushx(struct call *call) {
    return push(call, LIST_TAIL, true);
}

/* Elements that did not fit in the reply stay in the list, or they would be lost to everyone. */
static enum status pop_one(struct call *call, struct key *key, enum list_end end) {
    reply_list_element(call->reply, quicklist_peek(key->value.object, end));
    if (call->reply->overflowed) return STATUS_OK;
    CALL_LOG(call, ends[end].pop_opcode, key->name);
    drop_from_key(call, key, end, 1);
    return STATUS_OK;
}

static enum status pop_many(struct call *call, struct key *key, enum list_end end, int64_t most) {
    size_t count = MIN((size_t)most, list_count(&key->value));
    reply_list_elements(call->reply, quicklist_reader_from(key->value.object, end), count);
    if (count == 0 || call->reply->overflowed) return STATUS_OK;
    struct integer_text digits;
    CALL_LOG(call, ends[end].pop_opcode, key->name, integer_text(&digits, (int64_t)count));
    drop_from_key(call, key, end, count);
    return STATUS_OK;
}

static enum status pop(struct call *call, enum list_end end) {
    if (call->argc > 3) return call_fail_arity(call);
    bool counted = call->argc == 3;
    int64_t count = 1;
    struct key key;
    if ((counted && !arg_count(call, call->argv[2], &count)) ||
        !key_edit(call, call->argv[1], TYPE_LIST, &key))
        return STATUS_INVALID;
    if (!key.entry) return counted ? reply_null_array(call->reply) : reply_null(call->reply);
    return counted ? pop_many(call, &key, end, count) : pop_one(call, &key, end);
}

static enum status cmd_lpop(struct call *call) {
    return pop(call, LIST_HEAD);
}

static enum status cmd_rpop(struct call *call) {
    return pop(call, LIST_TAIL);
}

static enum status pop_with_name(struct call *call, struct key *key, unsigned end, int64_t count) {
    reply_array(call->reply, 2);
    reply_bulk(call->reply, key->name);
    return count > 0 ? pop_many(call, key, end, count) : pop_one(call, key, end);
}

static const struct popper popper = {
    TYPE_LIST, {[LIST_HEAD] = "left", [LIST_TAIL] = "right"}, pop_with_name};

static enum status cmd_blpop(struct call *call) {
    return pop_one_or_wait(call, &popper, LIST_HEAD);
}

static enum status cmd_brpop(struct call *call) {
    return pop_one_or_wait(call, &popper, LIST_TAIL);
}

static enum status cmd_lmpop(struct call *call) {
    return pop_counted(call, &popper, false);
}

static enum status cmd_blmpop(struct call *call) {
    return pop_counted(call, &popper, true);
}

/* A move within one list. */
static void rotate(struct call *call, struct key *key, enum list_end from, enum list_end to) {
    list_rotate(&key->value, from, to, &call->engine->env);
    key_notify(call, key, EVENT_LIST, ends[to].push_event);
    key_changed(call, key, EVENT_LIST, ends[from].pop_event);
}

/* From argv[1] to argv[2]. Waits only if it is given a `timeout`. */
static enum status move(struct call *call, enum list_end from, enum list_end to,
                        const struct slice *timeout) {
    struct wait wait = {.keys = &call->argv[1], .key_count = 1, .type = TYPE_LIST};
    struct key source, destination;
    if ((timeout && !arg_timeout_seconds(call, *timeout, &wait.deadline_ms)) ||
        !key_edit(call, call->argv[1], TYPE_LIST, &source))
        return STATUS_INVALID;
    if (!source.entry)
        return timeout && call->may_block ? call_block(call, &wait) : reply_null(call->reply);
    if (!key_edit(call, call->argv[2], TYPE_LIST, &destination)) return STATUS_INVALID;

    struct integer_text digits;
    struct slice text = element_text(quicklist_peek(source.value.object, from), &digits);
    reply_bulk(call->reply, text);
    if (call->reply->overflowed) return STATUS_OK;
    CALL_LOG(call, OP_LMOVE, source.name, destination.name, ends[from].word, ends[to].word);
    if (source.entry == destination.entry) {
        rotate(call, &source, from, to);
    } else {
        push_to_key(call, &destination, to, &text, 1);
        drop_from_key(call, &source, from, 1);
    }
    return STATUS_OK;
}

static enum status move_between_named_ends(struct call *call, const struct slice *timeout) {
    enum list_end from, to;
    if (!arg_end(call, call->argv[3], &from) || !arg_end(call, call->argv[4], &to))
        return STATUS_INVALID;
    return move(call, from, to, timeout);
}

static enum status cmd_lmove(struct call *call) {
    return move_between_named_ends(call, NULL);
}

static enum status cmd_blmove(struct call *call) {
    return move_between_named_ends(call, &call->argv[5]);
}

static enum status cmd_rpoplpush(struct call *call) {
    return move(call, LIST_TAIL, LIST_HEAD, NULL);
}

static enum status cmd_brpoplpush(struct call *call) {
    return move(call, LIST_TAIL, LIST_HEAD, &call->argv[3]);
}

/* clang-format off */
const struct command list_end_commands[] = {
    {.name = "lpush", .run = cmd_lpush, .arity = -3, .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST,
     .keys = {KEY_AT(1, KEY_ADDS_TO)}, .opcode = OP_LPUSH, .syntax = "key element...",
     PREFETCH_LIST(head), .summary = "Adds elements at the head, one after another."},
    {.name = "rpush", .run = cmd_rpush, .arity = -3, .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST,
     .keys = {KEY_AT(1, KEY_ADDS_TO)}, .opcode = OP_RPUSH, .syntax = "key element...",
     PREFETCH_LIST(tail), .summary = "Adds elements at the tail."},
    {.name = "lpushx", .run = cmd_lpushx, .arity = -3, .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST,
     .keys = {KEY_AT(1, KEY_ADDS_TO)}, .syntax = "key element...", PREFETCH_LIST(head),
     .summary = "Like LPUSH, but never creates the list."},
    {.name = "rpushx", .run = cmd_rpushx, .arity = -3, .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST,
     .keys = {KEY_AT(1, KEY_ADDS_TO)}, .syntax = "key element...", PREFETCH_LIST(tail),
     .summary = "Like RPUSH, but never creates the list."},
    {.name = "lpop", .run = cmd_lpop, .arity = -2, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_TAKES_FROM)}, .opcode = OP_LPOP, .syntax = "key [count]",
     PREFETCH_LIST(head), .summary = "Takes elements from the head."},
    {.name = "rpop", .run = cmd_rpop, .arity = -2, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_TAKES_FROM)}, .opcode = OP_RPOP, .syntax = "key [count]",
     PREFETCH_LIST(tail), .summary = "Takes elements from the tail."},
    {.name = "blpop", .run = cmd_blpop, .arity = -3, .flags = CMD_WRITE | CMD_BLOCKING,
     .keys = {KEYS_BETWEEN(1, -2, 1, KEY_TAKES_FROM)}, .syntax = "key... timeout",
     PREFETCH_LIST(head),
     .summary = "Takes the head of the first list that exists, or waits for one."},
    {.name = "brpop", .run = cmd_brpop, .arity = -3, .flags = CMD_WRITE | CMD_BLOCKING,
     .keys = {KEYS_BETWEEN(1, -2, 1, KEY_TAKES_FROM)}, .syntax = "key... timeout",
     PREFETCH_LIST(tail),
     .summary = "Takes the tail of the first list that exists, or waits for one."},
    {.name = "lmpop", .run = cmd_lmpop, .arity = -4, .flags = CMD_WRITE,
     .keys = {KEYS_COUNTED_AT(1, 1, KEY_TAKES_FROM)},
     .syntax = "numkeys key... <LEFT|RIGHT> [COUNT count]",
     .summary = "Takes elements from the first list that exists."},
    {.name = "blmpop", .run = cmd_blmpop, .arity = -5, .flags = CMD_WRITE | CMD_BLOCKING,
     .keys = {KEYS_COUNTED_AT(2, 1, KEY_TAKES_FROM)},
     .syntax = "timeout numkeys key... <LEFT|RIGHT> [COUNT count]",
     .summary = "Like LMPOP, but waits for a list."},
    {.name = "lmove", .run = cmd_lmove, .arity = 5, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_TAKES_FROM), KEY_AT(2, KEY_ADDS_TO)}, .opcode = OP_LMOVE,
     .syntax = "source destination <LEFT|RIGHT> <LEFT|RIGHT>",
     .summary = "Moves an element from an end of one list to an end of another."},
    {.name = "blmove", .run = cmd_blmove, .arity = 6,
     .flags = CMD_WRITE | CMD_DENY_OOM | CMD_BLOCKING,
     .keys = {KEY_AT(1, KEY_TAKES_FROM), KEY_AT(2, KEY_ADDS_TO)},
     .syntax = "source destination <LEFT|RIGHT> <LEFT|RIGHT> timeout",
     .summary = "Like LMOVE, but waits for the source."},
    {.name = "rpoplpush", .run = cmd_rpoplpush, .arity = 3, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_TAKES_FROM), KEY_AT(2, KEY_ADDS_TO)}, .syntax = "source destination",
     PREFETCH_LIST(tail), .summary = "An older form of LMOVE with RIGHT LEFT."},
    {.name = "brpoplpush", .run = cmd_brpoplpush, .arity = 4,
     .flags = CMD_WRITE | CMD_DENY_OOM | CMD_BLOCKING,
     .keys = {KEY_AT(1, KEY_TAKES_FROM), KEY_AT(2, KEY_ADDS_TO)},
     .syntax = "source destination timeout", PREFETCH_LIST(tail),
     .summary = "An older form of BLMOVE with RIGHT LEFT."},
    {0},
};
/* clang-format on */
