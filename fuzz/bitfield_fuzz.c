/* Any words as a BITFIELD program, against a model that reads text by the C library and works bit
 * by bit in 128 bits. The string is paged, and the model's offset 0 lies just before a border. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "engine/struct/bitfield.h"
#include "engine/struct/bitmap.h"
#include "fuzz/harness.h"

enum {
    MAX_WORDS = 64,
    MAX_BYTES = 125,
    MODEL_BYTES = MAX_BYTES + BITFIELD_MAX_SPAN,
    ORIGIN = PAGED_STRING_PAGE_SIZE - 9,
};

static bool model_integer(struct slice word, __int128 *value) {
    char *text = mem_copy_string(word), printed[32];
    int64_t number = strtoll(text, NULL, 10);
    mem_free(text);
    snprintf(printed, sizeof printed, "%" PRId64, number);
    *value = number;
    return slice_equal(word, slice_of(printed));
}

static bool starts_with(struct slice word, uint8_t letter) {
    return word.size > 0 && word.data[0] == letter;
}

/* The position of `word` among three names, or -1. */
static int model_choice(struct slice word, const char *first, const char *second,
                        const char *third) {
    return slice_is(word, first) ? 0 : slice_is(word, second) ? 1 : slice_is(word, third) ? 2 : -1;
}

/* `words` are those after the action. */
static enum bitfield_error model_field(const struct slice *words, struct bitfield_op *op) {
    __int128 width, offset, operand = 0;
    op->is_signed = starts_with(words[0], 'i');
    if (!op->is_signed && !starts_with(words[0], 'u')) return BITFIELD_BAD_TYPE;
    if (!model_integer(slice_after(words[0], 1), &width) || width < 1 || width > 63 + op->is_signed)
        return BITFIELD_BAD_TYPE;
    bool in_fields = starts_with(words[1], '#');
    if (!model_integer(slice_after(words[1], in_fields), &offset)) return BITFIELD_BAD_OFFSET;
    if (in_fields) offset *= width;
    if (offset < 0 || offset >= 8 * MAX_BYTES) return BITFIELD_BAD_OFFSET;
    if (op->action != BITFIELD_GET && !model_integer(words[2], &operand))
        return BITFIELD_BAD_OPERAND;
    op->width = (uint8_t)width;
    op->bit_offset = (uint64_t)offset;
    op->operand = (int64_t)operand;
    return BITFIELD_OK;
}

static enum bitfield_error model_decode(const struct slice *words, size_t count,
                                        struct bitfield_program *program) {
    int overflow = BITFIELD_WRAP;
    for (size_t at = 0, next; at < count; at = next) {
        int action = model_choice(words[at], "get", "set", "incrby");
        next = at + (action < 0 ? 2 : action == BITFIELD_GET ? 3 : 4);
        if (next > count || (action < 0 && !slice_is(words[at], "overflow")))
            return BITFIELD_BAD_SYNTAX;
        if (action < 0) {
            overflow = model_choice(words[at + 1], "wrap", "sat", "fail");
            if (overflow < 0) return BITFIELD_BAD_OVERFLOW;
            continue;
        }
        struct bitfield_op *op = &program->ops[program->count++];
        *op = (struct bitfield_op){.action = action, .overflow = overflow};
        enum bitfield_error error = model_field(words + at + 1, op);
        if (error) return error;
        if (action != BITFIELD_GET)
            program->written_size =
                MAX(program->written_size, (op->bit_offset + op->width - 1) / 8 + 1);
    }
    return BITFIELD_OK;
}

static __int128 model_read(const bool *bits, const struct bitfield_op *op) {
    __int128 value = op->is_signed && bits[op->bit_offset] ? -1 : 0;
    for (size_t i = 0; i < op->width; i++) value = value * 2 + bits[op->bit_offset + i];
    return value;
}

static struct bitfield_result model_execute(bool *bits, const struct bitfield_op *op) {
    __int128 old = model_read(bits, op), next = op->operand, values = (__int128)1 << op->width;
    if (op->action == BITFIELD_GET) return (struct bitfield_result){.value = (int64_t)old};
    __int128 min = op->is_signed ? -values / 2 : 0, max = min + values - 1;
    if (op->action == BITFIELD_INCRBY) next += old;
    if (next < min || next > max) {
        if (op->overflow == BITFIELD_FAIL) return (struct bitfield_result){.refused = true};
        bool redis_misjudges =
            op->action == BITFIELD_SET && (!op->is_signed || max - next > INT64_MAX);
        if (op->overflow == BITFIELD_SAT) next = next > max || redis_misjudges ? max : min;
    }
    for (size_t i = 0; i < op->width; i++)
        bits[op->bit_offset + i] = next >> (op->width - 1 - i) & 1;
    next = model_read(bits, op);
    return (struct bitfield_result){.value = (int64_t)(op->action == BITFIELD_SET ? old : next),
                                    .changed = next != old};
}

static struct bitfield_result execute(struct paged_string *s, const struct bitfield_op *op) {
    struct bitmap bitmap = bitmap_of_pages(s);
    uint8_t window[BITFIELD_MAX_SPAN];
    size_t offset = ORIGIN + bitfield_start(op);
    bitmap_read(&bitmap, offset, window, sizeof window);
    struct bitfield_result result = bitfield_execute(op, window);
    if (result.changed) paged_string_write(s, offset, slice_make(window, bitfield_span(op)));
    return result;
}

