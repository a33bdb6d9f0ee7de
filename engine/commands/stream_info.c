/* XINFO: reports on a stream, its groups and their consumers. */
#include "engine/commands/stream.h"

enum { FULL_DEFAULT_COUNT = 10 };

static void put_integer(struct reply *r, const char *name, int64_t value) {
    reply_text(r, name);
    reply_integer(r, value);
}

static void put_count(struct reply *r, const char *name, size_t count) {
    put_integer(r, name, (int64_t)count);
}

static void put_if_known(struct reply *r, const char *name, bool known, int64_t value) {
    reply_text(r, name);
    if (known)
        reply_integer(r, value);
    else
        reply_null(r);
}

static void put_id(struct reply *r, const char *name, struct stream_id id) {
    reply_text(r, name);
    reply_stream_id(r, id);
}

static void put_entry(struct reply *r, const char *name, struct stream_entry *entry) {
    reply_text(r, name);
    if (entry)
        reply_stream_entry(r, entry);
    else
        reply_null(r);
}

/* Starts the map of a group or a consumer. */
static void begin_named(struct reply *r, size_t field_count, struct slice name) {
    reply_map(r, field_count);
    reply_text(r, "name");
    reply_bulk(r, name);
}

/* Six fields. */
static void put_producers(struct reply *r, const struct stream_producers *p, int64_t now_ms) {
    const struct stream_producers none = {.limits = USUAL_RECEIPT_LIMITS};
    struct receipt_counts counts =
        p ? stream_receipts_count(p, now_ms) : (struct receipt_counts){0};
    if (!p) p = &none;
    put_count(r, "idmp-duration", p->limits.duration_s);
    put_count(r, "idmp-maxsize", p->limits.count);
    put_count(r, "pids-tracked", counts.producers);
    put_count(r, "iids-tracked", counts.receipts);
    put_count(r, "iids-added", p->added);
    put_count(r, "iids-duplicates", p->duplicates);
}

/* Starts the map of a stream, with room for `more` fields. */
static void begin_stream(struct call *call, const struct stream *s, size_t more) {
    struct reply *r = call->reply;
    reply_map(r, 13 + more);
    put_count(r, "length", s->log.count);
    put_count(r, "radix-tree-keys", stream_log_node_count(&s->log));
    put_count(r, "radix-tree-nodes", stream_log_node_count(&s->log));
    put_id(r, "last-generated-id", s->last_id);
    put_id(r, "max-deleted-entry-id", s->max_deleted_id);
    put_count(r, "entries-added", s->entries_added);
    put_id(r, "recorded-first-entry-id", stream_first_id(s));
    put_producers(r, s->producers, call->engine->now_ms);
}

/* Three fields. */
static void put_progress(struct reply *r, const struct stream *s,
                         const struct stream_group *group) {
    int64_t lag;
    bool lag_known = stream_group_lag(s, group, &lag);
    put_id(r, "last-delivered-id", group->last_id);
    put_if_known(r, "entries-read", group->entries_read != STREAM_UNKNOWN, group->entries_read);
    put_if_known(r, "lag", lag_known, lag);
}

static void put_pending(struct reply *r, const struct rank_tree *list, bool with_consumer,
                        size_t most) {
    size_t count = MIN(list->count, most);
    reply_text(r, "pending");
    reply_array(r, count);
    for (size_t i = 0; i < count && !r->overflowed; i++) {
        const struct stream_pending *pending = stream_pending_at(list, i);
        reply_array(r, with_consumer ? 4 : 3);
        reply_stream_id(r, stream_pending_id(pending));
        if (with_consumer) reply_bulk(r, stream_consumer_name(pending->consumer));
        reply_integer(r, pending->delivered_ms);
        reply_integer(r, (int64_t)pending->delivery_count);
    }
}

static void reply_full_group(struct reply *r, const struct stream *s,
                             const struct stream_group *group, size_t most) {
    begin_named(r, 8, stream_group_name(group));
    put_progress(r, s, group);
    put_count(r, "pel-count", group->pending.count);
    put_count(r, "nacked-count", stream_released_count(group));
    put_pending(r, &group->pending, true, most);
    reply_text(r, "consumers");
    reply_array(r, group->consumers.count);
    const struct stream_consumer *consumer;
    for (size_t i = 0; (consumer = stream_consumer_at(group, i)); i++) {
        begin_named(r, 5, stream_consumer_name(consumer));
        put_integer(r, "seen-time", consumer->seen_ms);
        put_integer(r, "active-time", consumer->active_ms);
        put_count(r, "pel-count", consumer->pending.count);
        put_pending(r, &consumer->pending, false, most);
    }
}

