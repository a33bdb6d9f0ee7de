/* Publishing and subscribing. */
#include "base/glob.h"
#include "engine/client/pubsub.h"
#include "engine/commands/argument.h"
#include "engine/commands/families.h"

/* A confirmation is a push that starts with the command's name and ends with a count. */
static void confirm_name(struct call *call, const struct slice *name) {
    reply_header(call->reply, REPLY_PUSH, 3);
    reply_text(call->reply, call->command->name);
    if (name)
        reply_bulk(call->reply, *name);
    else
        reply_null(call->reply);
}

static void confirm_count(struct call *call, enum subscription_kind kind) {
    const size_t *counts = call->client->subscription_counts;
    size_t count = kind == SUBSCRIBE_SHARD ? counts[SUBSCRIBE_SHARD]
                                           : counts[SUBSCRIBE_CHANNEL] + counts[SUBSCRIBE_PATTERN];
    reply_integer(call->reply, (int64_t)count);
}

static enum status subscribe(struct call *call, enum subscription_kind kind) {
    if (!call->client->may_block)
        return call_fail(call, "ERR this client cannot wait for messages");
    for (size_t i = 1; i < call->argc && kind == SUBSCRIBE_PATTERN; i++)
        if (!arg_pattern(call, call->argv[i])) return STATUS_INVALID;
    for (size_t i = 1; i < call->argc; i++) {
        confirm_name(call, &call->argv[i]);
        pubsub_subscribe(call->client, kind, call->argv[i]);
        confirm_count(call, kind);
    }
    return STATUS_OK;
}

static void leave(struct call *call, enum subscription_kind kind, const struct slice *name) {
    confirm_name(call, name);
    if (name) pubsub_unsubscribe(call->client, kind, *name);
    confirm_count(call, kind);
}

static enum status unsubscribe(struct call *call, enum subscription_kind kind) {
    for (size_t i = 1; i < call->argc; i++) leave(call, kind, &call->argv[i]);
    if (call->argc > 1) return STATUS_OK;
    if (call->client->subscription_counts[kind] == 0) leave(call, kind, NULL);
    while (call->client->subscription_counts[kind]) {
        struct slice name = pubsub_first_name(call->client, kind);
        leave(call, kind, &name);
    }
    return STATUS_OK;
}

static enum status cmd_subscribe(struct call *call) {
    return subscribe(call, SUBSCRIBE_CHANNEL);
}

static enum status cmd_psubscribe(struct call *call) {
    return subscribe(call, SUBSCRIBE_PATTERN);
}

static enum status cmd_ssubscribe(struct call *call) {
    if (call->client->may_block && !call->may_block) /* in a transaction */
        return call_fail(call, "ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client");
    return subscribe(call, SUBSCRIBE_SHARD);
}

static enum status cmd_unsubscribe(struct call *call) {
    return unsubscribe(call, SUBSCRIBE_CHANNEL);
}

static enum status cmd_punsubscribe(struct call *call) {
    return unsubscribe(call, SUBSCRIBE_PATTERN);
}

static enum status cmd_sunsubscribe(struct call *call) {
    return unsubscribe(call, SUBSCRIBE_SHARD);
}

static enum status publish(struct call *call, bool to_shard) {
    size_t count = pubsub_publish(call->engine, call->argv[1], call->argv[2], to_shard);
    const struct engine_listener *listener = &call->engine->listener;
    if (listener->published) listener->published(listener->context, call, to_shard);
    return reply_integer(call->reply, (int64_t)count);
}

static enum status cmd_publish(struct call *call) {
    return publish(call, false);
}

static enum status cmd_spublish(struct call *call) {
    return publish(call, true);
}

static enum status list_channels(struct call *call, enum subscription_kind kind) {
    if (call->argc > 3) return call_fail_subcommand_syntax(call);
    struct slice pattern = call->argc == 3 ? call->argv[2] : SLICE("*");
    if (!arg_pattern(call, pattern)) return STATUS_INVALID;
    struct buffer names = {0};
    pubsub_list_names(call->engine->pubsub, kind, &names);
    size_t mark = reply_mark(call->reply), count = 0;
    for (size_t i = 0; i < ARRAY_COUNT(&names, struct slice); i++) {
        struct slice name = ARRAY_ITEMS(&names, struct slice)[i];
        if (!glob_match(pattern, name)) continue;
        reply_bulk(call->reply, name);
        count++;
    }
    buffer_free(&names);
    return reply_header_at(call->reply, mark, REPLY_ARRAY, count);
}

static enum status cmd_channels(struct call *call) {
    return list_channels(call, SUBSCRIBE_CHANNEL);
}

static enum status cmd_shardchannels(struct call *call) {
    return list_channels(call, SUBSCRIBE_SHARD);
}

