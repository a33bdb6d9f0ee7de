/* Reading, counting, storing and removing a range of a sorted set. Whether it is given by rank, by
 * score or by member, a range is first turned into ranks. */
#include "base/real.h"
#include "engine/commands/argument.h"
#include "engine/commands/zset.h"

enum measure { BY_RANK, BY_SCORE, BY_MEMBER };

struct bound {
    int64_t rank;
    double score;
    struct slice member;
    enum { AT_MEMBER, BEFORE_ALL, AFTER_ALL } place;
    bool exclusive;
};

struct range {
    enum measure measure;
    struct bound low, high;
};

struct span {
    size_t first, count;
};

static bool parse_score_bound(struct slice text, struct bound *b) {
    b->exclusive = text.size > 0 && text.data[0] == '(';
    return parse_double_loosely(slice_after(text, b->exclusive), &b->score);
}

static bool parse_member_bound(struct slice text, struct bound *b) {
    if (text.size == 0) return false;
    uint8_t mark = text.data[0];
    b->member = slice_after(text, 1);
    b->exclusive = mark == '(';
    b->place = mark == '-' ? BEFORE_ALL : mark == '+' ? AFTER_ALL : AT_MEMBER;
    if (b->place == AT_MEMBER) return mark == '(' || mark == '[';
    return b->member.size == 0 || b->member.data[0] == '\0';
}

static enum status parse_range(struct call *call, enum measure measure, struct slice low,
                               struct slice high, struct range *r) {
    r->measure = measure;
    switch (measure) {
    case BY_SCORE:
        if (parse_score_bound(low, &r->low) && parse_score_bound(high, &r->high)) return STATUS_OK;
        return call_fail(call, "ERR min or max is not a float");
    case BY_MEMBER:
        if (parse_member_bound(low, &r->low) && parse_member_bound(high, &r->high))
            return STATUS_OK;
        return call_fail(call, "ERR min or max not valid string range item");
    default:
        if (arg_int64(call, low, &r->low.rank) && arg_int64(call, high, &r->high.rank))
            return STATUS_OK;
        return STATUS_INVALID;
    }
}

static size_t count_below(const struct value *zset, enum measure measure, const struct bound *b,
                          bool or_equal) {
    if (measure == BY_SCORE) return zset_count_below_score(zset, b->score, or_equal);
    if (b->place == AT_MEMBER) return zset_count_below_member(zset, b->member, or_equal);
    return b->place == AFTER_ALL ? zset_count(zset) : 0;
}

static struct span find_range(const struct value *zset, const struct range *r) {
    struct span span = {0};
    if (r->measure == BY_RANK) {
        span.count = clamp_range(r->low.rank, r->high.rank, zset_count(zset), &span.first);
    } else {
        span.first = count_below(zset, r->measure, &r->low, r->low.exclusive);
        size_t end = count_below(zset, r->measure, &r->high, !r->high.exclusive);
        span.count = end - MIN(end, span.first);
    }
    return span;
}

/* Reading and storing */

struct query {
    enum measure measure;
    bool backwards;
    bool general; /* Options may choose the two above. */
    bool stores;
    bool with_scores;
    int64_t offset, limit;
};

static enum status parse_options(struct call *call, size_t at, struct query *q) {
    q->limit = -1;
    for (; at < call->argc; at++) {
        struct slice option = call->argv[at];
        if (!q->stores && slice_is(option, "withscores")) {
            q->with_scores = true;
        } else if (at + 2 < call->argc && slice_is(option, "limit")) {
            if (!arg_int64(call, call->argv[at + 1], &q->offset) ||
                !arg_int64(call, call->argv[at + 2], &q->limit))
                return STATUS_INVALID;
            at += 2;
        } else if (q->general && !q->backwards && slice_is(option, "rev")) {
            q->backwards = true;
        } else if (q->general && q->measure == BY_RANK && slice_is(option, "byscore")) {
            q->measure = BY_SCORE;
        } else if (q->general && q->measure == BY_RANK && slice_is(option, "bylex")) {
            q->measure = BY_MEMBER;
        } else {
            return call_fail_syntax(call);
        }
    }
    if (q->limit != -1 && q->measure == BY_RANK)
        return call_fail(call, "ERR syntax error, LIMIT is only supported in combination with "
                               "either BYSCORE or BYLEX");
    if (q->with_scores && q->measure == BY_MEMBER)
        return call_fail(call,
                         "ERR syntax error, WITHSCORES not supported in combination with BYLEX");
    return STATUS_OK;
}

/* Ranks and LIMIT count from the end at which the query starts. A negative offset leaves nothing,
 * and a negative limit is none. */
