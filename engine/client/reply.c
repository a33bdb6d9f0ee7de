#include "engine/client/reply.h"

#include <assert.h>

#include "base/integer.h"
#include "base/real.h"
#include "engine/types/string_value.h"

enum { LINE_MAX_SIZE = 1 + INTEGER_TEXT_SIZE + 2 };

static uint8_t *store_line_end(uint8_t *to) {
    store_le(to, '\r' | '\n' << 8, 2);
    return to + 2;
}

static inline uint8_t *store_header(uint8_t *to, uint8_t kind, size_t count) {
    *to++ = kind;
    if (count >= 100) return store_line_end(store_uint64(to, count));
    if (count >= 10) *to++ = (uint8_t)('0' + count / 10);
    *to++ = (uint8_t)('0' + count % 10);
    return store_line_end(to);
}

static enum status reply_raw(struct reply *r, struct slice bytes) {
    buffer_append(&r->bytes, bytes);
    return STATUS_OK;
}

static enum status reply_line(struct reply *r, uint8_t kind, struct slice text) {
    uint8_t *to = buffer_reserve(&r->bytes, text.size + 3);
    *to++ = kind;
    for (size_t i = 0; i < text.size; i++)
        *to++ = text.data[i] == '\r' || text.data[i] == '\n' ? ' ' : text.data[i];
    buffer_commit(&r->bytes, store_line_end(to));
    return STATUS_OK;
}

enum status reply_ok(struct reply *r) {
    return reply_raw(r, SLICE("+OK\r\n"));
}

enum status reply_status(struct reply *r, const char *text) {
    return reply_line(r, '+', slice_of(text));
}

enum status reply_error(struct reply *r, struct slice message) {
    return reply_line(r, '-', message);
}

enum status reply_integer(struct reply *r, int64_t value) {
    uint8_t *to = buffer_reserve(&r->bytes, LINE_MAX_SIZE);
    *to = ':';
    buffer_commit(&r->bytes, store_line_end(store_int64(to + 1, value)));
    return STATUS_OK;
}

enum status reply_real(struct reply *r, struct slice digits) {
    return r->protocol == 3 ? reply_line(r, ',', digits) : reply_bulk(r, digits);
}

enum status reply_double(struct reply *r, double value) {
    struct double_text text;
    return reply_real(r, double_text(&text, value));
}

enum status reply_boolean(struct reply *r, bool value) {
    if (r->protocol == 2) return reply_integer(r, value);
    return reply_raw(r, value ? SLICE("#t\r\n") : SLICE("#f\r\n"));
}

enum status reply_null(struct reply *r) {
    return reply_raw(r, r->protocol == 3 ? SLICE("_\r\n") : SLICE("$-1\r\n"));
}

enum status reply_null_array(struct reply *r) {
    return reply_raw(r, r->protocol == 3 ? SLICE("_\r\n") : SLICE("*-1\r\n"));
}

/* Adds a string of `size` bytes and returns where they go, or NULL past the limit. */
static inline uint8_t *add_string(struct reply *r, uint8_t kind, size_t size) {
    if (UNLIKELY(r->bytes.size + size > r->limit)) {
        r->overflowed = true;
        return NULL;
    }
    uint8_t *to = store_header(buffer_reserve(&r->bytes, LINE_MAX_SIZE + size + 2), kind, size);
    buffer_commit(&r->bytes, store_line_end(to + size));
    return to;
}

enum status reply_bulk(struct reply *r, struct slice bytes) {
    uint8_t *to = add_string(r, '$', bytes.size);
    if (to) slice_copy(to, bytes);
    return STATUS_OK;
}

enum status reply_text(struct reply *r, const char *text) {
    return reply_bulk(r, slice_of(text));
}

enum status reply_bulk_integer(struct reply *r, int64_t value) {
    if (value < 0 || value >= 1000000000 || r->bytes.size + 9 > r->limit) {
        struct integer_text text;
        return reply_bulk(r, integer_text(&text, value));
    }
    /* The header's size is known, so the digits go straight to their place. */
    uint8_t *to = buffer_reserve(&r->bytes, LINE_MAX_SIZE), *digits = to + sizeof "$9\r\n" - 1;
    uint8_t *end = store_uint64(digits, (uint64_t)value);
    store_le(to, load_le("$0\r\n", 4) + ((uint64_t)(end - digits) << 8), 4);
    buffer_commit(&r->bytes, store_line_end(end));
    return STATUS_OK;
}

