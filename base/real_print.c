/* Writing real numbers. The digits come from Loitsch's Grisu2, because clients see Redis's digits
 * and those are Grisu2's: for about one double in a thousand they are not the shortest or the
 * closest. */
#include <math.h>
#include <stdlib.h>

#include "base/integer.h"
#include "base/real.h"

/* mantissa * 2^exponent */
struct binary {
    uint64_t mantissa;
    int exponent;
};

/* digits * 10^exponent */
struct decimal {
    uint64_t digits;
    int exponent;
};

enum { FIRST_SCALE = -348, SCALE_STEP = 8 };

/* The top 64 bits, rounded, of 10^-348, 10^-340 and so on. */
static const uint64_t scale_mantissas[] = {
    0xfa8fd5a0081c0288, 0xbaaee17fa23ebf76, 0x8b16fb203055ac76, 0xcf42894a5dce35ea,
    0x9a6bb0aa55653b2d, 0xe61acf033d1a45df, 0xab70fe17c79ac6ca, 0xff77b1fcbebcdc4f,
    0xbe5691ef416bd60c, 0x8dd01fad907ffc3c, 0xd3515c2831559a83, 0x9d71ac8fada6c9b5,
    0xea9c227723ee8bcb, 0xaecc49914078536d, 0x823c12795db6ce57, 0xc21094364dfb5637,
    0x9096ea6f3848984f, 0xd77485cb25823ac7, 0xa086cfcd97bf97f4, 0xef340a98172aace5,
    0xb23867fb2a35b28e, 0x84c8d4dfd2c63f3b, 0xc5dd44271ad3cdba, 0x936b9fcebb25c996,
    0xdbac6c247d62a584, 0xa3ab66580d5fdaf6, 0xf3e2f893dec3f126, 0xb5b5ada8aaff80b8,
    0x87625f056c7c4a8b, 0xc9bcff6034c13053, 0x964e858c91ba2655, 0xdff9772470297ebd,
    0xa6dfbd9fb8e5b88f, 0xf8a95fcf88747d94, 0xb94470938fa89bcf, 0x8a08f0f8bf0f156b,
    0xcdb02555653131b6, 0x993fe2c6d07b7fac, 0xe45c10c42a2b3b06, 0xaa242499697392d3,
    0xfd87b5f28300ca0e, 0xbce5086492111aeb, 0x8cbccc096f5088cc, 0xd1b71758e219652c,
    0x9c40000000000000, 0xe8d4a51000000000, 0xad78ebc5ac620000, 0x813f3978f8940984,
    0xc097ce7bc90715b3, 0x8f7e32ce7bea5c70, 0xd5d238a4abe98068, 0x9f4f2726179a2245,
    0xed63a231d4c4fb27, 0xb0de65388cc8ada8, 0x83c7088e1aab65db, 0xc45d1df942711d9a,
    0x924d692ca61be758, 0xda01ee641a708dea, 0xa26da3999aef774a, 0xf209787bb47d6b85,
    0xb454e4a179dd1877, 0x865b86925b9bc5c2, 0xc83553c5c8965d3d, 0x952ab45cfa97a0b3,
    0xde469fbd99a05fe3, 0xa59bc234db398c25, 0xf6c69a72a3989f5c, 0xb7dcbf5354e9bece,
    0x88fcf317f22241e2, 0xcc20ce9bd35c78a5, 0x98165af37b2153df, 0xe2a0b5dc971f303a,
    0xa8d9d1535ce3b396, 0xfb9b7cd9a4a7443c, 0xbb764c4ca7a44410, 0x8bab8eefb6409c1a,
    0xd01fef10a657842c, 0x9b10a4e5e9913129, 0xe7109bfba19c0c9d, 0xac2820d9623bf429,
    0x80444b5e7aa7cf85, 0xbf21e44003acdd2d, 0x8e679c2f5e44ff8f, 0xd433179d9c8cb841,
    0x9e19db92b4e31ba9, 0xeb96bf6ebadf77d9, 0xaf87023b9bf0ee6b,
};

/* The least power of ten in the table that leaves a number with this binary exponent no more than
 * 60 bits of fraction. */
static struct binary choose_scale(int exponent, int *power) {
    for (int row = (-(exponent + 87) * 30103 / 100000 - FIRST_SCALE) / SCALE_STEP;; row++) {
        *power = FIRST_SCALE + row * SCALE_STEP;
        int scale_exponent = (*power * 1741647 >> 19) - 63; /* 1741647 / 2^19 is log2(10) */
        if (exponent + scale_exponent + 64 >= -60)
            return (struct binary){scale_mantissas[row], scale_exponent};
    }
}

static uint64_t multiply_rounded(uint64_t a, uint64_t b) {
    return (uint64_t)(((unsigned __int128)a * b + ((uint64_t)1 << 63)) >> 64);
}

/* Cuts `high`, a number with `point` bits of fraction, to the fewest digits that lose no more than
 * `slack`, then lowers the last digit towards the true value, which is `excess` below `high`. */
