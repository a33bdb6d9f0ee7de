/* DEBUG: what test suites need of a server. All of it is refused unless `enable-debug-command`
 * allows. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/glob.h"
#include "base/random.h"
#include "engine/client/push.h"
#include "engine/commands/hyperloglog.h"
#include "engine/keyspace/access.h"
#include "engine/rdb/rdb.h"
#include "server/commands/families.h"
#include "store/verify.h"

enum { DUMP_FRAMING_BYTES = 11, POPULATED_KEY_BYTES = 64 };
enum { GLOB_TRIALS = 100000, GLOB_TRIAL_BYTES = 32 };
#define POPULATED_BYTES_MAX GIB

static bool is_allowed(struct call *call) {
    return call_is_permitted(call, call_server(call)->settings->enable_debug_command) ||
           call_refuse(call, "ERR DEBUG command not allowed. Start the server with "
                             "enable-debug-command set to yes or local.");
}

static enum status reply_outcome(struct call *call, enum status st, const struct error *err) {
    return st == STATUS_OK ? reply_ok(call->reply) : call_fail(call, "ERR %s", err->message);
}

/* A dump that equals the data leaves it as it is, whether that is flushed first or merged with. */
static enum status cmd_reload(struct call *call) {
    if (!is_allowed(call)) return STATUS_INVALID;
    bool saves = true;
    for (size_t i = 2; i < call->argc; i++) {
        if (slice_is(call->argv[i], "nosave"))
            saves = false;
        else if (!slice_is(call->argv[i], "merge") && !slice_is(call->argv[i], "noflush"))
            return call_fail(
                call, "ERR DEBUG RELOAD only supports the MERGE, NOFLUSH and NOSAVE options.");
    }
    struct error err;
    enum status st = store_verify_dump(call_server(call)->store, saves, &err);
    if (st == STATUS_OK || saves) return reply_outcome(call, st, &err);
    return call_fail(call,
                     "ERR %s. To load another dump, stop the server and see "
                     "`cairn-recover resolve --help`",
                     err.message);
}

static enum status cmd_loadaof(struct call *call) {
    if (!is_allowed(call)) return STATUS_INVALID;
    struct error err;
    return reply_outcome(call, store_verify_recovery(call_server(call)->store, &err), &err);
}

static enum status reply_digest(struct reply *r, uint64_t digest) {
    char hex[41];
    snprintf(hex, sizeof hex, "%040" PRIx64, digest);
    return reply_status(r, hex);
}

static enum status cmd_digest(struct call *call) {
    return is_allowed(call) ? reply_digest(call->reply, engine_keys_digest(call->engine))
                            : STATUS_INVALID;
}

/* Without removing a key that is due, since tests look for those. */
static const struct entry *entry_named(const struct call *call, struct slice name) {
    return table_get(&call->db->entries, name);
}

static enum status cmd_digest_value(struct call *call) {
    if (!is_allowed(call)) return STATUS_INVALID;
    reply_array(call->reply, call->argc - 2);
    for (size_t i = 2; i < call->argc; i++) {
        const struct entry *e = entry_named(call, call->argv[i]);
        struct value v = e ? entry_value(e) : (struct value){0};
        reply_digest(call->reply, e ? digest_integer(value_type(&v)->digest(&v), v.type) : 0);
    }
    return STATUS_OK;
}

static enum status cmd_object(struct call *call) {
    if (!is_allowed(call)) return STATUS_INVALID;
    const struct entry *e = entry_named(call, call->argv[2]);
    if (!e) return call_fail(call, "ERR no such key");
    struct value v = entry_value(e);
    struct buffer dump = {0}, text = {0};
    rdb_dump(&v, &dump);
    buffer_printf(&text, "Value at:%p refcount:1 encoding:%s serializedlength:%zu", (const void *)e,
                  value_type(&v)->encoding_name(&v), dump.size - DUMP_FRAMING_BYTES);
    if (!access_counts_uses(call->engine)) {
        int64_t idle_s = access_idle_ms(call->engine, e) / 1000;
        buffer_printf(&text, " lru:%" PRId64 " lru_seconds_idle:%" PRId64,
                      lru_clock_at(call->engine->now_ms - 1000 * idle_s), idle_s);
    }
    reply_status(call->reply, buffer_string(&text));
    buffer_free(&dump);
    buffer_free(&text);
    return STATUS_OK;
}

