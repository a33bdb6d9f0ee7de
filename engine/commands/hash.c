/* Commands on a hash's names and values. Those that deal in deadlines are in hash_deadline.c. */
#include "engine/commands/hash.h"

#include <math.h>

#include "base/real.h"
#include "engine/commands/argument.h"
#include "engine/commands/families.h"
#include "engine/commands/lookahead.h"
#include "engine/commands/sample.h"
#include "engine/commands/scan.h"

bool find_field(const struct key *key, struct slice name, struct field *field) {
    return key->entry && hash_find(&key->value, name, field);
}

bool reply_field(struct reply *r, const struct key *key, struct slice name, struct field *field) {
    bool found = find_field(key, name, field);
    if (found)
        reply_bulk(r, field->value);
    else
        reply_null(r);
    return found;
}

enum status reply_fields(struct reply *r, const struct key *key, const struct slice *names,
                         size_t count) {
    reply_array(r, count);
    for (size_t i = 0; i < count; i++) {
        if (key->entry) lookahead(&key->value, names, i, count, 1);
        struct field field;
        reply_field(r, key, names[i], &field);
    }
    return STATUS_OK;
}

size_t put_fields(struct call *call, struct key *key, const struct slice *pairs, size_t count,
                  int64_t deadline_ms) {
    const struct value_env *env = &call->engine->env;
    if (!key->entry) key_set_value(call, key, hash_new());
    hash_expect(&key->value, count, env);
    size_t added = 0;
    for (size_t i = 0; i < count; i++) {
        lookahead(&key->value, pairs, i, count, 2);
        added += hash_put(&key->value, pairs[2 * i], pairs[2 * i + 1], deadline_ms, env);
    }
    event_note_subkeys(call->engine, pairs, count, 2);
    return added;
}

static enum status set_pairs(struct call *call, size_t *added) {
    if (call->argc % 2 != 0) return call_fail_arity(call);
    struct key key;
    if (!open_fields(call, key_edit, &key)) return STATUS_INVALID;
    *added = put_fields(call, &key, call->argv + 2, call->argc / 2 - 1, NO_DEADLINE);
    key_changed(call, &key, EVENT_HASH, "hset");
    call_count_changes(call, call->argc / 2 - 1);
    return STATUS_OK;
}

static enum status cmd_hset(struct call *call) {
    size_t added = 0;
    if (set_pairs(call, &added) != STATUS_OK) return STATUS_INVALID;
    return reply_integer(call->reply, (int64_t)added);
}

static enum status cmd_hmset(struct call *call) {
    size_t added = 0;
    if (set_pairs(call, &added) != STATUS_OK) return STATUS_INVALID;
    call_log_as(call, OP_HSET);
    return reply_ok(call->reply);
}

static enum status cmd_hsetnx(struct call *call) {
    struct key key;
    struct field field;
    if (!open_fields(call, key_edit, &key)) return STATUS_INVALID;
    if (find_field(&key, call->argv[2], &field)) return reply_integer(call->reply, 0);
    put_fields(call, &key, call->argv + 2, 1, NO_DEADLINE);
    call_log_as(call, OP_HSET);
    key_changed(call, &key, EVENT_HASH, "hset");
    return reply_integer(call->reply, 1);
}

static enum status cmd_hincrby(struct call *call) {
    int64_t increment, number = 0;
    struct key key;
    struct field field;
    if (!arg_int64(call, call->argv[3], &increment) || !open_fields(call, key_edit, &key))
        return STATUS_INVALID;
    if (find_field(&key, call->argv[2], &field) && !parse_int64(field.value, &number))
        return call_fail(call, "ERR hash value is not an integer");
    if (__builtin_add_overflow(number, increment, &number))
        return call_fail(call, "ERR increment or decrement would overflow");

    struct integer_text digits;
    struct slice pair[] = {call->argv[2], integer_text(&digits, number)};
    put_fields(call, &key, pair, 1, KEEP_DEADLINE);
    key_changed(call, &key, EVENT_HASH, "hincrby");
    return reply_integer(call->reply, number);
}

static enum status cmd_hincrbyfloat(struct call *call) {
    long double increment, number = 0;
    struct key key;
    struct field field;
    if (!arg_long_double(call, call->argv[3], &increment)) return STATUS_INVALID;
    if (!isfinite(increment)) return call_fail(call, "ERR value is NaN or Infinity");
    if (!open_fields(call, key_edit, &key)) return STATUS_INVALID;
    if (find_field(&key, call->argv[2], &field) && !parse_long_double(field.value, &number))
        return call_fail(call, "ERR hash value is not a float");
    number += increment;
    if (!isfinite(number)) return call_fail(call, "ERR increment would produce NaN or Infinity");

