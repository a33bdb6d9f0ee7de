/* A stream's entries: adding, listing and trimming them. */
#include "engine/commands/stream.h"

#include "engine/commands/families.h"

/* Without LIMIT, an approximate trim removes up to this many nodes' worth of entries. */
enum { TRIM_NODES = 100, TRIM_LIMIT_WITHOUT_NODE_SIZE = 10000, TRIM_LIMIT_MAX = 1000000 };

/* The options of XADD and XTRIM. */
struct write_options {
    struct stream_trim trim;
    enum stream_references references;
    struct receipt receipt; /* It has no producer without IDMP, and no message with IDMPAUTO. */
    bool trims, has_limit, must_exist;
    size_t end; /* the first argument that is no option */
};

static enum status parse_trim_size(struct call *call, const char *option, struct slice arg,
                                   size_t *size) {
    int64_t value;
    if (!arg_int64(call, arg, &value)) return STATUS_INVALID;
    if (value < 0) return call_fail(call, "ERR The %s argument must be >= 0.", option);
    *size = (size_t)value;
    return STATUS_OK;
}

/* Reads MAXLEN or MINID, leaving `o->end` at its last argument. */
static enum status parse_threshold(struct call *call, struct write_options *o) {
    if (o->trims)
        return call_fail(
            call, "ERR syntax error, MAXLEN and MINID options at the same time are not compatible");
    o->trims = true;
    o->trim.by_id = slice_is(call->argv[o->end++], "minid");
    if (o->end + 1 < call->argc) {
        o->trim.whole_nodes = slice_is(call->argv[o->end], "~");
        o->end += o->trim.whole_nodes || slice_is(call->argv[o->end], "=");
    }
    if (!o->trim.by_id) return parse_trim_size(call, "MAXLEN", call->argv[o->end], &o->trim.keep);
    return arg_stream_id(call, call->argv[o->end], &o->trim.below) ? STATUS_OK : STATUS_INVALID;
}

/* Reads IDMP or IDMPAUTO, leaving `o->end` at its last argument. */
static enum status parse_producer(struct call *call, bool names_message, struct write_options *o) {
    if (o->receipt.producer.size)
        return call_fail(call, "ERR syntax error, IDMP/IDMPAUTO specified multiple times");
    o->receipt.producer = call->argv[++o->end];
    if (o->receipt.producer.size == 0)
        return call_fail(call, "ERR syntax error, %s requires a non-empty producer ID",
                         names_message ? "IDMP" : "IDMPAUTO");
    if (!names_message) return STATUS_OK;
    o->receipt.message = call->argv[++o->end];
    if (o->receipt.message.size > 0) return STATUS_OK;
    return call_fail(call, "ERR syntax error, IDMP requires a non-empty idempotent ID");
}

static enum status parse_write_options(struct call *call, bool adds, struct write_options *o) {
    *o = (struct write_options){.end = 2};
    for (; o->end < call->argc; o->end++) {
        struct slice word = call->argv[o->end];
        bool has_value = o->end + 1 < call->argc;
        enum status st = STATUS_OK;
        if (word.size == 0 || word.data[0] <= '9') break; /* An ID, the usual case. */
        if (has_value && (slice_is(word, "maxlen") || slice_is(word, "minid"))) {
            st = parse_threshold(call, o);
        } else if (has_value && slice_is(word, "limit")) {
            o->has_limit = true;
            st = parse_trim_size(call, "LIMIT", call->argv[++o->end], &o->trim.limit);
        } else if (adds && slice_is(word, "nomkstream")) {
            o->must_exist = true;
        } else if (adds && has_value && slice_is(word, "idmpauto")) {
            st = parse_producer(call, false, o);
        } else if (adds && o->end + 2 < call->argc && slice_is(word, "idmp")) {
            st = parse_producer(call, true, o);
        } else if (!parse_stream_references(word, &o->references)) {
            break;
        }
        if (st != STATUS_OK) return st;
    }
    return STATUS_OK;
}

