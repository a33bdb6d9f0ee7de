/* Part of a string as it was at one moment, held without a copy.
 *
 * The string's key may meanwhile be edited, replaced or removed: an edit works on a copy, and the
 * memory is freed by whoever lets go of it last. It stops counting towards `maxmemory` when the key
 * lets go, so a borrower must count it against a limit of its own. */
#pragma once

#include "engine/types/string_value.h"

enum { STRING_LOAN_MIN_SIZE = 4096 }; /* Fewer bytes are quicker to copy. */

struct string_loan {
    struct flat_string *flat; /* One of these two is set. */
    struct paged_string *paged;
    size_t offset, size; /* The borrower may narrow them. */
};

/* Lends a range that lies within the string, or returns false if it is better copied. */
MUST_USE bool string_lend(const struct value *v, size_t offset, size_t size,
                          struct string_loan *loan);
/* The next bytes that lie together, after the first `skipped`, which is below the loan's size. */
struct slice string_loan_piece(const struct string_loan *loan, size_t skipped);
void string_loan_end(struct string_loan *loan);
