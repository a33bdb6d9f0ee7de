#include "server/commands/describe.h"

struct flag_name {
    unsigned flag;
    const char *name;
};

static const struct flag_name flag_names[] = {
    {CMD_WRITE, "write"},
    {CMD_READ, "readonly"},
    {CMD_DENY_OOM, "denyoom"},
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
    {CMD_SKIP_MONITOR, "no_mandatory_keys"}, /* Both mark the commands that run a script. */
    {CMD_NO_MULTI, "no_multi"},
    {CMD_ALLOW_BUSY, "allow_busy"},
};

/* For proxies: where to send a command, how to merge the replies, and whether they can differ. */
static const struct {
    const char *tip, *commands;
} tips[] = {
    {"nondeterministic_output_order",
     "command command|docs command|info command|list function|list hgetall hkeys hvals keys "
     "module|list sdiff sinter smembers sunion"},
    {"nondeterministic_output",
     "client|info client|list dump function|stats hotkeys|get hpttl hrandfield hscan httl info "
     "lastsave latency|doctor latency|graph latency|histogram latency|history latency|latest "
     "memory|doctor memory|malloc-stats memory|stats migrate object|encoding object|freq "
     "object|idletime object|refcount pttl randomkey scan slowlog|get slowlog|len spop "
     "srandmember sscan time ttl xadd xautoclaim xclaim xinfo|consumers xpending xtrim "
     "zrandmember zscan"},
    {"request_policy:all_nodes",
     "acl|deluser acl|save acl|setuser client|setinfo client|setname config|resetstat "
     "config|rewrite config|set latency|doctor latency|graph latency|histogram latency|history "
     "latency|latest latency|reset script|flush script|load slowlog|get slowlog|len "
     "slowlog|reset"},
    {"request_policy:all_shards",
     "dbsize flushall flushdb function|delete function|flush function|kill function|load "
     "function|restore function|stats info keys memory|doctor memory|malloc-stats memory|purge "
     "memory|stats ping randomkey script|exists script|kill wait waitaof"},
    {"request_policy:multi_shard", "del exists mget mset msetex touch unlink"},
    {"request_policy:special", "hotkeys|get hotkeys|reset hotkeys|start hotkeys|stop scan"},
    {"response_policy:agg_logical_and", "script|exists"},
    {"response_policy:agg_min", "wait waitaof"},
    {"response_policy:agg_sum", "dbsize del exists latency|reset slowlog|len touch unlink"},
    {"response_policy:all_succeeded",
     "acl|deluser acl|save acl|setuser client|setinfo client|setname config|resetstat "
     "config|rewrite config|set flushall flushdb function|delete function|flush function|load "
     "function|restore memory|purge mset msetex ping script|flush script|load slowlog|reset"},
    {"response_policy:one_succeeded", "function|kill script|kill"},
    {"response_policy:special",
     "function|stats hotkeys|get info latency|doctor latency|graph latency|histogram "
     "latency|history latency|latest memory|doctor memory|malloc-stats memory|stats randomkey "
     "scan"},
};

enum { NOT_KEY = 1 << 15 }; /* the access of a shard channel, which clients route like a key */

static const struct flag_name access_names[] = {
    {KEY_RO, "RO"},         {KEY_RW, "RW"},         {KEY_OW, "OW"},
    {KEY_RM, "RM"},         {KEY_ACCESS, "access"}, {KEY_UPDATE, "update"},
    {KEY_INSERT, "insert"}, {KEY_DELETE, "delete"}, {KEY_VARIABLE, "variable_flags"},
    {NOT_KEY, "not_key"},
};

/* Returns how many it gave. */
static size_t reply_names(struct reply *r, const struct flag_name *names, size_t name_count,
                          unsigned flags) {
    size_t count = 0;
    for (size_t i = 0; i < name_count; i++)
        if (flags & names[i].flag) reply_status(r, names[i].name), count++;
    return count;
}

void describe_key_access(unsigned access, struct reply *r) {
    size_t mark = reply_mark(r);
    reply_header_at(r, mark, REPLY_SET,
                    reply_names(r, access_names, COUNT_OF(access_names), access));
}

static size_t subcommand_count(const struct command *c) {
    size_t count = 0;
    while (c->subcommands && c->subcommands[count].name) count++;
    return count;
}

static void reply_flags(const struct command *c, struct reply *r) {
    size_t mark = reply_mark(r), count = reply_names(r, flag_names, COUNT_OF(flag_names), c->flags);
    if (command_keys_move(c)) reply_status(r, "movablekeys"), count++;
    reply_header_at(r, mark, REPLY_SET, count);
}

