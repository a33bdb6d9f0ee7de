/* Commands on the deadlines of a hash's fields, and HGETDEL. The log gets absolute times, only the
 * fields that changed, and an HDEL for a time that has passed. */
#include "engine/commands/hash.h"
#include "engine/commands/lookahead.h"

/* What these commands answer for each field. */
enum outcome {
    NO_SUCH_FIELD = -2,
    HAS_NO_DEADLINE = -1,
    CONDITION_UNMET = 0,
    DEADLINE_CHANGED = 1,
    FIELD_REMOVED = 2,
};

static bool is_time(int64_t deadline_ms) {
    return deadline_ms != NO_DEADLINE && deadline_ms != KEEP_DEADLINE;
}

static bool has_passed(const struct call *call, int64_t deadline_ms) {
    return deadline_ms == 0 || (is_time(deadline_ms) && call_is_past(call, deadline_ms));
}

/* Logs an HDEL of `count` names that are `step` apart. */
static void log_removal(struct call *call, const struct slice *names, size_t count, size_t step) {
    call_log_begin(call, OP_HDEL, 1 + count);
    call_log_argument(call, call->argv[1]);
    for (size_t i = 0; i < count; i++) call_log_argument(call, names[i * step]);
}

/* Logs "key options... FIELDS count fields...", where each field is `width` arguments. */
static void log_clause(struct call *call, enum opcode opcode, const struct slice *options,
                       size_t option_count, const struct slice *fields, size_t count,
                       size_t width) {
    call_log_begin(call, opcode, 3 + option_count + count * width);
    call_log_argument(call, call->argv[1]);
    for (size_t i = 0; i < option_count; i++) call_log_argument(call, options[i]);
    call_log_argument(call, SLICE("FIELDS"));
    call_log_integer(call, (int64_t)count);
    for (size_t i = 0; i < count * width; i++) call_log_argument(call, fields[i]);
}

/* One command's giving of a deadline to fields of a key that is open for editing. */
struct retiming {
    struct call *call;
    struct key key;
    struct field_request request;
    struct buffer changed; /* of struct slice */
};

static bool condition_holds(unsigned condition, int64_t old_ms, int64_t new_ms) {
    switch (condition) {
    case FIELD_NX: return old_ms == NO_DEADLINE;
    case FIELD_XX: return old_ms != NO_DEADLINE;
    case FIELD_GT: return new_ms > old_ms;
    case FIELD_LT: return new_ms < old_ms;
    default: return true;
    }
}

static enum outcome retime_field(struct retiming *r, struct slice name) {
    int64_t new_ms = r->request.deadline_ms;
    struct field field;
    if (!find_field(&r->key, name, &field)) return NO_SUCH_FIELD;
    if (new_ms == NO_DEADLINE && field.deadline_ms == NO_DEADLINE) return HAS_NO_DEADLINE;
    if (!condition_holds(r->request.condition, field.deadline_ms, new_ms)) return CONDITION_UNMET;

    *ARRAY_PUSH(&r->changed, struct slice) = name;
    if (has_passed(r->call, new_ms)) {
        hash_remove(&r->key.value, name);
        return FIELD_REMOVED;
    }
    hash_set_deadline(&r->key.value, &field, new_ms);
    return DEADLINE_CHANGED;
}

static enum status finish_retiming(struct retiming *r) {
    struct call *call = r->call;
    const struct slice *names = ARRAY_ITEMS(&r->changed, struct slice);
    size_t count = ARRAY_COUNT(&r->changed, struct slice);
    int64_t deadline_ms = r->request.deadline_ms;
    event_note_subkeys(call->engine, names, count, 1);
    if (count == 0) {
        if (r->key.entry) key_store(&r->key);
    } else if (has_passed(call, deadline_ms)) {
        log_removal(call, names, count, 1);
        key_changed(call, &r->key, EVENT_HASH, "hdel");
    } else if (deadline_ms == NO_DEADLINE) {
        log_clause(call, OP_HPERSIST, NULL, 0, names, count, 1);
        key_changed(call, &r->key, EVENT_HASH, "hpersist");
    } else {
        struct integer_text digits;
        struct slice time = integer_text(&digits, deadline_ms);
        log_clause(call, OP_HPEXPIREAT, &time, 1, names, count, 1);
        key_changed(call, &r->key, EVENT_HASH, "hexpire");
    }
    if (deadline_ms != NO_DEADLINE) call_count_changes(call, count);
    buffer_free(&r->changed);
    return STATUS_OK;
}