static void run_both(const struct bitfield_program *program, const struct bitfield_program *model) {
    FUZZ_CHECK(program->count == model->count && program->written_size == model->written_size);
    struct paged_string *s = paged_string_new();
    paged_string_grow(s, ORIGIN + program->written_size);
    bool bits[8 * MODEL_BYTES] = {0};
    for (size_t i = 0; i < program->count; i++) {
        struct bitfield_result actual = execute(s, &program->ops[i]);
        struct bitfield_result expected = model_execute(bits, &model->ops[i]);
        FUZZ_CHECK(actual.value == expected.value);
        FUZZ_CHECK(actual.refused == expected.refused && actual.changed == expected.changed);
    }
    struct bitmap bitmap = bitmap_of_pages(s);
    FUZZ_CHECK(bitmap.size == ORIGIN + program->written_size);
    uint8_t bytes[MODEL_BYTES];
    bitmap_read(&bitmap, ORIGIN, bytes, sizeof bytes);
    for (size_t i = 0; i < COUNT_OF(bits); i++)
        FUZZ_CHECK(bits[i] == (bytes[i / 8] >> (7 - i % 8) & 1));
    paged_string_free(s);
}

/* Words are ended by a space or by the end. */
static void check_text(struct slice input) {
    struct slice words[MAX_WORDS];
    size_t count = 0;
    for (size_t at = 0; at < input.size && count < MAX_WORDS; at += words[count++].size + 1) {
        struct slice rest = slice_after(input, at);
        const uint8_t *space = memchr(rest.data, ' ', rest.size);
        words[count] = space ? slice_prefix(rest, (size_t)(space - rest.data)) : rest;
    }

    struct bitfield_op model_ops[MAX_WORDS];
    struct bitfield_program model = {.ops = model_ops};
    struct bitfield_program program = {
        .ops = mem_alloc(count / BITFIELD_WORDS_PER_OP * sizeof(struct bitfield_op) + 1)};
    enum bitfield_error error = bitfield_decode(words, count, MAX_BYTES, &program);
    FUZZ_CHECK(error == model_decode(words, count, &model));
    if (!error) run_both(&program, &model);
    mem_free(program.ops);
}

/* Takes two bytes. */
static int64_t near_power_of_two(struct cursor *c) {
    uint8_t exponent = cursor_u8(c);
    uint64_t number = (uint64_t)1 << exponent % 64;
    if (exponent & 64) number = -number;
    return (int64_t)(number + cursor_u8(c) % 5 - 2);
}

/* Spells a few bytes as an operation that is valid, or just beyond what is. */
static void spell_operation(struct cursor *c, struct buffer *text) {
    enum { IN_FIELDS = 16, FAR_OFFSET = 32, NO_OPERAND = 64 | 128 };
    static const char *const actions[] = {"get", "set", "incrby", "incrby"};
    static const char *const overflows[] = {"wrap", "sat", "fail", "wrap"};
    uint8_t choices = cursor_u8(c), type = cursor_u8(c);
    int64_t offset = choices & FAR_OFFSET ? near_power_of_two(c) : cursor_u8(c);
    buffer_printf(text, "overflow %s %s %c%d %s%" PRId64 " ", overflows[choices / 4 % 4],
                  actions[choices % 4], type & 128 ? 'i' : 'u', type % 128 % 66,
                  choices & IN_FIELDS ? "#" : "", offset);
    if (choices % 4 != BITFIELD_GET && (choices & NO_OPERAND) != NO_OPERAND)
        buffer_printf(text, "%" PRId64 " ", near_power_of_two(c));
}

/* Most changes to text only break its syntax, so an input may also be packed operations. */
void fuzz_one(struct slice input) {
    struct cursor c = cursor_over(input);
    if (cursor_u8(&c) < 128) {
        check_text(input);
        return;
    }
    struct buffer text = {0};
    for (int i = 0; i < MAX_WORDS / 6 && c.left > 0; i++) spell_operation(&c, &text);
    check_text(buffer_slice(&text));
    buffer_free(&text);
}

void fuzz_describe(struct fuzz_plan *plan) {
    static const char *const seeds[] = {
        "SET i64 9 -2 GET i64 9 INCRBY u63 #1 -1 get u5 70",
        "overflow sat set i4 70 8 incrby i4 70 -99 set u8 0 -1 set i8 #9 -9223372036854775808",
        "overflow fail set u1 0 2 incrby i64 71 9223372036854775807 incrby i64 71 1",
        "OVERFLOW WRAP incrby u8 999 300 get u8 #2305843009213693952",
        "\x80\x01\x7f\x45\x3f\x01\x16\x08\x47\x07\x02",
    };
    static const char *const words[] = {"get ",
                                        "set ",
                                        "incrby ",
                                        "overflow ",
                                        "wrap ",
                                        "sat ",
                                        "fail ",
                                        "i64 ",
                                        "u63 ",
                                        "i1 ",
                                        "#",
                                        "9223372036854775807 ",
                                        "-9223372036854775808 ",
                                        "4611686018427387904 "};
    fuzz_target(plan, "engine/struct/bitfield.c");
    fuzz_max_size(plan, 400);
    for (size_t i = 0; i < COUNT_OF(seeds); i++) fuzz_seed(plan, slice_of(seeds[i]));
    for (size_t i = 0; i < COUNT_OF(words); i++) fuzz_word(plan, slice_of(words[i]));
}
