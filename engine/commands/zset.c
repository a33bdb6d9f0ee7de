/* Sorted-set commands that name their members, and ZRANDMEMBER and ZSCAN. */
#include "engine/commands/zset.h"

#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/real.h"
#include "engine/commands/argument.h"
#include "engine/commands/families.h"
#include "engine/commands/sample.h"
#include "engine/commands/scan.h"

enum status reply_zset_entries(struct reply *r, struct zset_iterator *it, enum zset_form form) {
    if (form == ZSET_WITH_SCORES && r->protocol == 3) form = ZSET_PAIRS;
    if (form != ZSET_LOOSE) reply_array(r, form == ZSET_WITH_SCORES ? 2 * it->left : it->left);
    for (struct zset_entry entry; !r->overflowed && zset_next(it, &entry);) {
        if (form == ZSET_PAIRS) reply_array(r, 2);
        reply_bulk(r, entry.member);
        if (form != ZSET_MEMBERS) reply_double(r, entry.score);
    }
    return STATUS_OK;
}

bool zset_read(struct call *call, struct slice name, struct key *key) {
    static const uint8_t empty[LISTPACK_EMPTY_SIZE] = {LISTPACK_EMPTY_SIZE, [LISTPACK_FIRST] = 255};
    if (!key_read(call, name, TYPE_ZSET, key)) return false;
    if (!key->entry)
        key->value =
            (struct value){.object = (void *)empty, .type = TYPE_ZSET, .encoding = ZSET_LISTPACK};
    return true;
}

static bool prefetch_rank(struct prefetch *p) {
    return zset_prefetch_member(p, p->argv[2], true);
}

/* The last entry is the one that can be found without reading the options. */
static bool prefetch_addition(struct prefetch *p) {
    if (p->step == 1) zset_prefetch_place(&p->value, p->argv[p->argc - 2]);
    return zset_prefetch_member(p, p->argv[p->argc - 1], true);
}

/* Adding */

enum outcome { SKIPPED, UNCHANGED, UPDATED, ADDED, NOT_A_NUMBER, OUTCOME_COUNT };

/* An increment becomes the resulting score. */
static enum outcome add_entry(struct value *zset, const struct zset_addition *a,
                              struct zset_entry *entry, const struct value_env *env) {
    struct zset_place place = zset_find(zset, entry->member);
    if (place.found ? a->only_new : a->only_existing) return SKIPPED;
    if (place.found) {
        if (a->increment) entry->score += place.score;
        if (isnan(entry->score)) return NOT_A_NUMBER;
        if ((a->only_greater && entry->score <= place.score) ||
            (a->only_less && entry->score >= place.score))
            return SKIPPED;
        if (entry->score == place.score) return UNCHANGED;
    }
    zset_put(zset, &place, *entry, env);
    return place.found ? UPDATED : ADDED;
}

static enum status add_entries(struct call *call, const struct zset_addition *a, double *scores,
                               size_t count) {
    size_t step = a->score_args + 1;
    const struct slice *args = &call->argv[a->first], *members = args + a->score_args;
    for (size_t i = 0; i < count; i++)
        if (!a->parse_score(call, &args[i * step], &scores[i])) return STATUS_INVALID;
    struct key key;
    if (!key_edit(call, call->argv[1], TYPE_ZSET, &key)) return STATUS_INVALID;
    if (!key.entry && a->only_existing)
        return a->increment ? reply_null(call->reply) : reply_integer(call->reply, 0);
    const struct value_env *env = &call->engine->env;
    if (!key.entry) key_set_value(call, &key, zset_new(count, env));
    if (count > RANK_TREE_MAX_COUNT - zset_count(&key.value))
        return call_fail(call, "ERR a sorted set holds at most %u members", RANK_TREE_MAX_COUNT);
    zset_expect(&key.value, count, env);

    int64_t outcomes[OUTCOME_COUNT] = {0};
    struct zset_entry entry = {0};
    for (size_t i = 0; i < count; i++) {
        zset_look_ahead(&key.value, members, i, count, step);
        entry = (struct zset_entry){scores[i], members[i * step]};
        outcomes[add_entry(&key.value, a, &entry, env)]++;
    }
    if (outcomes[ADDED] || outcomes[UPDATED])
        key_changed(call, &key, EVENT_ZSET, a->increment ? "zincr" : "zadd");
    else
        key_store(&key);
    call_count_changes(call, (size_t)(outcomes[ADDED] + outcomes[UPDATED]));

    if (outcomes[NOT_A_NUMBER]) return call_fail(call, "ERR resulting score is not a number (NaN)");
    if (a->increment)
        return outcomes[SKIPPED] ? reply_null(call->reply) : reply_double(call->reply, entry.score);
    return reply_integer(call->reply, outcomes[ADDED] + (a->count_changed ? outcomes[UPDATED] : 0));
}