static struct decimal cut_digits(uint64_t high, int point, uint64_t slack, uint64_t excess) {
    uint64_t unit = (uint64_t)1 << point, lost = high & (unit - 1);
    struct decimal cut = {.digits = high >> point};
    if (lost <= slack) {
        while (cut.digits >= 10 && lost + cut.digits % 10 * unit <= slack) {
            lost += cut.digits % 10 * unit;
            unit *= 10;
            cut = (struct decimal){cut.digits / 10, cut.exponent + 1};
        }
    } else {
        do {
            lost *= 10;
            slack *= 10;
            excess *= 10;
            cut = (struct decimal){cut.digits * 10 + (lost >> point), cut.exponent - 1};
            lost &= unit - 1;
        } while (lost >= slack);
    }
    while (lost < excess && slack - lost >= unit &&
           (lost + unit < excess || excess - lost > lost + unit - excess)) {
        cut.digits--;
        lost += unit;
    }
    return cut;
}

/* For a finite value above zero. */
static struct decimal to_decimal(double value) {
    const uint64_t hidden_bit = (uint64_t)1 << 52;
    uint64_t bits = double_to_bits(value);
    int biased = (int)(bits >> 52);
    uint64_t mantissa = (bits & (hidden_bit - 1)) | (biased ? hidden_bit : 0);

    /* Whatever lies less than halfway to each neighbouring double reads back as this one. */
    int shift = __builtin_clzll(mantissa), exponent = MAX(biased, 1) - 1075 - shift;
    uint64_t middle = mantissa << shift, half_step = (uint64_t)1 << (shift - 1);
    uint64_t high = middle + half_step;
    uint64_t low = middle - (mantissa == hidden_bit ? half_step / 2 : half_step);

    int power;
    struct binary scale = choose_scale(exponent, &power);
    high = multiply_rounded(high, scale.mantissa) - 1;
    low = multiply_rounded(low, scale.mantissa) + 1;
    middle = multiply_rounded(middle, scale.mantissa);
    struct decimal result =
        cut_digits(high, -(exponent + scale.exponent + 64), high - low, high - middle);
    result.exponent -= power;
    return result;
}

/* Writes a value from 1 up to 10^9 that has at most six decimals, as most prices and scores do, or
 * returns NULL. Grisu2 finds the same digits unless they lie at the very edge of what reads back.
 */
static uint8_t *store_short_decimal(uint8_t *to, double value) {
    enum { MILLION = 1000000, WELL_WITHIN = MILLION / 2 * 49 / 50 };
    if (value < 1 || value >= 1e9) return NULL;
    uint64_t bits = double_to_bits(value), unit = (uint64_t)1 << (1075 - (bits >> 52));
    /* The fraction is in units of the last bit, so half a step is MILLION / 2 once scaled. */
    unsigned __int128 scaled = (unsigned __int128)(bits & (unit - 1)) * MILLION + WELL_WITHIN;
    if (((uint64_t)scaled & (unit - 1)) > 2 * (uint64_t)WELL_WITHIN) return NULL;
    uint64_t millionths = (uint64_t)(scaled >> __builtin_ctzll(unit));

    uint8_t *point = store_uint64(to, (uint64_t)value);
    to = store_uint64(point, MILLION + millionths);
    *point = '.';
    while (to[-1] == '0') to--;
    return to;
}

static uint8_t *store_zeros(uint8_t *to, int count) {
    memset(to, '0', (size_t)count);
    return to + count;
}

/* Writes `digits`, with a point after the first `whole` if there are more. */
static uint8_t *store_with_point(uint8_t *to, struct slice digits, size_t whole) {
    to = mempcpy(to, digits.data, whole);
    if (digits.size == whole) return to;
    *to++ = '.';
    return mempcpy(to, digits.data + whole, digits.size - whole);
}

static uint8_t *store_decimal(uint8_t *to, struct decimal number) {
    struct integer_text room;
    struct slice digits = integer_text(&room, (int64_t)number.digits);
    int whole = (int)digits.size + number.exponent, magnitude = whole - 1;
    if (number.exponent >= 0 && number.exponent <= 7)
        return store_zeros(mempcpy(to, digits.data, digits.size), number.exponent);
    if (number.exponent < 0 && (number.exponent > -7 || abs(magnitude) < 4)) {
        if (whole > 0) return store_with_point(to, digits, (size_t)whole);
        to = store_zeros(slice_copy(to, SLICE("0.")), -whole);
        return mempcpy(to, digits.data, digits.size);
    }
    to = store_with_point(to, digits, 1);
    to = slice_copy(to, magnitude < 0 ? SLICE("e-") : SLICE("e+"));
    return store_int64(to, abs(magnitude));
}

uint8_t *store_double(uint8_t *to, double value) {
    if (UNLIKELY(isnan(value))) return slice_copy(to, SLICE("nan"));
    if (signbit(value)) *to++ = '-';
    value = fabs(value);
    if (value <= 0x1p62 && value == (double)(int64_t)value) return store_int64(to, (int64_t)value);
    if (isinf(value)) return slice_copy(to, SLICE("inf"));
    uint8_t *end = store_short_decimal(to, value);
    return end ? end : store_decimal(to, to_decimal(value));
}

void buffer_append_long_double(struct buffer *b, long double value) {
    if (fabsl(value) < 0x1p63L && value == (long double)(int64_t)value) {
        buffer_commit(b, store_int64(buffer_reserve(b, INTEGER_TEXT_SIZE), (int64_t)value));
        return;
    }
    size_t start = b->size;
    buffer_printf(b, "%.17Lf", value);
    if (!isfinite(value)) return;
    while (b->data[b->size - 1] == '0') b->size--;
    if (b->data[b->size - 1] == '.') b->size--;
    if (slice_equal(slice_after(buffer_slice(b), start), SLICE("-0"))) {
        b->size = start;
        buffer_append_u8(b, '0');
    }
}
