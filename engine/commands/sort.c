/* SORT and SORT_RO. A stored result depends on other keys and on a set's order, so it is logged as
 * its elements. */
#include "base/real.h"
#include "engine/commands/argument.h"
#include "engine/commands/families.h"
#include "engine/dispatch/permission.h"
#include "engine/script/scripts.h"
#include "engine/struct/sorter.h"
#include "engine/types/hash_value.h"
#include "engine/types/list_value.h"
#include "engine/types/set_value.h"
#include "engine/types/string_value.h"
#include "engine/types/zset_value.h"

/* Where BY or GET finds an element's value: "#" is the element itself, "a*b" the string whose name
 * has the element in place of the star, and "a*b->f" a field of such a hash. */
struct pattern {
    enum { PATTERN_ELEMENT, PATTERN_NOTHING, PATTERN_STRING, PATTERN_FIELD } kind;
    struct slice before, after, field;
};

struct sort {
    struct call *call;
    struct pattern by;
    struct buffer gets; /* of struct pattern */
    const struct slice *destination;
    int64_t offset, limit;
    bool alpha, unsorted;

    struct sorter sorter;
    size_t first; /* the items before this one are not part of the result */
    struct buffer name, flattened;
    struct field field;
};

static struct pattern pattern_of(struct slice text) {
    const uint8_t *star = text.size ? memchr(text.data, '*', text.size) : NULL;
    if (!star)
        return (struct pattern){.kind = slice_is(text, "#") ? PATTERN_ELEMENT : PATTERN_NOTHING};
    struct pattern p = {.kind = PATTERN_STRING};
    p.before = slice_prefix(text, (size_t)(star - text.data));
    p.after = slice_after(text, p.before.size + 1);
    const uint8_t *arrow = memmem(p.after.data, p.after.size, "->", 2);
    if (arrow && arrow + 2 < text.data + text.size) {
        p.kind = PATTERN_FIELD;
        p.field = slice_after(text, (size_t)(arrow + 2 - text.data));
        p.after = slice_prefix(p.after, (size_t)(arrow - p.after.data));
    }
    return p;
}

/* The value is good until the next look-up. */
static bool look_up(struct sort *s, const struct pattern *p, struct slice element,
                    struct slice *value) {
    *value = element;
    if (p->kind == PATTERN_ELEMENT || p->kind == PATTERN_NOTHING) return p->kind == PATTERN_ELEMENT;
    s->name.size = 0;
    buffer_append(&s->name, p->before);
    buffer_append(&s->name, element);
    buffer_append(&s->name, p->after);

    struct key key;
    if (!key_read(s->call, buffer_slice(&s->name), TYPE_ANY, &key) || !key.entry) return false;
    if (p->kind == PATTERN_STRING) {
        if (key.value.type != TYPE_STRING) return false;
        s->flattened.size = 0;
        *value = string_flatten(&key.value, &s->flattened);
        return true;
    }
    if (key.value.type != TYPE_HASH || !hash_find(&key.value, p->field, &s->field)) return false;
    *value = s->field.value;
    return true;
}

static enum status fail_denied(struct call *call, const char *option) {
    return call_fail(call, "ERR %s option of SORT denied due to insufficient ACL permissions.",
                     option);
}

static enum status parse_options(struct sort *s, bool may_store) {
    struct call *call = s->call;
    bool may_look_up = permission_to_read_any_key(call);
    for (size_t i = 2; i < call->argc; i++) {
        struct slice option = call->argv[i];
        size_t left = call->argc - i - 1;
        if (slice_is(option, "asc") || slice_is(option, "desc")) {
            s->sorter.descending = slice_is(option, "desc");
        } else if (slice_is(option, "alpha")) {
            s->alpha = true;
        } else if (slice_is(option, "limit") && left >= 2) {
            if (!arg_int64(call, call->argv[i + 1], &s->offset) ||
                !arg_int64(call, call->argv[i + 2], &s->limit))
                return STATUS_INVALID;
            i += 2;
        } else if (slice_is(option, "store") && left >= 1 && may_store) {
            s->destination = &call->argv[++i];
        } else if (slice_is(option, "by") && left >= 1) {
            s->by = pattern_of(call->argv[++i]);
            bool names_keys = s->by.kind == PATTERN_STRING || s->by.kind == PATTERN_FIELD;
            if (names_keys && !may_look_up) return fail_denied(call, "BY");
            s->unsorted |= !names_keys;
        } else if (slice_is(option, "get") && left >= 1) {
            if (!may_look_up) return fail_denied(call, "GET");
            *ARRAY_PUSH(&s->gets, struct pattern) = pattern_of(call->argv[++i]);
        } else {
            return call_fail_syntax(call);
        }
    }
    return STATUS_OK;
}

