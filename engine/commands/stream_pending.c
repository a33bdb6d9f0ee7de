/* A group's pending entries: acknowledging, releasing, listing and claiming them. */
#include "engine/commands/stream.h"
#include "engine/keyspace/db.h"

enum { AUTOCLAIM_DEFAULT_COUNT = 100, AUTOCLAIM_LOOKS_PER_ENTRY = 10 };

#define AUTOCLAIM_MAX_COUNT (INT64_MAX / 16)

/* Finds the group argv[2] of the key argv[1]. NULL if it failed the call. */
static struct stream_group *find_group(struct call *call, const struct key *key) {
    struct stream_group *group = stream_key_group(key, call->argv[2]);
    if (!group)
        call_fail(call, NO_KEY_OR_GROUP_ERROR, SLICE_ARGS(call->argv[1]),
                  SLICE_ARGS(call->argv[2]));
    return group;
}

static struct stream_group *open_group(struct call *call, struct key *key) {
    return key_read(call, call->argv[1], TYPE_STREAM, key) ? find_group(call, key) : NULL;
}

static enum status cmd_xack(struct call *call) {
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_STREAM, &key)) return STATUS_INVALID;
    key_begin_edit(call, &key);
    struct stream_group *group = stream_key_group(&key, call->argv[2]);
    if (!group) return reply_integer(call->reply, 0);
    if (!arg_stream_ids(call, 3, call->argc)) return STATUS_INVALID;
    int64_t count = 0;
    for (size_t i = 3; i < call->argc; i++) {
        struct stream_pending *pending = stream_pending_find(group, stream_id_at(call, i));
        if (!pending) continue;
        stream_pending_remove(group, pending);
        count++;
    }
    if (count > 0) key_changed_quietly(call, &key, EVENT_STREAM, NULL);
    call_count_changes(call, (size_t)count);
    return reply_integer(call->reply, count);
}

void stream_wake_claimers(struct call *call, const struct key *key) {
    blocking_signal(call->engine->blocking, key->db->index, key->name);
}

/* One run of XNACK. */
struct release {
    bool uncounts; /* the last delivery */
    bool force;
    int64_t delivery_count; /* to set, unless it is negative */
    size_t first, end;      /* of the IDs among the arguments */
};

/* Reads the option at `*at`, and leaves that at its last argument. */
static enum status parse_release_option(struct call *call, size_t *at, struct release *r) {
    struct slice word = call->argv[*at];
    bool has_value = *at + 1 < call->argc;
    int64_t count;
    if (slice_is(word, "force")) {
        r->force = true;
    } else if (has_value && slice_is(word, "retrycount")) {
        if (!arg_int64(call, call->argv[++*at], &r->delivery_count)) return STATUS_INVALID;
        if (r->delivery_count < 0)
            return call_fail(call, "ERR Invalid RETRYCOUNT value, must be >= 0");
    } else if (has_value && slice_is(word, "ids")) {
        if (!arg_in_range(call, call->argv[++*at], 1, INT32_MAX,
                          "ERR numids must be a positive integer", &count))
            return STATUS_INVALID;
        if ((size_t)count >= call->argc - *at)
            return call_fail(call, "ERR number of IDs doesn't match numids");
        r->first = *at + 1;
        r->end = r->first + (size_t)count;
        *at = r->end - 1;
    } else {
        return call_fail(call, "ERR Unrecognized XNACK option '%.*s'", SLICE_ARGS(word));
    }
    return STATUS_OK;
}

static enum status parse_release(struct call *call, struct release *r) {
    bool is_fatal = slice_is(call->argv[3], "fatal");
    *r = (struct release){.uncounts = slice_is(call->argv[3], "silent"),
                          .delivery_count = is_fatal ? INT64_MAX : STREAM_UNKNOWN};
    if (!is_fatal && !r->uncounts && !slice_is(call->argv[3], "fail"))
        return call_fail(call, "ERR mode must be SILENT, FAIL, or FATAL");
    for (size_t at = 4; at < call->argc; at++)
        if (parse_release_option(call, &at, r) != STATUS_OK) return STATUS_INVALID;
    if (r->end == 0) return call_fail(call, "ERR syntax error, expected IDS keyword");
    return arg_stream_ids(call, r->first, r->end) ? STATUS_OK : STATUS_INVALID;
}