static enum status retime_giving_outcomes(struct retiming *r) {
    const struct field_request *request = &r->request;
    reply_array(r->call->reply, request->count);
    for (size_t i = 0; i < request->count; i++) {
        if (r->key.entry) lookahead(&r->key.value, request->fields, i, request->count, 1);
        reply_integer(r->call->reply, retime_field(r, request->fields[i]));
    }
    return finish_retiming(r);
}

/* Whether the reply has room for the values, which a client must not lose unseen. */
static bool values_fit(const struct retiming *r) {
    enum { FRAMING_MAX = 32 }; /* around one value */
    const struct field_request *request = &r->request;
    size_t size = r->call->reply->bytes.size;
    for (size_t i = 0; r->key.entry && i < request->count; i++) {
        lookahead(&r->key.value, request->fields, i, request->count, 1);
        struct field field;
        size += FRAMING_MAX;
        if (find_field(&r->key, request->fields[i], &field)) size += field.value.size;
    }
    return size <= r->call->reply->limit;
}

static enum status retime_giving_values(struct retiming *r) {
    const struct field_request *request = &r->request;
    if (!values_fit(r)) {
        r->call->reply->overflowed = true;
        return finish_retiming(r);
    }
    reply_array(r->call->reply, request->count);
    for (size_t i = 0; i < request->count; i++) {
        struct field field;
        if (reply_field(r->call->reply, &r->key, request->fields[i], &field))
            retime_field(r, request->fields[i]);
    }
    return finish_retiming(r);
}

static enum status expire_fields(struct call *call, enum time_form form) {
    struct retiming r = {.call = call};
    if (!open_fields(call, key_edit, &r.key) || !parse_hexpire(call, form, &r.request))
        return STATUS_INVALID;
    if (r.key.entry) hash_allow_deadlines(&r.key.value);
    return retime_giving_outcomes(&r);
}

static enum status cmd_hexpire(struct call *call) {
    return expire_fields(call, TIME_EX);
}

static enum status cmd_hpexpire(struct call *call) {
    return expire_fields(call, TIME_PX);
}

static enum status cmd_hexpireat(struct call *call) {
    return expire_fields(call, TIME_EXAT);
}

static enum status cmd_hpexpireat(struct call *call) {
    return expire_fields(call, TIME_PXAT);
}

static enum status cmd_hpersist(struct call *call) {
    struct retiming r = {.call = call, .request.deadline_ms = NO_DEADLINE};
    if (!open_fields(call, key_edit, &r.key) || !parse_bare_fields(call, &r.request))
        return STATUS_INVALID;
    return retime_giving_outcomes(&r);
}

static enum status cmd_hgetex(struct call *call) {
    struct retiming r = {.call = call};
    if (!open_fields(call, key_find, &r.key) || !parse_hgetex(call, &r.request))
        return STATUS_INVALID;
    if (!r.key.entry || r.request.deadline_ms == KEEP_DEADLINE)
        return reply_fields(call->reply, &r.key, r.request.fields, r.request.count);
    key_begin_edit(call, &r.key);
    hash_allow_deadlines(&r.key.value);
    return retime_giving_values(&r);
}

/* The same as HGETEX with a time long past. */
static enum status cmd_hgetdel(struct call *call) {
    struct retiming r = {.call = call, .request.deadline_ms = 0};
    if (!open_fields(call, key_edit, &r.key) || !parse_bare_fields(call, &r.request))
        return STATUS_INVALID;
    return retime_giving_values(&r);
}

static bool may_set(const struct key *key, const struct field_request *request) {
    for (size_t i = 0; request->condition && i < request->count; i++) {
        struct field field;
        bool exists = find_field(key, request->fields[2 * i], &field);
        if (exists != (request->condition == FIELD_ALL_EXIST)) return false;
    }
    return true;
}

/* As in Redis, the fields are set and then go at once, which shows in events and in the encoding.
 */
