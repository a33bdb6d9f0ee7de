/* A string in one block, which others may borrow to read. One thread at a time may use and lend it,
 * but its owner and its borrowers may let go on different threads. */
#pragma once

#include <stdatomic.h>

#include "base/slice.h"

enum { FLAT_STRING_MAX_SIZE = 64 * 1024 };

struct flat_string {
    uint16_t last;            /* the size less one, since it is never empty */
    _Atomic uint16_t holders; /* the owner and each loan */
    uint8_t bytes[];
};

static inline size_t flat_string_size(const struct flat_string *s) {
    return (size_t)s->last + 1;
}

/* A string that is lent must not be changed, resized or moved. */
static inline bool flat_string_is_lent(const struct flat_string *s) {
    return s->holders > 1;
}

/* Both leave new bytes unset. */
struct flat_string *flat_string_new(size_t size);
MUST_USE struct flat_string *flat_string_resize(struct flat_string *s, size_t size);
/* It stops counting as data at once, even if a loan keeps it. */
void flat_string_free(struct flat_string *s);

/* Returns `s`, or NULL if it has too many loans already. */
struct flat_string *flat_string_lend(struct flat_string *s);
void flat_string_end_loan(struct flat_string *s);
