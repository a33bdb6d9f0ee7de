/* XGROUP: creating and removing groups and consumers. */
#include "engine/client/blocking.h"
#include "engine/commands/stream.h"
#include "engine/keyspace/db.h"

struct group_options {
    bool makes_stream;
    int64_t entries_read;
};

static struct stream_consumer *create_consumer(struct call *call, struct key *key,
                                               struct stream_group *group, struct slice name) {
    key_begin_edit(call, key);
    struct stream_consumer *consumer = stream_consumer_add(group, name, call->engine->now_ms);
    if (!consumer) return NULL;
    CALL_LOG(call, OP_XGROUP, SLICE("CREATECONSUMER"), key->name, stream_group_name(group), name);
    key_changed_quietly(call, key, EVENT_STREAM, "xgroup-createconsumer");
    return consumer;
}

struct stream_consumer *stream_visit_consumer(struct call *call, struct key *key,
                                              struct stream_group *group, struct slice name) {
    struct stream_consumer *consumer = stream_consumer_find(group, name);
    if (!consumer) return create_consumer(call, key, group, name);
    consumer->seen_ms = call->engine->now_ms;
    return consumer;
}

static enum status parse_options(struct call *call, bool creates, struct group_options *o) {
    *o = (struct group_options){.entries_read = STREAM_UNKNOWN};
    for (size_t i = 5; i < call->argc; i++) {
        if (creates && slice_is(call->argv[i], "mkstream")) {
            o->makes_stream = true;
        } else if (i + 1 < call->argc && slice_is(call->argv[i], "entriesread")) {
            if (!arg_int64(call, call->argv[++i], &o->entries_read)) return STATUS_INVALID;
            if (o->entries_read < STREAM_UNKNOWN)
                return call_fail(call, "ERR value for ENTRIESREAD must be positive or -1");
        } else {
            return call_fail_subcommand_syntax(call);
        }
    }
    return STATUS_OK;
}

static int64_t possible_entries_read(const struct stream *s, int64_t given) {
    return given == STREAM_UNKNOWN ? given : (int64_t)MIN((uint64_t)given, s->entries_added);
}

static bool open_stream(struct call *call, bool may_be_missing, struct key *key) {
    if (!key_edit(call, call->argv[2], TYPE_STREAM, key)) return false;
    if (key->entry || may_be_missing) return true;
    return call_refuse(
        call, "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you "
              "may want to use the MKSTREAM option to create an empty stream automatically.");
}

/* Returns NULL if it failed the call. */
static struct stream_group *open_group(struct call *call, struct key *key) {
    if (!open_stream(call, false, key)) return NULL;
    struct stream_group *group = stream_key_group(key, call->argv[3]);
    if (!group) call_fail_no_group(call);
    return group;
}

static enum status cmd_create(struct call *call) {
    struct group_options o;
    struct key key;
    if (parse_options(call, true, &o) != STATUS_OK || !open_stream(call, o.makes_stream, &key))
        return STATUS_INVALID;
    if (call->argc > 8) return call_fail_subcommand_syntax(call);
    struct stream_id id = key.entry ? stream_of(&key)->last_id : STREAM_ID_MIN;
    if (!slice_is(call->argv[4], "$") && !arg_stream_id(call, call->argv[4], &id))
        return STATUS_INVALID;
    bool is_new = !key.entry;
    if (is_new) {
        key_set_value(call, &key, stream_new());
        key_changed(call, &key, EVENT_STREAM, NULL);
    }
    struct stream *s = key.value.object;
    if (!stream_group_add(&s->groups, call->argv[3], id, possible_entries_read(s, o.entries_read)))
        return call_fail(call, "BUSYGROUP Consumer Group name already exists");
    key_changed_quietly(call, &key, EVENT_STREAM, "xgroup-create");
    call_log_as(call, OP_XGROUP);
    if (is_new) stream_apply_settings(call, &key);
    return reply_ok(call->reply);
}