    struct buffer text = {0};
    buffer_append_long_double(&text, number);
    struct slice pair[] = {call->argv[2], buffer_slice(&text)};
    put_fields(call, &key, pair, 1, KEEP_DEADLINE);
    CALL_LOG(call, OP_HSETEX, key.name, SLICE("KEEPTTL"), SLICE("FIELDS"), SLICE("1"), pair[0],
             pair[1]);
    key_changed(call, &key, EVENT_HASH, "hincrbyfloat");
    reply_bulk(call->reply, pair[1]);
    buffer_free(&text);
    return STATUS_OK;
}

static enum status cmd_hdel(struct call *call) {
    struct key key;
    if (!open_fields(call, key_edit, &key)) return STATUS_INVALID;
    const struct slice *names = call->argv + 2;
    int64_t removed = 0;
    for (size_t i = 0, count = call->argc - 2; key.entry && i < count; i++) {
        lookahead(&key.value, names, i, count, 1);
        if (!hash_remove(&key.value, names[i])) continue;
        event_note_subkeys(call->engine, &names[i], 1, 1);
        removed++;
    }
    if (removed > 0) key_changed(call, &key, EVENT_HASH, "hdel");
    call_count_changes(call, (size_t)removed);
    return reply_integer(call->reply, removed);
}

static enum status cmd_hget(struct call *call) {
    struct key key;
    struct field field;
    if (!open_fields(call, key_read, &key)) return STATUS_INVALID;
    reply_field(call->reply, &key, call->argv[2], &field);
    return STATUS_OK;
}

static enum status cmd_hmget(struct call *call) {
    struct key key;
    if (!open_fields(call, key_read, &key)) return STATUS_INVALID;
    return reply_fields(call->reply, &key, call->argv + 2, call->argc - 2);
}

static enum status cmd_hexists(struct call *call) {
    struct key key;
    struct field field;
    if (!open_fields(call, key_read, &key)) return STATUS_INVALID;
    return reply_integer(call->reply, find_field(&key, call->argv[2], &field));
}

static enum status cmd_hstrlen(struct call *call) {
    struct key key;
    struct field field;
    if (!open_fields(call, key_read, &key)) return STATUS_INVALID;
    bool found = find_field(&key, call->argv[2], &field);
    return reply_integer(call->reply, found ? (int64_t)field.value.size : 0);
}

static enum status cmd_hlen(struct call *call) {
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_HASH, &key)) return STATUS_INVALID;
    return reply_integer(call->reply, key.entry ? (int64_t)hash_count(&key.value) : 0);
}

enum field_part { NAMES = 1, VALUES = 2 };

static enum status give_all(struct call *call, unsigned parts) {
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_HASH, &key)) return STATUS_INVALID;
    reply_header(call->reply, parts == (NAMES | VALUES) ? REPLY_MAP : REPLY_ARRAY,
                 key.entry ? hash_count(&key.value) : 0);
    struct hash_iterator it = {.hash = &key.value};
    for (struct field field; key.entry && hash_next(&it, &field);) {
        if (parts & NAMES) reply_bulk(call->reply, field.name);
        if (parts & VALUES) reply_bulk(call->reply, field.value);
    }
    return STATUS_OK;
}

static enum status cmd_hgetall(struct call *call) {
    return give_all(call, NAMES | VALUES);
}

static enum status cmd_hkeys(struct call *call) {
    return give_all(call, NAMES);
}

static enum status cmd_hvals(struct call *call) {
    return give_all(call, VALUES);
}

static struct population population_of(const struct value *hash) {
    struct population all = {.count = hash_count(hash), .stride = hash_stride(hash)};
    if (hash->encoding == HASH_TABLE)
        all.table = &((const struct item_table *)hash->object)->table;
    else
        all.listpack = hash->object;
    return all;
}

static void reply_pick(struct reply *r, const struct value *hash, union pick pick,
                       bool with_value) {
    struct field field;
    if (hash->encoding == HASH_TABLE)
        hash_read_item(pick.item, &field);
    else
        hash_read_place(hash, pick.place, &field);
    reply_bulk(r, field.name);
    if (with_value) reply_bulk(r, field.value);
}

static enum status cmd_hrandfield(struct call *call) {
    static const struct sampler sampler = {.type = TYPE_HASH,
                                           .values_option = "withvalues",
                                           .population = population_of,
                                           .reply = reply_pick};
    return sample_command(call, &sampler);
}

static void offer_field(struct scan *scan, const struct field *field) {
    if (!scan_offer(scan, field->name) || !scan->with_values) return;
    reply_bulk(scan->call->reply, field->value);
    scan->replies++;
}

static void offer_item(void *scan, void *item, uint64_t hash) {
    (void)hash;
    struct field field;
    hash_read_item(item, &field);
    offer_field(scan, &field);
}

static uint64_t offer_fields(struct scan *scan, const struct value *hash) {
    if (hash->encoding == HASH_TABLE) {
        const struct item_table *t = hash->object;
        return table_scan(&t->table, scan->cursor, scan->count, offer_item, scan);
    }
    struct hash_iterator it = {.hash = hash};
    for (struct field field; hash_next(&it, &field);) offer_field(scan, &field);
    return TABLE_END;
}

