#include <stdio.h>

#include "base/integer.h"
#include "engine/script/interpreter.h"

/* Between these, "%.14g" has no exponent. */
#define PLAIN_MIN 1e-4
#define PLAIN_LIMIT 1e14

struct slice rounded_text(struct double_text *room, double number, int digits) {
    if (digits == LUA_DIGITS && fabs(number) >= PLAIN_MIN && fabs(number) < PLAIN_LIMIT) {
        int64_t whole = (int64_t)number;
        if (number == (double)whole)
            return slice_make(room->bytes, (size_t)(store_int64(room->bytes, whole) - room->bytes));
        /* Few enough digits that read back as the number are also what it rounds to. */
        struct slice exact = double_text(room, number);
        if (exact.size <= LUA_DIGITS + 1 && !memchr(exact.data, 'e', exact.size)) return exact;
    }
    if (double_to_bits(number) == 0) return SLICE("0");
    int size = snprintf((char *)room->bytes, sizeof room->bytes, "%.*g", digits, number);
    return slice_make(room->bytes, (size_t)size);
}
