/* The list commands that work by index or by value. Those for the ends are in list_ends.c. */
#include "engine/commands/list.h"

#include "engine/commands/argument.h"
#include "engine/commands/families.h"

enum status reply_list_elements(struct reply *r, struct quicklist_reader reader, size_t count) {
    reply_array(r, count);
    for (; count > 0 && !r->overflowed; count--) reply_list_element(r, quicklist_read(&reader));
    quicklist_reader_close(&reader);
    return STATUS_OK;
}

static size_t count_of(const struct key *key) {
    return key->entry ? list_count(&key->value) : 0;
}

/* False if the index, which is negative from the tail, is outside the list. */
static bool resolve_index(const struct key *key, int64_t given, size_t *index) {
    *index = (size_t)given + (given < 0 ? count_of(key) : 0);
    return *index < count_of(key);
}

/* In Redis, an element that then finds no place in a list still decides its encoding. */
static void convert_anyway(struct call *call, struct key *key, struct slice text) {
    list_expect(&key->value, text, &call->engine->env);
    key_store(key);
}

static enum status cmd_llen(struct call *call) {
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_LIST, &key)) return STATUS_INVALID;
    return reply_integer(call->reply, (int64_t)count_of(&key));
}

static enum status cmd_lindex(struct call *call) {
    struct key key;
    int64_t given;
    size_t index;
    if (!key_read(call, call->argv[1], TYPE_LIST, &key)) return STATUS_INVALID;
    if (!key.entry) return reply_null(call->reply);
    if (!arg_int64(call, call->argv[2], &given)) return STATUS_INVALID;
    if (!resolve_index(&key, given, &index)) return reply_null(call->reply);

    struct quicklist_reader reader = quicklist_reader_at(key.value.object, index, LIST_TAIL);
    reply_list_element(call->reply, quicklist_read(&reader));
    quicklist_reader_close(&reader);
    return STATUS_OK;
}

static enum status cmd_lset(struct call *call) {
    struct key key;
    int64_t given;
    size_t index;
    if (!key_edit(call, call->argv[1], TYPE_LIST, &key)) return STATUS_INVALID;
    if (!key.entry) return call_fail(call, "ERR no such key");
    if (!arg_int64(call, call->argv[2], &given)) return STATUS_INVALID;
    if (!resolve_index(&key, given, &index)) {
        convert_anyway(call, &key, call->argv[3]);
        return call_fail(call, "ERR index out of range");
    }

    list_replace(&key.value, index, call->argv[3], &call->engine->env);
    key_changed(call, &key, EVENT_LIST, "lset");
    return reply_ok(call->reply);
}

static enum status cmd_lrange(struct call *call) {
    struct key key;
    int64_t start, stop;
    if (!arg_int64(call, call->argv[2], &start) || !arg_int64(call, call->argv[3], &stop) ||
        !key_read(call, call->argv[1], TYPE_LIST, &key))
        return STATUS_INVALID;
    size_t first, count = clamp_range(start, stop, count_of(&key), &first);
    if (count == 0) return reply_array(call->reply, 0);
    return reply_list_elements(call->reply, quicklist_reader_at(key.value.object, first, LIST_TAIL),
                               count);
}

static enum status cmd_ltrim(struct call *call) {
    struct key key;
    int64_t start, stop;
    if (!arg_int64(call, call->argv[2], &start) || !arg_int64(call, call->argv[3], &stop) ||
        !key_edit(call, call->argv[1], TYPE_LIST, &key))
        return STATUS_INVALID;
    if (!key.entry) return reply_ok(call->reply);

    size_t first = 0, count = count_of(&key), kept = clamp_range(start, stop, count, &first);
    list_drop(&key.value, LIST_HEAD, first, &call->engine->env);
    list_drop(&key.value, LIST_TAIL, count - first - kept, &call->engine->env);
    key_changed(call, &key, EVENT_LIST, "ltrim");
    call_count_changes(call, count - kept);
    return reply_ok(call->reply);
}

static enum status cmd_lrem(struct call *call) {
    struct key key;
    int64_t count;
    if (!arg_in_range(call, call->argv[2], -INT64_MAX, INT64_MAX, NULL, &count) ||
        !key_edit(call, call->argv[1], TYPE_LIST, &key))
        return STATUS_INVALID;
    if (!key.entry) return reply_integer(call->reply, 0);

    size_t most = count == 0 ? SIZE_MAX : (size_t)MAX(count, -count);
    size_t removed = list_remove(&key.value, count < 0 ? LIST_TAIL : LIST_HEAD, call->argv[3], most,
                                 &call->engine->env);
    if (removed > 0) key_changed(call, &key, EVENT_LIST, "lrem");
    call_count_changes(call, removed);
    return reply_integer(call->reply, (int64_t)removed);
}

/* Looks for an element, again and again, among the first `limit` from one end. */
struct search {
    struct quicklist_reader reader;
    struct element wanted;
    size_t passed, limit;
};

static struct search search_open(const struct key *key, enum list_end from, struct slice text) {
    return (struct search){.reader = quicklist_reader_from(key->value.object, from),
                           .wanted = element_of(text),
                           .limit = count_of(key)};
}

/* On success the match is the last of those passed. */
static bool search_next(struct search *s) {
    while (s->passed < s->limit) {
        s->passed++;
        if (element_equal(quicklist_read(&s->reader), s->wanted)) return true;
    }
    return false;
}

static enum status cmd_linsert(struct call *call) {
    bool after = slice_is(call->argv[2], "after");
    if (!after && !slice_is(call->argv[2], "before")) return call_fail_syntax(call);
    struct key key;
    if (!key_edit(call, call->argv[1], TYPE_LIST, &key)) return STATUS_INVALID;
    if (!key.entry) return reply_integer(call->reply, 0);

