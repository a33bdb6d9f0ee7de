#include "tools/server/commands/describe.h"

#include "tools/server/commands/key_flags.h"

static const struct {
    unsigned flag;
    const char *name;
} flag_names[] = {
    {CMD_WRITE, "write"},
    {CMD_READ, "readonly"},
    {CMD_GROWS, "denyoom"},
    {CMD_ADMIN, "admin"},
    {CMD_PUBSUB, "pubsub"},
    {CMD_NO_SCRIPT, "noscript"},
    {CMD_BLOCKING, "blocking"},
    {CMD_LOADING, "loading"},
    {CMD_STALE, "stale"},
    {CMD_SKIP_MONITOR, "skip_monitor"},
    {CMD_SKIP_SLOWLOG, "skip_slowlog"},
    {CMD_FAST, "fast"},
    {CMD_NO_AUTH, "no_auth"},
    {CMD_NO_MULTI, "no_multi"},
    {CMD_ALLOW_BUSY, "allow_busy"},
};

/* A command is in a category by its group, by a flag that it has, or by one that it lacks. */
static const struct category {
    const char *name, *group;
    unsigned with, without;
} categories[] = {
    {"@keyspace", .group = "generic"},
    {"@read", .with = CMD_READ},
    {"@write", .with = CMD_WRITE},
    {"@set", .group = "set"},
    {"@sortedset", .group = "sorted-set"},
    {"@list", .group = "list"},
    {"@hash", .group = "hash"},
    {"@string", .group = "string"},
    {"@bitmap", .group = "bitmap"},
    {"@hyperloglog", .group = "hyperloglog"},
    {"@geo", .group = "geo"},
    {"@stream", .group = "stream"},
    {"@pubsub", .with = CMD_PUBSUB},
    {"@admin", .with = CMD_ADMIN},
    {"@fast", .with = CMD_FAST},
    {"@slow", .without = CMD_FAST},
    {"@blocking", .with = CMD_BLOCKING},
    {"@dangerous", .with = CMD_ADMIN},
    {"@connection", .group = "connection"},
    {"@transaction", .group = "transactions"},
    {"@scripting", .group = "scripting"},
};

static bool belongs(const struct command *c, const struct category *category) {
    if (category->group) return strcmp(c->group, category->group) == 0;
    return c->flags & category->with || ~c->flags & category->without;
}

bool describe_in_category(const struct command *c, struct slice category) {
    for (size_t i = 0; i < COUNT_OF(categories); i++)
        if (slice_is(category, categories[i].name + 1)) return belongs(c, &categories[i]);
    return false;
}

bool describe_keys_move(const struct command *c) {
    return c->keys.count_at || c->find_keys;
}

static size_t subcommand_count(const struct command *c) {
    size_t count = 0;
    while (c->subcommands && c->subcommands[count].name) count++;
    return count;
}

static void reply_flags(const struct command *c, struct reply *r) {
    size_t mark = reply_mark(r), count = 0;
    for (size_t i = 0; i < COUNT_OF(flag_names); i++)
        if (c->flags & flag_names[i].flag) reply_status(r, flag_names[i].name), count++;
    if (describe_keys_move(c)) reply_status(r, "movablekeys"), count++;
    reply_header_at(r, mark, REPLY_SET, count);
}

static void reply_categories(const struct command *c, struct reply *r) {
    size_t mark = reply_mark(r), count = 0;
    for (size_t i = 0; i < COUNT_OF(categories); i++)
        if (belongs(c, &categories[i])) reply_status(r, categories[i].name), count++;
    reply_header_at(r, mark, REPLY_SET, count);
}

/* One half of a key specification. */
struct key_rule {
    const char *type;
    size_t count;
    struct {
        const char *name;
        int value;
    } figures[3];
};

static void reply_key_rule(struct reply *r, const char *name, const struct key_rule *rule) {
    reply_text(r, name);
    reply_map(r, 2);
    reply_text(r, "type"), reply_text(r, rule->type);
    reply_text(r, "spec"), reply_map(r, rule->count);
    for (size_t i = 0; i < rule->count; i++)
        reply_text(r, rule->figures[i].name), reply_integer(r, rule->figures[i].value);
}

/* With `index` 0 the keys start at no fixed place. */
static void reply_key_spec(struct reply *r, const char *flags, int index, struct key_rule find) {
    struct key_rule begin = {index ? "index" : "unknown", index != 0, {{"index", index}}};
    reply_map(r, 3);
    reply_text(r, "flags");
    reply_key_flags(r, flags);
    reply_key_rule(r, "begin_search", &begin);
    reply_key_rule(r, "find_keys", &find);
}

static void reply_key_range(struct reply *r, const char *flags, int first, int last, int step) {
    struct key_rule range = {
        "range", 3, {{"lastkey", last < 0 ? last : last - first}, {"keystep", step}, {"limit", 0}}};
    reply_key_spec(r, flags, first, range);
}

static void reply_key_specs(const struct command *c, struct reply *r) {
    struct key_spec k = c->keys;
    struct key_flags flags = key_flags_of(c);
    bool split = k.last != k.first && strcmp(flags.first, flags.rest) != 0;
    struct key_rule counted = {
        "keynum", 3, {{"keynumidx", 0}, {"firstkey", 1}, {"keystep", k.count_step}}};
    reply_set(r, (size_t)(k.first != 0) + split + (k.count_at != 0) + (c->find_keys != NULL));
    if (k.first) reply_key_range(r, flags.first, k.first, split ? k.first : k.last, k.step);
    if (split) reply_key_range(r, flags.rest, k.first + k.step, k.last, k.step);
    if (k.count_at) reply_key_spec(r, flags.rest, k.count_at, counted);
    if (c->find_keys) reply_key_spec(r, flags.rest, 0, (struct key_rule){.type = "unknown"});
}

void describe_info(const struct command *c, struct reply *r) {
    reply_array(r, 10);
    reply_text(r, c->full_name);
    reply_integer(r, c->arity);
    reply_flags(c, r);
    reply_integer(r, c->keys.first);
    reply_integer(r, c->keys.last);
    reply_integer(r, c->keys.step);
    reply_categories(c, r);
    reply_set(r, 0); /* tips */
    reply_key_specs(c, r);
    size_t count = subcommand_count(c);
    reply_header(r, count ? REPLY_ARRAY : REPLY_SET, count);
    for (size_t i = 0; i < count; i++) describe_info(&c->subcommands[i], r);
}

void describe_docs(const struct command *c, struct reply *r) {
    size_t count = subcommand_count(c);
    reply_text(r, c->full_name);
    bool has_arguments = c->syntax && c->syntax[0];
    reply_map(r, (size_t)2 + has_arguments + (count > 0));
    reply_text(r, "summary"), reply_text(r, c->summary);
    reply_text(r, "group"), reply_text(r, c->group);
    if (has_arguments) reply_text(r, "arguments"), describe_syntax(c->syntax, r);
    if (count) reply_text(r, "subcommands"), reply_map(r, count);
    for (size_t i = 0; i < count; i++) describe_docs(&c->subcommands[i], r);
}
