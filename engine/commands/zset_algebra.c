/* Unions, intersections and differences of sorted sets. A plain set counts as one whose scores are
 * all 1. */
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "engine/commands/argument.h"
#include "engine/commands/zset.h"
#include "engine/types/member_batch.h"

enum operation { UNION, INTERSECTION, DIFFERENCE };
enum outlet { TO_REPLY, TO_KEY, TO_COUNT };
enum aggregate { AGGREGATE_SUM, AGGREGATE_MIN, AGGREGATE_MAX, AGGREGATE_COUNT, AGGREGATE_UNKNOWN };

struct source {
    struct value value; /* with no object if the key does not exist */
    size_t count;
    double weight;
    size_t position;
};

struct job {
    enum operation operation;
    enum outlet outlet;
    enum aggregate aggregate;
    bool with_scores;
    int64_t limit; /* of a count, or 0 */
    struct source *sources;
    size_t source_count;
    const struct value_env *env;
};

/* The order decides how sums round, so ties must not be left to qsort. */
static int compare_sources(const void *left, const void *right) {
    const struct source *a = left, *b = right;
    if (a->count != b->count) return a->count < b->count ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

/* Scores */

static double number_or_zero(double score) {
    return isnan(score) ? 0 : score;
}

static double weigh(const struct job *job, const struct source *s, double score) {
    return job->aggregate == AGGREGATE_COUNT ? s->weight : s->weight * score;
}

static double combine(const struct job *job, double total, double score) {
    if (job->aggregate == AGGREGATE_MIN) return score < total ? score : total;
    if (job->aggregate == AGGREGATE_MAX) return score > total ? score : total;
    return number_or_zero(total + score);
}

/* The operations, which build their result as a draft */

static void weigh_batch(const struct job *job, const struct source *s, struct member_batch *b) {
    for (size_t i = 0; i < b->count; i++)
        b->scores[i] = number_or_zero(weigh(job, s, b->scores[i]));
}

static void add_batch(const struct job *job, struct member_batch *b, bool all_new,
                      struct zset_tree *result) {
    const struct table *table = &result->members->table;
    member_batch_aim(b, table);
    for (size_t i = 0; i < b->count; i++) {
        struct rank_item *item =
            all_new ? NULL : table_find(table, b->members[i], b->hashes[i], NULL);
        if (item)
            item->score = combine(job, item->score, b->scores[i]);
        else
            zset_tree_draft(result, (struct zset_entry){b->scores[i], b->members[i]}, b->hashes[i]);
    }
}

static void add_source(const struct job *job, const struct source *s, struct zset_tree *result) {
    bool is_first = result->members->table.count == 0;
    struct member_batch b;
    for (member_batch_open(&b, &s->value); member_batch_next(&b);) {
        weigh_batch(job, s, &b);
        add_batch(job, &b, is_first, result);
    }
}

static void remove_source(const struct source *s, struct item_table *result) {
    struct member_batch b;
    for (member_batch_open(&b, &s->value); result->table.count > 0 && member_batch_next(&b);) {
        member_batch_aim(&b, &result->table);
        for (size_t i = 0; i < b.count; i++) item_table_remove(result, b.members[i], b.hashes[i]);
    }
}

/* Keeps the batch's entries that are in `s` for an intersection, or not in it for a difference. */
static void filter_batch(const struct job *job, const struct source *s, struct member_batch *b) {
    double scores[MEMBER_BATCH];
    member_batch_sift(b, &s->value, job->operation == INTERSECTION, scores);
    for (size_t i = 0; job->operation == INTERSECTION && i < b->count; i++)
        b->scores[i] = combine(job, b->scores[i], weigh(job, s, scores[i]));
}

/* Counts the first source's members that pass all the others, and adds them to any `result`. */
static size_t filter_first(const struct job *job, struct zset_tree *result) {
    size_t total = 0, limit = job->limit ? (size_t)job->limit : SIZE_MAX;
    struct member_batch b;
    member_batch_open(&b, &job->sources[0].value);
    bool joined = job->operation == INTERSECTION && job->source_count > 1 &&
                  member_batch_join(&b, &job->sources[1].value);
    for (; total < limit && member_batch_next(&b); total += b.count) {
        weigh_batch(job, job->sources, &b);
        /* A join gives no scores. */
        for (size_t i = joined && !result ? 2 : 1; i < job->source_count && b.count > 0; i++)
            filter_batch(job, &job->sources[i], &b);
        if (result) add_batch(job, &b, true, result);
    }
    return MIN(total, limit);
}

static size_t total_count(const struct job *job) {
    size_t total = 0;
    for (size_t i = 0; i < job->source_count; i++) total += job->sources[i].count;
    return total;
}

/* Members come in hash order, which would crowd a table that had to grow much. */
static size_t expected_count(const struct job *job) {
    if (job->operation != UNION) return job->sources[0].count;
    return MIN(total_count(job), 2 * job->sources[job->source_count - 1].count);
}

/* Whether looking each of the first source's members up in all the others would take longer. */
static bool removing_is_quicker(const struct job *job) {
    return job->sources[0].count * job->source_count / 4 > total_count(job);
}

static void compute(const struct job *job, struct zset_tree *result) {
    if (job->operation == UNION) {
        for (size_t i = 0; i < job->source_count; i++) add_source(job, &job->sources[i], result);
    } else if (job->operation == DIFFERENCE && removing_is_quicker(job)) {
        add_source(job, job->sources, result);
        for (size_t i = 1; i < job->source_count; i++)
            remove_source(&job->sources[i], result->members);
    } else {
        filter_first(job, result);
    }
    zset_tree_finish_draft(result);
}

static enum status deliver(struct call *call, const struct job *job) {
    if (job->outlet == TO_COUNT)
        return reply_integer(call->reply, (int64_t)filter_first(job, NULL));
    size_t expected = expected_count(job);
    struct value result = zset_new_tree(expected, job->env);
    compute(job, result.object);
    size_t count = zset_count(&result);
    if (job->outlet == TO_KEY) {
        zset_fit(&result, expected, job->env);
        key_store_result(call, call->argv[1], result, EVENT_ZSET, call->command->name);
        return reply_integer(call->reply, (int64_t)count);
    }
    struct zset_iterator it;
    zset_iterate(&it, &result, 0, count, false);
    reply_zset_entries(call->reply, &it, job->with_scores ? ZSET_WITH_SCORES : ZSET_MEMBERS);
    value_free(&result);
    return STATUS_OK;
}

/* Arguments */

static enum status open_sources(struct call *call, const struct slice *names, struct job *job) {
    for (size_t i = 0; i < job->source_count; i++) {
        struct source *s = &job->sources[i];
        struct key key;
        if (!key_read(call, names[i], TYPE_ANY, &key)) return STATUS_INVALID;
        *s = (struct source){.weight = 1, .position = i};
        if (!key.entry) continue;
        if (key.value.type != TYPE_ZSET && key.value.type != TYPE_SET) return call_fail_type(call);
        s->value = key.value;
        s->count = value_count(&key.value);
    }
    return STATUS_OK;
}

static enum aggregate aggregate_named(struct slice name) {
    static const char *const names[] = {"sum", "min", "max", "count"};
    enum aggregate found = AGGREGATE_SUM;
    while (found < AGGREGATE_UNKNOWN && !slice_is(name, names[found])) found++;
    return found;
}

static enum status parse_options(struct call *call, size_t at, struct job *job) {
    bool scored = job->operation != DIFFERENCE && job->outlet != TO_COUNT;
    while (at < call->argc) {
        struct slice option = call->argv[at++];
        size_t left = call->argc - at;
        if (scored && left >= job->source_count && slice_is(option, "weights")) {
            for (size_t i = 0; i < job->source_count; i++)
                if (!arg_double(call, call->argv[at++], "ERR weight value is not a float",
                                &job->sources[i].weight))
                    return STATUS_INVALID;
        } else if (scored && left > 0 && slice_is(option, "aggregate")) {
            job->aggregate = aggregate_named(call->argv[at++]);
            if (job->aggregate == AGGREGATE_UNKNOWN) return call_fail_syntax(call);
        } else if (job->outlet == TO_REPLY && slice_is(option, "withscores")) {
            job->with_scores = true;
        } else if (job->outlet == TO_COUNT && left > 0 && slice_is(option, "limit")) {
            if (!arg_in_range(call, call->argv[at++], 0, INT64_MAX, "ERR LIMIT can't be negative",
                              &job->limit))
                return STATUS_INVALID;
        } else {
            return call_fail_syntax(call);
        }
    }
    return STATUS_OK;
}

static enum status run(struct call *call, enum operation operation, enum outlet outlet) {
    size_t at = outlet == TO_KEY ? 2 : 1;
    int64_t numkeys;
    if (!arg_int64(call, call->argv[at++], &numkeys)) return STATUS_INVALID;
    if (numkeys < 1)
        return call_fail(call, "ERR at least 1 input key is needed for '%s' command",
                         call->command->name);
    if ((size_t)numkeys > call->argc - at) return call_fail_syntax(call);

    struct job job = {.operation = operation,
                      .outlet = outlet,
                      .source_count = (size_t)numkeys,
                      .sources = mem_alloc((size_t)numkeys * sizeof *job.sources),
                      .env = &call->engine->env};
    enum status st = open_sources(call, &call->argv[at], &job);
    if (st == STATUS_OK) st = parse_options(call, at + job.source_count, &job);
    if (st == STATUS_OK) {
        if (operation != DIFFERENCE)
            qsort(job.sources, job.source_count, sizeof *job.sources, compare_sources);
        st = deliver(call, &job);
    }
    mem_free(job.sources);
    return st;
}

static enum status cmd_zunion(struct call *call) {
    return run(call, UNION, TO_REPLY);
}

static enum status cmd_zunionstore(struct call *call) {
    return run(call, UNION, TO_KEY);
}

static enum status cmd_zinter(struct call *call) {
    return run(call, INTERSECTION, TO_REPLY);
}

static enum status cmd_zinterstore(struct call *call) {
    return run(call, INTERSECTION, TO_KEY);
}

static enum status cmd_zintercard(struct call *call) {
    return run(call, INTERSECTION, TO_COUNT);
}

static enum status cmd_zdiff(struct call *call) {
    return run(call, DIFFERENCE, TO_REPLY);
}

static enum status cmd_zdiffstore(struct call *call) {
    return run(call, DIFFERENCE, TO_KEY);
}

#define WEIGHED_KEYS "numkeys key... [WEIGHTS weight...] [AGGREGATE <SUM|MIN|MAX|COUNT>]"

/* clang-format off */
const struct command zset_algebra_commands[] = {
    {.name = "zunion", .run = cmd_zunion, .arity = -3, .flags = CMD_READ,
     .keys = {KEYS_COUNTED_AT(1, 1, KEY_READS)}, .syntax = WEIGHED_KEYS " [WITHSCORES]",
     .summary = "Lists the members that are in any of the sets, combining their scores."},
    {.name = "zunionstore", .run = cmd_zunionstore, .arity = -4, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_REPLACES), KEYS_COUNTED_AT(2, 1, KEY_READS)}, .opcode = OP_ZUNIONSTORE,
     .syntax = "destination " WEIGHED_KEYS, .summary = "Stores what ZUNION would list."},
    {.name = "zinter", .run = cmd_zinter, .arity = -3, .flags = CMD_READ,
     .keys = {KEYS_COUNTED_AT(1, 1, KEY_READS)}, .syntax = WEIGHED_KEYS " [WITHSCORES]",
     .summary = "Lists the members that are in all of the sets, combining their scores."},
    {.name = "zinterstore", .run = cmd_zinterstore, .arity = -4, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_REPLACES), KEYS_COUNTED_AT(2, 1, KEY_READS)}, .opcode = OP_ZINTERSTORE,
     .syntax = "destination " WEIGHED_KEYS, .summary = "Stores what ZINTER would list."},
    {.name = "zintercard", .run = cmd_zintercard, .arity = -3, .flags = CMD_READ,
     .keys = {KEYS_COUNTED_AT(1, 1, KEY_READS)}, .syntax = "numkeys key... [LIMIT limit]",
     .summary = "Counts what ZINTER would list."},
    {.name = "zdiff", .run = cmd_zdiff, .arity = -3, .flags = CMD_READ,
     .keys = {KEYS_COUNTED_AT(1, 1, KEY_READS)}, .syntax = "numkeys key... [WITHSCORES]",
     .summary = "Lists the members of the first set that are in none of the others."},
    {.name = "zdiffstore", .run = cmd_zdiffstore, .arity = -4, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_REPLACES), KEYS_COUNTED_AT(2, 1, KEY_READS)}, .opcode = OP_ZDIFFSTORE,
     .syntax = "destination numkeys key...", .summary = "Stores what ZDIFF would list."},
    {0},
};
/* clang-format on */