static void set_and_remove(struct call *call, struct key *key,
                           const struct field_request *request) {
    put_fields(call, key, request->fields, request->count, NO_DEADLINE);
    hash_allow_deadlines(&key->value);
    for (size_t i = 0; i < request->count; i++) hash_remove(&key->value, request->fields[2 * i]);
    log_removal(call, request->fields, request->count, 2);
    key_notify(call, key, EVENT_HASH, "hset");
    event_note_subkeys(call->engine, request->fields, request->count, 2);
    key_changed(call, key, EVENT_HASH, "hdel");
}

static void set_with_deadline(struct call *call, struct key *key,
                              const struct field_request *request) {
    int64_t deadline_ms = request->deadline_ms;
    put_fields(call, key, request->fields, request->count, deadline_ms);

    struct integer_text digits;
    struct slice options[] = {SLICE("KEEPTTL"), {0}};
    size_t option_count = deadline_ms == KEEP_DEADLINE;
    if (is_time(deadline_ms)) {
        options[option_count++] = SLICE("PXAT");
        options[option_count++] = integer_text(&digits, deadline_ms);
        key_notify(call, key, EVENT_HASH, "hset");
        event_note_subkeys(call->engine, request->fields, request->count, 2);
    }
    log_clause(call, OP_HSETEX, options, option_count, request->fields, request->count, 2);
    key_changed(call, key, EVENT_HASH, is_time(deadline_ms) ? "hexpire" : "hset");
}

static enum status cmd_hsetex(struct call *call) {
    struct field_request request = {0};
    struct key key;
    if (!parse_hsetex(call, &request) || !open_fields(call, key_edit, &key)) return STATUS_INVALID;
    if (!may_set(&key, &request)) return reply_integer(call->reply, 0);
    if (has_passed(call, request.deadline_ms))
        set_and_remove(call, &key, &request);
    else
        set_with_deadline(call, &key, &request);
    call_count_changes(call, request.count);
    return reply_integer(call->reply, 1);
}

/* Gives each field's deadline as units of `unit_ms` after `origin_ms`, rounded up. */
static enum status give_deadlines(struct call *call, int64_t origin_ms, int64_t unit_ms) {
    struct key key;
    struct field_request request = {0};
    if (!open_fields(call, key_read, &key) || !parse_bare_fields(call, &request))
        return STATUS_INVALID;
    reply_array(call->reply, request.count);
    for (size_t i = 0; i < request.count; i++) {
        struct field field;
        if (!find_field(&key, request.fields[i], &field))
            reply_integer(call->reply, NO_SUCH_FIELD);
        else if (field.deadline_ms == NO_DEADLINE)
            reply_integer(call->reply, HAS_NO_DEADLINE);
        else
            reply_integer(call->reply, (field.deadline_ms - origin_ms + unit_ms - 1) / unit_ms);
    }
    return STATUS_OK;
}

static enum status cmd_httl(struct call *call) {
    return give_deadlines(call, call->engine->now_ms, 1000);
}

static enum status cmd_hpttl(struct call *call) {
    return give_deadlines(call, call->engine->now_ms, 1);
}

static enum status cmd_hexpiretime(struct call *call) {
    return give_deadlines(call, 0, 1000);
}

static enum status cmd_hpexpiretime(struct call *call) {
    return give_deadlines(call, 0, 1);
}

/* Reaches the field of a clause that has just one and comes last, as most do. */
static bool prefetch_clause(struct prefetch *p) {
    bool has_value = slice_is(p->argv[p->argc - 4], "fields");
    return lookahead_step(p, p->argv[p->argc - 1 - has_value]);
}

#define LOOKAHEAD_FIELDS .prefetch = prefetch_clause, .prefetch_type = TYPE_HASH
#define FIELDS " FIELDS numfields field..."
#define CONDITION " [NX|XX|GT|LT]"
#define TIMES "EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds"

