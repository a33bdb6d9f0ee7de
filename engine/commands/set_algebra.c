/* Commands that combine sets. */
#include "engine/types/set_algebra.h"

#include "base/alloc.h"
#include "engine/commands/argument.h"
#include "engine/commands/set.h"

/* The values of `count` keys from argv[first] on, in an array that the caller frees. NULL if the
 * call has failed. */
static struct value *read_sets(struct call *call, size_t first, size_t count) {
    struct value *sets = mem_zalloc(count * sizeof *sets);
    for (size_t i = 0; i < count; i++) {
        struct key key;
        if (!key_read(call, call->argv[first + i], TYPE_SET, &key)) {
            mem_free(sets);
            return NULL;
        }
        if (key.entry) sets[i] = key.value;
    }
    return sets;
}

/* Combines the keys from argv[first] to the last. */
static bool combine(struct call *call, size_t first, set_operation *operation,
                    struct value *result) {
    struct value *sets = read_sets(call, first, call->argc - first);
    if (!sets) return false;
    *result = operation(sets, call->argc - first, &call->engine->env);
    mem_free(sets);
    return true;
}

static enum status give_result(struct call *call, set_operation *operation) {
    struct value result;
    if (!combine(call, 1, operation, &result)) return STATUS_INVALID;
    reply_members(call->reply, &result);
    value_free(&result);
    return STATUS_OK;
}

/* The event is named as the command is. */
static enum status store_result(struct call *call, set_operation *operation) {
    struct value result;
    if (!combine(call, 2, operation, &result)) return STATUS_INVALID;
    size_t count = key_store_result(call, call->argv[1], result, EVENT_SET, call->command->name);
    return reply_integer(call->reply, (int64_t)count);
}

static void reply_each(void *reply, const struct slice *members, size_t count) {
    for (size_t i = 0; i < count; i++) reply_bulk(reply, members[i]);
}

static enum status cmd_sinter(struct call *call) {
    struct value *sets = read_sets(call, 1, call->argc - 1);
    if (!sets) return STATUS_INVALID;
    size_t mark = reply_mark(call->reply);
    size_t count = set_intersect(sets, call->argc - 1, SIZE_MAX, reply_each, call->reply);
    mem_free(sets);
    return reply_header_at(call->reply, mark, REPLY_SET, count);
}

static enum status cmd_sintercard(struct call *call) {
    int64_t key_count, limit = 0;
    if (!arg_in_range(call, call->argv[1], 1, INT64_MAX, "ERR numkeys should be greater than 0",
                      &key_count))
        return STATUS_INVALID;
    if ((size_t)key_count > call->argc - 2)
        return call_fail(call, "ERR Number of keys can't be greater than number of args");
    for (size_t i = 2 + (size_t)key_count; i < call->argc; i += 2) {
        if (!slice_is(call->argv[i], "limit") || i + 1 == call->argc) return call_fail_syntax(call);
        if (!arg_in_range(call, call->argv[i + 1], 0, INT64_MAX, "ERR LIMIT can't be negative",
                          &limit))
            return STATUS_INVALID;
    }

    struct value *sets = read_sets(call, 2, (size_t)key_count);
    if (!sets) return STATUS_INVALID;
    size_t count =
        set_intersect(sets, (size_t)key_count, limit ? (size_t)limit : SIZE_MAX, NULL, NULL);
    mem_free(sets);
    return reply_integer(call->reply, (int64_t)count);
}

static enum status cmd_sinterstore(struct call *call) {
    return store_result(call, set_intersection);
}

static enum status cmd_sunion(struct call *call) {
    return give_result(call, set_union);
}

static enum status cmd_sunionstore(struct call *call) {
    return store_result(call, set_union);
}

static enum status cmd_sdiff(struct call *call) {
    return give_result(call, set_difference);
}

static enum status cmd_sdiffstore(struct call *call) {
    return store_result(call, set_difference);
}

/* clang-format off */
const struct command set_algebra_commands[] = {
    {.name = "sinter", .run = cmd_sinter, .arity = -2, .flags = CMD_READ,
     .keys = {KEYS_FROM(1, KEY_READS)}, .syntax = "key...",
     .summary = "Gives the members that all the sets have."},
    {.name = "sintercard", .run = cmd_sintercard, .arity = -3, .flags = CMD_READ,
     .keys = {KEYS_COUNTED_AT(1, 1, KEY_READS)}, .syntax = "numkeys key... [LIMIT limit]",
     .summary = "Counts the members that all the sets have, up to a limit."},
    {.name = "sinterstore", .run = cmd_sinterstore, .arity = -3, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_REPLACES), KEYS_FROM(2, KEY_READS)}, .opcode = OP_SINTERSTORE,
     .syntax = "destination key...",
     .summary = "Makes a set of the members that all the sets have."},
    {.name = "sunion", .run = cmd_sunion, .arity = -2, .flags = CMD_READ,
     .keys = {KEYS_FROM(1, KEY_READS)}, .syntax = "key...",
     .summary = "Gives the members that any of the sets has."},
    {.name = "sunionstore", .run = cmd_sunionstore, .arity = -3, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_REPLACES), KEYS_FROM(2, KEY_READS)}, .opcode = OP_SUNIONSTORE,
     .syntax = "destination key...",
     .summary = "Makes a set of the members that any of the sets has."},
    {.name = "sdiff", .run = cmd_sdiff, .arity = -2, .flags = CMD_READ,
     .keys = {KEYS_FROM(1, KEY_READS)}, .syntax = "key...",
     .summary = "Gives the members that only the first of the sets has."},
    {.name = "sdiffstore", .run = cmd_sdiffstore, .arity = -3, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_REPLACES), KEYS_FROM(2, KEY_READS)}, .opcode = OP_SDIFFSTORE,
     .syntax = "destination key...",
     .summary = "Makes a set of the members that only the first of the sets has."},
    {0},
};
/* clang-format on */