static enum status reply_full(struct call *call, const struct stream *s, size_t most) {
    struct reply *r = call->reply;
    struct stream_reader reader = stream_log_all(&s->log);
    begin_stream(call, s, 2);
    reply_text(r, "entries");
    reply_stream_entries(r, &reader, most);
    reply_text(r, "groups");
    reply_array(r, s->groups.count);
    for (size_t i = 0; i < s->groups.count; i++)
        reply_full_group(r, s, stream_group_at(&s->groups, i), most);
    return STATUS_OK;
}

static enum status reply_brief(struct call *call, const struct stream *s) {
    struct reply *r = call->reply;
    struct stream_entry entry;
    begin_stream(call, s, 3);
    put_count(r, "groups", s->groups.count);
    put_entry(r, "first-entry", stream_log_first(&s->log, &entry) ? &entry : NULL);
    put_entry(r, "last-entry", stream_log_last(&s->log, &entry) ? &entry : NULL);
    return STATUS_OK;
}

/* Returns NULL if it failed the call. */
static const struct stream *open_stream(struct call *call) {
    struct key key;
    if (!key_read(call, call->argv[2], TYPE_STREAM, &key)) return NULL;
    if (!key.entry) call_fail(call, "ERR no such key");
    return stream_of(&key);
}

static enum status cmd_stream(struct call *call) {
    const struct stream *s = open_stream(call);
    if (!s) return STATUS_INVALID;
    if (call->argc == 3) return reply_brief(call, s);
    bool has_count = call->argc == 6 && slice_is(call->argv[4], "count");
    if (!slice_is(call->argv[3], "full") || (call->argc != 4 && !has_count))
        return call_fail_subcommand_syntax(call);
    int64_t count = FULL_DEFAULT_COUNT;
    if (has_count && !arg_int64(call, call->argv[5], &count)) return STATUS_INVALID;
    return reply_full(call, s, count < 0 ? FULL_DEFAULT_COUNT : stream_count_or_all(count));
}

static enum status cmd_groups(struct call *call) {
    const struct stream *s = open_stream(call);
    if (!s) return STATUS_INVALID;
    struct reply *r = call->reply;
    reply_array(r, s->groups.count);
    const struct stream_group *group;
    for (size_t i = 0; (group = stream_group_at(&s->groups, i)); i++) {
        begin_named(r, 6, stream_group_name(group));
        put_count(r, "consumers", group->consumers.count);
        put_count(r, "pending", group->pending.count);
        put_progress(r, s, group);
    }
    return STATUS_OK;
}

static enum status cmd_consumers(struct call *call) {
    const struct stream *s = open_stream(call);
    if (!s) return STATUS_INVALID;
    const struct stream_group *group = stream_group_find(&s->groups, call->argv[3]);
    if (!group) return call_fail_no_group(call);
    struct reply *r = call->reply;
    reply_array(r, group->consumers.count);
    const struct stream_consumer *consumer;
    for (size_t i = 0; (consumer = stream_consumer_at(group, i)); i++) {
        bool was_active = consumer->active_ms != STREAM_UNKNOWN;
        begin_named(r, 4, stream_consumer_name(consumer));
        put_count(r, "pending", consumer->pending.count);
        put_integer(r, "idle", stream_idle_ms(call, consumer->seen_ms));
        put_integer(r, "inactive", was_active ? stream_idle_ms(call, consumer->active_ms) : -1);
    }
    return STATUS_OK;
}

#define OF_A_STREAM .flags = CMD_READ, .keys = {KEY_AT(2, KEY_READS)}

/* clang-format off */
static const struct command xinfo_subcommands[] = {
    {.name = "stream", .run = cmd_stream, .arity = -3, OF_A_STREAM,
     .syntax = "key [FULL [COUNT count]]",
     .summary = "Describes a stream; with FULL, its entries, groups and consumers too.",
     .difference = "Both radix-tree fields count the stream's nodes."},
    {.name = "groups", .run = cmd_groups, .arity = 3, OF_A_STREAM, .syntax = "key",
     .summary = "Tells how far each of a stream's groups has come."},
    {.name = "consumers", .run = cmd_consumers, .arity = 4, OF_A_STREAM, .syntax = "key group",
     .summary = "Tells what each consumer of a group has pending, and how long it has been idle."},
    {0},
};

const struct command stream_info_commands[] = {
    {.name = "xinfo", .arity = -2, .subcommands = xinfo_subcommands, .syntax = "",
     .summary = "Reports on a stream and its groups."},
    {0},
};
/* clang-format on */
