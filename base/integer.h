/* Integers as decimal text. */
#pragma once

#include "base/slice.h"

enum { INTEGER_TEXT_SIZE = 20 }; /* of INT64_MIN and UINT64_MAX; no NUL is written */

/* Room for the digits that integer_text returns. */
struct integer_text {
    uint8_t bytes[INTEGER_TEXT_SIZE];
};

/* Takes only what store_int64 writes: no plus sign, spaces, leading zeros or "-0". So text that
 * parses can be kept as a number and given back unchanged. */
MUST_USE bool parse_int64(struct slice text, int64_t *value);
/* Digits only; leading zeros are allowed. */
MUST_USE bool parse_uint64(struct slice text, uint64_t *value);

/* Both return the end of the digits. They may write eight bytes for fewer digits than that. */
uint8_t *store_uint64(uint8_t *to, uint64_t value);
uint8_t *store_int64(uint8_t *to, int64_t value);

static inline struct slice integer_text(struct integer_text *room, int64_t value) {
    return slice_make(room->bytes, (size_t)(store_int64(room->bytes, value) - room->bytes));
}