static enum status settle_trim_limit(struct call *call, struct write_options *o) {
    if (o->trim.limit && !o->trims)
        return call_fail(
            call, "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy");
    if (o->has_limit && !o->trim.whole_nodes)
        return call_fail(call,
                         "ERR syntax error, LIMIT cannot be used without the special ~ option");
    if (o->has_limit || !o->trim.whole_nodes) return STATUS_OK;
    size_t node_entries = stream_limits(&call->engine->env).node_entries;
    o->trim.limit = node_entries ? TRIM_NODES * MIN(node_entries, TRIM_LIMIT_MAX / TRIM_NODES)
                                 : TRIM_LIMIT_WITHOUT_NODE_SIZE;
    return STATUS_OK;
}

/* Starts a record with the key and, if entries were trimmed, the length that is left. */
static void log_key_and_trim(struct call *call, enum opcode opcode, const struct stream *s,
                             bool trimmed, size_t more_arguments) {
    call_log_begin(call, opcode, (trimmed ? 3 : 1) + more_arguments);
    call_log_argument(call, call->argv[1]);
    if (!trimmed) return;
    call_log_argument(call, SLICE("MAXLEN"));
    call_log_integer(call, (int64_t)s->log.count);
}

/* A trim that heeds the groups. */
struct careful_trim {
    struct stream *stream;
    enum stream_references references;
    struct stream_id last_removed;
};

static bool may_remove(void *context, struct stream_id id) {
    struct careful_trim *t = context;
    if (t->references == REFERENCES_DELETE)
        stream_drop_references(t->stream, id);
    else if (stream_is_referred_to(t->stream, id))
        return false;
    t->last_removed = id;
    return true;
}

/* ACKED has passed over all that it kept below the last entry that it removed, so a trim up to
 * there does the same wherever the nodes end. */
static void log_careful_trim(struct call *call, const struct careful_trim *t) {
    struct stream_id end = t->last_removed;
    struct stream_id_text id;
    struct slice word = stream_references_word(t->references);
    if (stream_id_increment(&end))
        CALL_LOG(call, OP_XTRIM, call->argv[1], word, SLICE("MINID"), stream_id_text(&id, end));
    else
        CALL_LOG(call, OP_XTRIM, call->argv[1], word, SLICE("MAXLEN"), SLICE("0"));
}

/* Logs a record of its own, and returns how many entries went. */
static size_t trim_and_log(struct call *call, struct stream *s, const struct write_options *o) {
    struct careful_trim careful = {.stream = s, .references = o->references};
    struct stream_trim trim = o->trim;
    if (o->references > REFERENCES_KEEP) {
        trim.may_remove = may_remove;
        trim.context = &careful;
    }
    size_t removed = stream_log_trim(&s->log, &trim);
    if (removed > 0 && trim.may_remove)
        log_careful_trim(call, &careful);
    else if (removed > 0)
        log_key_and_trim(call, OP_XTRIM, s, true, 0);
    return removed;
}

/* The ID that XADD was given: "*", "ms-*" or a whole one. */
struct id_request {
    struct stream_id id;
    bool any_ms, any_sequence;
};

static bool arg_new_id(struct call *call, struct slice arg, struct id_request *request) {
    *request = (struct id_request){.any_ms = slice_is(arg, "*")};
    if (request->any_ms) return true;
    request->any_sequence = arg.size > 2 &&
                            memchr(arg.data, '-', arg.size) == arg.data + arg.size - 2 &&
                            arg.data[arg.size - 1] == '*';
    if (request->any_sequence) arg.size -= 2;
    return arg_stream_id(call, arg, &request->id);
}

static enum status choose_id(struct call *call, const struct id_request *request,
                             struct stream_id last, struct stream_id *id) {
    struct stream_id next = last;
    if (!stream_id_increment(&next))
        return call_fail(
            call, "ERR The stream has exhausted the last possible ID, unable to add more items");
    *id = request->any_ms ? (struct stream_id){(uint64_t)call->engine->now_ms, 0} : request->id;
    if (stream_id_less(last, *id)) return STATUS_OK;
    if (!request->any_ms && !(request->any_sequence && id->ms == next.ms))
        return call_fail(call, "ERR The ID specified in XADD is equal or smaller than the target "
                               "stream top item");
    *id = next;
    return STATUS_OK;
}

