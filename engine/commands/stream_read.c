/* XREAD and XREADGROUP: what is new in several streams, waiting for it if need be. */
#include "base/alloc.h"
#include "engine/commands/stream.h"

enum { SOURCES_ON_STACK = 8 };

struct read_request {
    bool by_group, blocks, no_ack, claims;
    int64_t min_idle_ms;       /* of what it claims */
    const struct slice *group; /* followed by the consumer */
    size_t most;               /* from each stream */
    int64_t deadline_ms;
    size_t keys_at, key_count; /* The IDs follow the keys. */
};

/* One of the streams. */
struct source {
    struct key key;
    struct stream_group *group;
    struct stream_id after; /* for a group, STREAM_ID_MAX asks for what it has not been given */
};

static bool wants_new(const struct source *source) {
    return stream_id_equal(source->after, STREAM_ID_MAX);
}

static enum status fail_group_option(struct call *call, const char *option) {
    return call_fail(call,
                     "ERR The %s option is only supported by XREADGROUP. You called XREAD instead.",
                     option);
}

/* Reads the option at `*at`, and leaves that at its last argument. */
static enum status parse_option(struct call *call, size_t *at, struct read_request *request) {
    struct slice word = call->argv[*at];
    size_t values = call->argc - *at - 1;
    if (values >= 1 && slice_is(word, "count")) {
        int64_t count;
        if (!arg_int64(call, call->argv[++*at], &count)) return STATUS_INVALID;
        request->most = stream_count_or_all(count);
    } else if (values >= 1 && slice_is(word, "block")) {
        if (!arg_timeout_ms(call, call->argv[++*at], &request->deadline_ms)) return STATUS_INVALID;
        request->blocks = true;
    } else if (values >= 2 && slice_is(word, "group")) {
        if (!request->by_group) return fail_group_option(call, "GROUP");
        request->group = &call->argv[*at + 1];
        *at += 2;
    } else if (slice_is(word, "noack")) {
        if (!request->by_group) return fail_group_option(call, "NOACK");
        request->no_ack = true;
    } else if (values >= 1 && slice_is(word, "claim")) {
        if (!request->by_group) return fail_group_option(call, "CLAIM");
        if (!parse_int64(call->argv[++*at], &request->min_idle_ms))
            return call_fail(call, "ERR min-idle-time is not an integer or out of range");
        if (request->min_idle_ms < 0)
            return call_fail(call, "ERR min-idle-time must be a positive integer");
        request->claims = true;
    } else {
        return call_fail_syntax(call);
    }
    return STATUS_OK;
}

static enum status parse_request(struct call *call, struct read_request *request) {
    size_t at = 1;
    for (; at < call->argc; at++) {
        if (at + 1 < call->argc && slice_is(call->argv[at], "streams")) break;
        if (parse_option(call, &at, request) != STATUS_OK) return STATUS_INVALID;
    }
    if (at == call->argc) return call_fail_syntax(call);
    request->keys_at = at + 1;
    request->key_count = (call->argc - request->keys_at) / 2;
    if ((call->argc - request->keys_at) % 2 != 0)
        return call_fail(
            call,
            "ERR Unbalanced '%s' list of streams: for each stream key an %s must be specified.",
            call->command->name, request->by_group ? "ID or '>'" : "ID, '+', or '$'");
    if (request->by_group && !request->group)
        return call_fail(call, "ERR Missing GROUP option for XREADGROUP");
    return STATUS_OK;
}

static enum status open_for_group(struct call *call, struct slice name, struct slice id,
                                  struct slice group, struct source *source) {
    if (!key_read(call, name, TYPE_STREAM, &source->key)) return STATUS_INVALID;
    source->group = stream_key_group(&source->key, group);
    if (!source->group)
        return call_fail(call, NO_KEY_OR_GROUP_ERROR " in XREADGROUP with GROUP option",
                         SLICE_ARGS(name), SLICE_ARGS(group));
    if (slice_is(id, "$") || slice_is(id, "+"))
        return call_fail(call,
                         "ERR The %c ID is meaningless in the context of XREADGROUP: you want to "
                         "read the history of this consumer by specifying a proper ID, or use the "
                         "> ID to get new messages. The %c ID would just return an empty result "
                         "set.",
                         id.data[0], id.data[0]);
    source->after = STREAM_ID_MAX;
    return slice_is(id, ">") || arg_stream_id(call, id, &source->after) ? STATUS_OK
                                                                        : STATUS_INVALID;
}