/* False if the element's weight should be a number and is not. */
static bool gather(struct sort *s, struct slice element) {
    struct slice weight;
    bool found = !s->unsorted && look_up(s, &s->by, element, &weight);
    if (s->alpha) {
        /* Redis compares elements as C strings for a reply, but as bytes for STORE. */
        if (found && !s->destination && weight.size > 0)
            weight.size = strnlen((const char *)weight.data, weight.size);
        sorter_add_by_text(&s->sorter, element, found ? &weight : NULL);
        return true;
    }
    double number = 0;
    /* Before Redis 8 a weight could be empty, or start with a space. */
    bool is_recorded = s->call->policy & POLICY_NO_LIMITS;
    if (found && !(is_recorded ? parse_double_loosely : parse_double)(weight, &number))
        return false;
    sorter_add_by_number(&s->sorter, element, number);
    return true;
}

/* A run of a collection in its own order: `first` counts from the end if `backwards`. */
struct run {
    size_t first, count;
    bool backwards;
};

static bool gather_list(struct sort *s, const struct value *list, struct run run) {
    size_t index = run.backwards ? list_count(list) - 1 - run.first : run.first;
    struct quicklist_reader reader =
        quicklist_reader_at(list->object, index, run.backwards ? LIST_HEAD : LIST_TAIL);
    struct integer_text digits;
    bool ok = true;
    for (size_t i = 0; ok && i < run.count; i++)
        ok = gather(s, element_text(quicklist_read(&reader), &digits));
    quicklist_reader_close(&reader);
    return ok;
}

static bool gather_zset(struct sort *s, const struct value *zset, struct run run) {
    size_t rank = run.backwards ? zset_count(zset) - run.first - run.count : run.first;
    struct zset_iterator it;
    zset_iterate(&it, zset, rank, run.count, run.backwards);
    for (struct zset_entry entry; zset_next(&it, &entry);)
        if (!gather(s, entry.member)) return false;
    return true;
}

static bool gather_set(struct sort *s, const struct value *set, struct run run) {
    struct set_iterator it = {.set = set};
    struct slice member;
    for (size_t i = 0; i < run.first + run.count && set_next(&it, &member); i++)
        if (i >= run.first && !gather(s, member)) return false;
    return true;
}

/* Leaves the result in the sorter, from `s->first` on. */
static enum status arrange(struct sort *s, const struct value *v) {
    if (v->type != TYPE_LIST && v->type != TYPE_SET && v->type != TYPE_ZSET)
        return call_fail_type(s->call);
    /* A set has no order to keep, and what is stored or given to a script must be repeatable. */
    if (s->unsorted && v->type == TYPE_SET && (s->destination || script_is_caller(s->call))) {
        s->unsorted = false;
        s->alpha = true;
        s->by.kind = PATTERN_ELEMENT;
    }
    size_t total = value_count(v), first = MIN((size_t)MAX(s->offset, 0), total);
    size_t count = MIN((size_t)s->limit, total - first); /* So a negative limit means all. */
    struct run run = {.count = total};
    if (s->unsorted) run = (struct run){first, count, s->sorter.descending};
    if (run.count == 0) return STATUS_OK;

    bool ok = v->type == TYPE_LIST  ? gather_list(s, v, run)
              : v->type == TYPE_SET ? gather_set(s, v, run)
                                    : gather_zset(s, v, run);
    if (!ok) return call_fail(s->call, "ERR One or more scores can't be converted into double");
    if (s->unsorted) return STATUS_OK;
    sorter_sort(&s->sorter, first + count);
    s->first = first;
    return STATUS_OK;
}

static size_t output_count(const struct sort *s) {
    return (sorter_count(&s->sorter) - s->first) * ARRAY_COUNT(&s->gets, struct pattern);
}

static bool output_at(struct sort *s, size_t index, struct slice *value) {
    size_t gets = ARRAY_COUNT(&s->gets, struct pattern);
    return look_up(s, &ARRAY_ITEMS(&s->gets, struct pattern)[index % gets],
                   sorter_get(&s->sorter, s->first + index / gets), value);
}

static enum status reply_output(struct sort *s) {
    struct reply *reply = s->call->reply;
    size_t count = output_count(s);
    reply_array(reply, count);
    for (size_t i = 0; i < count && !reply->overflowed; i++) {
        struct slice value;
        if (output_at(s, i, &value))
            reply_bulk(reply, value);
        else
            reply_null(reply);
    }
    return STATUS_OK;
}

