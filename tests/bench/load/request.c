#include "tests/bench/load/request.h"

#include <math.h>

enum { NUMBER_WIDTH = 10 };
static const double ZIPF_EXPONENT = 0.99;

struct hole {
    size_t at;
    char kind;
};

static bool is_placeholder(const char *text) {
    return text[0] == '@' && text[1] && strchr("rRsSzv12345678", text[1]);
}

static size_t hole_width(const struct requests *r, char kind) {
    if (kind == 'v') return r->shape.value_size;
    return kind <= '8' ? (size_t)(kind - '0') : NUMBER_WIDTH;
}

static void encode_word(struct requests *r, const char *word) {
    size_t size = 0;
    for (const char *c = word; *c; c++) size += is_placeholder(c) ? hole_width(r, *++c) : 1;
    buffer_printf(&r->batch, "$%zu\r\n", size);
    for (const char *c = word; *c; c++) {
        if (is_placeholder(c)) {
            *ARRAY_PUSH(&r->holes, struct hole) = (struct hole){r->batch.size, *++c};
            buffer_extend(&r->batch, hole_width(r, *c));
        } else {
            buffer_append_u8(&r->batch, (uint8_t)*c);
        }
    }
    buffer_append(&r->batch, SLICE("\r\n"));
}

static void encode_commands(struct requests *r, char **words) {
    for (; *words; r->command_count++) {
        size_t count = 0;
        while (words[count] && strcmp(words[count], ";") != 0) count++;
        buffer_printf(&r->batch, "*%zu\r\n", count);
        while (count--) encode_word(r, *words++);
        if (*words) words++;
    }
}

/* Values are cut from this text, which is long enough that lz4 seldom sees one twice. */
static void make_values(struct requests *r) {
    size_t size = r->shape.value_size + (r->shape.value_size > 4 * KIB ? 16 * MIB : MIB);
    while (r->values.size < size) {
        uint64_t bits = random_next(&r->random);
        if (r->shape.compressible) {
            buffer_printf(&r->values, "{\"id\":%u,\"state\":\"%s\",\"tags\":[\"new\",\"sale\"]},",
                          (unsigned)(bits >> 44), bits & 1 ? "active" : "waiting");
            continue;
        }
        uint8_t *text = buffer_extend(&r->values, 8);
        for (int i = 0; i < 8; i++, bits >>= 8) text[i] = (uint8_t)('0' + (bits & 255) * 75 / 256);
    }
}

void requests_init(struct requests *r, const struct request_shape *shape, char **words) {
    *r = (struct requests){.shape = *shape, .random = {shape->seed}};
    r->zipf_span = pow((double)shape->keys + 1, 1 - ZIPF_EXPONENT) - 1;
    for (int i = 0; i < 10000; i++)
        for (int place = 3, rest = i; place >= 0; place--, rest /= 10)
            r->four_digits[i][place] = (char)('0' + rest % 10);
    make_values(r);
    encode_commands(r, words);
    r->size = r->batch.size;
    buffer_extend(&r->batch, (shape->pipeline - 1) * r->size);
    for (size_t i = 1; i < shape->pipeline; i++)
        memcpy(r->batch.data + i * r->size, r->batch.data, r->size);
}

static void store_number(const struct requests *r, uint8_t *to, uint64_t number) {
    memcpy(to, r->four_digits[number / 100000000 % 100] + 2, 2);
    memcpy(to + 2, r->four_digits[number / 10000 % 10000], 4);
    memcpy(to + 6, r->four_digits[number % 10000], 4);
}

static void store_random_digits(struct requests *r, uint8_t *to, size_t width) {
    static const uint32_t least[] = {0, 1, 10, 100, 1000, 10000, 100000, 1000000, 10000000};
    uint8_t digits[NUMBER_WIDTH];
    store_number(r, digits, least[width] + random_below(&r->random, 9 * least[width]));
    memcpy(to, digits + NUMBER_WIDTH - width, width);
}

/* Inverts the distribution of the continuous power law, which is close to Zipf's. */
static uint64_t random_zipf(struct requests *r) {
    double uniform = (double)(random_next(&r->random) >> 11) * 0x1p-53;
    return (uint64_t)pow(1 + uniform * r->zipf_span, 1 / (1 - ZIPF_EXPONENT)) - 1;
}

static void fill_hole(struct requests *r, uint8_t *to, char kind) {
    const struct request_shape *shape = &r->shape;
    switch (kind) {
    case 'r': store_number(r, to, random_below(&r->random, shape->keys)); break;
    case 'R': store_number(r, to, random_below(&r->random, shape->fields)); break;
    case 's': store_number(r, to, r->issued % shape->keys); break;
    case 'S': store_number(r, to, r->issued / shape->keys); break;
    case 'z': store_number(r, to, random_zipf(r)); break;
    case 'v':
        memcpy(to, r->values.data + random_below(&r->random, r->values.size - shape->value_size),
               shape->value_size);
        break;
    default: store_random_digits(r, to, hole_width(r, kind));
    }
}

struct slice requests_next(struct requests *r, size_t count) {
    const struct hole *holes = ARRAY_ITEMS(&r->holes, struct hole);
    for (size_t i = 0; i < count; i++, r->issued++)
        for (size_t h = 0; h < ARRAY_COUNT(&r->holes, struct hole); h++)
            fill_hole(r, r->batch.data + i * r->size + holes[h].at, holes[h].kind);
    return slice_make(r->batch.data, count * r->size);
}

void requests_free(struct requests *r) {
    buffer_free(&r->batch);
    buffer_free(&r->holes);
    buffer_free(&r->values);
}
