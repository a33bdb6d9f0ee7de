#include "engine/commands/sample.h"

#include "base/alloc.h"
#include "engine/commands/argument.h"

enum { BATCH_SIZE = 16 }; /* picks whose items are fetched together */

/* Gives the members of a population in their own order. */
struct walk {
    const struct population *from;
    struct table_iterator items;
    size_t next; /* a place or an index */
};

static struct walk walk_start(const struct population *from) {
    return (struct walk){.from = from, .next = from->listpack ? LISTPACK_FIRST : 0};
}

static union pick walk_next(struct walk *walk) {
    const struct population *from = walk->from;
    if (from->table) return (union pick){.item = table_next(from->table, &walk->items)};
    size_t at = walk->next;
    walk->next = from->listpack ? listpack_skip(from->listpack, at, from->stride) : at + 1;
    return (union pick){.index = at};
}

union pick sample_one(const struct population *from, struct random *random) {
    if (from->table) return (union pick){.item = table_random(from->table, random)};
    size_t index = random_below(random, from->count);
    if (!from->listpack) return (union pick){.index = index};
    return (union pick){.place = listpack_seek(from->listpack, index * from->stride)};
}

/* Takes each member with the chance that leaves exactly `count` in the end (Knuth's algorithm S).
 */
static void pick_while_walking(const struct population *from, struct random *random, size_t count,
                               union pick *picks) {
    struct walk walk = walk_start(from);
    for (size_t left = from->count; count > 0; left--) {
        union pick pick = walk_next(&walk);
        if (random_below(random, left) >= count) continue;
        *picks++ = pick;
        count--;
    }
}

/* Draws again whenever a member has been drawn before, which `seen` tells by linear probing. */
static void pick_by_drawing(const struct population *from, struct random *random, size_t count,
                            union pick *picks) {
    size_t mask = SIZE_MAX >> __builtin_clzll(2 * count);
    size_t *seen = mem_zalloc((mask + 1) * sizeof *seen);
    while (count > 0) {
        union pick pick = sample_one(from, random);
        size_t mark = pick.index + 1, i = random_next(&(struct random){mark}) & mask;
        while (seen[i] && seen[i] != mark) i = (i + 1) & mask;
        if (seen[i]) continue;
        seen[i] = mark;
        *picks++ = pick;
        count--;
    }
    mem_free(seen);
}

void sample_distinct(const struct population *from, struct random *random, size_t count,
                     struct buffer *picks) {
    count = MIN(count, from->count);
    if (count == 0) return;
    union pick *room = buffer_extend(picks, count * sizeof *room);
    if (from->listpack || count > from->count / 8)
        pick_while_walking(from, random, count, room);
    else
        pick_by_drawing(from, random, count, room);
}

/* The reply to a command with a count. */
struct answer {
    struct call *call;
    const struct sampler *sampler;
    const struct value *value;
    struct population from;
    bool with_values;
};

static void begin_answer(const struct answer *a, size_t count) {
    struct reply *r = a->call->reply;
    reply_array(r, a->with_values && r->protocol == 2 ? 2 * count : count);
}

static void give_picks(const struct answer *a, const union pick *picks, size_t count) {
    struct reply *r = a->call->reply;
    for (size_t i = 0; i < count; i++) {
        if (a->from.table && i % BATCH_SIZE == 0)
            for (size_t j = i; j < MIN(count, i + BATCH_SIZE); j++) PREFETCH(picks[j].item);
        if (a->with_values && r->protocol == 3) reply_array(r, 2);
        a->sampler->reply(r, a->value, picks[i], a->with_values);
    }
}

static enum status answer_distinct(const struct answer *a, size_t count) {
    struct buffer picks = {0};
    sample_distinct(&a->from, &a->call->engine->random, count, &picks);
    begin_answer(a, ARRAY_COUNT(&picks, union pick));
    give_picks(a, ARRAY_ITEMS(&picks, union pick), ARRAY_COUNT(&picks, union pick));
    buffer_free(&picks);
    return STATUS_OK;
}

static enum status answer_repeating(const struct answer *a, size_t count) {
    if (count > SAMPLE_MAX_REPEATING)
        return call_fail(a->call,
                         "ERR value is out of range, a negative count must be at least -%d",
                         SAMPLE_MAX_REPEATING);
    struct random *random = &a->call->engine->random;
    /* Listing every member first makes each pick one lookup. */
    struct buffer all = {0};
    if (a->from.listpack || (a->from.table && count > a->from.count))
        sample_distinct(&a->from, random, a->from.count, &all);

    begin_answer(a, count);
    while (count > 0 && !a->call->reply->overflowed) {
        union pick picks[BATCH_SIZE];
        size_t taken = MIN(count, (size_t)BATCH_SIZE);
        for (size_t i = 0; i < taken; i++)
            picks[i] = all.size ? ARRAY_ITEMS(&all, union pick)[random_below(random, a->from.count)]
                                : sample_one(&a->from, random);
        give_picks(a, picks, taken);
        count -= taken;
    }
    buffer_free(&all);
    return STATUS_OK;
}

static bool parse_count(struct call *call, const struct sampler *sampler, int64_t *count) {
    const char *option = sampler->values_option;
    if (call->argc > 3 && !option) {
        call_fail_syntax(call);
        return false;
    }
    if (!arg_in_range(call, call->argv[2], -INT64_MAX, INT64_MAX, NULL, count)) return false;
    if (call->argc == 3) return true;
    if (call->argc > 4 || !slice_is(call->argv[3], option))
        call_fail_syntax(call);
    else if (*count > INT64_MAX / 2 || *count < -INT64_MAX / 2)
        call_fail(call, "ERR value is out of range");
    return !call->failed;
}

enum status sample_command(struct call *call, const struct sampler *sampler) {
    bool has_count = call->argc > 2;
    int64_t count = 0;
    struct key key;
    if ((has_count && !parse_count(call, sampler, &count)) ||
        !key_read(call, call->argv[1], sampler->type, &key))
        return STATUS_INVALID;
    if (!key.entry) return has_count ? reply_array(call->reply, 0) : reply_null(call->reply);

    struct answer a = {.call = call,
                       .sampler = sampler,
                       .value = &key.value,
                       .from = sampler->population(&key.value),
                       .with_values = call->argc > 3};
    if (count < 0) return answer_repeating(&a, (size_t)-count);
    if (has_count) return answer_distinct(&a, (size_t)count);
    sampler->reply(call->reply, &key.value, sample_one(&a.from, &call->engine->random), false);
    return STATUS_OK;
}
