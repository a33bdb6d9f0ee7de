/* Commands on the members of one set, and SMOVE. */
#include "engine/commands/set.h"

#include "engine/commands/argument.h"
#include "engine/commands/families.h"
#include "engine/commands/lookahead.h"
#include "engine/commands/sample.h"
#include "engine/commands/scan.h"
#include "engine/struct/intset.h"

enum status reply_members(struct reply *r, const struct value *set) {
    if (!set->object) return reply_set(r, 0);
    reply_set(r, set_count(set));
    struct set_iterator it = {.set = set};
    for (struct slice member; set_next(&it, &member);) reply_bulk(r, member);
    return STATUS_OK;
}

/* Adds to a key that is open for editing, creating it if need be. Returns how many were new. */
static size_t add_members(struct call *call, struct key *key, const struct slice *members,
                          size_t count) {
    const struct value_env *env = &call->engine->env;
    if (key->entry)
        set_expect(&key->value, count, env);
    else
        key_set_value(call, key, set_new_for(members[0], count, env));
    size_t added = 0;
    for (size_t i = 0; i < count; i++) {
        lookahead(&key->value, members, i, count, 1);
        added += set_add(&key->value, members[i], env);
    }
    if (added > 0)
        key_changed(call, key, EVENT_SET, "sadd");
    else
        key_store(key);
    return added;
}

static enum status cmd_sadd(struct call *call) {
    struct key key;
    if (!key_edit(call, call->argv[1], TYPE_SET, &key)) return STATUS_INVALID;
    size_t added = add_members(call, &key, call->argv + 2, call->argc - 2);
    call_count_changes(call, added);
    return reply_integer(call->reply, (int64_t)added);
}

static enum status cmd_srem(struct call *call) {
    struct key key;
    if (!key_edit(call, call->argv[1], TYPE_SET, &key)) return STATUS_INVALID;
    const struct slice *members = call->argv + 2;
    int64_t removed = 0;
    for (size_t i = 0, count = call->argc - 2; key.entry && i < count; i++) {
        lookahead(&key.value, members, i, count, 1);
        removed += set_remove(&key.value, members[i]);
    }
    if (removed > 0) key_changed(call, &key, EVENT_SET, "srem");
    call_count_changes(call, (size_t)removed);
    return reply_integer(call->reply, removed);
}

static enum status cmd_smove(struct call *call) {
    struct slice member = call->argv[3];
    struct key from, to;
    if (!key_edit(call, call->argv[1], TYPE_SET, &from)) return STATUS_INVALID;
    if (!from.entry) return reply_integer(call->reply, 0);
    if (slice_equal(call->argv[1], call->argv[2]))
        return reply_integer(call->reply, set_contains(&from.value, member));
    if (!key_edit(call, call->argv[2], TYPE_SET, &to)) return STATUS_INVALID;
    if (!set_remove(&from.value, member)) return reply_integer(call->reply, 0);
    key_changed(call, &from, EVENT_SET, "srem");
    call_count_changes(call, 1 + add_members(call, &to, &member, 1));
    return reply_integer(call->reply, 1);
}

static enum status cmd_scard(struct call *call) {
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_SET, &key)) return STATUS_INVALID;
    return reply_integer(call->reply, key.entry ? (int64_t)set_count(&key.value) : 0);
}

static enum status cmd_sismember(struct call *call) {
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_SET, &key)) return STATUS_INVALID;
    return reply_integer(call->reply, key.entry && set_contains(&key.value, call->argv[2]));
}

static enum status cmd_smismember(struct call *call) {
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_SET, &key)) return STATUS_INVALID;
    const struct slice *members = call->argv + 2;
    size_t count = call->argc - 2;
    reply_array(call->reply, count);
    for (size_t i = 0; i < count; i++) {
        if (key.entry) lookahead(&key.value, members, i, count, 1);
        reply_integer(call->reply, key.entry && set_contains(&key.value, members[i]));
    }
    return STATUS_OK;
}

static enum status cmd_smembers(struct call *call) {
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_SET, &key)) return STATUS_INVALID;
    return key.entry ? reply_members(call->reply, &key.value) : reply_set(call->reply, 0);
}

static struct population population_of(const struct value *set) {
    struct population all = {.count = set_count(set), .stride = 1};
    if (set->encoding == SET_TABLE) all.table = &((const struct item_table *)set->object)->table;
    if (set->encoding == SET_LISTPACK) all.listpack = set->object;
    return all;
}

static struct slice picked_member(const struct value *set, union pick pick,
                                  struct integer_text *room) {
    switch (set->encoding) {
    case SET_INTSET: return integer_text(room, intset_get(set->object, pick.index));
    case SET_LISTPACK: return element_text(listpack_get(set->object, pick.place), room);
    default: return set_item_member(pick.item);
    }
}

static void reply_pick(struct reply *r, const struct value *set, union pick pick, bool with_value) {
    (void)with_value;
    struct integer_text digits;
    reply_bulk(r, picked_member(set, pick, &digits));
}

static enum status cmd_srandmember(struct call *call) {
    static const struct sampler sampler = {
        .type = TYPE_SET, .population = population_of, .reply = reply_pick};
    return sample_command(call, &sampler);
}

static enum status pop_all(struct call *call, struct key *key) {
    reply_members(call->reply, &key->value);
    if (call->reply->overflowed) return STATUS_OK; /* The client would never get them. */
    CALL_LOG(call, OP_DEL, key->name);
    key_notify(call, key, EVENT_SET, "spop");
    size_t count = set_count(&key->value);
    key_delete(call, key);
    key_changed(call, key, EVENT_GENERIC, "del");
    call_count_changes(call, count);
    return STATUS_OK;
}

