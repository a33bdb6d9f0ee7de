#include "engine/types/string_loan.h"

#include "engine/struct/paged_string.h"

bool string_lend(const struct value *v, size_t offset, size_t size, struct string_loan *loan) {
    /* A loan keeps the whole string alive, and can make an edit copy it. */
    if (size < STRING_LOAN_MIN_SIZE || size < string_size(v) / 2) return false;
    *loan = (struct string_loan){.offset = offset, .size = size};
    if (v->encoding == STRING_PAGED) loan->paged = paged_string_lend(v->object);
    if (v->encoding == STRING_FLAT) loan->flat = flat_string_lend(v->object);
    return loan->paged || loan->flat;
}

struct slice string_loan_piece(const struct string_loan *loan, size_t skipped) {
    static const uint8_t zeros[PAGED_STRING_PAGE_SIZE];
    size_t offset = loan->offset + skipped, size = loan->size - skipped;
    if (loan->flat) return slice_make(loan->flat->bytes + offset, size);
    struct paged_run run = paged_string_run(
        loan->paged, offset, offset + MIN(size, sizeof zeros - offset % sizeof zeros));
    return slice_make(run.data ? run.data : zeros, run.size);
}

void string_loan_end(struct string_loan *loan) {
    if (loan->flat)
        flat_string_end_loan(loan->flat);
    else
        paged_string_end_loan(loan->paged);
}