static void reply_categories(const struct command *c, struct reply *r) {
    struct buffer name = {0};
    reply_set(r, (size_t)__builtin_popcount(c->categories));
    for (unsigned bit = 0; bit < CATEGORY_COUNT; bit++) {
        if (!(c->categories & 1U << bit)) continue;
        name.size = 0;
        buffer_printf(&name, "@%s", category_name(bit));
        reply_status(r, buffer_string(&name));
    }
    buffer_free(&name);
}

static bool has_word(const char *words, const char *word) {
    size_t size = strlen(word);
    for (const char *at = words; (at = strstr(at, word)); at += size)
        if ((at == words || at[-1] == ' ') && (at[size] == ' ' || !at[size])) return true;
    return false;
}

static void reply_tips(const struct command *c, struct reply *r) {
    size_t mark = reply_mark(r), count = 0;
    for (size_t i = 0; i < COUNT_OF(tips); i++)
        if (has_word(tips[i].commands, c->full_name)) reply_text(r, tips[i].tip), count++;
    reply_header_at(r, mark, REPLY_SET, count);
}

/* Starts one half of a key specification, which `count` named figures are to follow. */
static void reply_rule(struct reply *r, const char *half, const char *type, size_t count) {
    reply_text(r, half), reply_map(r, 2);
    reply_text(r, "type"), reply_text(r, type);
    reply_text(r, "spec"), reply_map(r, count);
}

static void reply_figure(struct reply *r, const char *name, int value) {
    reply_text(r, name), reply_integer(r, value);
}

static void reply_begin_search(struct reply *r, const struct key_spec *spec) {
    if (spec->search == KEY_SEARCH_UNKNOWN) {
        reply_rule(r, "begin_search", "unknown", 0);
    } else if (spec->keyword) {
        reply_rule(r, "begin_search", "keyword", 2);
        reply_text(r, "keyword"), reply_text(r, spec->keyword);
        reply_figure(r, "startfrom", spec->first);
    } else {
        reply_rule(r, "begin_search", "index", 1);
        reply_figure(r, "index", spec->first);
    }
}

static void reply_find_keys(struct reply *r, const struct key_spec *spec) {
    if (spec->search == KEY_SEARCH_UNKNOWN) {
        reply_rule(r, "find_keys", "unknown", 0);
    } else if (spec->search == KEY_SEARCH_COUNTED) {
        reply_rule(r, "find_keys", "keynum", 3);
        reply_figure(r, "keynumidx", 0);
        reply_figure(r, "firstkey", 1);
        reply_figure(r, "keystep", spec->step);
    } else {
        reply_rule(r, "find_keys", "range", 3);
        reply_figure(r, "lastkey", spec->last > 0 ? spec->last - spec->first : spec->last);
        reply_figure(r, "keystep", spec->step);
        reply_figure(r, "limit", spec->search == KEY_SEARCH_KEYWORD_HALF ? 2 : 0);
    }
}

static void reply_key_spec(struct reply *r, struct key_spec spec) {
    reply_map(r, 3);
    reply_text(r, "flags"), describe_key_access(spec.access, r);
    reply_begin_search(r, &spec);
    reply_find_keys(r, &spec);
}

static struct key_spec shard_channels(const struct command *c) {
    if (!(c->channels.use & CHANNEL_SHARD)) return (struct key_spec){0};
    return (struct key_spec)KEYS_BETWEEN(c->channels.first, c->channels.last, 1, NOT_KEY);
}

static void reply_key_specs(const struct command *c, struct reply *r) {
    struct key_spec channels = shard_channels(c);
    reply_set(r, command_key_spec_count(c) + (channels.access != 0));
    for (size_t i = 0; i < command_key_spec_count(c); i++) reply_key_spec(r, c->keys[i]);
    if (channels.access) reply_key_spec(r, channels);
}

/* The keys at fixed places as one range, for clients from before key specifications. */
static struct key_spec overall_range(const struct command *c) {
    struct key_spec range = shard_channels(c);
    for (size_t i = 0; i < command_key_spec_count(c); i++) {
        if (c->keys[i].search != KEY_SEARCH_RANGE) continue;
        if (!range.access) range = c->keys[i];
        range.last = c->keys[i].last;
    }
    return range;
}

void describe_info(const struct command *c, struct reply *r) {
    reply_array(r, 10);
    reply_text(r, c->full_name);
    reply_integer(r, c->arity);
    reply_flags(c, r);
    struct key_spec range = overall_range(c);
    reply_integer(r, range.first);
    reply_integer(r, range.last);
    reply_integer(r, range.step);
    reply_categories(c, r);
    reply_tips(c, r);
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