enum status zset_add_command(struct call *call, const struct zset_addition *addition) {
    size_t count = (call->argc - addition->first) / (addition->score_args + 1);
    double few[ZSET_BATCH];
    double *scores = count <= COUNT_OF(few) ? few : mem_alloc(count * sizeof *scores);
    enum status st = add_entries(call, addition, scores, count);
    if (scores != few) mem_free(scores);
    return st;
}

static bool parse_plain_score(struct call *call, const struct slice *args, double *score) {
    return arg_double(call, *args, NULL, score);
}

static bool *option_named(struct zset_addition *a, struct slice name) {
    if (name.size == 0 || name.data[0] <= '9') return NULL;
    if (slice_is(name, "nx")) return &a->only_new;
    if (slice_is(name, "xx")) return &a->only_existing;
    if (slice_is(name, "gt")) return &a->only_greater;
    if (slice_is(name, "lt")) return &a->only_less;
    if (slice_is(name, "ch")) return &a->count_changed;
    return slice_is(name, "incr") ? &a->increment : NULL;
}

static enum status add_with_options(struct call *call, bool increment) {
    struct zset_addition a = {
        .increment = increment, .first = 2, .score_args = 1, .parse_score = parse_plain_score};
    for (bool *option; a.first < call->argc && (option = option_named(&a, call->argv[a.first]));
         a.first++)
        *option = true;
    size_t left = call->argc - a.first;
    if (left == 0 || left % 2 != 0) return call_fail_syntax(call);
    if (a.only_new && a.only_existing)
        return call_fail(call, "ERR XX and NX options at the same time are not compatible");
    if (a.only_new + a.only_greater + a.only_less > 1)
        return call_fail(call, "ERR GT, LT, and/or NX options at the same time are not compatible");
    if (a.increment && left > 2)
        return call_fail(call, "ERR INCR option supports a single increment-element pair");
    return zset_add_command(call, &a);
}

static enum status cmd_zadd(struct call *call) {
    return add_with_options(call, false);
}

static enum status cmd_zincrby(struct call *call) {
    return add_with_options(call, true);
}

static enum status cmd_zrem(struct call *call) {
    struct key key;
    if (!key_edit(call, call->argv[1], TYPE_ZSET, &key)) return STATUS_INVALID;
    const struct slice *members = &call->argv[2];
    int64_t removed = 0;
    for (size_t i = 0, count = call->argc - 2; key.entry && i < count; i++) {
        zset_look_ahead(&key.value, members, i, count, 1);
        removed += zset_remove(&key.value, members[i]);
    }
    if (removed > 0) key_changed(call, &key, EVENT_ZSET, "zrem");
    call_count_changes(call, (size_t)removed);
    return reply_integer(call->reply, removed);
}

/* Reading */

static enum status cmd_zcard(struct call *call) {
    struct key key;
    if (!zset_read(call, call->argv[1], &key)) return STATUS_INVALID;
    return reply_integer(call->reply, (int64_t)zset_count(&key.value));
}

static enum status reply_score(struct reply *r, const struct value *zset, struct slice member) {
    struct zset_place place = zset_find(zset, member);
    return place.found ? reply_double(r, place.score) : reply_null(r);
}

static enum status cmd_zscore(struct call *call) {
    struct key key;
    if (!zset_read(call, call->argv[1], &key)) return STATUS_INVALID;
    return reply_score(call->reply, &key.value, call->argv[2]);
}

static enum status cmd_zmscore(struct call *call) {
    struct key key;
    if (!zset_read(call, call->argv[1], &key)) return STATUS_INVALID;
    size_t count = call->argc - 2;
    reply_array(call->reply, count);
    for (size_t i = 0; i < count; i++) {
        zset_look_ahead(&key.value, &call->argv[2], i, count, 1);
        reply_score(call->reply, &key.value, call->argv[2 + i]);
    }
    return STATUS_OK;
}

static enum status reply_rank(struct call *call, bool from_highest) {
    if (call->argc > 4) return call_fail_arity(call);
    bool with_score = call->argc == 4;
    if (with_score && !slice_is(call->argv[3], "withscore")) return call_fail_syntax(call);
    struct key key;
    if (!zset_read(call, call->argv[1], &key)) return STATUS_INVALID;
    struct zset_place place = zset_find(&key.value, call->argv[2]);
    if (!place.found) return with_score ? reply_null_array(call->reply) : reply_null(call->reply);
    size_t rank = zset_rank(&key.value, &place);
    if (with_score) reply_array(call->reply, 2);
    reply_integer(call->reply, (int64_t)(from_highest ? zset_count(&key.value) - 1 - rank : rank));
    return with_score ? reply_double(call->reply, place.score) : STATUS_OK;
}

static enum status cmd_zrank(struct call *call) {
    return reply_rank(call, false);
}

static enum status cmd_zrevrank(struct call *call) {
    return reply_rank(call, true);
}

