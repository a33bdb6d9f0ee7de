/* Strings as arrays of bits, and of small integers. */
#include "engine/struct/bitmap.h"

#include "base/alloc.h"
#include "engine/commands/argument.h"
#include "engine/commands/families.h"
#include "engine/struct/bitfield.h"
#include "engine/types/string_value.h"

static enum status fail_bitfield(struct call *call, enum bitfield_error error) {
    switch (error) {
    case BITFIELD_BAD_TYPE:
        return call_fail(call, "ERR Invalid bitfield type. Use something like i16 u8. "
                               "Note that u64 is not supported but i64 is.");
    case BITFIELD_BAD_OFFSET:
        return call_fail(call, "ERR bit offset is not an integer or out of range");
    case BITFIELD_BAD_OPERAND:
        return call_fail(call, "ERR value is not an integer or out of range");
    case BITFIELD_BAD_OVERFLOW: return call_fail(call, "ERR Invalid OVERFLOW type specified");
    default: return call_fail_syntax(call);
    }
}

/* How far into a string an offset may point. A field may end past the setting, as in Redis, but
 * not past the size that a checkpoint can load. */
static size_t max_offset_bytes(const struct call *call) {
    const size_t ceiling = STRING_SIZE_MAX - (BITFIELD_MAX_SPAN - 1);
    if (call->policy & POLICY_NO_LIMITS) return ceiling;
    return MIN((size_t)call->engine->settings.proto_max_bulk_len, ceiling);
}

static bool arg_bit_offset(struct call *call, struct slice arg, uint64_t *offset) {
    if (bitfield_parse_offset(arg, max_offset_bytes(call), offset)) return true;
    fail_bitfield(call, BITFIELD_BAD_OFFSET);
    return false;
}

/* A missing key is an empty bitmap. The string must not be packed. */
static struct bitmap bitmap_of_key(const struct key *key) {
    if (!key->entry) return (struct bitmap){0};
    if (key->value.encoding == STRING_PAGED) return bitmap_of_pages(key->value.object);
    return bitmap_of_slice(string_unpaged(&key->value));
}

/* For any string. `scratch` takes a packed one's bytes, so that reading it does not grow the data.
 */
static struct bitmap bitmap_to_read(const struct key *key, struct buffer *scratch) {
    if (!string_is_packed(&key->value)) return bitmap_of_key(key);
    return bitmap_of_slice(string_flatten(&key->value, scratch));
}

/* Bytes past the end read as zero. */
static void read_bytes(const struct key *key, size_t offset, uint8_t *to, size_t size) {
    if (UNLIKELY(string_is_packed(&key->value))) {
        size_t end = string_size(&key->value);
        memset(to, 0, size);
        if (offset < end) string_read(&key->value, offset, MIN(size, end - offset), to);
        return;
    }
    struct bitmap bitmap = bitmap_of_key(key);
    bitmap_read(&bitmap, offset, to, size);
}

/* Makes the string at least `size` bytes long, and "raw" like any that is edited. Returns whether
 * it grew. */
static bool prepare_to_write(struct call *call, struct key *key, size_t size) {
    size_t old_size = key->entry ? string_size(&key->value) : 0;
    if (size > old_size || key->value.encoding == STRING_INLINE)
        key_resize_string(call, key, MAX(size, old_size));
    return size > old_size;
}

static uint8_t byte_with_bit(const struct key *key, uint64_t offset) {
    uint8_t byte;
    read_bytes(key, offset / 8, &byte, 1);
    return byte;
}

static uint8_t mask_of_bit(uint64_t offset) {
    return 0x80 >> offset % 8;
}

static enum status cmd_getbit(struct call *call) {
    uint64_t offset;
    struct key key;
    if (!arg_bit_offset(call, call->argv[2], &offset) ||
        !key_read(call, call->argv[1], TYPE_STRING, &key))
        return STATUS_INVALID;
    return reply_integer(call->reply, (byte_with_bit(&key, offset) & mask_of_bit(offset)) != 0);
}

static enum status cmd_setbit(struct call *call) {
    uint64_t offset;
    int64_t bit;
    struct key key;
    if (!arg_bit_offset(call, call->argv[2], &offset) ||
        !arg_in_range(call, call->argv[3], 0, 1, "ERR bit is not an integer or out of range",
                      &bit) ||
        !key_edit(call, call->argv[1], TYPE_STRING, &key))
        return STATUS_INVALID;