/* clang-format off */
const struct command hash_deadline_commands[] = {
    {.name = "hexpire", .run = cmd_hexpire, .arity = -6,
     .flags = CMD_WRITE | CMD_FAST | CMD_NAMED_PARTS, .keys = {KEY_AT(1, KEY_EDITS)},
     .syntax = "key seconds" CONDITION FIELDS, LOOKAHEAD_FIELDS,
     .summary = "Makes fields expire in so many seconds."},
    {.name = "hpexpire", .run = cmd_hpexpire, .arity = -6,
     .flags = CMD_WRITE | CMD_FAST | CMD_NAMED_PARTS, .keys = {KEY_AT(1, KEY_EDITS)},
     .syntax = "key milliseconds" CONDITION FIELDS, LOOKAHEAD_FIELDS,
     .summary = "Makes fields expire in so many milliseconds."},
    {.name = "hexpireat", .run = cmd_hexpireat, .arity = -6,
     .flags = CMD_WRITE | CMD_FAST | CMD_NAMED_PARTS, .keys = {KEY_AT(1, KEY_EDITS)},
     .syntax = "key unix-time-seconds" CONDITION FIELDS, LOOKAHEAD_FIELDS,
     .summary = "Makes fields expire at a Unix time in seconds."},
    {.name = "hpexpireat", .run = cmd_hpexpireat, .arity = -6,
     .flags = CMD_WRITE | CMD_FAST | CMD_NAMED_PARTS, .keys = {KEY_AT(1, KEY_EDITS)},
     .opcode = OP_HPEXPIREAT, .syntax = "key unix-time-milliseconds" CONDITION FIELDS,
     LOOKAHEAD_FIELDS, .summary = "Makes fields expire at a Unix time in milliseconds."},
    {.name = "hpersist", .run = cmd_hpersist, .arity = -5,
     .flags = CMD_WRITE | CMD_FAST | CMD_NAMED_PARTS, .keys = {KEY_AT(1, KEY_EDITS)},
     .opcode = OP_HPERSIST, .syntax = "key" FIELDS, LOOKAHEAD_FIELDS,
     .summary = "Clears the deadlines of fields."},
    {.name = "hgetex", .run = cmd_hgetex, .arity = -5,
     .flags = CMD_WRITE | CMD_FAST | CMD_NAMED_PARTS, .keys = {KEY_AT(1, KEY_READS_AND_EDITS)},
     .syntax = "key [" TIMES "|PERSIST]" FIELDS, LOOKAHEAD_FIELDS,
     .summary = "Gives fields' values, and sets or clears their deadlines."},
    {.name = "hgetdel", .run = cmd_hgetdel, .arity = -5,
     .flags = CMD_WRITE | CMD_FAST | CMD_NAMED_PARTS, .keys = {KEY_AT(1, KEY_TAKES_FROM)},
     .syntax = "key" FIELDS, LOOKAHEAD_FIELDS,
     .summary = "Removes fields and gives the values that they had."},
    {.name = "hsetex", .run = cmd_hsetex, .arity = -6,
     .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST | CMD_NAMED_PARTS, .keys = {KEY_AT(1, KEY_EDITS)},
     .opcode = OP_HSETEX,
     .syntax = "key [FNX|FXX] [" TIMES "|KEEPTTL] FIELDS numfields <field value>...",
     LOOKAHEAD_FIELDS,
     .summary = "Stores fields with a deadline, perhaps only if none or all of them exist."},
    {.name = "httl", .run = cmd_httl, .arity = -5, .flags = CMD_READ | CMD_FAST | CMD_NAMED_PARTS,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key" FIELDS, LOOKAHEAD_FIELDS,
     .summary = "Gives the seconds that fields have left."},
    {.name = "hpttl", .run = cmd_hpttl, .arity = -5, .flags = CMD_READ | CMD_FAST | CMD_NAMED_PARTS,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key" FIELDS, LOOKAHEAD_FIELDS,
     .summary = "Gives the milliseconds that fields have left."},
    {.name = "hexpiretime", .run = cmd_hexpiretime, .arity = -5,
     .flags = CMD_READ | CMD_FAST | CMD_NAMED_PARTS, .keys = {KEY_AT(1, KEY_READS)},
     .syntax = "key" FIELDS, LOOKAHEAD_FIELDS,
     .summary = "Gives the deadlines of fields as Unix times in seconds."},
    {.name = "hpexpiretime", .run = cmd_hpexpiretime, .arity = -5,
     .flags = CMD_READ | CMD_FAST | CMD_NAMED_PARTS, .keys = {KEY_AT(1, KEY_READS)},
     .syntax = "key" FIELDS, LOOKAHEAD_FIELDS,
     .summary = "Gives the deadlines of fields as Unix times in milliseconds."},
    {0},
};
/* clang-format on */
