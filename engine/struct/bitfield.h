/* BITFIELD's little language, which treats runs of bits as integers of 1 to 64 bits:
 *
 *   GET type offset | SET type offset value | INCRBY type offset amount | OVERFLOW WRAP|SAT|FAIL
 *
 * A type is i1 to i64 or u1 to u63. An offset counts bits, or after "#" fields of that type. The
 * most significant bit comes first. Both halves are pure: the decoder takes any words, and the
 * executor sees only the few bytes that a field touches. */
#pragma once

#include "base/slice.h"

enum {
    BITFIELD_WORDS_PER_OP = 3, /* at least */
    BITFIELD_MAX_SPAN = 9,     /* bytes that one field can touch */
};

enum bitfield_action { BITFIELD_GET, BITFIELD_SET, BITFIELD_INCRBY };
enum bitfield_overflow { BITFIELD_WRAP, BITFIELD_SAT, BITFIELD_FAIL };

struct bitfield_op {
    enum bitfield_action action;
    enum bitfield_overflow overflow;
    bool is_signed;
    uint8_t width;
    uint64_t bit_offset;
    int64_t operand;
};

struct bitfield_program {
    struct bitfield_op *ops; /* the caller's, with room for one per BITFIELD_WORDS_PER_OP words */
    size_t count;
    size_t written_size; /* the bytes that a string needs for the writes; 0 if there are none */
};

enum bitfield_error {
    BITFIELD_OK,
    BITFIELD_BAD_SYNTAX,
    BITFIELD_BAD_TYPE,
    BITFIELD_BAD_OFFSET,
    BITFIELD_BAD_OPERAND,
    BITFIELD_BAD_OVERFLOW,
};

/* A count of bits that points into the first `max_bytes` of a string. */
MUST_USE bool bitfield_parse_offset(struct slice word, size_t max_bytes, uint64_t *bit_offset);

/* Fills `program`, or names the first mistake. Fields must start within `max_bytes`. */
MUST_USE enum bitfield_error bitfield_decode(const struct slice *words, size_t word_count,
                                             size_t max_bytes, struct bitfield_program *program);

/* The field lies in bitfield_span(op) bytes from bitfield_start(op). */
static inline size_t bitfield_start(const struct bitfield_op *op) {
    return op->bit_offset / 8;
}

static inline size_t bitfield_span(const struct bitfield_op *op) {
    return (op->bit_offset % 8 + op->width + 7) / 8;
}

struct bitfield_result {
    int64_t value; /* the new one after INCRBY, otherwise the old one */
    bool refused;  /* by OVERFLOW FAIL; then there is no value */
    bool changed;
};

/* `window` holds the string from bitfield_start(op). Bits outside the field are kept. */
struct bitfield_result bitfield_execute(const struct bitfield_op *op,
                                        uint8_t window[BITFIELD_MAX_SPAN]);