static enum status cmd_hscan(struct call *call) {
    return scan_collection(call, TYPE_HASH, offer_fields);
}

/* clang-format off */
static const struct command hash_commands[] = {
    {.name = "hset", .run = cmd_hset, .arity = -4,
     .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST | CMD_NAMED_PARTS, .keys = {KEY_AT(1, KEY_EDITS)},
     .opcode = OP_HSET, .syntax = "key <field value>...", LOOKAHEAD(TYPE_HASH),
     .summary = "Stores fields, clearing their deadlines, and counts those that are new."},
    {.name = "hmset", .run = cmd_hmset, .arity = -4,
     .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST | CMD_NAMED_PARTS, .keys = {KEY_AT(1, KEY_EDITS)},
     .syntax = "key <field value>...", LOOKAHEAD(TYPE_HASH),
     .summary = "An older HSET that answers OK."},
    {.name = "hsetnx", .run = cmd_hsetnx, .arity = 4,
     .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST | CMD_NAMED_PARTS,
     .keys = {KEY_AT(1, KEY_ADDS_TO)}, .syntax = "key field value", LOOKAHEAD(TYPE_HASH),
     .summary = "Stores a field unless the hash has it."},
    {.name = "hincrby", .run = cmd_hincrby, .arity = 4,
     .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST | CMD_NAMED_PARTS,
     .keys = {KEY_AT(1, KEY_READS_AND_EDITS)}, .opcode = OP_HINCRBY,
     .syntax = "key field increment", LOOKAHEAD(TYPE_HASH),
     .summary = "Adds an integer to a field, which starts at 0."},
    {.name = "hincrbyfloat", .run = cmd_hincrbyfloat, .arity = 4,
     .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST | CMD_NAMED_PARTS,
     .keys = {KEY_AT(1, KEY_READS_AND_EDITS)}, .syntax = "key field increment",
     LOOKAHEAD(TYPE_HASH), .summary = "Adds any number to a field, which starts at 0."},
    {.name = "hdel", .run = cmd_hdel, .arity = -3, .flags = CMD_WRITE | CMD_FAST | CMD_NAMED_PARTS,
     .keys = {KEY_AT(1, KEY_REMOVES_FROM)}, .opcode = OP_HDEL, .syntax = "key field...",
     LOOKAHEAD(TYPE_HASH), .summary = "Removes fields and counts those that were there."},
    {.name = "hget", .run = cmd_hget, .arity = 3, .flags = CMD_READ | CMD_FAST | CMD_NAMED_PARTS,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key field", LOOKAHEAD(TYPE_HASH),
     .summary = "Gives a field's value."},
    {.name = "hmget", .run = cmd_hmget, .arity = -3, .flags = CMD_READ | CMD_FAST | CMD_NAMED_PARTS,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key field...", LOOKAHEAD(TYPE_HASH),
     .summary = "Gives several fields' values."},
    {.name = "hexists", .run = cmd_hexists, .arity = 3,
     .flags = CMD_READ | CMD_FAST | CMD_NAMED_PARTS, .keys = {KEY_AT(1, KEY_INSPECTS)},
     .syntax = "key field", LOOKAHEAD(TYPE_HASH), .summary = "Tells whether a hash has a field."},
    {.name = "hstrlen", .run = cmd_hstrlen, .arity = 3,
     .flags = CMD_READ | CMD_FAST | CMD_NAMED_PARTS, .keys = {KEY_AT(1, KEY_INSPECTS)},
     .syntax = "key field", LOOKAHEAD(TYPE_HASH),
     .summary = "Counts the bytes of a field's value."},
    {.name = "hlen", .run = cmd_hlen, .arity = 2, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_INSPECTS)}, .syntax = "key", .summary = "Counts a hash's fields."},
    {.name = "hgetall", .run = cmd_hgetall, .arity = 2, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key", LOOKAHEAD(TYPE_HASH),
     .summary = "Gives the whole of a hash."},
    {.name = "hkeys", .run = cmd_hkeys, .arity = 2, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key", LOOKAHEAD(TYPE_HASH),
     .summary = "Gives the name of every field."},
    {.name = "hvals", .run = cmd_hvals, .arity = 2, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key", LOOKAHEAD(TYPE_HASH),
     .summary = "Gives the value of every field."},
    {.name = "hrandfield", .run = cmd_hrandfield, .arity = -2, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key [count [WITHVALUES]]",
     .summary = "Gives random fields, with repeats if the count is negative.",
     .difference = SAMPLE_DIFFERENCE},
    {.name = "hscan", .run = cmd_hscan, .arity = -3, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)},
     .syntax = "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
     .summary = "Goes through a hash some fields at a time."},
    {0},
};
/* clang-format on */

const struct command_family hash_family = {"hash",
                                           COMMAND_TABLES(hash_commands, hash_deadline_commands)};
