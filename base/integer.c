#include "base/integer.h"

#include "base/bytes.h"

enum { DIGITS_THAT_ALWAYS_FIT = 19, EIGHT_DIGITS = 100000000 };

bool parse_uint64(struct slice text, uint64_t *value) {
    uint64_t sum = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = text.data[i] - (unsigned)'0';
        if (digit > 9) return false;
        if (UNLIKELY(i >= DIGITS_THAT_ALWAYS_FIT) && sum > (UINT64_MAX - digit) / 10) return false;
        sum = sum * 10 + digit;
    }
    *value = sum;
    return text.size > 0;
}

bool parse_int64(struct slice text, int64_t *value) {
    if (text.size == 0 || text.size > INTEGER_TEXT_SIZE) return false;
    bool negative = text.data[0] == '-';
    struct slice digits = slice_after(text, negative);
    uint64_t magnitude;
    if (!parse_uint64(digits, &magnitude)) return false;
    if (digits.data[0] == '0' && text.size > 1) return false;
    if (magnitude > (uint64_t)INT64_MAX + negative) return false;
    *value = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

/* The digits of a value below 10^8, as text in a little-endian word. It halves the number three
 * times, dividing all the parts at once by multiplying. */
static uint64_t eight_digits(uint32_t value) {
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - 10 * tens) << 8 | 0x3030303030303030;
}

/* `value` is below 10^8. Known apart from the digits, the size lets the caller go on sooner. */
static inline uint8_t *store_few_digits(uint8_t *to, uint32_t value) {
    static const uint32_t least[] = {0,      10,      100,      1000,        10000,
                                     100000, 1000000, 10000000, EIGHT_DIGITS};
    unsigned size = (32U - (unsigned)__builtin_clz(value | 1)) * 1233 >> 12; /* times log10(2) */
    size += value >= least[size];
    store_le(to, eight_digits(value) >> (64 - 8 * size), 8);
    return to + size;
}

uint8_t *store_uint64(uint8_t *to, uint64_t value) {
    if (value < 10) {
        *to = (uint8_t)('0' + value);
        return to + 1;
    }
    if (value < EIGHT_DIGITS) return store_few_digits(to, (uint32_t)value);
    to = store_uint64(to, value / EIGHT_DIGITS);
    store_le(to, eight_digits((uint32_t)(value % EIGHT_DIGITS)), 8);
    return to + 8;
}

uint8_t *store_int64(uint8_t *to, int64_t value) {
    if (value >= 0) return store_uint64(to, (uint64_t)value);
    *to = '-';
    return store_uint64(to + 1, 0 - (uint64_t)value);
}
