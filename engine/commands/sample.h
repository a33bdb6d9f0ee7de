/* Random members of a collection: SRANDMEMBER, HRANDFIELD, ZRANDMEMBER and SPOP. Each member is
 * about equally likely. The time follows the number of picks, plus one walk of a listpack. */
#pragma once

#include "engine/call/call.h"
#include "engine/struct/listpack.h"

/* A negative count asks for repeats, so the collection's size does not bound the work. This does.
 */
enum { SAMPLE_MAX_REPEATING = 10 * 1000 * 1000 };
#define SAMPLE_DIFFERENCE "A count below -10000000 is refused."

/* What to pick from: the items of `table` if that is set, else every `stride`th element of
 * `listpack` if that is, else the numbers below `count`. */
struct population {
    size_t count; /* not 0 */
    const struct table *table;
    const struct listpack *listpack;
    size_t stride;
};

union pick {
    const void *item; /* of a table */
    size_t place;     /* in a listpack */
    size_t index;
};

union pick sample_one(const struct population *from, struct random *random);
/* Appends `count` different picks, or all that there are, to an empty array of union pick. Their
 * order need not be random. */
void sample_distinct(const struct population *from, struct random *random, size_t count,
                     struct buffer *picks);

/* What sample_command needs of a data type. */
struct sampler {
    enum type type;
    const char *values_option; /* "withvalues", "withscores" or NULL */
    struct population (*population)(const struct value *v);
    /* Gives one reply, the member; or if `with_value` two, the member and its value. */
    void (*reply)(struct reply *r, const struct value *v, union pick pick, bool with_value);
};

/* The whole of a command of the form "key [count [values_option]]". */
enum status sample_command(struct call *call, const struct sampler *sampler);
