#include "engine/base/integer.h"

enum { DIGITS_THAT_ALWAYS_FIT = 19 };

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

static size_t count_digits(uint64_t value) {
    for (size_t digits = 1;; digits += 4, value /= 10000)
        if (value < 10000) return digits + (value >= 10) + (value >= 100) + (value >= 1000);
}

uint8_t *store_uint64(uint8_t *to, uint64_t value) {
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    uint8_t *end = to + count_digits(value), *next = end;
    for (; value >= 10; value /= 100) {
        next -= 2;
        memcpy(next, &pairs[value % 100 * 2], 2);
    }
    if (next > to) *to = (uint8_t)('0' + value);
    return end;
}

uint8_t *store_int64(uint8_t *to, int64_t value) {
    if (value >= 0) return store_uint64(to, (uint64_t)value);
    *to = '-';
    return store_uint64(to + 1, 0 - (uint64_t)value);
}
