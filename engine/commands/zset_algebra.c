/* Unions, intersections and differences of sorted sets. A plain set counts as one whose scores are
 * all 1. */
#include <math.h>
#include <stdlib.h>

#include "engine/base/alloc.h"
#include "engine/commands/argument.h"
#include "engine/commands/lookahead.h"
#include "engine/commands/zset.h"
#include "engine/keyspace/set_value.h"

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

/* Reading sources, a batch at a time so that the lookups that follow can be prefetched */

struct reader {
    const struct source *source;
    struct set_iterator set;
    struct zset_iterator zset;
    size_t count;
    struct slice members[ZSET_BATCH];
    double scores[ZSET_BATCH];
    struct integer_text digits[ZSET_BATCH];
};

static void reader_start(struct reader *r, const struct source *source) {
    r->source = source;
    r->set = (struct set_iterator){.set = &source->value};
    if (source->count > 0 && source->value.type == TYPE_ZSET)
        zset_iterate(&r->zset, &source->value, 0, source->count, false);
}

/* Returns whether the batch has any entries. */
static bool reader_fill(struct reader *r) {
    for (r->count = 0; r->source->count > 0 && r->count < ZSET_BATCH; r->count++) {
        struct zset_entry e = {.score = 1};
        if (r->source->value.type == TYPE_SET ? !set_next(&r->set, &e.member)
                                              : !zset_next(&r->zset, &e))
            break;
        if (e.member.data == r->set.digits.bytes || e.member.data == r->zset.digits.bytes)
            e.member.data = memcpy(r->digits[r->count].bytes, e.member.data, e.member.size);
        r->members[r->count] = e.member;
        r->scores[r->count] = e.score;
    }
    return r->count > 0;
}

static void prefetch_batch(const struct value *in, const struct reader *r) {
    if (in->type == TYPE_ZSET) zset_look_ahead(in, r->members, 0, r->count, 1);
    if (in->type == TYPE_SET) lookahead(in, r->members, 0, r->count, 1);
}

static bool source_find(const struct source *s, struct slice member, double *score) {
    *score = 1;
    if (s->count == 0) return false;
    if (s->value.type == TYPE_SET) return set_contains(&s->value, member);
    struct zset_place place = zset_find(&s->value, member);
    *score = place.score;
    return place.found;
}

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

/* The operations */

static void add_source(const struct job *job, const struct source *s, struct value *result) {
    struct reader r;
    for (reader_start(&r, s); reader_fill(&r);) {
        prefetch_batch(result, &r);
        for (size_t i = 0; i < r.count; i++) {
            struct zset_place place = zset_find(result, r.members[i]);
            double score = number_or_zero(weigh(job, s, r.scores[i]));
            if (place.found) score = combine(job, place.score, score);
            zset_put(result, &place, (struct zset_entry){score, r.members[i]}, job->env);
        }
    }
}

static void remove_source(const struct source *s, struct value *result) {
    struct reader r;
    for (reader_start(&r, s); zset_count(result) > 0 && reader_fill(&r);) {
        prefetch_batch(result, &r);
        for (size_t i = 0; i < r.count; i++) zset_remove(result, r.members[i]);
    }
}

/* Keeps the batch's entries that are in `s` for an intersection, or not in it for a difference. */
static void filter_batch(const struct job *job, const struct source *s, struct reader *r) {
    prefetch_batch(&s->value, r);
    size_t kept = 0;
    for (size_t i = 0; i < r->count; i++) {
        double score;
        bool found = source_find(s, r->members[i], &score);
        if (found != (job->operation == INTERSECTION)) continue;
        r->scores[kept] = found ? combine(job, r->scores[i], weigh(job, s, score)) : r->scores[i];
        r->members[kept++] = r->members[i];
    }
    r->count = kept;
}

/* Counts the first source's members that pass all the others, and adds them to any `result`. */
static size_t filter_first(const struct job *job, struct value *result) {
    size_t total = 0, limit = job->limit ? (size_t)job->limit : SIZE_MAX;
    struct reader r;
    for (reader_start(&r, job->sources); total < limit && reader_fill(&r); total += r.count) {
        for (size_t i = 0; i < r.count; i++)
            r.scores[i] = number_or_zero(weigh(job, job->sources, r.scores[i]));
        for (size_t i = 1; i < job->source_count && r.count > 0; i++)
            filter_batch(job, &job->sources[i], &r);
        if (!result) continue;
        prefetch_batch(result, &r);
        for (size_t i = 0; i < r.count; i++)
            zset_add(result, (struct zset_entry){r.scores[i], r.members[i]}, job->env);
    }
    return MIN(total, limit);
}

/* Whether looking each of the first source's members up in all the others would take longer. */
static bool removing_is_quicker(const struct job *job) {
    size_t total = 0;
    for (size_t i = 0; i < job->source_count; i++) total += job->sources[i].count;
    return job->sources[0].count * job->source_count / 4 > total;
}

static void compute(const struct job *job, struct value *result) {
    if (job->operation == UNION) {
        for (size_t i = 0; i < job->source_count; i++) add_source(job, &job->sources[i], result);
    } else if (job->operation == DIFFERENCE && removing_is_quicker(job)) {
        add_source(job, job->sources, result);
        for (size_t i = 1; i < job->source_count; i++) remove_source(&job->sources[i], result);
    } else {
        filter_first(job, result);
    }
}

static enum status deliver(struct call *call, const struct job *job) {
    if (job->outlet == TO_COUNT)
        return reply_integer(call->reply, (int64_t)filter_first(job, NULL));
    size_t expected = job->sources[job->operation == UNION ? job->source_count - 1 : 0].count;
    struct value result = zset_new_tree(expected, job->env);
    compute(job, &result);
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
    {"zunion", cmd_zunion, -3, CMD_READ, KEYS_COUNTED(1),
     .syntax = WEIGHED_KEYS " [WITHSCORES]",
     .summary = "Lists the members that are in any of the sets, combining their scores."},
    {"zunionstore", cmd_zunionstore, -4, CMD_WRITE | CMD_GROWS, KEYS_FIRST_AND_COUNTED(2),
     OP_ZUNIONSTORE, .syntax = "destination " WEIGHED_KEYS,
     .summary = "Stores what ZUNION would list."},
    {"zinter", cmd_zinter, -3, CMD_READ, KEYS_COUNTED(1),
     .syntax = WEIGHED_KEYS " [WITHSCORES]",
     .summary = "Lists the members that are in all of the sets, combining their scores."},
    {"zinterstore", cmd_zinterstore, -4, CMD_WRITE | CMD_GROWS, KEYS_FIRST_AND_COUNTED(2),
     OP_ZINTERSTORE, .syntax = "destination " WEIGHED_KEYS,
     .summary = "Stores what ZINTER would list."},
    {"zintercard", cmd_zintercard, -3, CMD_READ, KEYS_COUNTED(1),
     .syntax = "numkeys key... [LIMIT limit]",
     .summary = "Counts what ZINTER would list."},
    {"zdiff", cmd_zdiff, -3, CMD_READ, KEYS_COUNTED(1),
     .syntax = "numkeys key... [WITHSCORES]",
     .summary = "Lists the members of the first set that are in none of the others."},
    {"zdiffstore", cmd_zdiffstore, -4, CMD_WRITE | CMD_GROWS, KEYS_FIRST_AND_COUNTED(2),
     OP_ZDIFFSTORE, .syntax = "destination numkeys key...",
     .summary = "Stores what ZDIFF would list."},
    {0},
};
/* clang-format on */
