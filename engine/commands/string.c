/* Commands that read whole strings. */
#include "engine/commands/string.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/commands/expire.h"
#include "engine/commands/families.h"

static enum status cmd_get(struct call *call) {
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_STRING, &key)) return STATUS_INVALID;
    return key.entry ? reply_string(call->reply, &key.value) : reply_null(call->reply);
}

static enum status cmd_mget(struct call *call) {
    reply_array(call->reply, call->argc - 1);
    for (size_t i = 1; i < call->argc; i++) {
        key_prefetch_from(call, i, 1, call->argc, 1);
        struct key key;
        if (key_read(call, call->argv[i], TYPE_ANY, &key) && key.entry &&
            key.value.type == TYPE_STRING)
            reply_string(call->reply, &key.value);
        else
            reply_null(call->reply);
    }
    return STATUS_OK;
}

static enum status cmd_getdel(struct call *call) {
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_STRING, &key)) return STATUS_INVALID;
    if (!key.entry) return reply_null(call->reply);
    reply_string(call->reply, &key.value);
    /* A value that did not fit in the reply stays, or it would be lost unseen. */
    if (!call->reply->overflowed) delete_and_log(call, &key);
    return STATUS_OK;
}

static enum status cmd_getex(struct call *call) {
    enum time_form form = TIME_NONE;
    struct slice time = {0};
    bool persist = false;
    for (size_t i = 2; i < call->argc; i++) {
        enum time_form named = time_form_named(call->argv[i]);
        if (named && (!form || named == form) && !persist && i + 1 < call->argc) {
            form = named;
            time = call->argv[++i];
        } else if (slice_is(call->argv[i], "persist") && !form) {
            persist = true;
        } else {
            return call_fail_syntax(call);
        }
    }
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_STRING, &key)) return STATUS_INVALID;
    if (!key.entry) return reply_null(call->reply);
    int64_t deadline_ms = NO_DEADLINE;
    if (form && !arg_deadline(call, form, time, &deadline_ms)) return STATUS_INVALID;
    reply_string(call->reply, &key.value);
    if ((form || persist) && !call->reply->overflowed) retime_and_log(call, &key, deadline_ms);
    return STATUS_OK;
}

void string_digest_text(const struct value *v, char text[DIGEST_TEXT_SIZE + 1]) {
    struct buffer scratch = {0};
    uint64_t digest = hash_checksum(0, string_flatten(v, &scratch));
    snprintf(text, DIGEST_TEXT_SIZE + 1, "%016" PRIx64, digest);
    buffer_free(&scratch);
}

static enum status cmd_digest(struct call *call) {
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_STRING, &key)) return STATUS_INVALID;
    if (!key.entry) return reply_null(call->reply);
    char text[DIGEST_TEXT_SIZE + 1];
    string_digest_text(&key.value, text);
    return reply_text(call->reply, text);
}

/* clang-format off */
static const struct command string_read_commands[] = {
    {.name = "get", .run = cmd_get, .arity = 2, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key", .summary = "Gives a string."},
    {.name = "mget", .run = cmd_mget, .arity = -2, .flags = CMD_READ | CMD_FAST,
     .keys = {KEYS_FROM(1, KEY_READS)}, .syntax = "key...",
     .summary = "Gives several strings, with null for each key that holds none."},
    {.name = "getdel", .run = cmd_getdel, .arity = 2, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_TAKES_FROM | KEY_WHOLE)}, .syntax = "key",
     .summary = "Gives a string and deletes its key."},
    {.name = "getex", .run = cmd_getex, .arity = -2, .flags = CMD_WRITE | CMD_FAST,
     .keys = {KEY_AT(1, KEY_READS_AND_EDITS)},
     .syntax = "key [<EX seconds|PX milliseconds|EXAT unix-time-seconds|"
               "PXAT unix-time-milliseconds|PERSIST>]",
     .summary = "Gives a string and changes its deadline."},
    {.name = "digest", .run = cmd_digest, .arity = 2, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key",
     .summary = "Gives a string's XXH3 hash in hex."},
    {0},
};
/* clang-format on */

const struct command_family string_family = {
    "string", COMMAND_TABLES(string_read_commands, string_write_commands, string_range_commands,
                             counter_commands, lcs_commands)};
