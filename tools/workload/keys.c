#include "tools/workload/keys.h"

enum { KEYS_PER_KIND = 5, LONG_KEY_SIZE = 600 }; /* LMDB's own keys stop at 511 bytes. */

static const char *const prefixes[KIND_COUNT] = {
    [KIND_TEXT] = "text",          [KIND_COUNTER] = "n",
    [KIND_LONG_TEXT] = "long",     [KIND_BITMAP] = "bits",
    [KIND_HYPERLOGLOG] = "hll",    [KIND_HASH] = "hash",
    [KIND_COUNTER_HASH] = "nhash", [KIND_LIST] = "list",
    [KIND_NUMBER_LIST] = "nlist",  [KIND_SET] = "set",
    [KIND_INTEGER_SET] = "nset",   [KIND_SORTED_SET] = "zset",
    [KIND_PLACES] = "geo",         [KIND_STREAM] = "stream",
    [KIND_RESTORED] = "restored",  [KIND_NAMES] = "names",
};

/* The first row that names a command or its group applies, and one of its kinds is drawn. */
static const struct {
    const char *commands;
    enum key_kind kinds[4];
} subjects[] = {
    {"incr|decr|incrby|decrby|incrbyfloat|increx",
     {KIND_COUNTER, KIND_COUNTER, KIND_COUNTER, KIND_COUNTER}},
    {"setrange|getrange|append|strlen", {KIND_TEXT, KIND_TEXT, KIND_TEXT, KIND_LONG_TEXT}},
    {"string|scripting", {KIND_TEXT, KIND_TEXT, KIND_TEXT, KIND_COUNTER}},
    {"bitmap", {KIND_BITMAP, KIND_BITMAP, KIND_BITMAP, KIND_LONG_TEXT}},
    {"hyperloglog", {KIND_HYPERLOGLOG, KIND_HYPERLOGLOG, KIND_HYPERLOGLOG, KIND_HYPERLOGLOG}},
    {"hincrby|hincrbyfloat", {KIND_COUNTER_HASH, KIND_COUNTER_HASH, KIND_COUNTER_HASH, KIND_HASH}},
    {"hash", {KIND_HASH, KIND_HASH, KIND_HASH, KIND_COUNTER_HASH}},
    {"list", {KIND_LIST, KIND_LIST, KIND_LIST, KIND_NUMBER_LIST}},
    {"set", {KIND_SET, KIND_SET, KIND_INTEGER_SET, KIND_INTEGER_SET}},
    {"zlexcount|zrangebylex|zrevrangebylex|zremrangebylex",
     {KIND_NAMES, KIND_NAMES, KIND_NAMES, KIND_NAMES}},
    {"zadd|zrem|zrank|zrevrank", {KIND_SORTED_SET, KIND_SORTED_SET, KIND_SORTED_SET, KIND_NAMES}},
    {"sorted-set", {KIND_SORTED_SET, KIND_SORTED_SET, KIND_SORTED_SET, KIND_SORTED_SET}},
    {"geo", {KIND_PLACES, KIND_PLACES, KIND_PLACES, KIND_PLACES}},
    {"stream", {KIND_STREAM, KIND_STREAM, KIND_STREAM, KIND_STREAM}},
    {"sort|sort_ro", {KIND_NUMBER_LIST, KIND_INTEGER_SET, KIND_LIST, KIND_SORTED_SET}},
    {"restore", {KIND_RESTORED, KIND_RESTORED, KIND_RESTORED, KIND_RESTORED}},
};

enum key_kind keys_choose_subject(const struct draft *d) {
    if (draft_has_keyword(d, "BYLEX")) return KIND_NAMES;
    for (size_t i = 0; i < COUNT_OF(subjects); i++)
        if (command_among(d->command, subjects[i].commands))
            return subjects[i].kinds[dice_below(d->dice, COUNT_OF(subjects[i].kinds))];
    return (enum key_kind)dice_below(d->dice, KIND_COUNT);
}

bool keys_hold_numbers(enum key_kind kind) {
    return kind == KIND_COUNTER || kind == KIND_COUNTER_HASH || kind == KIND_NUMBER_LIST ||
           kind == KIND_INTEGER_SET;
}