static enum status cmd_sleep(struct call *call) {
    double seconds;
    if (!is_allowed(call) || !arg_double(call, call->argv[2], NULL, &seconds))
        return STATUS_INVALID;
    int64_t ns = (int64_t)(MIN(MAX(seconds, 0), INT32_MAX) * 1e9);
    struct timespec left = {.tv_sec = ns / 1000000000, .tv_nsec = ns % 1000000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) continue;
    return reply_ok(call->reply);
}

static enum status cmd_set_active_expire(struct call *call) {
    int64_t is_on;
    if (!is_allowed(call) || !arg_int64(call, call->argv[2], &is_on)) return STATUS_INVALID;
    call->engine->never_sweeps = !is_on;
    return reply_ok(call->reply);
}

static enum status cmd_pause_cron(struct call *call) {
    int64_t is_paused;
    if (!is_allowed(call) || !arg_int64(call, call->argv[2], &is_paused)) return STATUS_INVALID;
    struct server *s = call_server(call);
    s->next_cron_ms = is_paused ? INT64_MAX : s->now_ms;
    call->engine->never_sweeps = is_paused;
    return reply_ok(call->reply);
}

static enum status cmd_log(struct call *call) {
    if (!is_allowed(call)) return STATUS_INVALID;
    logger_write(&call_server(call)->log, LEVEL_WARNING, "DEBUG LOG: %.*s",
                 SLICE_ARGS(call->argv[2]));
    return reply_ok(call->reply);
}

static enum status cmd_error(struct call *call) {
    return is_allowed(call) ? call_fail(call, "%.*s", SLICE_ARGS(call->argv[2])) : STATUS_INVALID;
}

/* With `size` 0 the value keeps its own size. */
static void populate_key(struct call *call, struct slice name, struct buffer *value, size_t size) {
    struct key key;
    key_peek(call, call->db, name, &key);
    if (key.entry) return;
    if (size > value->size) {
        size_t padding = size - value->size;
        memset(buffer_extend(value, padding), 0, padding);
    }
    struct slice bytes = slice_prefix(buffer_slice(value), size ? size : value->size);
    key_update_string(call, &key, bytes);
    CALL_LOG(call, OP_SET, name, bytes);
    key_changed(call, &key, EVENT_STRING, NULL);
}

static enum status cmd_populate(struct call *call) {
    int64_t count, size = 0;
    if (!is_allowed(call)) return STATUS_INVALID;
    if (call->argc > 5) return call_fail_subcommand_syntax(call);
    if (!arg_count(call, call->argv[2], &count) ||
        (call->argc == 5 && !arg_count(call, call->argv[4], &size)) ||
        !call_check_string_size(call, 0, (uint64_t)size))
        return STATUS_INVALID;
    struct slice prefix = call->argc > 3 ? call->argv[3] : SLICE("key");
    size_t each = POPULATED_KEY_BYTES + prefix.size + (size_t)size;
    if ((size_t)count > POPULATED_BYTES_MAX / each)
        return call_fail(call, "ERR DEBUG POPULATE makes at most 1 GiB at a time");
    const char *refusal =
        admission_check_room(call->client, call->command->flags, (size_t)count * each);
    if (refusal) return call_fail(call, "%s", refusal);

    struct buffer name = {0}, value = {0};
    for (int64_t i = 0; i < count; i++) {
        name.size = value.size = 0;
        buffer_append(&name, prefix);
        buffer_printf(&name, ":%" PRId64, i);
        buffer_printf(&value, "value:%" PRId64, i);
        populate_key(call, buffer_slice(&name), &value, (size_t)size);
    }
    buffer_free(&name);
    buffer_free(&value);
    return reply_ok(call->reply);
}