static enum status add_entry(struct call *call, struct key *key, const struct write_options *o,
                             struct stream_id id, struct stream_fields fields) {
    bool is_new = !key->entry;
    if (is_new) key_set_value(call, key, stream_new());
    struct stream *s = key->value.object;
    stream_log_append(&s->log, stream_limits(&call->engine->env), id, fields);
    s->last_id = id;
    s->entries_added++;
    if (UNLIKELY(s->producers)) stream_receipts_tidy(s->producers, call->engine->now_ms);
    bool is_one_record = o->references <= REFERENCES_KEEP && !o->receipt.producer.size;
    bool trimmed = o->trims && is_one_record && stream_log_trim(&s->log, &o->trim) > 0;

    struct stream_id_text room;
    struct slice id_text = stream_id_text(&room, id);
    log_key_and_trim(call, OP_XADD, s, trimmed, 1 + 2 * fields.count);
    call_log_argument(call, id_text);
    for (size_t i = 0; i < 2 * fields.count; i++) call_log_argument(call, fields.texts[i]);
    if (UNLIKELY(is_new)) stream_apply_settings(call, key);
    if (UNLIKELY(o->receipt.producer.size))
        stream_note_receipt(call, key,
                            (struct receipt){o->receipt.producer, o->receipt.message, id});
    if (UNLIKELY(!is_one_record)) trimmed = o->trims && trim_and_log(call, s, o) > 0;
    if (trimmed) key_notify(call, key, EVENT_STREAM, "xadd");
    key_changed(call, key, EVENT_STREAM, trimmed ? "xtrim" : "xadd");
    return reply_bulk(call->reply, id_text);
}

/* Redis logs the ID that it chose in place of the star. */
static bool check_id_for_producer(struct call *call, const struct write_options *o,
                                  const struct id_request *request) {
    return !o->receipt.producer.size || request->any_ms || stream_call_is_recorded(call) ||
           call_refuse(call,
                       "ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs");
}

static enum status cmd_xadd(struct call *call) {
    struct write_options o;
    struct id_request request = {0};
    if (parse_write_options(call, true, &o) != STATUS_OK ||
        (o.end < call->argc && (!arg_new_id(call, call->argv[o.end], &request) ||
                                !check_id_for_producer(call, &o, &request))) ||
        settle_trim_limit(call, &o) != STATUS_OK)
        return STATUS_INVALID;
    size_t left = call->argc - o.end;
    if (left < 3 || left % 2 == 0) return call_fail_arity(call);
    if (!request.any_ms && !request.any_sequence && stream_id_is_zero(request.id))
        return call_fail(call, "ERR The ID specified in XADD must be greater than 0-0");

    struct key key;
    if (!key_edit(call, call->argv[1], TYPE_STREAM, &key)) return STATUS_INVALID;
    const struct stream *s = stream_of(&key);
    if (!s && o.must_exist) return reply_null(call->reply);
    struct stream_fields fields = {.texts = &call->argv[o.end + 1], .count = left / 2};
    struct stream_content_id content_id;
    if (UNLIKELY(o.receipt.producer.size)) {
        if (!o.receipt.message.size) o.receipt.message = stream_content_id(&content_id, fields);
        if (s && s->producers && request.any_ms &&
            stream_receipt_find(s->producers, &o.receipt, call->engine->now_ms)) {
            s->producers->duplicates++;
            return reply_stream_id(call->reply, o.receipt.id);
        }
    }
    struct stream_id id = STREAM_ID_MIN;
    if (choose_id(call, &request, s ? s->last_id : STREAM_ID_MIN, &id) != STATUS_OK)
        return STATUS_INVALID;
    if (stream_entry_size(fields) > STREAM_ENTRY_MAX_SIZE)
        return call_fail(call, "ERR Elements are too large to be stored");
    return add_entry(call, &key, &o, id, fields);
}