static void log_list(struct call *call, struct slice name, const struct value *list) {
    struct quicklist_reader reader = quicklist_reader_from(list->object, LIST_HEAD);
    struct integer_text digits;
    call_log_begin(call, OP_RPUSH, 1 + list_count(list));
    call_log_argument(call, name);
    for (size_t left = list_count(list); left > 0; left--)
        call_log_argument(call, element_text(quicklist_read(&reader), &digits));
    quicklist_reader_close(&reader);
}

static enum status store_output(struct sort *s) {
    struct call *call = s->call;
    struct value list = list_new();
    size_t count = output_count(s);
    for (size_t i = 0; i < count; i++) {
        struct slice value;
        if (!output_at(s, i, &value)) value = SLICE("");
        list_push(&list, LIST_TAIL, &value, 1, &call->engine->env);
    }
    struct key old;
    key_peek(call, call->db, *s->destination, &old);
    if (old.entry) CALL_LOG(call, OP_DEL, *s->destination);
    if (count > 0) log_list(call, *s->destination, &list);
    key_store_result(call, *s->destination, list, EVENT_LIST, "sortstore");
    if (count > 0) call_count_changes(call, count);
    return reply_integer(call->reply, (int64_t)count);
}

static enum status run_sort(struct sort *s, bool may_store) {
    struct key key;
    if (parse_options(s, may_store) != STATUS_OK ||
        !key_read(s->call, s->call->argv[1], TYPE_ANY, &key))
        return STATUS_INVALID;
    if (key.entry && arrange(s, &key.value) != STATUS_OK) return STATUS_INVALID;
    if (s->gets.size == 0) *ARRAY_PUSH(&s->gets, struct pattern) = pattern_of(SLICE("#"));
    return s->destination ? store_output(s) : reply_output(s);
}

static enum status sort(struct call *call, bool may_store) {
    struct sort s = {.call = call, .limit = -1};
    enum status st = run_sort(&s, may_store);
    sorter_free(&s.sorter);
    buffer_free(&s.gets);
    buffer_free(&s.name);
    buffer_free(&s.flattened);
    return st;
}

static enum status cmd_sort(struct call *call) {
    return sort(call, true);
}

static enum status cmd_sort_ro(struct call *call) {
    return sort(call, false);
}

/* The source, and the last destination. */
static void find_sort_keys(struct key_list *keys) {
    size_t destination = 0;
    for (size_t i = 2; i + 1 < keys->argc; i++) {
        if (slice_is(keys->argv[i], "store"))
            destination = ++i;
        else if (slice_is(keys->argv[i], "by") || slice_is(keys->argv[i], "get"))
            i++;
    }
    key_list_add(keys, 1, KEY_READS);
    if (destination) key_list_add(keys, destination, KEY_REPLACES);
}

enum { SORT_CATEGORIES = CATEGORY_LIST | CATEGORY_SET | CATEGORY_SORTED_SET | CATEGORY_DANGEROUS };

#define SORT_SYNTAX "key [BY pattern] [LIMIT offset count] [GET pattern]... [ASC|DESC] [ALPHA]"
#define SORT_DIFFERENCE                                                                            \
    "ALPHA orders by bytes, as Redis does in the C locale. A sorted set keeps its encoding, "      \
    "where Redis makes it a skiplist."

/* clang-format off */
static const struct command sort_commands[] = {
    {.name = "sort", .run = cmd_sort, .arity = -2,
     .flags = CMD_WRITE | CMD_DENY_OOM | CMD_UNNAMED_KEYS,
     .keys = {KEY_AT(1, KEY_READS), KEYS_UNKNOWN(KEY_READS), KEYS_UNKNOWN(KEY_REPLACES)},
     .categories = SORT_CATEGORIES, .find_keys = find_sort_keys,
     .syntax = SORT_SYNTAX " [STORE destination]", .difference = SORT_DIFFERENCE,
     .summary = "Orders a list, set or sorted set by its elements or by other keys."},
    {.name = "sort_ro", .run = cmd_sort_ro, .arity = -2, .flags = CMD_READ | CMD_UNNAMED_KEYS,
     .keys = {KEY_AT(1, KEY_READS), KEYS_UNKNOWN(KEY_READS)}, .categories = SORT_CATEGORIES,
     .syntax = SORT_SYNTAX, .difference = SORT_DIFFERENCE,
     .summary = "Like SORT, but cannot store."},
    {0},
};
/* clang-format on */

const struct command_family sort_family = {"generic", COMMAND_TABLES(sort_commands)};