static bool release_entry(const struct stream *s, struct stream_group *group,
                          const struct release *r, struct stream_id id) {
    struct stream_pending *pending = stream_pending_find(group, id);
    struct stream_entry entry;
    if (!pending && !(r->force && stream_log_find(&s->log, id, &entry))) return false;
    uint64_t count = pending ? pending->delivery_count : 0;
    count =
        r->delivery_count >= 0 ? (uint64_t)r->delivery_count : count - (r->uncounts && count > 0);
    stream_pending_deliver(group, id, pending, stream_group_nobody(group), 0, count);
    return true;
}

static enum status cmd_xnack(struct call *call) {
    struct key key;
    struct release release;
    if (!key_edit(call, call->argv[1], TYPE_STREAM, &key)) return STATUS_INVALID;
    struct stream_group *group = find_group(call, &key);
    if (!group || parse_release(call, &release) != STATUS_OK) return STATUS_INVALID;
    int64_t count = 0;
    for (size_t i = release.first; i < release.end; i++)
        count += release_entry(stream_of(&key), group, &release, stream_id_at(call, i));
    if (count > 0) {
        key_changed_quietly(call, &key, EVENT_STREAM, NULL);
        stream_wake_claimers(call, &key);
    }
    call_count_changes(call, (size_t)count);
    return reply_integer(call->reply, count);
}

static enum status summarize_pending(struct call *call) {
    struct key key;
    const struct stream_group *group = open_group(call, &key);
    if (!group) return STATUS_INVALID;
    struct reply *r = call->reply;
    size_t count = group->pending.count;
    reply_array(r, 4);
    reply_integer(r, (int64_t)count);
    if (count == 0) {
        reply_null(r);
        reply_null(r);
        return reply_null_array(r);
    }
    reply_stream_id(r, stream_pending_id(stream_pending_at(&group->pending, 0)));
    reply_stream_id(r, stream_pending_id(stream_pending_at(&group->pending, count - 1)));
    size_t mark = reply_mark(r), owners = 0;
    const struct stream_consumer *consumer;
    for (size_t i = 0; (consumer = stream_consumer_at(group, i)); i++) {
        if (consumer->pending.count == 0) continue;
        reply_array(r, 2);
        reply_bulk(r, stream_consumer_name(consumer));
        reply_bulk_integer(r, (int64_t)consumer->pending.count);
        owners++;
    }
    return reply_header_at(r, mark, REPLY_ARRAY, owners);
}

struct pending_query {
    const struct stream_group *group;
    struct stream_id low, high;
    int64_t most, min_idle_ms;
};

static enum status list_pending(struct call *call, const struct rank_tree *list,
                                const struct pending_query *query) {
    struct reply *r = call->reply;
    size_t mark = reply_mark(r), end = stream_index_count_below(list, query->high, true);
    int64_t count = 0;
    for (size_t i = stream_index_count_below(list, query->low, false);
         i < end && count < query->most && !r->overflowed; i++) {
        const struct stream_pending *pending = stream_pending_at(list, i);
        bool is_released = stream_pending_is_released(query->group, pending);
        int64_t idle_ms = is_released ? -1 : stream_idle_ms(call, pending->delivered_ms);
        if (!is_released && idle_ms < query->min_idle_ms) continue;
        reply_array(r, 4);
        reply_stream_id(r, stream_pending_id(pending));
        reply_bulk(r, stream_consumer_name(pending->consumer));
        reply_integer(r, idle_ms);
        reply_integer(r, (int64_t)pending->delivery_count);
        count++;
    }
    return reply_header_at(r, mark, REPLY_ARRAY, (size_t)count);
}

