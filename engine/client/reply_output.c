#include "engine/client/reply_output.h"

#include <assert.h>

enum {
    GATHERED_BYTES = 2 * MIB, /* Other clients wait while the kernel copies it. */
    KEPT_LOAN_BYTES = 512,
};

struct piece_list {
    struct iovec *pieces;
    size_t count, room;
    size_t room_bytes;
};

/* Returns false if the list is full. */
static bool add_piece(struct piece_list *list, struct slice bytes) {
    bytes = slice_prefix(bytes, list->room_bytes);
    list->room_bytes -= bytes.size;
    struct iovec *last = list->count ? &list->pieces[list->count - 1] : NULL;
    if (last && (uint8_t *)last->iov_base + last->iov_len == bytes.data)
        last->iov_len += bytes.size;
    else if (list->count < list->room)
        list->pieces[list->count++] = (struct iovec){(void *)bytes.data, bytes.size};
    else
        return false;
    return list->room_bytes > 0;
}

static bool add_loan(struct piece_list *list, const struct string_loan *loan) {
    for (size_t done = 0; done < loan->size;) {
        struct slice piece = string_loan_piece(loan, done);
        if (!add_piece(list, piece)) return false;
        done += piece.size;
    }
    return true;
}

size_t reply_gather(const struct reply *r, size_t sent, size_t end, struct iovec *pieces,
                    size_t room) {
    struct piece_list list = {.pieces = pieces, .room = room, .room_bytes = GATHERED_BYTES};
    const struct reply_loan *loans = ARRAY_ITEMS(&r->loans, struct reply_loan);
    for (size_t i = r->ended_loans; i < reply_loan_count(r) && loans[i].at < end; i++) {
        if (!add_piece(&list, slice_make(r->bytes.data + sent, loans[i].at - sent)) ||
            !add_loan(&list, &loans[i].string))
            return list.count;
        sent = loans[i].at;
    }
    add_piece(&list, slice_make(r->bytes.data + sent, end - sent));
    return list.count;
}

size_t reply_advance(struct reply *r, size_t sent, size_t size) {
    for (; r->ended_loans < reply_loan_count(r); r->ended_loans++) {
        struct reply_loan *loan = &ARRAY_ITEMS(&r->loans, struct reply_loan)[r->ended_loans];
        if (sent + size <= loan->at) break;
        size -= loan->at - sent;
        sent = loan->at;

        size_t taken = MIN(size, loan->string.size);
        size -= taken;
        r->borrowed_bytes -= taken;
        loan->string.offset += taken;
        loan->string.size -= taken;
        if (loan->string.size > 0) break;
        string_loan_end(&loan->string);
    }
    return sent + size;
}

void reply_drop_sent(struct reply *r, size_t sent) {
    buffer_drop_front(&r->bytes, sent);
    if (LIKELY(r->loans.size == 0)) return;
    buffer_drop_front(&r->loans, r->ended_loans * sizeof(struct reply_loan));
    r->ended_loans = 0;
    for (size_t i = 0; i < reply_loan_count(r); i++) {
        struct reply_loan *loan = &ARRAY_ITEMS(&r->loans, struct reply_loan)[i];
        assert(loan->at >= sent);
        loan->at -= sent;
    }
    if (r->loans.size == 0) buffer_reset(&r->loans, KEPT_LOAN_BYTES);
}