/* Client libraries' tests expect these very bytes. */
static const struct {
    const char *name, *resp2, *resp3; /* The last is NULL if it is the same. */
} samples[] = {
    {"string", "$11\r\nHello World\r\n", NULL},
    {"integer", ":12345\r\n", NULL},
    {"double", "$5\r\n3.141\r\n", ",3.141\r\n"},
    {"bignum", "$37\r\n1234567999999999999999999999999999999\r\n",
     "(1234567999999999999999999999999999999\r\n"},
    {"null", "$-1\r\n", "_\r\n"},
    {"array", "*3\r\n:0\r\n:1\r\n:2\r\n", NULL},
    {"set", "*3\r\n:0\r\n:1\r\n:2\r\n", "~3\r\n:0\r\n:1\r\n:2\r\n"},
    {"map", "*6\r\n:0\r\n:0\r\n:1\r\n:1\r\n:2\r\n:0\r\n",
     "%3\r\n:0\r\n#f\r\n:1\r\n#t\r\n:2\r\n#f\r\n"},
    {"attrib", "$39\r\nSome real reply following the attribute\r\n",
     "|1\r\n$14\r\nkey-popularity\r\n*2\r\n$7\r\nkey:123\r\n:90\r\n"
     "$39\r\nSome real reply following the attribute\r\n"},
    {"verbatim", "$25\r\nThis is a verbatim\nstring\r\n",
     "=29\r\ntxt:This is a verbatim\nstring\r\n"},
    {"true", ":1\r\n", "#t\r\n"},
    {"false", ":0\r\n", "#f\r\n"},
};

static enum status cmd_protocol(struct call *call) {
    if (!is_allowed(call)) return STATUS_INVALID;
    bool is_resp3 = call->reply->protocol == 3;
    if (slice_is(call->argv[2], "push")) {
        if (!is_resp3) return call_fail(call, "ERR RESP2 is not supported by this command");
        push_send(call->client, SLICE(">2\r\n$16\r\nserver-cpu-usage\r\n:42\r\n"));
        return reply_text(call->reply, "Some real reply following the push reply");
    }
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        if (!slice_is(call->argv[2], samples[i].name)) continue;
        const char *bytes = is_resp3 && samples[i].resp3 ? samples[i].resp3 : samples[i].resp2;
        buffer_append(&call->reply->bytes, slice_of(bytes));
        return STATUS_OK;
    }
    return call_fail(call,
                     "ERR Wrong protocol type name. Please use one of the following: string|"
                     "integer|double|bignum|null|array|set|map|attrib|push|verbatim|true|false");
}

/* Matches random patterns, and checks that each matches its own text once that is escaped. */
static enum status cmd_stringmatch_test(struct call *call) {
    if (!is_allowed(call)) return STATUS_INVALID;
    static const char alphabet[] = "*?[]^-\\ab";
    struct random random = {(uint64_t)call->engine->clock_us};
    for (int trial = 0; trial < GLOB_TRIALS; trial++) {
        uint8_t bytes[GLOB_TRIAL_BYTES], escaped[2 * GLOB_TRIAL_BYTES];
        size_t size = random_below(&random, sizeof bytes + 1);
        for (size_t i = 0; i < size; i++) {
            escaped[2 * i] = '\\';
            escaped[2 * i + 1] = bytes[i] =
                (uint8_t)alphabet[random_below(&random, sizeof alphabet)];
        }
        struct slice text = slice_make(bytes, size), half = slice_after(text, size / 2);
        if (!glob_match(slice_make(escaped, 2 * size), text) ||
            glob_match(half, text) != glob_match_any_case(half, text))
            return call_fail(call, "ERR A pattern made of '%.*s' matches wrongly",
                             QUOTED_ARGS(text));
    }
    return reply_status(call->reply, "Apparently Redis did not crash: test passed");
}

static enum status cmd_unknown(struct call *call) {
    if (!is_allowed(call)) return STATUS_INVALID;
    return call_fail(call, "ERR unknown subcommand '%.*s'. Try DEBUG HELP.",
                     QUOTED_ARGS(call->argv[1]));
}

enum { NEEDS_DATA = CMD_ADMIN | CMD_NO_SCRIPT | CMD_SHOWS_ALL };

