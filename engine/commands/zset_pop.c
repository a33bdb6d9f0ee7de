/* Pops from either end of a sorted set. Every one is logged as ZPOPMIN or ZPOPMAX. */
#include "engine/commands/argument.h"
#include "engine/commands/pop.h"
#include "engine/commands/zset.h"

enum end { LOWEST, HIGHEST };

/* Replies with up to `most` members in this form, and removes them. Those that did not fit in the
 * reply stay, or they would be lost to everyone. */
static enum status take(struct call *call, struct key *key, enum end end, size_t most,
                        enum zset_form form) {
    size_t size = zset_count(&key->value), count = MIN(most, size);
    size_t rank = end == HIGHEST ? size - count : 0;
    struct zset_iterator it;
    zset_iterate(&it, &key->value, rank, count, end == HIGHEST);
    reply_zset_entries(call->reply, &it, form);
    if (count == 0 || call->reply->overflowed) return STATUS_OK;
    struct integer_text digits;
    const struct slice args[] = {key->name, integer_text(&digits, (int64_t)count)};
    call_log(call, end == HIGHEST ? OP_ZPOPMAX : OP_ZPOPMIN, args, count > 1 ? 2 : 1);
    zset_remove_range(&key->value, rank, count);
    key_changed(call, key, EVENT_ZSET, end == HIGHEST ? "zpopmax" : "zpopmin");
    call_count_changes(call, count);
    return STATUS_OK;
}

static enum status pop(struct call *call, enum end end) {
    if (call->argc > 3) return call_fail_syntax(call);
    bool counted = call->argc == 3;
    int64_t count = 1;
    struct key key;
    if ((counted && !arg_count(call, call->argv[2], &count)) ||
        !key_edit(call, call->argv[1], TYPE_ZSET, &key))
        return STATUS_INVALID;
    if (!key.entry) return reply_array(call->reply, 0);
    if (!counted) reply_array(call->reply, 2);
    return take(call, &key, end, (size_t)count, counted ? ZSET_WITH_SCORES : ZSET_LOOSE);
}

static enum status cmd_zpopmin(struct call *call) {
    return pop(call, LOWEST);
}

static enum status cmd_zpopmax(struct call *call) {
    return pop(call, HIGHEST);
}

static enum status pop_with_name(struct call *call, struct key *key, unsigned end, int64_t count) {
    reply_array(call->reply, count > 0 ? 2 : 3);
    reply_bulk(call->reply, key->name);
    return take(call, key, end, (size_t)MAX(count, 1), count > 0 ? ZSET_PAIRS : ZSET_LOOSE);
}

static const struct popper popper = {
    TYPE_ZSET, {[LOWEST] = "min", [HIGHEST] = "max"}, pop_with_name};

static enum status cmd_bzpopmin(struct call *call) {
    return pop_one_or_wait(call, &popper, LOWEST);
}

static enum status cmd_bzpopmax(struct call *call) {
    return pop_one_or_wait(call, &popper, HIGHEST);
}

static enum status cmd_zmpop(struct call *call) {
    return pop_counted(call, &popper, false);
}

static enum status cmd_bzmpop(struct call *call) {
    return pop_counted(call, &popper, true);
}

/* clang-format off */
const struct command zset_pop_commands[] = {
    {.name = "zpopmin", .run = cmd_zpopmin, .arity = -2, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_TAKES_FROM)}, .opcode = OP_ZPOPMIN, .syntax = "key [count]",
     .summary = "Takes the members with the lowest scores."},
    {.name = "zpopmax", .run = cmd_zpopmax, .arity = -2, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_TAKES_FROM)}, .opcode = OP_ZPOPMAX, .syntax = "key [count]",
     .summary = "Takes the members with the highest scores."},
    {.name = "bzpopmin", .run = cmd_bzpopmin, .arity = -3,
     .flags = CMD_WRITE | CMD_BLOCKING | CMD_FAST, .keys = {KEYS_BETWEEN(1, -2, 1, KEY_TAKES_FROM)},
     .syntax = "key... timeout",
     .summary = "Takes the lowest member of the first sorted set that exists, or waits for one."},
    {.name = "bzpopmax", .run = cmd_bzpopmax, .arity = -3,
     .flags = CMD_WRITE | CMD_BLOCKING | CMD_FAST, .keys = {KEYS_BETWEEN(1, -2, 1, KEY_TAKES_FROM)},
     .syntax = "key... timeout",
     .summary = "Takes the highest member of the first sorted set that exists, or waits for one."},
    {.name = "zmpop", .run = cmd_zmpop, .arity = -4, .flags = CMD_WRITE,
     .keys = {KEYS_COUNTED_AT(1, 1, KEY_TAKES_FROM)},
     .syntax = "numkeys key... <MIN|MAX> [COUNT count]",
     .summary = "Takes members from one end of the first sorted set that exists."},
    {.name = "bzmpop", .run = cmd_bzmpop, .arity = -5, .flags = CMD_WRITE | CMD_BLOCKING,
     .keys = {KEYS_COUNTED_AT(2, 1, KEY_TAKES_FROM)},
     .syntax = "timeout numkeys key... <MIN|MAX> [COUNT count]",
     .summary = "Like ZMPOP, but waits for a sorted set."},
    {0},
};
/* clang-format on */