static enum status cmd_xpending(struct call *call) {
    if (call->argc == 3) return summarize_pending(call);
    if (call->argc < 6 || call->argc > 9) return call_fail_syntax(call);
    struct pending_query query = {0};
    size_t at = 3;
    if (slice_is(call->argv[at], "idle")) {
        if (!arg_int64(call, call->argv[at + 1], &query.min_idle_ms)) return STATUS_INVALID;
        if (call->argc < 8) return call_fail_syntax(call);
        at += 2;
    }
    if (!arg_int64(call, call->argv[at + 2], &query.most) ||
        !arg_stream_bound(call, call->argv[at], STREAM_START, &query.low) ||
        !arg_stream_bound(call, call->argv[at + 1], STREAM_END, &query.high))
        return STATUS_INVALID;
    struct key key;
    const struct stream_group *group = open_group(call, &key);
    if (!group) return STATUS_INVALID;
    query.group = group;
    if (at + 3 == call->argc) return list_pending(call, &group->pending, &query);
    const struct stream_consumer *consumer = stream_consumer_find(group, call->argv[at + 3]);
    return consumer ? list_pending(call, &consumer->pending, &query) : reply_array(call->reply, 0);
}

/* One run of XCLAIM or XAUTOCLAIM. */
struct claim {
    struct key key;
    struct stream_group *group;
    struct stream_consumer *consumer;
    int64_t min_idle_ms, delivered_ms;
    int64_t delivery_count; /* to set, unless it is negative */
    struct stream_id last_id;
    bool force, just_id;

    /* Of struct stream_id: what was taken, and what is no longer pending because it is deleted. */
    struct buffer taken, dropped;
};

static bool arg_claim_number(struct call *call, struct slice arg, const char *what,
                             const char *command, int64_t *value) {
    if (parse_int64(arg, value)) return true;
    call_fail(call, "ERR Invalid %s argument for %s", what, command);
    return false;
}

static void begin_claim(struct call *call, struct claim *claim) {
    key_begin_edit(call, &claim->key);
    claim->consumer = stream_visit_consumer(call, &claim->key, claim->group, call->argv[3]);
}

/* Replies with the entry if it is taken. `pending` is NULL if `id` is not pending. */
static void claim_entry(struct call *call, struct claim *claim, struct stream_id id,
                        struct stream_pending *pending) {
    struct stream_entry entry;
    if (!stream_log_find(&stream_of(&claim->key)->log, id, &entry)) {
        if (!pending) return;
        stream_pending_remove(claim->group, pending);
        *ARRAY_PUSH(&claim->dropped, struct stream_id) = id;
        return;
    }
    if (pending ? !stream_pending_is_released(claim->group, pending) &&
                      stream_idle_ms(call, pending->delivered_ms) < claim->min_idle_ms
                : !claim->force)
        return;
    uint64_t count = pending ? pending->delivery_count : 1;
    if (claim->delivery_count >= 0)
        count = (uint64_t)claim->delivery_count;
    else if (!claim->just_id)
        count = stream_one_more_delivery(count);
    stream_pending_deliver(claim->group, id, pending, claim->consumer, claim->delivered_ms, count);
    claim->consumer->active_ms = call->engine->now_ms;
    *ARRAY_PUSH(&claim->taken, struct stream_id) = id;
    if (claim->just_id)
        reply_stream_id(call->reply, id);
    else
        reply_stream_entry(call->reply, &entry);
}

static size_t id_count(const struct buffer *ids) {
    return ARRAY_COUNT(ids, struct stream_id);
}

static void log_id(struct call *call, struct stream_id id) {
    struct stream_id_text text;
    call_log_argument(call, stream_id_text(&text, id));
}

static void log_ids(struct call *call, const struct buffer *ids) {
    for (size_t i = 0; i < id_count(ids); i++) log_id(call, ARRAY_ITEMS(ids, struct stream_id)[i]);
}

/* Logs an XCLAIM of the entries that the claim touched, with no minimum idle time. */
static void log_claim(struct call *call, const struct slice *group_and_consumer,
                      const struct claim *claim) {
    bool sets_count = claim->delivery_count >= 0;
    bool moves_group = !stream_id_is_zero(claim->last_id);
    size_t pairs = (size_t)1 + sets_count + moves_group;
    call_log_begin(call, OP_XCLAIM,
                   4 + id_count(&claim->taken) + id_count(&claim->dropped) + 2 * pairs +
                       claim->force + claim->just_id);
    call_log_argument(call, claim->key.name);
    call_log_argument(call, group_and_consumer[0]);
    call_log_argument(call, group_and_consumer[1]);
    call_log_integer(call, 0);
    log_ids(call, &claim->taken);
    log_ids(call, &claim->dropped);
    call_log_argument(call, SLICE("TIME"));
    call_log_integer(call, claim->delivered_ms);
    if (sets_count) {
        call_log_argument(call, SLICE("RETRYCOUNT"));
        call_log_integer(call, claim->delivery_count);
    }
    if (moves_group) {
        call_log_argument(call, SLICE("LASTID"));
        log_id(call, claim->last_id);
    }
    if (claim->force) call_log_argument(call, SLICE("FORCE"));
    if (claim->just_id) call_log_argument(call, SLICE("JUSTID"));
}