static struct population zset_population(const struct value *zset) {
    const struct zset_tree *tree = zset->object;
    if (zset->encoding == ZSET_TREE)
        return (struct population){.count = zset_count(zset), .table = &tree->members->table};
    return (struct population){.count = zset_count(zset), .listpack = zset->object, .stride = 2};
}

static void reply_pick(struct reply *r, const struct value *zset, union pick pick,
                       bool with_score) {
    struct integer_text digits;
    struct zset_entry entry = zset->encoding == ZSET_TREE
                                  ? zset_item_entry(pick.item)
                                  : zset_pack_take(zset->object, &pick.place, &digits);
    reply_bulk(r, entry.member);
    if (with_score) reply_double(r, entry.score);
}

static enum status cmd_zrandmember(struct call *call) {
    static const struct sampler sampler = {TYPE_ZSET, "withscores", zset_population, reply_pick};
    return sample_command(call, &sampler);
}

/* ZSCAN's scores are strings in RESP3 too, and Redis gives those of a big set 17 digits. */
static void offer(struct scan *scan, struct zset_entry entry, bool all_digits) {
    if (!scan_offer(scan, entry.member)) return;
    struct double_text room;
    struct slice text = double_text(&room, entry.score);
    if (all_digits && (entry.score != trunc(entry.score) || fabs(entry.score) >= 1e17))
        text.size = (size_t)snprintf((char *)room.bytes, sizeof room.bytes, "%.17g", entry.score);
    reply_bulk(scan->call->reply, text);
    scan->replies++;
}

static void offer_item(void *scan, void *item, uint64_t hash) {
    (void)hash;
    offer(scan, zset_item_entry(item), true);
}

static uint64_t scan_zset(struct scan *scan, const struct value *zset) {
    const struct zset_tree *tree = zset->object;
    if (zset->encoding == ZSET_TREE)
        return table_scan(&tree->members->table, scan->cursor, scan->count, offer_item, scan);
    struct zset_iterator it;
    zset_iterate(&it, zset, 0, zset_count(zset), false);
    for (struct zset_entry entry; zset_next(&it, &entry);) offer(scan, entry, false);
    return TABLE_END;
}

static enum status cmd_zscan(struct call *call) {
    return scan_collection(call, TYPE_ZSET, scan_zset);
}

/* clang-format off */
static const struct command member_commands[] = {
    {.name = "zadd", .run = cmd_zadd, .arity = -4, .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST,
     .keys = {KEY_AT(1, KEY_EDITS)}, .opcode = OP_ZADD,
     .syntax = "key [<NX|XX>] [<GT|LT>] [CH] [INCR] <score member>...",
     .summary = "Gives members their scores, adding those that are new.",
     PREFETCH_ZSET(prefetch_addition)},
    {.name = "zincrby", .run = cmd_zincrby, .arity = 4,
     .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST, .keys = {KEY_AT(1, KEY_READS_AND_EDITS)},
     .opcode = OP_ZINCRBY, .syntax = "key increment member", PREFETCH_ZSET(prefetch_addition),
     .summary = "Adds to a member's score, which starts at 0."},
    {.name = "zrem", .run = cmd_zrem, .arity = -3, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_REMOVES_FROM)}, .opcode = OP_ZREM, .syntax = "key member...",
     PREFETCH_ZSET(prefetch_rank), .summary = "Removes members."},
    {.name = "zcard", .run = cmd_zcard, .arity = 2, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_INSPECTS)}, .syntax = "key", .summary = "Counts the members."},
    {.name = "zscore", .run = cmd_zscore, .arity = 3, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key member", PREFETCH_ZSET(zset_prefetch_score),
     .summary = "Gives a member's score."},
    {.name = "zmscore", .run = cmd_zmscore, .arity = -3, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key member...", PREFETCH_ZSET(zset_prefetch_score),
     .summary = "Gives several members' scores."},
    {.name = "zrank", .run = cmd_zrank, .arity = -3, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key member [WITHSCORE]",
     PREFETCH_ZSET(prefetch_rank), .summary = "Counts the members that come before this one."},
    {.name = "zrevrank", .run = cmd_zrevrank, .arity = -3, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key member [WITHSCORE]",
     PREFETCH_ZSET(prefetch_rank), .summary = "Counts the members that come after this one."},
    {.name = "zrandmember", .run = cmd_zrandmember, .arity = -2, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key [count [WITHSCORES]]",
     .summary = "Picks members at random; a negative count allows repeats.",
     .difference = SAMPLE_DIFFERENCE},
    {.name = "zscan", .run = cmd_zscan, .arity = -3, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key cursor [MATCH pattern] [COUNT count]",
     .summary = "Walks the members and their scores, a few at a time."},
    {0},
};
/* clang-format on */

const struct command_family zset_family = {
    "sorted-set",
    COMMAND_TABLES(member_commands, zset_range_commands, zset_pop_commands, zset_algebra_commands)};
