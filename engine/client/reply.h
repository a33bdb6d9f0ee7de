/* Where replies go: RESP2 or RESP3 bytes in a buffer. A socket sends them as they are, and scripts
 * and the C API decode them. Each function returns STATUS_OK, so that a handler can end with it.
 *
 * A reply that `may_borrow` leaves long string values out of the buffer, and holds loans of them
 * instead. Only reply_output.h can read such a reply, and only reply_truncate may shorten it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "engine/types/string_loan.h"

struct reply_loan {
    size_t at; /* where in `bytes` the string belongs */
    struct string_loan string;
};

struct reply {
    struct buffer bytes;
    uint8_t protocol; /* 2 or 3 */
    /* Strings that would take `bytes` past `limit` are dropped and `overflowed` is set; the
     * dispatcher then answers with an error. A handler that could go on for long checks it. */
    bool overflowed;
    bool may_borrow;
    size_t limit; /* Each loan lowers it by its size. */

    size_t borrowed_bytes; /* that are yet to be sent */
    struct buffer loans;   /* of struct reply_loan, in order */
    size_t ended_loans;    /* at the front of those */
};

static inline size_t reply_size(const struct reply *r) {
    return r->bytes.size + r->borrowed_bytes;
}

/* All that it has allocated or borrowed. */
static inline size_t reply_memory(const struct reply *r) {
    return r->bytes.capacity + r->loans.capacity + r->borrowed_bytes;
}

static inline size_t reply_loan_count(const struct reply *r) {
    return ARRAY_COUNT(&r->loans, struct reply_loan);
}

/* Takes back all that was given since a reply_mark. */
void reply_truncate(struct reply *r, size_t mark);
void reply_free(struct reply *r); /* Leaves it empty and usable. */

enum status reply_ok(struct reply *r);
enum status reply_status(struct reply *r, const char *text);
/* Handlers use call_fail. `message` starts with its code; line breaks in it become spaces. */
enum status reply_error(struct reply *r, struct slice message);
enum status reply_integer(struct reply *r, int64_t value);
enum status reply_double(struct reply *r, double value);      /* a string in RESP2 */
enum status reply_real(struct reply *r, struct slice digits); /* the same, already printed */
enum status reply_boolean(struct reply *r, bool value);       /* 0 or 1 in RESP2 */
enum status reply_null(struct reply *r);
enum status reply_null_array(struct reply *r);

enum status reply_bulk(struct reply *r, struct slice bytes);
enum status reply_text(struct reply *r, const char *text);
enum status reply_bulk_integer(struct reply *r, int64_t value);
enum status reply_verbatim(struct reply *r, struct slice text); /* a plain string in RESP2 */
/* The same for text that has been put together in a buffer, which it frees. */
enum status reply_report(struct reply *r, struct buffer *text);
/* reply_verbatim with another format than "txt", of which three bytes count. */
enum status reply_formatted(struct reply *r, struct slice format, struct slice text);
enum status reply_big_number(struct reply *r, struct slice digits); /* a string in RESP2 */
/* A string value, or a range that lies within one. */
enum status reply_string(struct reply *r, const struct value *v);
enum status reply_substring(struct reply *r, const struct value *v, size_t offset, size_t size);

/* Headers, to be followed by `count` replies, or for a map `count` pairs. In RESP2 all are arrays.
 */
enum reply_shape { REPLY_ARRAY = '*', REPLY_MAP = '%', REPLY_SET = '~', REPLY_PUSH = '>' };
enum status reply_header(struct reply *r, enum reply_shape shape, size_t count);

static inline enum status reply_array(struct reply *r, size_t count) {
    return reply_header(r, REPLY_ARRAY, count);
}

static inline enum status reply_map(struct reply *r, size_t count) {
    return reply_header(r, REPLY_MAP, count);
}

static inline enum status reply_set(struct reply *r, size_t count) {
    return reply_header(r, REPLY_SET, count);
}

/* When the count is known only afterwards: take a mark, give the items, then put the header at the
 * mark, which moves the items along. None of them may come from reply_string or reply_substring. */
static inline size_t reply_mark(const struct reply *r) {
    return r->bytes.size;
}

enum status reply_header_at(struct reply *r, size_t mark, enum reply_shape shape, size_t count);
/* The same for a few headers and numbers, given since the mark `from`. */
void reply_move_back(struct reply *r, size_t mark, size_t from);