/* The last key of some kinds has an awkward name. */
static void put_key(struct draft *d, enum key_kind kind, uint64_t number) {
    bool last = number == KEYS_PER_KIND - 1;
    if (last && kind == KIND_TEXT) return;
    buffer_append(d->out, slice_of(prefixes[kind]));
    buffer_append_u8(d->out, ':');
    put_integer(d, (int64_t)number);
    if (last && kind == KIND_HASH) buffer_append(d->out, SLICE("\0\r\n\xff *"));
    if (last && (kind == KIND_NUMBER_LIST || kind == KIND_INTEGER_SET))
        memset(buffer_extend(d->out, LONG_KEY_SIZE), 'k', LONG_KEY_SIZE);
}

static bool holds_plain_bytes(enum key_kind kind) {
    return kind == KIND_TEXT || kind == KIND_COUNTER || kind == KIND_LONG_TEXT ||
           kind == KIND_BITMAP;
}

/* Redis's replies are accidents for a damaged HyperLogLog, and for the equally distant places that
 * plain scores stand for. */
static bool would_confuse_redis(const struct draft *d, enum key_kind a, enum key_kind b) {
    return (a == KIND_HYPERLOGLOG && holds_plain_bytes(b) && d->command->flags & CMD_WRITE) ||
           (a == KIND_PLACES && (b == KIND_SORTED_SET || b == KIND_NAMES));
}

/* A write to a key of another kind may change its type for good, so only key 0 is exposed. */
static void put_stranger(struct draft *d) {
    if (d->clock_free && d->subject == KIND_PLACES) { /* Any key 0 might hold plain scores. */
        put_key(d, KIND_TEXT, KEYS_PER_KIND - 1);
        return;
    }
    bool harmless = !(d->command->flags & CMD_WRITE);
    bool spoils_names = !harmless && !command_among(d->command, "string");
    enum key_kind kind = (enum key_kind)dice_below(d->dice, spoils_names ? KIND_NAMES : KIND_COUNT);
    /* LCS takes time by the product of the sizes. */
    if (command_among(d->command, "lcs")) kind = KIND_LIST;
    if (d->clock_free &&
        (would_confuse_redis(d, kind, d->subject) || would_confuse_redis(d, d->subject, kind)))
        kind = d->subject;
    put_key(d, kind, harmless ? dice_below(d->dice, KEYS_PER_KIND) : 0);
}

static bool will_hold_distances(const struct draft *d) {
    if (!command_among(d->command, "geosearchstore")) return draft_follows(d, "STOREDIST");
    return d->at == 0 && draft_has_keyword(d, "STOREDIST");
}

/* Commands on several keys mix those kinds that they accept. */
static enum key_kind kind_of_next_key(struct draft *d) {
    if (draft_follows(d, "STORE") && command_among(d->command, "sort")) return KIND_LIST;
    if (will_hold_distances(d)) return KIND_SORTED_SET;
    if (d->terms[d->at].turn == 0 || !dice_percent(d->dice, 25)) return d->subject;
    if (command_among(d->command, "set|zunion|zinter|zdiff|zunionstore|zinterstore|zdiffstore"))
        return dice_percent(d->dice, 50) ? KIND_SET : KIND_INTEGER_SET;
    return d->subject == KIND_LONG_TEXT ? KIND_BITMAP : d->subject;
}

void fill_key(struct draft *d) {
    if (d->subject != KIND_NAMES && !will_hold_distances(d) && dice_percent(d->dice, 4)) {
        put_stranger(d);
    } else if (d->command->flags & CMD_READ && dice_percent(d->dice, 4)) {
        buffer_append(d->out, SLICE("absent"));
    } else {
        enum key_kind kind = kind_of_next_key(d);
        /* One key is busier than the rest, so that it fills up; a stream needs the most. */
        put_key(d, kind,
                dice_percent(d->dice, kind == KIND_STREAM ? 70 : 30)
                    ? 1
                    : dice_below(d->dice, KEYS_PER_KIND));
    }
}

void fill_sort_pattern(struct draft *d) {
    put_one_of(d, "n:*|n:*|nhash:*->a|text:*|hash:*->b|#|nosort|list:*|nhash:*->|*");
}