static enum status open_plainly(struct call *call, struct slice name, struct slice id,
                                struct source *source) {
    if (!key_read(call, name, TYPE_STREAM, &source->key)) return STATUS_INVALID;
    const struct stream *s = stream_of(&source->key);
    struct stream_entry last;
    source->after = STREAM_ID_MIN;
    if (slice_is(id, ">"))
        return call_fail(call, "ERR The > ID can be specified only when calling XREADGROUP using "
                               "the GROUP <group> <consumer> option.");
    if (slice_is(id, "$")) {
        if (s) source->after = s->last_id;
    } else if (slice_is(id, "+")) {
        if (s && stream_log_last(&s->log, &last) && stream_id_decrement(&last.id))
            source->after = last.id;
    } else if (!arg_stream_id(call, id, &source->after)) {
        return STATUS_INVALID;
    }
    return STATUS_OK;
}

/* Returns false if the stream has no entry above `after`. */
static bool read_after(const struct stream *s, struct stream_id after,
                       struct stream_reader *reader) {
    struct stream_entry last;
    if (!s || !stream_log_last(&s->log, &last) || !stream_id_less(after, last.id)) return false;
    stream_id_increment(&after);
    *reader = stream_log_range(&s->log, after, STREAM_ID_MAX, false);
    return true;
}

static void reply_source_name(struct reply *r, const struct source *source) {
    if (r->protocol == 2) reply_array(r, 2);
    reply_bulk(r, source->key.name);
}

static bool serve_plainly(struct call *call, const struct read_request *request,
                          const struct source *source) {
    struct stream_reader reader;
    if (!read_after(stream_of(&source->key), source->after, &reader)) return false;
    reply_source_name(call->reply, source);
    reply_stream_entries(call->reply, &reader, request->most);
    return true;
}

/* Logs a read of this stream alone that went through `count` entries. */
static void note_delivery(struct call *call, const struct read_request *request,
                          const struct source *source, size_t count) {
    struct stream_id_text id;
    call_log_begin(call, OP_XREADGROUP, (size_t)8 + request->no_ack);
    call_log_argument(call, SLICE("GROUP"));
    call_log_argument(call, request->group[0]);
    call_log_argument(call, request->group[1]);
    call_log_argument(call, SLICE("COUNT"));
    call_log_integer(call, (int64_t)count);
    if (request->no_ack) call_log_argument(call, SLICE("NOACK"));
    call_log_argument(call, SLICE("STREAMS"));
    call_log_argument(call, source->key.name);
    call_log_argument(call, wants_new(source) ? SLICE(">") : stream_id_text(&id, source->after));
    key_changed_quietly(call, &source->key, EVENT_STREAM, NULL);
}

/* Takes back the reply from `mark` on, which did not fit. */
static void cut_reply(struct reply *r, size_t mark) {
    r->bytes.size = mark;
    r->overflowed = false;
}

/* Adds an entry to the reply; with CLAIM, how long it was idle and how often it had been delivered.
 * Returns false if there is no room, and then leaves the reply as it was unless this is its first.
 */
static bool reply_delivery(struct call *call, const struct read_request *request,
                           struct stream_entry *entry, const struct stream_pending *pending,
                           bool is_first) {
    struct reply *r = call->reply;
    size_t mark = reply_mark(r);
    if (call->policy & POLICY_NO_REPLY) return true;
    reply_array(r, request->claims ? 4 : 2);
    reply_stream_id(r, entry->id);
    reply_stream_fields(r, entry);
    if (request->claims) {
        reply_integer(r, pending ? stream_idle_ms(call, pending->delivered_ms) : 0);
        reply_integer(r, pending ? (int64_t)pending->delivery_count : 0);
    }
    if (LIKELY(!r->overflowed)) return true;
    if (!is_first) cut_reply(r, mark);
    return false;
}

static void deliver_once_more(struct call *call, struct stream_group *group,
                              struct stream_pending *pending, struct stream_consumer *to) {
    stream_pending_deliver(group, stream_pending_id(pending), pending, to, call->engine->now_ms,
                           stream_one_more_delivery(pending->delivery_count));
}

/* The pending entry at `*rank` by idleness or, if the stream has lost that one, the next. */
static struct stream_pending *next_idle(const struct source *source, size_t *rank,
                                        struct stream_entry *entry) {
    for (struct stream_pending *pending;
         (pending = stream_pending_by_idleness(source->group, (*rank)++));)
        if (stream_log_find(&stream_of(&source->key)->log, stream_pending_id(pending), entry))
            return pending;
    return NULL;
}

static bool is_claimable(const struct call *call, const struct read_request *request,
                         const struct stream_pending *pending) {
    return pending && stream_idle_ms(call, pending->delivered_ms) >= request->min_idle_ms;
}

/* These two count what they give, and stop at an entry that the reply has no room for, which is
 * left as it was. The first then returns false. */
