/* Floating-point numbers as text, read and written as Redis does. */
#pragma once

#include "base/buffer.h"
#include "base/slice.h"

enum { DOUBLE_TEXT_SIZE = 32 }; /* no NUL is written */

/* Room for the digits that double_text returns. */
struct double_text {
    uint8_t bytes[DOUBLE_TEXT_SIZE];
};

/* Both take the whole of `text` in any form that strtod knows, infinities included. They refuse
 * leading space, NaN, and a number so big or small that it would become infinite or zero; but a
 * double as small as 1e-342 is taken as zero. */
MUST_USE bool parse_double(struct slice text, double *value);
MUST_USE bool parse_long_double(struct slice text, long double *value);
/* The looser reading of a score range's bound: all that strtod takes, other than NaN, up to the
 * first NUL. Empty text is zero. */
MUST_USE bool parse_double_loosely(struct slice text, double *value);

/* Writes a score: digits that read back as the same double, nearly always the fewest. Returns the
 * end of what it wrote. */
uint8_t *store_double(uint8_t *to, double value);
/* Appends a result of INCRBYFLOAT: no exponent, 17 decimals at most, no trailing zeros. */
void buffer_append_long_double(struct buffer *b, long double value);

static inline struct slice double_text(struct double_text *room, double value) {
    return slice_make(room->bytes, (size_t)(store_double(room->bytes, value) - room->bytes));
}
