/* Reading real numbers. real_print.c writes them. */
#include "base/real.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

enum {
    MAX_PLAIN_DIGITS = 19,
    LONG_DOUBLE_TEXT_LIMIT = 5 * 1024,
};

static const uint64_t powers_of_ten[MAX_PLAIN_DIGITS + 1] = {1,
                                                             10,
                                                             100,
                                                             1000,
                                                             10000,
                                                             100000,
                                                             1000000,
                                                             10000000,
                                                             100000000,
                                                             1000000000,
                                                             10000000000,
                                                             100000000000,
                                                             1000000000000,
                                                             10000000000000,
                                                             100000000000000,
                                                             1000000000000000,
                                                             10000000000000000,
                                                             100000000000000000,
                                                             1000000000000000000,
                                                             10000000000000000000U};

/* A number such as -12.5: its sign, 125 and 10. */
struct plain_decimal {
    bool negative;
    uint64_t digits;
    uint64_t divisor;
};

static bool parse_plain_decimal(struct slice text, struct plain_decimal *plain) {
    bool negative = text.size > 0 && text.data[0] == '-';
    text = slice_after(text, negative);
    if (text.size == 0 || text.size > MAX_PLAIN_DIGITS) return false;
    uint64_t digits = 0;
    size_t decimals = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = text.data[i] - (unsigned)'0';
        if (LIKELY(digit <= 9)) {
            digits = digits * 10 + digit;
            continue;
        }
        if (text.data[i] != '.' || decimals > 0 || i == text.size - 1) return false;
        decimals = text.size - 1 - i;
    }
    *plain = (struct plain_decimal){negative, digits, powers_of_ten[decimals]};
    return true;
}

/* Both operands of the division are exact, so its one rounding is the one that strtod makes. */
static bool parse_short_double(struct slice text, double *value) {
    struct plain_decimal plain;
    if (!parse_plain_decimal(text, &plain) || plain.digits > (uint64_t)1 << 53) return false;
    double magnitude = (double)(int64_t)plain.digits;
    if (plain.divisor > 1) magnitude /= (double)(int64_t)plain.divisor;
    *value = plain.negative ? -magnitude : magnitude;
    return true;
}

/* Returns how much of `text` strtod took. */
static size_t call_strtod(struct slice text, double *value, bool *out_of_range) {
    char room[64], *end;
    char *copy = text.size < sizeof room ? room : mem_alloc(text.size + 1);
    *slice_copy((uint8_t *)copy, text) = 0;
    errno = 0;
    *value = strtod(copy, &end);
    *out_of_range = errno == ERANGE && (isinf(*value) || *value == 0);
    size_t taken = (size_t)(end - copy);
    if (copy != room) mem_free(copy);
    return taken;
}

bool parse_double(struct slice text, double *value) {
    if (LIKELY(parse_short_double(text, value))) return true;
    if (text.size == 0 || isspace(text.data[0])) return false;
    bool out_of_range;
    if (call_strtod(text, value, &out_of_range) != text.size || isnan(*value)) return false;
    long double tiny; /* Redis rounds to zero down to here, and refuses what is smaller. */
    return !out_of_range ||
           (*value == 0 && parse_long_double(text, &tiny) && fabsl(tiny) >= 1e-342L);
}

bool parse_double_loosely(struct slice text, double *value) {
    if (LIKELY(parse_short_double(text, value))) return true;
    bool out_of_range;
    size_t taken = call_strtod(text, value, &out_of_range);
    return (taken == text.size || text.data[taken] == 0) && !isnan(*value);
}

bool parse_long_double(struct slice text, long double *value) {
    struct plain_decimal plain;
    if (parse_plain_decimal(text, &plain)) {
        long double magnitude = (long double)plain.digits / (long double)plain.divisor;
        *value = plain.negative ? -magnitude : magnitude;
        return true;
    }
    char copy[LONG_DOUBLE_TEXT_LIMIT], *end;
    if (text.size == 0 || text.size >= sizeof copy || isspace(text.data[0])) return false;
    *slice_copy((uint8_t *)copy, text) = 0;
    errno = 0;
    *value = strtold(copy, &end);
    if (errno == ERANGE && (isinf(*value) || *value == 0)) return false;
    return end == copy + text.size && !isnan(*value);
}