static bool deliver_idle(struct call *call, const struct read_request *request,
                         struct source *source, struct stream_consumer *consumer, size_t *count) {
    struct buffer ids = {0};
    struct stream_entry entry;
    bool has_room = true;
    for (size_t rank = 0; has_room && *count < request->most; *count += has_room) {
        const struct stream_pending *pending = next_idle(source, &rank, &entry);
        if (!is_claimable(call, request, pending)) break;
        has_room = reply_delivery(call, request, &entry, pending, *count == 0);
        if (has_room) *ARRAY_PUSH(&ids, struct stream_id) = entry.id;
    }
    for (size_t i = 0; i < *count; i++)
        deliver_once_more(
            call, source->group,
            stream_pending_find(source->group, ARRAY_ITEMS(&ids, struct stream_id)[i]), consumer);
    if (*count > 0) {
        consumer->active_ms = call->engine->now_ms;
        stream_log_handover(call, &source->key, request->group, &ids);
        key_changed_quietly(call, &source->key, EVENT_STREAM, NULL);
    }
    buffer_free(&ids);
    return has_room;
}

static void deliver_new(struct call *call, const struct read_request *request,
                        struct source *source, struct stream_consumer *consumer,
                        struct stream_reader *reader, size_t *count) {
    size_t before = *count;
    for (struct stream_entry entry; *count < request->most && stream_read(reader, &entry) &&
                                    reply_delivery(call, request, &entry, NULL, *count == 0);
         ++*count) {
        stream_advance_group(stream_of(&source->key), source->group, entry.id);
        if (request->no_ack) continue;
        consumer->active_ms = call->engine->now_ms;
        stream_pending_deliver(source->group, entry.id, NULL, consumer, consumer->active_ms, 1);
    }
    if (*count == before) return;
    note_delivery(call, request, source, *count - before);
    /* After XGROUP SETID, entries become pending that woke nobody by being added. A reader that was
     * woken has the other waiters behind it already. */
    if (UNLIKELY(source->group->by_idleness) && !call->client->blocked)
        stream_wake_claimers(call, &source->key);
}

static bool deliver_idle_and_new(struct call *call, const struct read_request *request,
                                 struct source *source, struct stream_consumer *consumer) {
    struct stream_reader reader;
    struct stream_entry entry;
    bool has_new = read_after(stream_of(&source->key), source->group->last_id, &reader);
    bool has_idle =
        request->claims && is_claimable(call, request, next_idle(source, &(size_t){0}, &entry));
    if (!has_new && !has_idle) return false;
    key_begin_edit(call, &source->key);
    reply_source_name(call->reply, source);
    size_t mark = reply_mark(call->reply), count = 0;
    bool has_room = !has_idle || deliver_idle(call, request, source, consumer, &count);
    if (has_room && has_new) deliver_new(call, request, source, consumer, &reader, &count);
    if (count > 0) reply_header_at(call->reply, mark, REPLY_ARRAY, count);
    return true;
}

static void deliver_again(struct call *call, const struct read_request *request,
                          struct source *source, const struct stream_consumer *consumer) {
    size_t first = stream_index_count_below(&consumer->pending, source->after, true);
    size_t count = MIN(consumer->pending.count - first, request->most);
    bool delivered = false;
    if (count > 0) key_begin_edit(call, &source->key);
    reply_source_name(call->reply, source);
    reply_array(call->reply, count);
    for (size_t i = first; i < first + count; i++) {
        struct stream_pending *pending = stream_pending_at(&consumer->pending, i);
        struct stream_entry entry;
        if (stream_log_find(&stream_of(&source->key)->log, stream_pending_id(pending), &entry)) {
            deliver_once_more(call, source->group, pending, pending->consumer);
            delivered = true;
            reply_stream_entry(call->reply, &entry);
        } else {
            reply_array(call->reply, 2);
            reply_stream_id(call->reply, stream_pending_id(pending));
            reply_null_array(call->reply);
        }
    }
    if (delivered) note_delivery(call, request, source, count);
}

static bool serve_group(struct call *call, struct read_request *request, struct source *source) {
    struct stream_consumer *consumer =
        stream_visit_consumer(call, &source->key, source->group, request->group[1]);
    if (wants_new(source)) return deliver_idle_and_new(call, request, source, consumer);
    deliver_again(call, request, source, consumer);
    request->claims = false; /* for the streams after this one too, as in Redis */
    return true;
}

/* When a pending entry will have been idle long enough, on the steady clock; 0 if none will. */
static int64_t next_claim_ms(struct call *call, const struct read_request *request,
                             const struct source *sources) {
    int64_t left_ms = INT64_MAX;
    for (const struct source *source = sources; source < sources + request->key_count; source++) {
        struct stream_entry entry;
        const struct stream_pending *pending = next_idle(source, &(size_t){0}, &entry);
        if (pending)
            left_ms =
                MIN(left_ms, request->min_idle_ms - stream_idle_ms(call, pending->delivered_ms));
    }
    return left_ms < INT64_MAX / 2 ? engine_steady_ms(call->engine) + MAX(left_ms, 1) : 0;
}

