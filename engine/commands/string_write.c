/* Commands that replace whole strings: SET and its kin. */
#include "engine/commands/expire.h"
#include "engine/commands/string.h"

/* A test of the old value. */
enum comparison { COMPARE_NOTHING, IF_EQUAL, IF_NOT_EQUAL, IF_DIGEST_EQUAL, IF_DIGEST_NOT_EQUAL };

struct set_options {
    bool if_absent, if_present, get, keep_deadline;
    bool is_msetex; /* Its `expire` event comes first, and it writes keys that are due already. */
    enum comparison comparison;
    struct slice compared;
    int64_t deadline_ms;
};

static enum comparison comparison_named(struct slice option) {
    static const char *const names[] = {"ifeq", "ifne", "ifdeq", "ifdne"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (slice_is(option, names[i])) return (enum comparison)(IF_EQUAL + i);
    return COMPARE_NOTHING;
}

/* Sets `passes` for a string that exists. */
static bool compare(struct call *call, const struct value *v, enum comparison comparison,
                    struct slice compared, bool *passes) {
    bool same;
    if (comparison <= IF_NOT_EQUAL) {
        struct buffer scratch = {0};
        same =
            string_size(v) == compared.size && slice_equal(string_flatten(v, &scratch), compared);
        buffer_free(&scratch);
    } else if (compared.size == DIGEST_TEXT_SIZE) {
        char digest[DIGEST_TEXT_SIZE + 1];
        string_digest_text(v, digest);
        same = slice_is(compared, digest);
    } else {
        call_fail(call, "ERR must be exactly %d hexadecimal characters", DIGEST_TEXT_SIZE);
        return false;
    }
    *passes = same == (comparison == IF_EQUAL || comparison == IF_DIGEST_EQUAL);
    return true;
}

/* Reads SET's options from argv[at] on; for `many` keys, MSETEX's. */
static enum status parse_options(struct call *call, size_t at, bool many, struct set_options *o) {
    *o = (struct set_options){.deadline_ms = NO_DEADLINE, .is_msetex = many};
    enum time_form form = TIME_NONE;
    struct slice time = {0};
    for (; at < call->argc; at++) {
        struct slice option = call->argv[at];
        bool has_value = at + 1 < call->argc;
        enum time_form named = time_form_named(option);
        enum comparison comparison = named || many ? COMPARE_NOTHING : comparison_named(option);
        if (named && (!form || named == form) && !o->keep_deadline && has_value) {
            form = named;
            time = call->argv[++at];
        } else if (comparison && (!o->comparison || comparison == o->comparison) && !o->if_absent &&
                   !o->if_present && has_value) {
            o->comparison = comparison;
            o->compared = call->argv[++at];
        } else if (slice_is(option, "nx") && !o->if_present) {
            o->if_absent = true;
        } else if (slice_is(option, "xx") && !o->if_absent) {
            o->if_present = true;
        } else if (slice_is(option, "get") && !many) {
            o->get = true;
        } else if (slice_is(option, "keepttl") && !form) {
            o->keep_deadline = true;
        } else {
            return call_fail_syntax(call);
        }
    }
    return !form || arg_deadline(call, form, time, &o->deadline_ms) ? STATUS_OK : STATUS_INVALID;
}

void log_string(struct call *call, const struct key *key, struct slice bytes) {
    int64_t deadline_ms = key_deadline_ms(key);
    call_log_begin(call, OP_SET, deadline_ms == NO_DEADLINE ? 2 : 4);
    call_log_argument(call, key->name);
    call_log_argument(call, bytes);
    if (deadline_ms == NO_DEADLINE) return;
    call_log_argument(call, SLICE("PXAT"));
    call_log_integer(call, deadline_ms);
}

static void store(struct call *call, struct key *key, struct slice bytes,
                  const struct set_options *o) {
    if (UNLIKELY(call_is_past(call, o->deadline_ms)) && !o->is_msetex) {
        if (key->entry) delete_and_log(call, key);
        return;
    }
    key_put(call, key, string_make(bytes),
            o->keep_deadline ? key_deadline_ms(key) : o->deadline_ms);
    log_string(call, key, bytes);
    bool expires = o->deadline_ms != NO_DEADLINE;
    if (expires && o->is_msetex) key_notify(call, key, EVENT_GENERIC, "expire");
    key_changed(call, key, EVENT_STRING, "set");
    if (expires && !o->is_msetex) key_notify(call, key, EVENT_GENERIC, "expire");
}

/* Replies only for `o->get`. */
static bool set_one(struct call *call, struct slice bytes, const struct set_options *o,
                    bool *stored) {
    struct key key;
    if (o->get ? !key_read(call, call->argv[1], TYPE_STRING, &key)
               : !key_find(call, call->argv[1], TYPE_ANY, &key))
        return false;
    *stored = key.entry ? !o->if_absent : !o->if_present;
    if (*stored && o->comparison) {
        *stored = o->comparison == IF_NOT_EQUAL || o->comparison == IF_DIGEST_NOT_EQUAL;
        if (key.entry && (!key_read(call, key.name, TYPE_STRING, &key) ||
                          !compare(call, &key.value, o->comparison, o->compared, stored)))
            return false;
    }
    if (o->get) {
        if (key.entry)
            reply_string(call->reply, &key.value);
        else
            reply_null(call->reply);
        *stored &= !call->reply->overflowed; /* or the old value would be lost unseen */
    }
    if (*stored) store(call, &key, bytes, o);
    return true;
}

static enum status set_and_reply(struct call *call, struct slice bytes,
                                 const struct set_options *o) {
    bool stored;
    if (!set_one(call, bytes, o, &stored)) return STATUS_INVALID;
    if (o->get) return STATUS_OK;
    return stored ? reply_ok(call->reply) : reply_null(call->reply);
}

static enum status cmd_set(struct call *call) {
    struct set_options o = {.deadline_ms = NO_DEADLINE};
    if (call->argc > 3 && parse_options(call, 3, false, &o) != STATUS_OK) return STATUS_INVALID;
    return set_and_reply(call, call->argv[2], &o);
}

static enum status set_expiring(struct call *call, enum time_form form) {
    struct set_options o = {0};
    if (!arg_deadline(call, form, call->argv[2], &o.deadline_ms)) return STATUS_INVALID;
    return set_and_reply(call, call->argv[3], &o);
}

static enum status cmd_setex(struct call *call) {
    return set_expiring(call, TIME_EX);
}

static enum status cmd_psetex(struct call *call) {
    return set_expiring(call, TIME_PX);
}

static enum status cmd_getset(struct call *call) {
    return set_and_reply(call, call->argv[2],
                         &(struct set_options){.get = true, .deadline_ms = NO_DEADLINE});
}

static enum status cmd_setnx(struct call *call) {
    struct set_options o = {.if_absent = true, .deadline_ms = NO_DEADLINE};
    bool stored;
    if (!set_one(call, call->argv[2], &o, &stored)) return STATUS_INVALID;
    return reply_integer(call->reply, stored);
}

/* Sets the pairs from argv[first] to before argv[end], all or none. */
static bool set_many(struct call *call, size_t first, size_t end, const struct set_options *o) {
    struct key key;
    for (size_t i = first; i < end && (o->if_absent || o->if_present); i += 2) {
        key_prefetch_from(call, i, first, end, 2);
        key_peek(call, call->db, call->argv[i], &key);
        if (key.entry ? o->if_absent : o->if_present) return false;
    }
    for (size_t i = first; i < end; i += 2) {
        key_prefetch_from(call, i, first, end, 2);
        if (key_find(call, call->argv[i], TYPE_ANY, &key)) store(call, &key, call->argv[i + 1], o);
    }
    if (call->changed) call_count_changes(call, (end - first) / 2);
    return true;
}

static enum status cmd_mset(struct call *call) {
    if (call->argc % 2 == 0) return call_fail_arity(call);
    set_many(call, 1, call->argc, &(struct set_options){.deadline_ms = NO_DEADLINE});
    return reply_ok(call->reply);
}

static enum status cmd_msetnx(struct call *call) {
    if (call->argc % 2 == 0) return call_fail_arity(call);
    struct set_options o = {.if_absent = true, .deadline_ms = NO_DEADLINE};
    return reply_integer(call->reply, set_many(call, 1, call->argc, &o));
}

static enum status cmd_msetex(struct call *call) {
    int64_t count;
    if (!arg_in_range(call, call->argv[1], 1, INT32_MAX, "ERR invalid numkeys value", &count))
        return STATUS_INVALID;
    size_t end = 2 + 2 * (size_t)count;
    if (end > call->argc) return call_fail(call, "ERR wrong number of key-value pairs");
    struct set_options o;
    if (parse_options(call, end, true, &o) != STATUS_OK) return STATUS_INVALID;
    bool stored = set_many(call, 2, end, &o);
    for (size_t i = 2; stored && call_is_past(call, o.deadline_ms) && i < end; i += 2) {
        struct key key;
        key_peek(call, call->db, call->argv[i], &key); /* which expires it */
    }
    return reply_integer(call->reply, stored);
}

static enum status cmd_delex(struct call *call) {
    if (call->argc != 2 && call->argc != 4) return call_fail_arity(call);
    struct key key;
    key_peek(call, call->db, call->argv[1], &key);
    if (call->argc == 4) key_count_read(call, &key);
    bool passes = key.entry != NULL;
    if (passes && call->argc == 4) {
        enum comparison comparison = comparison_named(call->argv[2]);
        if (key.value.type != TYPE_STRING)
            return call_fail(call, "ERR Key should be of string type if conditions are specified");
        if (!comparison)
            return call_fail(call, "ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");
        if (!compare(call, &key.value, comparison, call->argv[3], &passes)) return STATUS_INVALID;
    }
    if (passes) delete_and_log(call, &key);
    return reply_integer(call->reply, passes);
}

#define COMPARISONS "IFEQ ifeq-value|IFNE ifne-value|IFDEQ ifdeq-digest|IFDNE ifdne-digest"
#define DEADLINES                                                                                  \
    "[<EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds|KEEPTTL>]"

static void find_set_key(struct key_list *keys) {
    unsigned access = KEY_REPLACES | KEY_BLIND;
    for (size_t i = 3; i < keys->argc; i++) {
        struct slice option = keys->argv[i];
        bool compares = slice_is(option, "ifeq") || slice_is(option, "ifne") ||
                        slice_is(option, "ifdeq") || slice_is(option, "ifdne");
        if (slice_is(option, "get"))
            access = KEY_READS_AND_EDITS | KEY_WHOLE;
        else if (compares)
            access = (access & KEY_ACCESS) | KEY_EDITS | KEY_WHOLE;
        else if (slice_is(option, "nx") || slice_is(option, "xx") || slice_is(option, "keepttl"))
            access &= ~(unsigned)KEY_BLIND;
    }
    key_list_add(keys, 1, access);
}

static void find_delex_key(struct key_list *keys) {
    key_list_add(keys, 1, keys->argc == 2 ? KEY_DELETES | KEY_BLIND : KEY_REMOVES_FROM | KEY_WHOLE);
}

/* clang-format off */
const struct command string_write_commands[] = {
    {.name = "set", .run = cmd_set, .arity = -3, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_READS_AND_EDITS | KEY_VARIABLE)}, .find_keys = find_set_key,
     .opcode = OP_SET, .syntax = "key value [<NX|XX|" COMPARISONS ">] [GET] " DEADLINES,
     .summary = "Makes a key hold a string, perhaps on a condition or with a deadline."},
    {.name = "setnx", .run = cmd_setnx, .arity = 3, .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST,
     .keys = {KEY_AT(1, KEY_CREATES)}, .syntax = "key value",
     .summary = "Sets a key that does not exist."},
    {.name = "setex", .run = cmd_setex, .arity = 4, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_REPLACES | KEY_BLIND)}, .syntax = "key seconds value",
     .summary = "Sets a key for some seconds."},
    {.name = "psetex", .run = cmd_psetex, .arity = 4, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_REPLACES | KEY_BLIND)}, .syntax = "key milliseconds value",
     .summary = "Sets a key for some milliseconds."},
    {.name = "getset", .run = cmd_getset, .arity = 3, .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST,
     .keys = {KEY_AT(1, KEY_READS_AND_EDITS | KEY_WHOLE)}, .syntax = "key value",
     .summary = "Sets a key and gives its old string."},
    {.name = "mset", .run = cmd_mset, .arity = -3, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEYS_BETWEEN(1, -1, 2, KEY_REPLACES | KEY_BLIND)}, .syntax = "<key value>...",
     .summary = "Sets several keys at once."},
    {.name = "msetnx", .run = cmd_msetnx, .arity = -3, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEYS_BETWEEN(1, -1, 2, KEY_CREATES)}, .syntax = "<key value>...",
     .summary = "Sets several keys at once, if none exists."},
    {.name = "msetex", .run = cmd_msetex, .arity = -4, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEYS_COUNTED_AT(1, 2, KEY_REPLACES)},
     .syntax = "numkeys <key value>... [<NX|XX>] " DEADLINES,
     .summary = "Sets several keys at once, with one condition and one deadline for all.",
     .difference = "With a deadline that has passed, the keys expire before the reply."},
    {.name = "delex", .run = cmd_delex, .arity = -2, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_REMOVES_FROM | KEY_VARIABLE)}, .find_keys = find_delex_key,
     .syntax = "key [<" COMPARISONS ">]",
     .summary = "Deletes a key, perhaps only if its string passes a comparison."},
    {0},
};
/* clang-format on */