    bool grew = prepare_to_write(call, &key, offset / 8 + 1);
    uint8_t byte = byte_with_bit(&key, offset);
    bool old = byte & mask_of_bit(offset);
    if (old != bit) {
        byte ^= mask_of_bit(offset);
        string_write(&key.value, offset / 8, slice_make(&byte, 1));
    }
    if (grew || old != bit) key_changed(call, &key, EVENT_STRING, "setbit");
    return reply_integer(call->reply, old);
}

/* The byte that GETBIT or SETBIT will touch. */
static bool prefetch_bit(struct prefetch *p) {
    uint64_t offset;
    if (string_is_inline(&p->value) || string_is_packed(&p->value)) return false;
    if (!bitfield_parse_offset(p->argv[2], string_size(&p->value), &offset)) return false;
    if (p->value.encoding == STRING_PAGED)
        PREFETCH(paged_string_run(p->value.object, offset / 8, offset / 8 + 1).data);
    else
        PREFETCH(string_bytes(&p->value) + offset / 8);
    return false;
}

/* "start end [BYTE|BIT]": both included, and negative from the end. */
struct index_range {
    int64_t start, end;
    bool in_bits;
};

static const struct index_range whole_string = {.start = 0, .end = -1};

static bool arg_index_unit(struct call *call, struct slice arg, struct index_range *range) {
    range->in_bits = slice_is(arg, "bit");
    if (range->in_bits || slice_is(arg, "byte")) return true;
    call_fail_syntax(call);
    return false;
}

/* False if no bit is in the range. Unlike in a list, an end before the front means the front. */
static bool resolve_range(struct index_range range, size_t size, struct bit_range *bits) {
    int64_t count = (int64_t)(range.in_bits ? size * 8 : size);
    int64_t first = range.start < 0 ? MAX(range.start + count, 0) : range.start;
    int64_t last = MIN(range.end < 0 ? MAX(range.end + count, 0) : range.end, count - 1);
    if (first > last) return false;
    uint64_t unit = range.in_bits ? 1 : 8;
    *bits = (struct bit_range){(uint64_t)first * unit, (uint64_t)(last + 1) * unit - 1};
    return true;
}

static enum status cmd_bitcount(struct call *call) {
    if (call->argc == 3 || call->argc > 5) return call_fail_syntax(call);
    struct index_range range = whole_string;
    struct key key;
    if ((call->argc > 2 && (!arg_int64(call, call->argv[2], &range.start) ||
                            !arg_int64(call, call->argv[3], &range.end))) ||
        (call->argc > 4 && !arg_index_unit(call, call->argv[4], &range)) ||
        !key_read(call, call->argv[1], TYPE_STRING, &key))
        return STATUS_INVALID;

    struct bit_range bits;
    bool backwards = range.start < 0 && range.start > range.end;
    if (!key.entry || backwards || !resolve_range(range, string_size(&key.value), &bits))
        return reply_integer(call->reply, 0);
    struct buffer scratch = {0};
    struct bitmap bitmap = bitmap_to_read(&key, &scratch);
    uint64_t count = bitmap_count(&bitmap, bits);
    buffer_free(&scratch);
    return reply_integer(call->reply, (int64_t)count);
}

static enum status cmd_bitpos(struct call *call) {
    int64_t bit;
    if (!arg_int64(call, call->argv[2], &bit)) return STATUS_INVALID;
    if (bit != 0 && bit != 1) return call_fail(call, "ERR The bit argument must be 1 or 0.");
    if (call->argc > 6) return call_fail_syntax(call);
    bool has_end = call->argc > 4;
    struct index_range range = whole_string;
    struct key key;
    if ((call->argc > 3 && !arg_int64(call, call->argv[3], &range.start)) ||
        (call->argc > 5 && !arg_index_unit(call, call->argv[5], &range)) ||
        (has_end && !arg_int64(call, call->argv[4], &range.end)) ||
        !key_read(call, call->argv[1], TYPE_STRING, &key))
        return STATUS_INVALID;
    if (!key.entry) return reply_integer(call->reply, bit ? -1 : 0);

    struct bit_range bits;
    if (!resolve_range(range, string_size(&key.value), &bits))
        return reply_integer(call->reply, -1);
    struct buffer scratch = {0};
    struct bitmap bitmap = bitmap_to_read(&key, &scratch);
    int64_t position = bitmap_find(&bitmap, bits, bit);
    buffer_free(&scratch);
    /* Without an end, zeros go on past the string. */
    if (position < 0 && bit == 0 && !has_end) position = (int64_t)bits.last + 1;
    return reply_integer(call->reply, position);
}

