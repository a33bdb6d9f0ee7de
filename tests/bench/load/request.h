/* Makes batches of requests from a template. Every placeholder has a fixed width, so a batch is
 * encoded once and only its holes are written again. */
#pragma once

#include "base/buffer.h"
#include "base/random.h"

struct request_shape {
    uint64_t pipeline;
    uint64_t keys;   /* the range of @r, @s and @z */
    uint64_t fields; /* the range of @R */
    uint64_t value_size;
    bool compressible;
    uint64_t seed;
};

struct requests {
    struct request_shape shape;
    size_t size;          /* of one request */
    size_t command_count; /* in one request */
    uint64_t issued;
    struct buffer batch, holes, values;
    struct random random;
    double zipf_span;
    char four_digits[10000][4];
};

/* `words` ends with NULL. A word ";" starts the next command of the same request. */
void requests_init(struct requests *r, const struct request_shape *shape, char **words);
/* The next `count` requests, at most a pipeline's. They are good until the next call. */
struct slice requests_next(struct requests *r, size_t count);
void requests_free(struct requests *r);
