/* DUMP and RESTORE: values in Redis's serialized form. */
#include "base/integer.h"
#include "engine/commands/expire.h"
#include "engine/commands/families.h"
#include "engine/keyspace/access.h"
#include "engine/rdb/rdb.h"

enum { NOT_GIVEN = -1 };

static enum status cmd_dump(struct call *call) {
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_ANY, &key)) return STATUS_INVALID;
    if (!key.entry) return reply_null(call->reply);
    struct buffer payload = {0};
    rdb_dump(&key.value, &payload);
    enum status st = reply_bulk(call->reply, buffer_slice(&payload));
    buffer_free(&payload);
    return st;
}

struct restore_options {
    bool replace, absolute;
    int64_t idle_seconds, frequency; /* or NOT_GIVEN */
};

static bool parse_figure(struct call *call, struct slice text, int64_t max, const char *error,
                         int64_t *value) {
    return arg_int64(call, text, value) && arg_in_range(call, text, 0, max, error, value);
}

static bool parse_options(struct call *call, struct restore_options *o) {
    *o = (struct restore_options){.idle_seconds = NOT_GIVEN, .frequency = NOT_GIVEN};
    for (size_t i = 4; i < call->argc; i++) {
        struct slice word = call->argv[i];
        bool has_more = i + 1 < call->argc;
        if (slice_is(word, "replace")) {
            o->replace = true;
        } else if (slice_is(word, "absttl")) {
            o->absolute = true;
        } else if (slice_is(word, "idletime") && has_more && o->frequency == NOT_GIVEN) {
            if (!parse_figure(call, call->argv[++i], INT64_MAX,
                              "ERR Invalid IDLETIME value, must be >= 0", &o->idle_seconds))
                return false;
        } else if (slice_is(word, "freq") && has_more && o->idle_seconds == NOT_GIVEN) {
            if (!parse_figure(call, call->argv[++i], UINT8_MAX,
                              "ERR Invalid FREQ value, must be >= 0 and <= 255", &o->frequency))
                return false;
        } else {
            call_fail_syntax(call);
            return false;
        }
    }
    return true;
}

static bool parse_deadline(struct call *call, bool absolute, int64_t *deadline_ms) {
    int64_t ttl;
    *deadline_ms = NO_DEADLINE;
    if (!parse_figure(call, call->argv[2], INT64_MAX, "ERR Invalid TTL value, must be >= 0", &ttl))
        return false;
    return ttl == 0 ||
           arg_deadline(call, absolute ? TIME_PXAT : TIME_PX, call->argv[2], deadline_ms);
}

static void put_restored(struct call *call, struct key *key, struct value value,
                         int64_t deadline_ms, const struct restore_options *o) {
    if (call_is_past(call, deadline_ms)) {
        value_free(&value);
        if (key->entry) delete_and_log(call, key);
        return;
    }
    enum type replaced = key_vacate(call, key);
    key_put(call, key, value, deadline_ms);
    struct integer_text digits;
    CALL_LOG(call, OP_RESTORE, key->name,
             integer_text(&digits, deadline_ms == NO_DEADLINE ? 0 : deadline_ms), call->argv[3],
             SLICE("REPLACE"), SLICE("ABSTTL"));
    key_changed(call, key, EVENT_GENERIC, "restore");
    key_notify_replaced(call, key, replaced, value.type);
    if (o->frequency != NOT_GIVEN)
        access_set_frequency(call->engine, key->entry, (uint8_t)o->frequency);
    if (o->idle_seconds != NOT_GIVEN)
        access_set_idle_ms(call->engine, key->entry, MIN(o->idle_seconds, INT32_MAX) * 1000);
}

static enum status cmd_restore(struct call *call) {
    struct restore_options options;
    if (!parse_options(call, &options)) return STATUS_INVALID;
    struct key key;
    key_peek(call, call->db, call->argv[1], &key);
    if (key.entry && !options.replace)
        return call_fail(call, "BUSYKEY Target key name already exists.");
    int64_t deadline_ms;
    if (!parse_deadline(call, options.absolute, &deadline_ms)) return STATUS_INVALID;
    struct rdb_value serialized;
    if (!rdb_open_dump(call->argv[3], &serialized))
        return call_fail(call, "ERR DUMP payload version or checksum are wrong");

    struct buffer scratch = {0};
    struct value value;
    struct error err;
    bool is_sound =
        rdb_decode(&serialized, &call->engine->env, &scratch, &value, &err) == STATUS_OK &&
        value.object;
    if (is_sound) put_restored(call, &key, value, deadline_ms, &options);
    buffer_free(&scratch);
    return is_sound ? reply_ok(call->reply) : call_fail(call, "ERR Bad data format");
}

#define RESTORES                                                                                   \
    .arity = -4, .flags = CMD_WRITE | CMD_DENY_OOM, .keys = {KEY_AT(1, KEY_REPLACES)},             \
    .categories = CATEGORY_KEYSPACE | CATEGORY_DANGEROUS,                                          \
    .syntax = "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]"

/* clang-format off */
static const struct command dump_commands[] = {
    {.name = "dump", .run = cmd_dump, .arity = 2, .flags = CMD_READ, .keys = {KEY_AT(1, KEY_READS)},
     .syntax = "key", .summary = "Gives a value in the serialized form that RESTORE takes.",
     .difference = "The bytes differ from Redis's: they are in the oldest form that fits, so that "
                   "more releases take them."},
    {.name = "restore", .run = cmd_restore, RESTORES, .opcode = OP_RESTORE,
     .summary = "Makes a key from what DUMP gave, here or on Redis or Valkey.",
     .difference = "The whole payload is always checked. A TTL that overflows is an error, where "
                   "Redis drops the key."},
    {0},
};

static const struct command migration_commands[] = {
    {.name = "restore-asking", .run = cmd_restore, RESTORES,
     .summary = "The same as RESTORE. It is what MIGRATE sends from a node of a cluster."},
    {0},
};
/* clang-format on */

const struct command_family dump_family = {"generic", COMMAND_TABLES(dump_commands)};
const struct command_family migration_family = {"server", COMMAND_TABLES(migration_commands)};