static enum status cmd_setid(struct call *call) {
    struct group_options o;
    struct key key;
    if (parse_options(call, false, &o) != STATUS_OK) return STATUS_INVALID;
    struct stream_group *group = open_group(call, &key);
    if (!group) return STATUS_INVALID;
    if (call->argc > 7) return call_fail_subcommand_syntax(call);
    const struct stream *s = key.value.object;
    struct stream_id id = s->last_id;
    if (!slice_is(call->argv[4], "$") && !arg_stream_position(call, call->argv[4], 0, &id))
        return STATUS_INVALID;
    group->last_id = id;
    group->entries_read = possible_entries_read(s, o.entries_read);
    key_changed_quietly(call, &key, EVENT_STREAM, "xgroup-setid");
    return reply_ok(call->reply);
}

static enum status cmd_destroy(struct call *call) {
    struct key key;
    if (!open_stream(call, false, &key)) return STATUS_INVALID;
    struct stream_group *group = stream_key_group(&key, call->argv[3]);
    if (!group) return reply_integer(call->reply, 0);
    stream_group_remove(&stream_of(&key)->groups, group);
    key_changed_quietly(call, &key, EVENT_STREAM, "xgroup-destroy");
    blocking_signal(call->engine->blocking, key.db->index, key.name); /* Its readers must fail. */
    return reply_integer(call->reply, 1);
}

static enum status cmd_createconsumer(struct call *call) {
    struct key key;
    struct stream_group *group = open_group(call, &key);
    if (!group) return STATUS_INVALID;
    return reply_integer(call->reply, create_consumer(call, &key, group, call->argv[4]) != NULL);
}

static enum status cmd_delconsumer(struct call *call) {
    struct key key;
    struct stream_group *group = open_group(call, &key);
    if (!group) return STATUS_INVALID;
    struct stream_consumer *consumer = stream_consumer_find(group, call->argv[4]);
    if (!consumer) return reply_integer(call->reply, 0);
    size_t pending_count = consumer->pending.count;
    stream_consumer_remove(group, consumer);
    key_changed_quietly(call, &key, EVENT_STREAM, "xgroup-delconsumer");
    return reply_integer(call->reply, (int64_t)pending_count);
}

/* clang-format off */
static const struct command xgroup_subcommands[] = {
    {.name = "create", .run = cmd_create, .arity = -5, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(2, KEY_ADDS_TO)}, .opcode = OP_XGROUP,
     .syntax = "key group <id|$> [MKSTREAM] [ENTRIESREAD entries-read]",
     .summary = "Starts a group that will read the entries after an ID."},
    {.name = "setid", .run = cmd_setid, .arity = -5, .flags = CMD_WRITE,
     .keys = {KEY_AT(2, KEY_EDITS)}, .opcode = OP_XGROUP,
     .syntax = "key group <id|$> [ENTRIESREAD entries-read]",
     .summary = "Moves a group to another place in its stream."},
    {.name = "destroy", .run = cmd_destroy, .arity = 4, .flags = CMD_WRITE,
     .keys = {KEY_AT(2, KEY_REMOVES_FROM)}, .opcode = OP_XGROUP, .syntax = "key group",
     .summary = "Removes a group with its consumers and pending entries."},
    {.name = "createconsumer", .run = cmd_createconsumer, .arity = 5,
     .flags = CMD_WRITE | CMD_DENY_OOM, .keys = {KEY_AT(2, KEY_ADDS_TO)}, .opcode = OP_XGROUP,
     .syntax = "key group consumer", .summary = "Adds a consumer to a group, unless it is there."},
    {.name = "delconsumer", .run = cmd_delconsumer, .arity = 5, .flags = CMD_WRITE,
     .keys = {KEY_AT(2, KEY_REMOVES_FROM)}, .opcode = OP_XGROUP, .syntax = "key group consumer",
     .summary = "Removes a consumer, and counts the pending entries that go with it."},
    {0},
};

const struct command stream_group_commands[] = {
    {.name = "xgroup", .arity = -2, .subcommands = xgroup_subcommands, .opcode = OP_XGROUP,
     .syntax = "", .summary = "Manages a stream's consumer groups."},
    {0},
};
/* clang-format on */