static struct span find_query(const struct value *zset, const struct range *r,
                              const struct query *q) {
    struct span span = find_range(zset, r);
    if (r->measure == BY_RANK) {
        if (q->backwards) span.first = zset_count(zset) - span.first - span.count;
        return span;
    }
    size_t skipped = MIN((size_t)q->offset, span.count);
    size_t count = MIN((size_t)q->limit, span.count - skipped);
    return (struct span){span.first + (q->backwards ? span.count - skipped - count : skipped),
                         count};
}

/* Where a range by member falls among unequal scores depends on the set's history, so the log gets
 * ranks: "destination source first last", or "key first last". */
static void log_by_rank(struct call *call, enum opcode opcode, size_t key_count, struct span span) {
    call_log_begin(call, opcode, key_count + 2);
    for (size_t i = 1; i <= key_count; i++) call_log_argument(call, call->argv[i]);
    call_log_integer(call, span.count ? (int64_t)span.first : 1);
    call_log_integer(call, span.count ? (int64_t)(span.first + span.count - 1) : 0);
}

static enum status run_query(struct call *call, struct query q) {
    const struct slice *args = &call->argv[1 + q.stores];
    if (parse_options(call, 4 + q.stores, &q) != STATUS_OK) return STATUS_INVALID;
    bool high_first = q.backwards && q.measure != BY_RANK;
    struct range range;
    struct key key;
    if (parse_range(call, q.measure, args[1 + high_first], args[2 - high_first], &range) !=
            STATUS_OK ||
        !zset_read(call, args[0], &key))
        return STATUS_INVALID;
    struct span span = find_query(&key.value, &range, &q);
    if (q.stores) {
        struct value result =
            zset_copy_range(&key.value, span.first, span.count, &call->engine->env);
        key_store_result(call, call->argv[1], result, EVENT_ZSET, "zrangestore");
        if (call->changed && q.measure == BY_MEMBER) log_by_rank(call, OP_ZRANGESTORE, 2, span);
        return reply_integer(call->reply, (int64_t)span.count);
    }
    struct zset_iterator it;
    zset_iterate(&it, &key.value, span.first, span.count, q.backwards);
    return reply_zset_entries(call->reply, &it, q.with_scores ? ZSET_WITH_SCORES : ZSET_MEMBERS);
}

static enum status cmd_zrange(struct call *call) {
    return run_query(call, (struct query){.general = true});
}

static enum status cmd_zrangestore(struct call *call) {
    return run_query(call, (struct query){.general = true, .stores = true});
}

static enum status cmd_zrevrange(struct call *call) {
    return run_query(call, (struct query){.backwards = true});
}

static enum status cmd_zrangebyscore(struct call *call) {
    return run_query(call, (struct query){.measure = BY_SCORE});
}

static enum status cmd_zrevrangebyscore(struct call *call) {
    return run_query(call, (struct query){.measure = BY_SCORE, .backwards = true});
}

static enum status cmd_zrangebylex(struct call *call) {
    return run_query(call, (struct query){.measure = BY_MEMBER});
}

static enum status cmd_zrevrangebylex(struct call *call) {
    return run_query(call, (struct query){.measure = BY_MEMBER, .backwards = true});
}

/* Counting and removing */

static enum status count_range(struct call *call, enum measure measure) {
    struct range range;
    struct key key;
    if (parse_range(call, measure, call->argv[2], call->argv[3], &range) != STATUS_OK ||
        !zset_read(call, call->argv[1], &key))
        return STATUS_INVALID;
    return reply_integer(call->reply, (int64_t)find_range(&key.value, &range).count);
}

static enum status cmd_zcount(struct call *call) {
    return count_range(call, BY_SCORE);
}

static enum status cmd_zlexcount(struct call *call) {
    return count_range(call, BY_MEMBER);
}

static enum status remove_range(struct call *call, enum measure measure) {
    struct range range;
    struct key key;
    if (parse_range(call, measure, call->argv[2], call->argv[3], &range) != STATUS_OK ||
        !key_find(call, call->argv[1], TYPE_ZSET, &key))
        return STATUS_INVALID;
    struct span span = key.entry ? find_range(&key.value, &range) : (struct span){0};
    if (span.count == 0) return reply_integer(call->reply, 0);
    if (measure == BY_MEMBER) log_by_rank(call, OP_ZREMRANGEBYRANK, 1, span);
    if (span.count == zset_count(&key.value)) { /* A big set is then freed on another thread. */
        key_notify(call, &key, EVENT_ZSET, call->command->name);
        key_delete(call, &key);
        key_changed(call, &key, EVENT_GENERIC, "del");
    } else {
        key_begin_edit(call, &key);
        zset_remove_range(&key.value, span.first, span.count);
        key_changed(call, &key, EVENT_ZSET, call->command->name);
    }
    call_count_changes(call, span.count);
    return reply_integer(call->reply, (int64_t)span.count);
}