/* Replies with the picked members and removes them. */
static void pop_picks(struct call *call, struct key *key, const union pick *picks, size_t count) {
    /* Removing one member moves others, so they are all copied first. */
    struct buffer members = {0};
    for (size_t i = 0; i < count; i++) {
        struct integer_text digits;
        struct slice member = picked_member(&key->value, picks[i], &digits);
        reply_bulk(call->reply, member);
        buffer_append_sized(&members, member);
    }
    if (!call->reply->overflowed) {
        key_begin_edit(call, key);
        call_log_begin(call, OP_SREM, 1 + count);
        call_log_argument(call, key->name);
        for (struct cursor in = cursor_over(buffer_slice(&members)); in.left > 0;) {
            struct slice member = cursor_sized(&in);
            call_log_argument(call, member);
            set_remove(&key->value, member);
        }
        key_changed(call, key, EVENT_SET, "spop");
        call_count_changes(call, count);
    }
    buffer_free(&members);
}

static enum status pop_one(struct call *call) {
    struct key key;
    if (!key_find(call, call->argv[1], TYPE_SET, &key)) return STATUS_INVALID;
    if (!key.entry) return reply_null(call->reply);
    struct population all = population_of(&key.value);
    union pick pick = sample_one(&all, &call->engine->random);
    pop_picks(call, &key, &pick, 1);
    return STATUS_OK;
}

static enum status cmd_spop(struct call *call) {
    if (call->argc == 2) return pop_one(call);
    if (call->argc > 3) return call_fail_syntax(call);
    int64_t count;
    struct key key;
    if (!arg_count(call, call->argv[2], &count) || !key_find(call, call->argv[1], TYPE_SET, &key))
        return STATUS_INVALID;
    if (!key.entry || count == 0) return reply_set(call->reply, 0);
    struct population all = population_of(&key.value);
    if ((size_t)count >= all.count) {
        key_count_read(call, &key); /* as Redis does */
        return pop_all(call, &key);
    }

    struct buffer picks = {0};
    sample_distinct(&all, &call->engine->random, (size_t)count, &picks);
    reply_set(call->reply, (size_t)count);
    pop_picks(call, &key, ARRAY_ITEMS(&picks, union pick), (size_t)count);
    buffer_free(&picks);
    return STATUS_OK;
}

static void offer_item(void *scan, void *item, uint64_t hash) {
    (void)hash;
    scan_offer(scan, set_item_member(item));
}

static uint64_t offer_members(struct scan *scan, const struct value *set) {
    if (set->encoding == SET_TABLE) {
        const struct item_table *t = set->object;
        return table_scan(&t->table, scan->cursor, scan->count, offer_item, scan);
    }
    struct set_iterator it = {.set = set};
    for (struct slice member; set_next(&it, &member);) scan_offer(scan, member);
    return TABLE_END;
}

static enum status cmd_sscan(struct call *call) {
    return scan_collection(call, TYPE_SET, offer_members);
}

/* clang-format off */
static const struct command set_commands[] = {
    {.name = "sadd", .run = cmd_sadd, .arity = -3, .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST,
     .keys = {KEY_AT(1, KEY_ADDS_TO)}, .opcode = OP_SADD, .syntax = "key member...",
     LOOKAHEAD(TYPE_SET), .summary = "Puts members in a set and counts those that are new."},
    {.name = "srem", .run = cmd_srem, .arity = -3, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_REMOVES_FROM)}, .opcode = OP_SREM, .syntax = "key member...",
     LOOKAHEAD(TYPE_SET),
     .summary = "Takes members out of a set and counts those that were there."},
    {.name = "smove", .run = cmd_smove, .arity = 4, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_TAKES_FROM), KEY_AT(2, KEY_ADDS_TO)}, .opcode = OP_SMOVE,
     .syntax = "source destination member",
     .summary = "Takes a member out of one set and puts it in another."},
    {.name = "spop", .run = cmd_spop, .arity = -2, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_TAKES_FROM)}, .syntax = "key [count]",
     .summary = "Takes random members out of a set and gives them."},
    {.name = "scard", .run = cmd_scard, .arity = 2, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_INSPECTS)}, .syntax = "key", .summary = "Counts a set's members."},
    {.name = "sismember", .run = cmd_sismember, .arity = 3, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_INSPECTS)}, .syntax = "key member", LOOKAHEAD(TYPE_SET),
     .summary = "Tells whether a set has a member."},
    {.name = "smismember", .run = cmd_smismember, .arity = -3, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key member...", LOOKAHEAD(TYPE_SET),
     .summary = "Tells for each of several members whether a set has it."},
    {.name = "smembers", .run = cmd_smembers, .arity = 2, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key", LOOKAHEAD(TYPE_SET),
     .summary = "Gives the whole of a set."},
    {.name = "srandmember", .run = cmd_srandmember, .arity = -2, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key [count]",
     .summary = "Gives random members of a set, with repeats if the count is negative.",
     .difference = SAMPLE_DIFFERENCE},
    {.name = "sscan", .run = cmd_sscan, .arity = -3, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key cursor [MATCH pattern] [COUNT count]",
     .summary = "Goes through a set some members at a time."},
    {0},
};
/* clang-format on */

const struct command_family set_family = {"set",
                                          COMMAND_TABLES(set_commands, set_algebra_commands)};