static const struct bitop_operator {
    const char *name;
    enum bitmap_operator op;
    size_t min_sources, max_sources;
    const char *count_error;
} bitop_operators[] = {
    {"and", BITMAP_AND, 1, SIZE_MAX, NULL},
    {"or", BITMAP_OR, 1, SIZE_MAX, NULL},
    {"xor", BITMAP_XOR, 1, SIZE_MAX, NULL},
    {"not", BITMAP_NOT, 1, 1, "NOT must be called with a single source key"},
    {"diff", BITMAP_DIFF, 2, SIZE_MAX, "DIFF must be called with at least two source keys"},
    {"diff1", BITMAP_DIFF1, 2, SIZE_MAX, "DIFF1 must be called with at least two source keys"},
    {"andor", BITMAP_ANDOR, 2, SIZE_MAX, "ANDOR must be called with at least two source keys"},
    {"one", BITMAP_ONE, 1, SIZE_MAX, NULL},
};

static const struct bitop_operator *bitop_operator_named(struct slice name) {
    for (size_t i = 0; i < COUNT_OF(bitop_operators); i++)
        if (slice_is(name, bitop_operators[i].name)) return &bitop_operators[i];
    return NULL;
}

/* A short result borrows `room`, of STRING_INLINE_MAX bytes. */
static struct value combine(const struct bitmap_combination *job, size_t size, void *room) {
    if (size > STRING_FLAT_MAX)
        return (struct value){bitmap_combine_paged(job), TYPE_STRING, STRING_PAGED, 0};
    struct value result = {room, TYPE_STRING, STRING_INLINE_EDITED, 0};
    if (size > STRING_INLINE_MAX)
        result = string_resize_apart(result, size);
    else
        result.inline_size = (uint16_t)size;
    bitmap_combine_flat(job, string_bytes(&result));
    return result;
}

static enum status store_combination(struct call *call, const struct bitmap_combination *job) {
    struct key key;
    if (!key_find(call, call->argv[2], TYPE_ANY, &key)) return STATUS_INVALID;
    size_t size = bitmap_combined_size(job);
    if (size > 0) {
        uint8_t room[STRING_INLINE_MAX];
        key_set_value(call, &key, combine(job, size, room));
        key_changed(call, &key, EVENT_STRING, "set");
    } else if (key.entry) {
        key_delete(call, &key);
        key_changed(call, &key, EVENT_GENERIC, "del");
    }
    return reply_integer(call->reply, (int64_t)size);
}

static bool read_sources(struct call *call, const struct slice *names, size_t count,
                         struct bitmap *sources) {
    for (size_t i = 0; i < count; i++) {
        struct key key;
        if (!key_read(call, names[i], TYPE_STRING, &key)) return false;
        /* In place, or a key that is named many times would be unpacked as often. */
        if (string_is_packed(&key.value)) key_begin_edit(call, &key);
        sources[i] = bitmap_of_key(&key);
    }
    return true;
}

static enum status cmd_bitop(struct call *call) {
    const struct bitop_operator *named = bitop_operator_named(call->argv[1]);
    if (!named) return call_fail_syntax(call);
    size_t count = call->argc - 3;
    if (count < named->min_sources || count > named->max_sources)
        return call_fail(call, "ERR BITOP %s.", named->count_error);

    struct bitmap *sources = mem_alloc(count * sizeof *sources);
    enum status st = STATUS_INVALID;
    if (read_sources(call, call->argv + 3, count, sources))
        st = store_combination(call, &(struct bitmap_combination){named->op, sources, count});
    mem_free(sources);
    return st;
}

static struct bitfield_result run_field(struct key *key, const struct bitfield_op *op) {
    uint8_t window[BITFIELD_MAX_SPAN];
    read_bytes(key, bitfield_start(op), window, sizeof window);
    struct bitfield_result result = bitfield_execute(op, window);
    struct slice field = slice_prefix(slice_make(window, sizeof window), bitfield_span(op));
    if (result.changed) string_write(&key->value, bitfield_start(op), field);
    return result;
}