static bool prefetch_tail(struct prefetch *p) {
    const struct stream *s = p->value.object;
    const struct stream_node *tail = s->log.tail;
    if (!tail) return false;
    if (p->step == 0) {
        PREFETCH(&s->entries_added);
        PREFETCH(tail);
        PREFETCH(stream_part_item(tail, sizeof *tail)->member + sizeof(struct stream_id));
        return true;
    }
    PREFETCH(tail->bytes);
    PREFETCH(tail->bytes + tail->used);
    PREFETCH(tail->bytes + tail->capacity - tail->end * sizeof(uint32_t));
    return false;
}

static enum status cmd_xtrim(struct call *call) {
    struct write_options o;
    if (parse_write_options(call, false, &o) != STATUS_OK) return STATUS_INVALID;
    if (o.end < call->argc) return call_fail_syntax(call);
    if (!o.trims && !o.trim.limit)
        return call_fail(call, "ERR syntax error, XTRIM must be called with a trimming strategy");
    struct key key;
    if (settle_trim_limit(call, &o) != STATUS_OK ||
        !key_edit(call, call->argv[1], TYPE_STREAM, &key))
        return STATUS_INVALID;
    struct stream *s = stream_of(&key);
    size_t removed = s ? trim_and_log(call, s, &o) : 0;
    if (removed > 0) key_changed(call, &key, EVENT_STREAM, "xtrim");
    call_count_changes(call, removed);
    return reply_integer(call->reply, (int64_t)removed);
}

static enum status cmd_xlen(struct call *call) {
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_STREAM, &key)) return STATUS_INVALID;
    return reply_integer(call->reply, key.entry ? (int64_t)value_count(&key.value) : 0);
}

static enum status list_range(struct call *call, bool reverse) {
    struct stream_id low, high;
    if (!arg_stream_bound(call, call->argv[reverse ? 3 : 2], STREAM_START, &low) ||
        !arg_stream_bound(call, call->argv[reverse ? 2 : 3], STREAM_END, &high))
        return STATUS_INVALID;
    int64_t count = INT64_MAX;
    for (size_t i = 4; i < call->argc; i += 2) {
        if (i + 1 == call->argc || !slice_is(call->argv[i], "count")) return call_fail_syntax(call);
        if (!arg_int64(call, call->argv[i + 1], &count)) return STATUS_INVALID;
    }
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_STREAM, &key)) return STATUS_INVALID;
    if (!key.entry) return reply_array(call->reply, 0);
    if (count <= 0) return reply_null_array(call->reply);
    struct stream_reader reader = stream_log_range(&stream_of(&key)->log, low, high, reverse);
    return reply_stream_entries(call->reply, &reader, (size_t)count);
}

static enum status cmd_xrange(struct call *call) {
    return list_range(call, false);
}

static enum status cmd_xrevrange(struct call *call) {
    return list_range(call, true);
}

struct counters {
    struct stream_id last_id, max_deleted_id; /* `max_deleted_id` is 0-0 to keep the old one. */
    int64_t entries_added;                    /* or STREAM_UNKNOWN, to the same end */
};

#define XSETID_ERROR(subject, bound)                                                               \
    "ERR The " subject " specified in XSETID is smaller than " bound

static enum status parse_counters(struct call *call, struct counters *c) {
    *c = (struct counters){.entries_added = STREAM_UNKNOWN};
    if (!arg_stream_id(call, call->argv[2], &c->last_id)) return STATUS_INVALID;
    for (size_t i = 3; i < call->argc; i += 2) {
        if (i + 1 == call->argc) return call_fail_syntax(call);
        if (slice_is(call->argv[i], "entriesadded")) {
            if (!arg_int64(call, call->argv[i + 1], &c->entries_added)) return STATUS_INVALID;
            if (c->entries_added < 0) return call_fail(call, "ERR entries_added must be positive");
        } else if (slice_is(call->argv[i], "maxdeletedid")) {
            if (!arg_stream_id(call, call->argv[i + 1], &c->max_deleted_id)) return STATUS_INVALID;
            if (stream_id_less(c->last_id, c->max_deleted_id))
                return call_fail(call, XSETID_ERROR("ID", "the provided max_deleted_entry_id"));
        } else {
            return call_fail_syntax(call);
        }
    }
    return STATUS_OK;
}