void stream_log_handover(struct call *call, const struct key *key,
                         const struct slice *group_and_consumer, const struct buffer *ids) {
    log_claim(call, group_and_consumer,
              &(struct claim){.key = *key,
                              .delivered_ms = call->engine->now_ms,
                              .delivery_count = STREAM_UNKNOWN,
                              .taken = *ids});
}

static enum status end_claim(struct call *call, struct claim *claim) {
    bool moves_group = stream_id_less(claim->group->last_id, claim->last_id);
    if (moves_group) claim->group->last_id = claim->last_id;
    if (moves_group || claim->taken.size > 0 || claim->dropped.size > 0) {
        log_claim(call, &call->argv[2], claim);
        key_changed_quietly(call, &claim->key, EVENT_STREAM, NULL);
        if (claim->force || claim->delivered_ms < call->engine->now_ms)
            stream_wake_claimers(call, &claim->key);
    }
    size_t changes = id_count(&claim->taken) + id_count(&claim->dropped);
    if (changes > 0) call_count_changes(call, changes);
    buffer_free(&claim->taken);
    buffer_free(&claim->dropped);
    return STATUS_OK;
}

static enum status parse_claim_options(struct call *call, size_t at, struct claim *claim) {
    int64_t now_ms = call->engine->now_ms, time_ms = now_ms;
    for (bool ok = true; at < call->argc; at++) {
        struct slice word = call->argv[at];
        bool has_value = at + 1 < call->argc;
        if (slice_is(word, "force")) {
            claim->force = true;
        } else if (slice_is(word, "justid")) {
            claim->just_id = true;
        } else if (has_value && slice_is(word, "idle")) {
            ok = arg_claim_number(call, call->argv[++at], "IDLE option", "XCLAIM", &time_ms);
            time_ms = now_ms - MAX(time_ms, 0);
        } else if (has_value && slice_is(word, "time")) {
            ok = arg_claim_number(call, call->argv[++at], "TIME option", "XCLAIM", &time_ms);
        } else if (has_value && slice_is(word, "retrycount")) {
            ok = arg_claim_number(call, call->argv[++at], "RETRYCOUNT option", "XCLAIM",
                                  &claim->delivery_count);
        } else if (has_value && slice_is(word, "lastid")) {
            ok = arg_stream_id(call, call->argv[++at], &claim->last_id);
        } else {
            return call_fail(call, "ERR Unrecognized XCLAIM option '%.*s'", SLICE_ARGS(word));
        }
        if (!ok) return STATUS_INVALID;
    }
    claim->delivered_ms = time_ms < 0 || time_ms > now_ms ? now_ms : time_ms;
    return STATUS_OK;
}

static enum status cmd_xclaim(struct call *call) {
    struct claim claim = {.delivery_count = STREAM_UNKNOWN};
    claim.group = open_group(call, &claim.key);
    if (!claim.group ||
        !arg_claim_number(call, call->argv[4], "min-idle-time", "XCLAIM", &claim.min_idle_ms))
        return STATUS_INVALID;
    struct stream_id id;
    size_t end = 5;
    while (end < call->argc && parse_stream_id(call->argv[end], 0, &id)) end++;
    if (parse_claim_options(call, end, &claim) != STATUS_OK) return STATUS_INVALID;

    begin_claim(call, &claim);
    size_t mark = reply_mark(call->reply);
    for (size_t i = 5; i < end && parse_stream_id(call->argv[i], 0, &id); i++)
        claim_entry(call, &claim, id, stream_pending_find(claim.group, id));
    reply_header_at(call->reply, mark, REPLY_ARRAY, id_count(&claim.taken));
    return end_claim(call, &claim);
}

