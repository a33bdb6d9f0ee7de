#include "engine/core/roster.h"

/* A roster ends once its descriptions are a negligible part of the log, so that readers need not go
 * far back. The upper bound is for clients that keep coming and going. */
enum { MIN_BYTES = 1 * MIB, MAX_BYTES = 64 * MIB, BYTES_PER_DESCRIPTION_BYTE = 1024 };
enum { KEPT_BYTES = 64 * KIB };

enum { NEW_AUTHOR = 0, HAS_DISTANCE = 1 };

/* ---- Writing ---- */

void roster_writer_begin_payload(struct roster_writer *w, uint64_t first_lsn) {
    w->run = 0;
    if (LIKELY(w->is_open)) return;
    w->is_open = true;
    w->first_lsn = first_lsn;
    w->first_serial = w->last_serial + 1;
    w->current_serial = UINT64_MAX;
    w->payload_bytes = w->description_bytes = 0;
}

static void describe(struct roster_writer *w, struct signature *signature) {
    size_t before = w->changes.size;
    if (signature->describe)
        signature->describe(signature, &w->changes);
    else
        author_encode(&w->changes, &(struct author){.kind = signature->kind});
    w->description_bytes += w->changes.size - before;
    signature->serial = ++w->last_serial;
}

void roster_writer_change_author(struct roster_writer *w, struct signature *signature) {
    bool is_new = signature->serial < w->first_serial;
    uint64_t number = is_new ? NEW_AUTHOR : signature->serial - w->first_serial + 1;
    uint8_t *to = buffer_reserve(&w->changes, 2 * VARINT_MAX_SIZE);
    to = store_varint(to, number << 1 | (w->run > 1 ? HAS_DISTANCE : 0));
    buffer_commit(&w->changes, w->run > 1 ? store_varint(to, w->run) : to);
    if (UNLIKELY(is_new)) describe(w, signature);
    w->current_serial = signature->serial;
    w->run = 0;
}

uint8_t *roster_writer_store_credits(const struct roster_writer *w, uint64_t first_lsn,
                                     uint8_t *to) {
    uint8_t *end =
        slice_copy(store_varint(to, first_lsn - w->first_lsn), buffer_slice(&w->changes));
    uint8_t size[VARINT_MAX_SIZE];
    for (const uint8_t *at = store_varint(size, (uint64_t)(end - to)); at > size;) *end++ = *--at;
    return end;
}

void roster_writer_end_payload(struct roster_writer *w, size_t size) {
    buffer_reset(&w->changes, KEPT_BYTES);
    w->payload_bytes += size;
    if (w->payload_bytes >= MIN_BYTES &&
        w->payload_bytes >= MIN(w->description_bytes * BYTES_PER_DESCRIPTION_BYTE, MAX_BYTES))
        w->is_open = false;
}

void roster_writer_free(struct roster_writer *w) {
    buffer_free(&w->changes);
}

/* ---- Reading ---- */

bool credits_split(struct slice *payload, struct slice *credits) {
    uint8_t tail[VARINT_MAX_SIZE];
    size_t count = MIN(payload->size, sizeof tail);
    for (size_t i = 0; i < count; i++) tail[i] = payload->data[payload->size - 1 - i];
    struct cursor in = cursor_over(slice_make(tail, count));
    uint64_t size = cursor_varint(&in);
    size_t end = payload->size - (count - in.left);
    if (in.failed || size == 0 || size >= end) return false;
    *credits = slice_make(payload->data + end - size, size);
    payload->size = end - size;
    return true;
}

static uint64_t take_roster_lsn(struct cursor *in, uint64_t first_lsn) {
    uint64_t age = cursor_varint(in);
    return in->failed || age >= first_lsn ? 0 : first_lsn - age;
}

uint64_t credits_roster_lsn(struct slice credits, uint64_t first_lsn) {
    struct cursor in = cursor_over(credits);
    return take_roster_lsn(&in, first_lsn);
}

struct author_change {
    uint64_t record; /* counted from 1 */
    uint64_t number;
};

static void forget(struct roster *r) {
    r->first_lsn = r->next_lsn = r->last_number = 0;
    r->descriptions.size = r->starts.size = r->changes.size = 0;
}

/* Returns the author's number. */
static uint64_t take_description(struct roster *r, struct cursor *in) {
    struct slice rest = slice_make(in->next, in->left);
    author_decode(in);
    *ARRAY_PUSH(&r->starts, size_t) = r->descriptions.size;
    buffer_append(&r->descriptions, slice_prefix(rest, rest.size - in->left));
    return ARRAY_COUNT(&r->starts, size_t);
}

static void take_changes(struct roster *r, struct cursor *in) {
    *ARRAY_PUSH(&r->changes, struct author_change) = (struct author_change){0, r->last_number};
    for (uint64_t record = 0; in->left > 0;) {
        uint64_t head = cursor_varint(in), number = head >> 1;
        uint64_t distance = head & HAS_DISTANCE ? cursor_varint(in) : 1;
        if (number == NEW_AUTHOR) number = take_description(r, in);
        if (number > ARRAY_COUNT(&r->starts, size_t) || distance > UINT64_MAX - record)
            cursor_fail(in);
        record += distance;
        r->last_number = number;
        *ARRAY_PUSH(&r->changes, struct author_change) = (struct author_change){record, number};
    }
}

void roster_read(struct roster *r, struct slice credits, uint64_t first_lsn, uint32_t unit_count) {
    struct cursor in = cursor_over(credits);
    uint64_t roster_lsn = take_roster_lsn(&in, first_lsn);
    bool begins = roster_lsn == first_lsn;
    bool continues =
        !begins && roster_lsn && roster_lsn == r->first_lsn && first_lsn == r->next_lsn;
    r->changes.size = r->next_change = r->records = 0;
    r->author = (struct author){0};
    if (!continues) forget(r);
    if (!begins && !continues) return;
    r->first_lsn = roster_lsn;
    r->next_lsn = first_lsn + unit_count;
    take_changes(r, &in);
    if (in.failed) forget(r);
}

const struct author *roster_next(struct roster *r) {
    const struct author_change *changes = ARRAY_ITEMS(&r->changes, struct author_change);
    size_t count = ARRAY_COUNT(&r->changes, struct author_change);
    uint64_t number = 0;
    r->records++;
    while (r->next_change < count && changes[r->next_change].record <= r->records)
        number = changes[r->next_change++].number;
    if (number) {
        size_t start = ARRAY_ITEMS(&r->starts, size_t)[number - 1];
        struct cursor in = cursor_over(slice_after(buffer_slice(&r->descriptions), start));
        r->author = author_decode(&in);
    }
    return &r->author;
}

void roster_free(struct roster *r) {
    buffer_free(&r->descriptions);
    buffer_free(&r->starts);
    buffer_free(&r->changes);
}