static enum status run_fields(struct call *call, const struct bitfield_program *program) {
    bool writes = program->written_size > 0;
    if (writes && !(call->command->flags & CMD_WRITE))
        return call_fail(call, "ERR BITFIELD_RO only supports the GET subcommand");
    struct key key;
    if (!(writes ? key_edit : key_read)(call, call->argv[1], TYPE_STRING, &key))
        return STATUS_INVALID;
    bool grew = writes && prepare_to_write(call, &key, program->written_size);

    size_t written = 0;
    reply_array(call->reply, program->count);
    for (const struct bitfield_op *op = program->ops; op < program->ops + program->count; op++) {
        struct bitfield_result result = run_field(&key, op);
        if (result.refused) {
            reply_null(call->reply);
            continue;
        }
        reply_integer(call->reply, result.value);
        written += result.changed || (grew && op->action != BITFIELD_GET);
    }
    /* The string grows even for writes that are refused. That has no event, but must be logged. */
    if (written || grew) key_changed(call, &key, EVENT_STRING, written ? "setbit" : NULL);
    call_count_changes(call, written);
    return STATUS_OK;
}

static enum status cmd_bitfield(struct call *call) {
    struct bitfield_op few[16];
    size_t word_count = call->argc - 2, most_ops = word_count / BITFIELD_WORDS_PER_OP;
    struct bitfield_program program = {
        .ops = most_ops <= COUNT_OF(few) ? few : mem_alloc(most_ops * sizeof *few)};
    enum bitfield_error error =
        bitfield_decode(call->argv + 2, word_count, max_offset_bytes(call), &program);
    enum status st = error ? fail_bitfield(call, error) : run_fields(call, &program);
    if (program.ops != few) mem_free(program.ops);
    return st;
}

#define FIELD_OFFSET_DIFFERENCE                                                                    \
    "An offset #n whose count of bits overflows 64 bits is refused; Redis wraps it around."

static void find_bitfield_key(struct key_list *keys) {
    size_t at = 2;
    while (at < keys->argc) {
        struct slice operation = keys->argv[at];
        if (!slice_is(operation, "get") && !slice_is(operation, "overflow")) break;
        at += slice_is(operation, "get") ? 3 : 2;
    }
    key_list_add(keys, 1, at == keys->argc ? KEY_READS : KEY_READS_AND_EDITS);
}

/* clang-format off */
static const struct command commands[] = {
    {.name = "setbit", .run = cmd_setbit, .arity = 4, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_READS_AND_EDITS)}, .opcode = OP_SETBIT, .syntax = "key offset <0|1>",
     .summary = "Sets one bit, padding the string with zeros if need be, and gives the old bit.",
     .prefetch = prefetch_bit, .prefetch_type = TYPE_STRING},
    {.name = "getbit", .run = cmd_getbit, .arity = 3, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key offset",
     .summary = "Gives one bit; those past the end are 0.", .prefetch = prefetch_bit,
     .prefetch_type = TYPE_STRING},
    {.name = "bitcount", .run = cmd_bitcount, .arity = -2, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key [start end [BYTE|BIT]]",
     .summary = "Counts the ones in a string, or in a range of it."},
    {.name = "bitpos", .run = cmd_bitpos, .arity = -3, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key <0|1> [start [end [BYTE|BIT]]]",
     .summary = "Gives the position of the first 0 or 1 in a string, or in a range of it."},
    {.name = "bitop", .run = cmd_bitop, .arity = -4, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(2, KEY_REPLACES), KEYS_FROM(3, KEY_READS)}, .opcode = OP_BITOP,
     .syntax = "<AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE> destkey key...",
     .summary = "Combines strings bit by bit into a key, and gives its length."},
    {.name = "bitfield", .run = cmd_bitfield, .arity = -2, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_READS_AND_EDITS | KEY_VARIABLE)}, .find_keys = find_bitfield_key,
     .opcode = OP_BITFIELD,
     .syntax = "key [GET encoding offset|SET encoding offset value|"
               "INCRBY encoding offset increment|OVERFLOW <WRAP|SAT|FAIL>]...",
     .summary = "Reads, sets and adds to integers of any width at any bit of a string.",
     .difference = FIELD_OFFSET_DIFFERENCE},
    {.name = "bitfield_ro", .run = cmd_bitfield, .arity = -2, .flags = CMD_READ | CMD_FAST,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key [GET encoding offset]...",
     .summary = "Reads integers of any width at any bit of a string.",
     .difference = FIELD_OFFSET_DIFFERENCE},
    {0},
};
/* clang-format on */

const struct command_family bitmap_family = {"bitmap", COMMAND_TABLES(commands)};