enum status reply_formatted(struct reply *r, struct slice format, struct slice text) {
    if (r->protocol == 2) return reply_bulk(r, text);
    uint8_t *to = add_string(r, '=', text.size + 4);
    if (!to) return STATUS_OK;
    slice_copy(slice_copy(to, SLICE("   :")), text);
    slice_copy(to, slice_prefix(format, 3));
    return STATUS_OK;
}

enum status reply_verbatim(struct reply *r, struct slice text) {
    return reply_formatted(r, SLICE("txt"), text);
}

enum status reply_report(struct reply *r, struct buffer *text) {
    reply_verbatim(r, buffer_slice(text));
    buffer_free(text);
    return STATUS_OK;
}

enum status reply_big_number(struct reply *r, struct slice digits) {
    return r->protocol == 3 ? reply_line(r, '(', digits) : reply_bulk(r, digits);
}

static bool borrow(struct reply *r, const struct value *v, size_t offset, size_t size) {
    struct string_loan loan;
    if (r->bytes.size + size > r->limit || !string_lend(v, offset, size, &loan)) return false;
    uint8_t *to = store_header(buffer_reserve(&r->bytes, LINE_MAX_SIZE + 2), '$', size);
    *ARRAY_PUSH(&r->loans, struct reply_loan) =
        (struct reply_loan){(size_t)(to - r->bytes.data), loan};
    buffer_commit(&r->bytes, store_line_end(to));
    r->borrowed_bytes += size;
    r->limit -= size;
    return true;
}

enum status reply_substring(struct reply *r, const struct value *v, size_t offset, size_t size) {
    if (size >= STRING_LOAN_MIN_SIZE && r->may_borrow && borrow(r, v, offset, size))
        return STATUS_OK;
    uint8_t *to = add_string(r, '$', size);
    if (to) string_read(v, offset, size, to);
    return STATUS_OK;
}

enum status reply_string(struct reply *r, const struct value *v) {
    if (LIKELY(string_is_inline(v))) return reply_bulk(r, slice_make(v->object, v->inline_size));
    return reply_substring(r, v, 0, string_size(v));
}

static uint8_t *store_shape(uint8_t *to, uint8_t protocol, enum reply_shape shape, size_t count) {
    if (protocol == 3) return store_header(to, (uint8_t)shape, count);
    return store_header(to, REPLY_ARRAY, shape == REPLY_MAP ? 2 * count : count);
}

enum status reply_header(struct reply *r, enum reply_shape shape, size_t count) {
    uint8_t *to = buffer_reserve(&r->bytes, LINE_MAX_SIZE);
    buffer_commit(&r->bytes, store_shape(to, r->protocol, shape, count));
    return STATUS_OK;
}

/* The last loan, if it was taken after `mark`. */
static struct reply_loan *loan_since(const struct reply *r, size_t mark) {
    if (reply_loan_count(r) == r->ended_loans) return NULL;
    struct reply_loan *last = &ARRAY_ITEMS(&r->loans, struct reply_loan)[reply_loan_count(r) - 1];
    return last->at > mark ? last : NULL;
}

void reply_truncate(struct reply *r, size_t mark) {
    for (struct reply_loan *loan; (loan = loan_since(r, mark)); r->loans.size -= sizeof *loan) {
        r->borrowed_bytes -= loan->string.size;
        r->limit += loan->string.size;
        string_loan_end(&loan->string);
    }
    r->bytes.size = mark;
}

void reply_free(struct reply *r) {
    struct reply_loan *loans = ARRAY_ITEMS(&r->loans, struct reply_loan);
    for (size_t i = r->ended_loans; i < reply_loan_count(r); i++) string_loan_end(&loans[i].string);
    r->borrowed_bytes = r->ended_loans = 0;
    buffer_free(&r->loans);
    buffer_free(&r->bytes);
}

void reply_move_back(struct reply *r, size_t mark, size_t from) {
    uint8_t moved[2 * LINE_MAX_SIZE + 32];
    size_t size = r->bytes.size - from;
    assert(size <= sizeof moved && !loan_since(r, mark));
    memcpy(moved, r->bytes.data + from, size);
    memmove(r->bytes.data + mark + size, r->bytes.data + mark, from - mark);
    memcpy(r->bytes.data + mark, moved, size);
}

enum status reply_header_at(struct reply *r, size_t mark, enum reply_shape shape, size_t count) {
    size_t from = reply_mark(r);
    reply_header(r, shape, count);
    reply_move_back(r, mark, from);
    return STATUS_OK;
}