/* Waits with each "$" replaced by the ID that it stands for now. */
static enum status wait_for_entries(struct call *call, const struct read_request *request,
                                    const struct source *sources) {
    size_t argv_size = call->argc * sizeof *call->argv;
    struct slice *argv = mem_alloc(argv_size);
    struct stream_id_text *texts = mem_alloc(request->key_count * sizeof *texts);
    memcpy(argv, call->argv, argv_size);
    struct slice *ids = &argv[request->keys_at + request->key_count];
    for (size_t i = 0; i < request->key_count; i++)
        if (slice_is(ids[i], "$")) ids[i] = stream_id_text(&texts[i], sources[i].after);
    enum status st = call_block(
        call,
        &(struct wait){.keys = &argv[request->keys_at],
                       .key_count = request->key_count,
                       .type = TYPE_STREAM,
                       .wake_on_delete = request->by_group,
                       .deadline_ms = request->deadline_ms,
                       .retry_ms = request->claims ? next_claim_ms(call, request, sources) : 0,
                       .argv = argv,
                       .argc = call->argc});
    mem_free(texts);
    mem_free(argv);
    return st;
}

static enum status read_sources(struct call *call, struct read_request *request,
                                struct source *sources) {
    const struct slice *names = &call->argv[request->keys_at], *ids = names + request->key_count;
    for (size_t i = 0; i < request->key_count; i++) {
        enum status st = request->group
                             ? open_for_group(call, names[i], ids[i], *request->group, &sources[i])
                             : open_plainly(call, names[i], ids[i], &sources[i]);
        if (st != STATUS_OK) return st;
    }
    struct reply *r = call->reply;
    size_t mark = reply_mark(r), served = 0;
    for (size_t i = 0; i < request->key_count && !r->overflowed; i++) {
        size_t source_mark = reply_mark(r);
        key_count_read(call, &sources[i].key); /* a second time, as Redis does */
        bool gave = request->group ? serve_group(call, request, &sources[i])
                                   : serve_plainly(call, request, &sources[i]);
        /* What a group has been given from the other streams must reach it. */
        if (request->group && r->overflowed && served > 0)
            cut_reply(r, source_mark);
        else
            served += gave;
    }
    if (served > 0)
        return reply_header_at(r, mark, r->protocol == 2 ? REPLY_ARRAY : REPLY_MAP, served);
    return request->blocks ? wait_for_entries(call, request, sources) : reply_null_array(r);
}

static enum status read_streams(struct call *call, bool by_group) {
    struct read_request request = {.by_group = by_group, .most = SIZE_MAX};
    if (parse_request(call, &request) != STATUS_OK) return STATUS_INVALID;
    struct source few[SOURCES_ON_STACK];
    if (request.key_count <= SOURCES_ON_STACK) return read_sources(call, &request, few);
    struct source *many = mem_alloc(request.key_count * sizeof *many);
    enum status st = read_sources(call, &request, many);
    mem_free(many);
    return st;
}

static enum status cmd_xread(struct call *call) {
    return read_streams(call, false);
}

static enum status cmd_xreadgroup(struct call *call) {
    return read_streams(call, true);
}

static void find_stream_keys(struct key_list *keys) {
    const struct slice *argv = keys->argv;
    size_t argc = keys->argc, at = 1;
    while (at < argc && !slice_is(argv[at], "streams"))
        at += slice_is(argv[at], "group") ? 3 : slice_is(argv[at], "noack") ? 1 : 2;
    size_t count = at < argc ? (argc - at - 1) / 2 : 0;
    for (size_t i = 1; i <= count; i++) key_list_add(keys, at + i, keys->command->keys[0].access);
}

/* clang-format off */
const struct command stream_read_commands[] = {
    {.name = "xread", .run = cmd_xread, .arity = -4, .flags = CMD_READ | CMD_BLOCKING,
     .keys = {KEYS_HALF_AFTER("STREAMS", 1, KEY_READS)}, .find_keys = find_stream_keys,
     .syntax = "[COUNT count] [BLOCK milliseconds] STREAMS key... id...",
     .summary = "Gives each stream's entries after an ID, and can wait until there are some."},
    {.name = "xreadgroup", .run = cmd_xreadgroup, .arity = -7, .flags = CMD_WRITE | CMD_BLOCKING,
     .keys = {KEYS_HALF_AFTER("STREAMS", 4, KEY_READS | KEY_ADVANCED)},
     .find_keys = find_stream_keys, .opcode = OP_XREADGROUP,
     .syntax = "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] "
               "[NOACK] STREAMS key... id...",
     .summary = "Gives a consumer the entries that its group has not had, or its own pending ones.",
     .difference = "It gives fewer entries than were asked for, if more would exceed "
                   "max-reply-size."},
    {0},
};
/* clang-format on */