static enum status cmd_zremrangebyrank(struct call *call) {
    return remove_range(call, BY_RANK);
}

static enum status cmd_zremrangebyscore(struct call *call) {
    return remove_range(call, BY_SCORE);
}

static enum status cmd_zremrangebylex(struct call *call) {
    return remove_range(call, BY_MEMBER);
}

static bool prefetch_score_range(struct prefetch *p) {
    struct slice start = p->argv[2];
    zset_prefetch_place(&p->value, slice_after(start, start.size > 0 && start.data[0] == '('));
    return false;
}

static bool prefetch_any_range(struct prefetch *p) {
    return p->argc > 4 && slice_is(p->argv[4], "byscore") && prefetch_score_range(p);
}

#define MIXED_SCORES "Among unequal scores, where neither promises a result, the results differ."

/* clang-format off */
const struct command zset_range_commands[] = {
    {.name = "zrange", .run = cmd_zrange, .arity = -4, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)},
     .syntax = "key start stop [<BYSCORE|BYLEX>] [REV] [LIMIT offset count] [WITHSCORES]",
     .summary = "Lists the members between two ranks, scores or names.",
     PREFETCH_ZSET(prefetch_any_range)},
    {.name = "zrangestore", .run = cmd_zrangestore, .arity = -5, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_REPLACES), KEY_AT(2, KEY_READS)}, .opcode = OP_ZRANGESTORE,
     .syntax = "dst src min max [<BYSCORE|BYLEX>] [REV] [LIMIT offset count]",
     .summary = "Stores what ZRANGE would list.",
     .difference = "A score of -0 stays so in a result too big for a listpack; in Redis it may not."},
    {.name = "zrevrange", .run = cmd_zrevrange, .arity = -4, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key start stop [WITHSCORES]",
     .summary = "An older form of ZRANGE with REV."},
    {.name = "zrangebyscore", .run = cmd_zrangebyscore, .arity = -4, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key min max [WITHSCORES] [LIMIT offset count]",
     PREFETCH_ZSET(prefetch_score_range), .summary = "An older form of ZRANGE with BYSCORE."},
    {.name = "zrevrangebyscore", .run = cmd_zrevrangebyscore, .arity = -4, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key max min [WITHSCORES] [LIMIT offset count]",
     PREFETCH_ZSET(prefetch_score_range), .summary = "An older form of ZRANGE with BYSCORE REV."},
    {.name = "zrangebylex", .run = cmd_zrangebylex, .arity = -4, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key min max [LIMIT offset count]",
     .difference = MIXED_SCORES, .summary = "An older form of ZRANGE with BYLEX."},
    {.name = "zrevrangebylex", .run = cmd_zrevrangebylex, .arity = -4, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key max min [LIMIT offset count]",
     .difference = MIXED_SCORES, .summary = "An older form of ZRANGE with BYLEX REV."},
    {.name = "zcount", .run = cmd_zcount, .arity = 4, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key min max", PREFETCH_ZSET(prefetch_score_range),
     .summary = "Counts the members between two scores."},
    {.name = "zlexcount", .run = cmd_zlexcount, .arity = 4, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key min max", .difference = MIXED_SCORES,
     .summary = "Counts the members between two names, in a set whose scores are all equal."},
    {.name = "zremrangebyrank", .run = cmd_zremrangebyrank, .arity = 4, .flags = CMD_WRITE,
     .keys = {KEY_AT(1, KEY_REMOVES_FROM)}, .opcode = OP_ZREMRANGEBYRANK,
     .syntax = "key start stop", .summary = "Removes the members between two ranks."},
    {.name = "zremrangebyscore", .run = cmd_zremrangebyscore, .arity = 4, .flags = CMD_WRITE,
     .keys = {KEY_AT(1, KEY_REMOVES_FROM)}, .opcode = OP_ZREMRANGEBYSCORE, .syntax = "key min max",
     PREFETCH_ZSET(prefetch_score_range), .summary = "Removes the members between two scores."},
    {.name = "zremrangebylex", .run = cmd_zremrangebylex, .arity = 4, .flags = CMD_WRITE,
     .keys = {KEY_AT(1, KEY_REMOVES_FROM)}, .syntax = "key min max", .difference = MIXED_SCORES,
     .summary = "Removes the members between two names, in a set whose scores are all equal."},
    {0},
};
/* clang-format on */