static enum status cmd_xsetid(struct call *call) {
    struct counters c;
    struct key key;
    if (parse_counters(call, &c) != STATUS_OK || !key_edit(call, call->argv[1], TYPE_STREAM, &key))
        return STATUS_INVALID;
    struct stream *s = stream_of(&key);
    struct stream_entry last;
    if (!s) return call_fail(call, "ERR no such key");
    if (stream_id_less(c.last_id, s->max_deleted_id))
        return call_fail(call, XSETID_ERROR("ID", "current max_deleted_entry_id"));
    if (stream_log_last(&s->log, &last) && stream_id_less(c.last_id, last.id))
        return call_fail(call, XSETID_ERROR("ID", "the target stream top item"));
    if (c.entries_added != STREAM_UNKNOWN && (size_t)c.entries_added < s->log.count)
        return call_fail(call, XSETID_ERROR("entries_added", "the target stream length"));

    s->last_id = c.last_id;
    if (c.entries_added != STREAM_UNKNOWN) s->entries_added = (uint64_t)c.entries_added;
    if (!stream_id_is_zero(c.max_deleted_id)) s->max_deleted_id = c.max_deleted_id;
    key_changed_quietly(call, &key, EVENT_STREAM, "xsetid");
    return reply_ok(call->reply);
}

#define TRIM_SYNTAX "<MAXLEN|MINID> [=|~] threshold [LIMIT count]"

/* clang-format off */
static const struct command stream_commands[] = {
    {.name = "xadd", .run = cmd_xadd, .arity = -5, .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST,
     .keys = {KEY_AT(1, KEY_EDITS)}, .opcode = OP_XADD, .prefetch = prefetch_tail,
     .prefetch_type = TYPE_STREAM,
     .syntax = "key [NOMKSTREAM] " REFERENCES_SYNTAX " [<IDMPAUTO pid|IDMP pid iid>] "
               "[" TRIM_SYNTAX "] <*|id> <field value>...",
     .summary = "Adds an entry at the end of a stream, and may trim its start."},
    {.name = "xtrim", .run = cmd_xtrim, .arity = -4, .flags = CMD_WRITE,
     .keys = {KEY_AT(1, KEY_REMOVES_FROM)}, .opcode = OP_XTRIM,
     .syntax = "key " TRIM_SYNTAX " " REFERENCES_SYNTAX,
     .summary = "Removes a stream's oldest entries, down to a length or up to an ID."},
    {.name = "xlen", .run = cmd_xlen, .arity = 2, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_INSPECTS)}, .syntax = "key", .summary = "Counts a stream's entries."},
    {.name = "xrange", .run = cmd_xrange, .arity = -4, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key start end [COUNT count]",
     .summary = "Lists the entries between two IDs, oldest first."},
    {.name = "xrevrange", .run = cmd_xrevrange, .arity = -4, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key end start [COUNT count]",
     .summary = "Lists the entries between two IDs, newest first."},
    {.name = "xsetid", .run = cmd_xsetid, .arity = -3, .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST,
     .keys = {KEY_AT(1, KEY_EDITS)}, .opcode = OP_XSETID,
     .syntax = "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
     .summary = "Sets the ID that new entries must exceed, and a stream's counters."},
    {0},
};
/* clang-format on */

const struct command_family stream_family = {
    "stream", COMMAND_TABLES(stream_commands, stream_read_commands, stream_group_commands,
                             stream_pending_commands, stream_info_commands, stream_delete_commands,
                             stream_producer_commands)};
