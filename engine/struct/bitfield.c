#include "engine/struct/bitfield.h"

#include "base/bytes.h"
#include "base/integer.h"

static bool parse_scaled_offset(struct slice word, uint8_t scale, size_t max_bytes,
                                uint64_t *bit_offset) {
    int64_t number, bits;
    if (!parse_int64(word, &number) || number < 0) return false;
    if (__builtin_mul_overflow(number, (int64_t)scale, &bits)) return false;
    *bit_offset = (uint64_t)bits;
    return *bit_offset / 8 < max_bytes;
}

bool bitfield_parse_offset(struct slice word, size_t max_bytes, uint64_t *bit_offset) {
    return parse_scaled_offset(word, 1, max_bytes, bit_offset);
}

static bool parse_field_offset(struct slice word, size_t max_bytes, struct bitfield_op *op) {
    if (word.size > 0 && word.data[0] == '#')
        return parse_scaled_offset(slice_after(word, 1), op->width, max_bytes, &op->bit_offset);
    return bitfield_parse_offset(word, max_bytes, &op->bit_offset);
}

static bool parse_type(struct slice word, struct bitfield_op *op) {
    if (word.size == 0 || (word.data[0] != 'i' && word.data[0] != 'u')) return false;
    op->is_signed = word.data[0] == 'i';
    int64_t width;
    if (!parse_int64(slice_after(word, 1), &width)) return false;
    op->width = (uint8_t)width;
    return width >= 1 && width <= (op->is_signed ? 64 : 63);
}

static bool parse_action(struct slice word, enum bitfield_action *action) {
    if (slice_is(word, "get"))
        *action = BITFIELD_GET;
    else if (slice_is(word, "set"))
        *action = BITFIELD_SET;
    else if (slice_is(word, "incrby"))
        *action = BITFIELD_INCRBY;
    else
        return false;
    return true;
}

static bool parse_overflow(struct slice word, enum bitfield_overflow *overflow) {
    if (slice_is(word, "wrap"))
        *overflow = BITFIELD_WRAP;
    else if (slice_is(word, "sat"))
        *overflow = BITFIELD_SAT;
    else if (slice_is(word, "fail"))
        *overflow = BITFIELD_FAIL;
    else
        return false;
    return true;
}

enum bitfield_error bitfield_decode(const struct slice *words, size_t word_count, size_t max_bytes,
                                    struct bitfield_program *program) {
    program->count = program->written_size = 0;
    enum bitfield_overflow overflow = BITFIELD_WRAP;
    for (size_t at = 0; at < word_count;) {
        size_t left = word_count - at;
        if (left >= 2 && slice_is(words[at], "overflow")) {
            if (!parse_overflow(words[at + 1], &overflow)) return BITFIELD_BAD_OVERFLOW;
            at += 2;
            continue;
        }
        enum bitfield_action action;
        if (!parse_action(words[at], &action)) return BITFIELD_BAD_SYNTAX;
        size_t needed = action == BITFIELD_GET ? 3 : 4;
        if (left < needed) return BITFIELD_BAD_SYNTAX;

        struct bitfield_op *op = &program->ops[program->count++];
        *op = (struct bitfield_op){.action = action, .overflow = overflow};
        if (!parse_type(words[at + 1], op)) return BITFIELD_BAD_TYPE;
        if (!parse_field_offset(words[at + 2], max_bytes, op)) return BITFIELD_BAD_OFFSET;
        if (action != BITFIELD_GET) {
            if (!parse_int64(words[at + 3], &op->operand)) return BITFIELD_BAD_OPERAND;
            size_t end = bitfield_start(op) + bitfield_span(op);
            program->written_size = MAX(program->written_size, end);
        }
        at += needed;
    }
    return BITFIELD_OK;
}

/* The low bits of `bits` as a value of the field's type. */
static int64_t wrap(const struct bitfield_op *op, uint64_t bits) {
    return op->is_signed ? sign_extend(bits, op->width)
                         : (int64_t)(bits & UINT64_MAX >> (64 - op->width));
}

/* Redis takes some negative operands of SET for too large rather than too small: any, for an
 * unsigned field, and for a signed one those that lie 2^63 or more below its maximum. */
static bool counts_as_too_large(const struct bitfield_op *op, int64_t max) {
    if (op->action != BITFIELD_SET) return false;
    return op->is_signed ? op->width < 64 && op->operand <= INT64_MIN + max : op->operand < 0;
}

/* What a write makes of `old`. False if it is refused. */
static bool next_value(const struct bitfield_op *op, int64_t old, int64_t *next) {
    int64_t max = (int64_t)(((uint64_t)1 << (op->width - op->is_signed)) - 1);
    int64_t min = op->is_signed ? -max - 1 : 0;
    __int128 exact = (__int128)op->operand + (op->action == BITFIELD_INCRBY ? old : 0);
    *next = wrap(op, (uint64_t)exact);
    if (*next == exact || op->overflow == BITFIELD_WRAP) return true;
    *next = exact > max || counts_as_too_large(op, max) ? max : min;
    return op->overflow == BITFIELD_SAT;
}

struct bitfield_result bitfield_execute(const struct bitfield_op *op,
                                        uint8_t window[BITFIELD_MAX_SPAN]) {
    unsigned __int128 bits = (unsigned __int128)load_be(window, 8) << 8 | window[8];
    unsigned bits_after = 8 * BITFIELD_MAX_SPAN - op->bit_offset % 8 - op->width;
    int64_t old = wrap(op, (uint64_t)(bits >> bits_after));
    if (op->action == BITFIELD_GET) return (struct bitfield_result){.value = old};

    int64_t next;
    if (!next_value(op, old, &next)) return (struct bitfield_result){.refused = true};
    uint64_t flipped = (uint64_t)(old ^ next) & UINT64_MAX >> (64 - op->width);
    bits ^= (unsigned __int128)flipped << bits_after;
    store_be(window, (uint64_t)(bits >> 8), 8);
    window[8] = (uint8_t)bits;
    return (struct bitfield_result){.value = op->action == BITFIELD_SET ? old : next,
                                    .changed = flipped != 0};
}
