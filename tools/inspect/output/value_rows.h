/* A value as rows of words, in an order that does not depend on its encoding, for comparing two.
 *
 *   string  its bytes       set   member          hash    field, value, and perhaps a deadline
 *   list    element         zset  member, score   stream  ID, and each field and value
 *
 * A stream's rows go on with what it has beside its entries: `last-id ID`, `group NAME ID`,
 * `consumer GROUP NAME` and `pending GROUP ID CONSUMER DELIVERIES`.
 *
 * Its *details* mostly change along with those: `entries-added N`, `max-deleted-id ID`,
 * `entries-read GROUP N`, `active GROUP CONSUMER MS`, `delivered GROUP ID MS`, and of idempotent
 * producers `idmp-limits SECONDS COUNT`, `idmp-added N` and `receipt PRODUCER MESSAGE ID`. */
#pragma once

#include "engine/types/value.h"

struct value_row {
    struct slice order; /* Rows are sorted by this, except a list's. */
    struct slice words; /* each one sized */
    int64_t deadline_ms;
};

/* Start from all zeros; one can serve many values. */
struct value_rows {
    enum type type;
    struct value_row *rows;
    size_t count;
    size_t element_count; /* The rest are a stream's others. */
    struct buffer bytes, index, order, words;
};

/* Copies what it needs. `value` is NULL for no rows. */
void value_rows_fill(struct value_rows *r, const struct value *value, bool with_details);
void value_rows_free(struct value_rows *r);

static inline bool value_rows_equal(const struct value_row *a, const struct value_row *b) {
    return slice_equal(a->words, b->words) && a->deadline_ms == b->deadline_ms;
}