static enum status count_subscribers(struct call *call, enum subscription_kind kind) {
    reply_array(call->reply, 2 * (call->argc - 2));
    for (size_t i = 2; i < call->argc; i++) {
        size_t count = pubsub_subscriber_count(call->engine->pubsub, kind, call->argv[i]);
        reply_bulk(call->reply, call->argv[i]);
        reply_integer(call->reply, (int64_t)count);
    }
    return STATUS_OK;
}

static enum status cmd_numsub(struct call *call) {
    return count_subscribers(call, SUBSCRIBE_CHANNEL);
}

static enum status cmd_shardnumsub(struct call *call) {
    return count_subscribers(call, SUBSCRIBE_SHARD);
}

static enum status cmd_numpat(struct call *call) {
    size_t count = pubsub_name_count(call->engine->pubsub, SUBSCRIBE_PATTERN);
    return reply_integer(call->reply, (int64_t)count);
}

enum {
    MESSAGING = CMD_PUBSUB | CMD_LOADING | CMD_STALE,
    SENDS = MESSAGING | CMD_FAST | CMD_HAS_EFFECTS,
    LEAVES = MESSAGING | CMD_NO_SCRIPT | CMD_WHILE_SUBSCRIBED,
    JOINS = LEAVES | CMD_DENY_OOM,
};

/* clang-format off */
static const struct command pubsub_subcommands[] = {
    {.name = "channels", .run = cmd_channels, .arity = -2, .flags = MESSAGING,
     .syntax = "[pattern]", .summary = "Lists the channels that have a subscriber."},
    {.name = "numsub", .run = cmd_numsub, .arity = -2, .flags = MESSAGING, .syntax = "[channel]...",
     .summary = "Counts the subscribers of each channel."},
    {.name = "numpat", .run = cmd_numpat, .arity = 2, .flags = MESSAGING, .syntax = "",
     .summary = "Counts the patterns that have a subscriber."},
    {.name = "shardchannels", .run = cmd_shardchannels, .arity = -2, .flags = MESSAGING,
     .syntax = "[pattern]", .summary = "Lists the shard channels that have a subscriber."},
    {.name = "shardnumsub", .run = cmd_shardnumsub, .arity = -2, .flags = MESSAGING,
     .syntax = "[shardchannel]...", .summary = "Counts the subscribers of each shard channel."},
    {0},
};

static const struct command pubsub_commands[] = {
    {.name = "publish", .run = cmd_publish, .arity = 3, .flags = SENDS,
     .channels = {1, 1, CHANNEL_PUBLISH}, .syntax = "channel message",
     .summary = "Sends a message to a channel's subscribers."},
    {.name = "subscribe", .run = cmd_subscribe, .arity = -2, .flags = JOINS,
     .channels = {1, -1, CHANNEL_SUBSCRIBE}, .syntax = "channel...",
     .summary = "Starts receiving the messages of channels."},
    {.name = "unsubscribe", .run = cmd_unsubscribe, .arity = -1, .flags = LEAVES,
     .channels = {1, -1, CHANNEL_UNSUBSCRIBE}, .syntax = "[channel]...",
     .summary = "Stops receiving from the channels, or from all."},
    {.name = "psubscribe", .run = cmd_psubscribe, .arity = -2, .flags = JOINS,
     .channels = {1, -1, CHANNEL_SUBSCRIBE | CHANNEL_PATTERN}, .syntax = "pattern...",
     .summary = "Starts receiving from every channel that matches."},
    {.name = "punsubscribe", .run = cmd_punsubscribe, .arity = -1, .flags = LEAVES,
     .channels = {1, -1, CHANNEL_UNSUBSCRIBE | CHANNEL_PATTERN}, .syntax = "[pattern]...",
     .summary = "Drops the patterns, or all."},
    {.name = "spublish", .run = cmd_spublish, .arity = 3, .flags = SENDS,
     .channels = {1, 1, CHANNEL_PUBLISH | CHANNEL_SHARD}, .syntax = "shardchannel message",
     .summary = "Sends a message to a shard channel, which patterns do not match."},
    {.name = "ssubscribe", .run = cmd_ssubscribe, .arity = -2, .flags = JOINS,
     .channels = {1, -1, CHANNEL_SUBSCRIBE | CHANNEL_SHARD}, .syntax = "shardchannel...",
     .summary = "Starts receiving the messages of shard channels."},
    {.name = "sunsubscribe", .run = cmd_sunsubscribe, .arity = -1, .flags = LEAVES,
     .channels = {1, -1, CHANNEL_UNSUBSCRIBE | CHANNEL_SHARD}, .syntax = "[shardchannel]...",
     .summary = "Stops receiving from the shard channels, or from all."},
    {.name = "pubsub", .arity = -2, .subcommands = pubsub_subcommands, .syntax = "",
     .summary = "Tells who is subscribed to what."},
    {0},
};
/* clang-format on */

const struct command_family pubsub_family = {"pubsub", COMMAND_TABLES(pubsub_commands)};
