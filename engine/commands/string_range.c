/* Commands on parts of a string. */
#include "engine/commands/string.h"

static size_t size_of(const struct key *key) {
    return key->entry ? string_size(&key->value) : 0;
}

static enum status cmd_strlen(struct call *call) {
    struct key key;
    if (!key_read(call, call->argv[1], TYPE_STRING, &key)) return STATUS_INVALID;
    return reply_integer(call->reply, (int64_t)size_of(&key));
}

static enum status cmd_getrange(struct call *call) {
    int64_t start, stop;
    struct key key;
    if (!arg_int64(call, call->argv[2], &start) || !arg_int64(call, call->argv[3], &stop) ||
        !key_read(call, call->argv[1], TYPE_STRING, &key))
        return STATUS_INVALID;
    size_t size = size_of(&key), first = 0, count = 0;
    /* Unlike LRANGE, an end before the first byte means the first byte. */
    if (size && !(start < 0 && stop < 0 && start > stop))
        count = clamp_range(start, MAX(stop, -(int64_t)size), size, &first);
    return count ? reply_substring(call->reply, &key.value, first, count)
                 : reply_text(call->reply, "");
}

static enum status write_range(struct call *call, struct key *key, size_t offset,
                               struct slice bytes, const char *event) {
    if (!call_check_string_size(call, offset, bytes.size)) return STATUS_INVALID;
    size_t size = MAX(size_of(key), offset + bytes.size);
    key_resize_string(call, key, size);
    string_write(&key->value, offset, bytes);
    key_changed(call, key, EVENT_STRING, event);
    return reply_integer(call->reply, (int64_t)size);
}

static enum status cmd_setrange(struct call *call) {
    int64_t offset;
    struct key key;
    if (!arg_int64(call, call->argv[2], &offset)) return STATUS_INVALID;
    if (offset < 0) return call_fail(call, "ERR offset is out of range");
    if (!key_edit(call, call->argv[1], TYPE_STRING, &key)) return STATUS_INVALID;
    if (call->argv[3].size == 0) return reply_integer(call->reply, (int64_t)size_of(&key));
    return write_range(call, &key, (size_t)offset, call->argv[3], "setrange");
}

static enum status cmd_append(struct call *call) {
    struct key key;
    if (!key_edit(call, call->argv[1], TYPE_STRING, &key)) return STATUS_INVALID;
    if (key.entry) return write_range(call, &key, size_of(&key), call->argv[2], "append");
    key_update_string(call, &key, call->argv[2]);
    key_changed(call, &key, EVENT_STRING, "append");
    return reply_integer(call->reply, (int64_t)call->argv[2].size);
}

/* clang-format off */
const struct command string_range_commands[] = {
    {.name = "strlen", .run = cmd_strlen, .arity = 2, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_INSPECTS)}, .syntax = "key",
     .summary = "Gives a string's size in bytes."},
    {.name = "getrange", .run = cmd_getrange, .arity = 4, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key start end",
     .summary = "Gives the bytes between two offsets, both included."},
    {.name = "substr", .run = cmd_getrange, .arity = 4, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key start end",
     .summary = "The old name of GETRANGE."},
    {.name = "setrange", .run = cmd_setrange, .arity = 4, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_EDITS)}, .opcode = OP_SETRANGE, .syntax = "key offset value",
     .summary = "Writes bytes at an offset, padding with zeros up to it."},
    {.name = "append", .run = cmd_append, .arity = 3, .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST,
     .keys = {KEY_AT(1, KEY_ADDS_TO)}, .opcode = OP_APPEND, .syntax = "key value",
     .summary = "Adds bytes to the end of a string."},
    {0},
};
/* clang-format on */