/* Returns the ID at which to go on, or 0-0 at the end of the list. */
static struct stream_id claim_from(struct call *call, struct claim *claim, struct stream_id start,
                                   size_t most) {
    const struct rank_tree *list = &claim->group->pending;
    size_t first = stream_index_count_below(list, start, false);
    for (size_t looked = 0;; looked++) {
        size_t dropped = id_count(&claim->dropped);
        struct stream_pending *pending = stream_pending_at(list, first + looked - dropped);
        if (!pending) return STREAM_ID_MIN;
        if (looked == most * AUTOCLAIM_LOOKS_PER_ENTRY || id_count(&claim->taken) + dropped == most)
            return stream_pending_id(pending);
        claim_entry(call, claim, stream_pending_id(pending), pending);
    }
}

static enum status cmd_xautoclaim(struct call *call) {
    struct claim claim = {.delivery_count = STREAM_UNKNOWN, .delivered_ms = call->engine->now_ms};
    struct stream_id start;
    int64_t most = AUTOCLAIM_DEFAULT_COUNT;
    if (!arg_claim_number(call, call->argv[4], "min-idle-time", "XAUTOCLAIM", &claim.min_idle_ms) ||
        !arg_stream_bound(call, call->argv[5], STREAM_START, &start))
        return STATUS_INVALID;
    for (size_t i = 6; i < call->argc; i++) {
        if (slice_is(call->argv[i], "justid"))
            claim.just_id = true;
        else if (i + 1 == call->argc || !slice_is(call->argv[i], "count"))
            return call_fail_syntax(call);
        else if (!arg_in_range(call, call->argv[++i], 1, AUTOCLAIM_MAX_COUNT,
                               "ERR COUNT must be > 0", &most))
            return STATUS_INVALID;
    }
    claim.group = open_group(call, &claim.key);
    if (!claim.group) return STATUS_INVALID;

    begin_claim(call, &claim);
    struct reply *r = call->reply;
    reply_array(r, 3);
    size_t mark = reply_mark(r);
    struct stream_id next = claim_from(call, &claim, start, (size_t)most);
    size_t headers = reply_mark(r);
    reply_stream_id(r, next);
    reply_array(r, id_count(&claim.taken));
    reply_move_back(r, mark, headers);
    reply_array(r, id_count(&claim.dropped));
    for (size_t i = 0; i < id_count(&claim.dropped); i++)
        reply_stream_id(r, ARRAY_ITEMS(&claim.dropped, struct stream_id)[i]);
    return end_claim(call, &claim);
}

/* clang-format off */
const struct command stream_pending_commands[] = {
    {.name = "xack", .run = cmd_xack, .arity = -4, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_EDITS)}, .opcode = OP_XACK, .syntax = "key group id...",
     .summary = "Marks entries as done for a group, and counts those that were pending."},
    {.name = "xnack", .run = cmd_xnack, .arity = -7, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_EDITS)}, .opcode = OP_XNACK,
     .syntax = "key group <SILENT|FAIL|FATAL> IDS numids id... [RETRYCOUNT count] [FORCE]",
     .summary = "Takes pending entries from their consumers, so that any other may claim them."},
    {.name = "xpending", .run = cmd_xpending, .arity = -3, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)},
     .syntax = "key group [[IDLE min-idle-time] start end count [consumer]]",
     .summary = "Sums up or lists the entries that a group was given and has not acknowledged."},
    {.name = "xclaim", .run = cmd_xclaim, .arity = -6, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_EDITS)}, .opcode = OP_XCLAIM,
     .syntax = "key group consumer min-idle-time id... [IDLE ms] [TIME unix-time-milliseconds] "
               "[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID lastid]",
     .summary = "Hands the named pending entries to a consumer, if they have been idle that long."},
    {.name = "xautoclaim", .run = cmd_xautoclaim, .arity = -6, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_REMOVES_FROM)},
     .syntax = "key group consumer min-idle-time start [COUNT count] [JUSTID]",
     .summary = "Looks through pending entries from an ID on, and hands the idle ones to a consumer."},
    {0},
};
/* clang-format on */