/* clang-format off */
static const struct command subcommands[] = {
    {.name = "digest", .run = cmd_digest, .arity = 2, .flags = CMD_OPERATOR | CMD_SHOWS_ALL,
     .syntax = "", .summary = "Gives a fingerprint of all the data.",
     .difference = "It is to be compared only with another cairn's."},
    {.name = "digest-value", .run = cmd_digest_value, .arity = -2, .flags = NEEDS_DATA,
     .syntax = "[key]...", .summary = "Gives a fingerprint of each key's value."},
    {.name = "error", .run = cmd_error, .arity = 3, .flags = CMD_OPERATOR, .syntax = "message",
     .summary = "Fails with that error."},
    {.name = "loadaof", .run = cmd_loadaof, .arity = 2, .flags = NEEDS_DATA, .syntax = "",
     .summary = "Loads the checkpoint and the log again.",
     .difference = "It loads a second copy, checks that it is equal, and keeps the first."},
    {.name = "log", .run = cmd_log, .arity = 3, .flags = CMD_OPERATOR, .syntax = "message",
     .summary = "Writes a line to the server's log."},
    {.name = "object", .run = cmd_object, .arity = 3, .flags = NEEDS_DATA, .syntax = "key",
     .summary = "Gives a value's encoding, its size in a dump, and its idle time.",
     .difference = "There are no `ql_` fields."},
    {.name = "pause-cron", .run = cmd_pause_cron, .arity = 3, .flags = NEEDS_DATA,
     .syntax = "paused",
     .summary = "With 1, stops the periodic work: expiry, idle timeouts and INFO's samples.",
     .difference = "0 also undoes SET-ACTIVE-EXPIRE 0."},
    {.name = "populate", .run = cmd_populate, .arity = -3,
     .flags = NEEDS_DATA | CMD_WRITE | CMD_DENY_OOM | CMD_UNNAMED_KEYS,
     .syntax = "count [prefix [size]]", .summary = "Creates the strings `key:0`, `key:1` and so on.",
     .difference = "They are logged as any write is, and may come to 1 GiB."},
    {.name = "protocol", .run = cmd_protocol, .arity = 3, .flags = CMD_OPERATOR, .syntax = "type",
     .summary = "Gives a sample of a type of reply."},
    {.name = "reload", .run = cmd_reload, .arity = -2, .flags = NEEDS_DATA,
     .syntax = "[MERGE] [NOFLUSH] [NOSAVE]", .summary = "Saves, and loads the dump again.",
     .difference = "It loads a second copy, checks that it is equal, and keeps the first. So with "
                   "NOSAVE it fails unless the dump already holds the same data."},
    {.name = "set-active-expire", .run = cmd_set_active_expire, .arity = 3, .flags = NEEDS_DATA,
     .syntax = "enabled", .summary = "With 0, keys and fields expire only when they are looked up."},
    {.name = "sleep", .run = cmd_sleep, .arity = 3, .flags = CMD_OPERATOR, .syntax = "seconds",
     .summary = "Holds the whole server up."},
    {.name = "stringmatch-test", .run = cmd_stringmatch_test, .arity = 2, .flags = CMD_OPERATOR,
     .syntax = "", .summary = "Tries the matching of glob patterns on random ones."},
    {0},
};

const struct command pfdebug_commands[] = {
    {.name = "pfdebug", .run = cmd_pfdebug, .arity = 3,
     .flags = CMD_WRITE | CMD_DENY_OOM | CMD_ADMIN, .keys = {KEY_AT(2, KEY_RW | KEY_ACCESS)},
     .syntax = "<<ENCODING|DECODE|TODENSE|GETREG> key|SIMD <ON|OFF>>",
     .summary = "Shows how a HyperLogLog is stored, makes it dense, or also gives its registers."},
    {.name = "pfselftest", .run = cmd_pfselftest, .arity = 1, .flags = CMD_ADMIN, .syntax = "",
     .summary = "Checks that HyperLogLogs count well on this processor."},
    {0},
};

const struct command debug_commands[] = {
    {.name = "debug", .run = cmd_unknown, .arity = -2,
     .flags = CMD_SHOWS_NO_DATA | CMD_OPERATOR | CMD_ONE_FOR_ACL,
     .subcommands = subcommands, .syntax = "subcommand [arg]...",
     .summary = "Helps tests, if `enable-debug-command` allows.",
     .difference = "The subcommands about Redis's internals are left out."},
    {0},
};
/* clang-format on */