    struct search pivot = search_open(&key, LIST_HEAD, call->argv[3]);
    bool found = search_next(&pivot);
    quicklist_reader_close(&pivot.reader);
    if (!found) {
        convert_anyway(call, &key, call->argv[4]);
        return reply_integer(call->reply, -1);
    }

    list_insert(&key.value, pivot.passed - 1, after ? LIST_TAIL : LIST_HEAD, call->argv[4],
                &call->engine->env);
    key_changed(call, &key, EVENT_LIST, "linsert");
    return reply_integer(call->reply, (int64_t)count_of(&key));
}

struct lpos_options {
    int64_t rank;
    int64_t count;  /* -1 if not given, and 0 for all */
    int64_t maxlen; /* 0 for all */
};

static bool parse_rank(struct call *call, struct slice arg, int64_t *rank) {
    if (!arg_in_range(call, arg, -INT64_MAX, INT64_MAX, NULL, rank)) return false;
    if (*rank == 0)
        call_fail(call, "ERR RANK can't be zero: use 1 to start from the first match, 2 from the "
                        "second ... or use negative to start from the end of the list");
    return *rank != 0;
}

static bool parse_lpos_options(struct call *call, struct lpos_options *o) {
    *o = (struct lpos_options){.rank = 1, .count = -1};
    bool ok = true;
    for (size_t i = 3; ok && i < call->argc; i += 2) {
        struct slice name = i + 1 < call->argc ? call->argv[i] : SLICE("");
        const struct slice *value = &call->argv[i + 1];
        if (slice_is(name, "rank"))
            ok = parse_rank(call, *value, &o->rank);
        else if (slice_is(name, "count"))
            ok = arg_in_range(call, *value, 0, INT64_MAX, "ERR COUNT can't be negative", &o->count);
        else if (slice_is(name, "maxlen"))
            ok = arg_in_range(call, *value, 0, INT64_MAX, "ERR MAXLEN can't be negative",
                              &o->maxlen);
        else
            ok = call_fail_syntax(call) == STATUS_OK;
    }
    return ok;
}

/* Replies with each index, and returns how many there were. */
static size_t reply_positions(struct call *call, const struct key *key, struct lpos_options o) {
    struct search search = search_open(key, o.rank < 0 ? LIST_TAIL : LIST_HEAD, call->argv[2]);
    if (o.maxlen > 0) search.limit = MIN(search.limit, (size_t)o.maxlen);
    size_t wanted = o.count < 0 ? 1 : o.count == 0 ? SIZE_MAX : (size_t)o.count, given = 0;
    for (int64_t rank = 1; given < wanted && search_next(&search); rank++) {
        if (rank < MAX(o.rank, -o.rank)) continue;
        size_t index = o.rank < 0 ? count_of(key) - search.passed : search.passed - 1;
        reply_integer(call->reply, (int64_t)index);
        given++;
    }
    quicklist_reader_close(&search.reader);
    return given;
}

static enum status cmd_lpos(struct call *call) {
    struct lpos_options options;
    struct key key;
    if (!parse_lpos_options(call, &options) || !key_read(call, call->argv[1], TYPE_LIST, &key))
        return STATUS_INVALID;
    size_t mark = reply_mark(call->reply);
    size_t given = key.entry ? reply_positions(call, &key, options) : 0;
    if (options.count >= 0) return reply_header_at(call->reply, mark, REPLY_ARRAY, given);
    return given > 0 ? STATUS_OK : reply_null(call->reply);
}

/* clang-format off */
static const struct command list_index_commands[] = {
    {.name = "lindex", .run = cmd_lindex, .arity = 3, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key index",
     .summary = "Gives the element at an index."},
    {.name = "linsert", .run = cmd_linsert, .arity = 5, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_ADDS_TO)}, .opcode = OP_LINSERT,
     .syntax = "key <BEFORE|AFTER> pivot element",
     .summary = "Puts an element beside the first one that equals the pivot."},
    {.name = "llen", .run = cmd_llen, .arity = 2, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_INSPECTS)}, .syntax = "key", .summary = "Counts a list's elements."},
    {.name = "lpos", .run = cmd_lpos, .arity = -3, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)},
     .syntax = "key element [RANK rank] [COUNT num-matches] [MAXLEN len]",
     .summary = "Finds the indexes at which an element occurs."},
    {.name = "lrange", .run = cmd_lrange, .arity = 4, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key start stop",
     .summary = "Gives the elements between two indexes.", PREFETCH_LIST(head)},
    {.name = "lrem", .run = cmd_lrem, .arity = 4, .flags = CMD_WRITE,
     .keys = {KEY_AT(1, KEY_REMOVES_FROM)}, .opcode = OP_LREM, .syntax = "key count element",
     .summary = "Removes occurrences of an element, working from either end."},
    {.name = "lset", .run = cmd_lset, .arity = 4, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_EDITS)}, .opcode = OP_LSET, .syntax = "key index element",
     .summary = "Replaces the element at an index.",
     .difference = "An index beyond 32 bits is out of range. Redis drops its high bits."},
    {.name = "ltrim", .run = cmd_ltrim, .arity = 4, .flags = CMD_WRITE,
     .keys = {KEY_AT(1, KEY_REMOVES_FROM)}, .opcode = OP_LTRIM, .syntax = "key start stop",
     .summary = "Keeps only the elements between two indexes.", PREFETCH_LIST(tail)},
    {0},
};
/* clang-format on */

const struct command_family list_family = {"list",
                                           COMMAND_TABLES(list_end_commands, list_index_commands)};
