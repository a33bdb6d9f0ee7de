#include "engine/core/roster.h"

/* A roster ends once its descriptions are a negligible part of the log, so that readers need not go
 * far back. The upper bound is for clients that keep coming and going. */
enum { MIN_BYTES = 1 * MIB, MAX_BYTES = 64 * MIB, BYTES_PER_DESCRIPTION_BYTE = 1024 };
enum { PAYLOAD_COST_BYTES = 64 }; /* about its frame's header */
enum { KEPT_BYTES = 64 * KIB };

/* A step is a varint. An even one is twice an author's number; the others have a value above two
 * bits. Busy clients take turns in much the same order, so most changes are AS_BEFORE. */
enum { NEW_AUTHOR = 0, AS_BEFORE = 1, STRIDE = 3, STEP_BITS = 2, STEP_MASK = 3 };
enum { MOST_AS_BEFORE = 31 }; /* so that the step is one byte */

/* ---- Writing ---- */

void roster_writer_begin_payload(struct roster_writer *w, uint64_t first_lsn) {
    w->run = w->as_before_count = 0;
    w->stride = 1;
    if (LIKELY(w->is_open)) return;
    w->is_open = true;
    w->first_lsn = first_lsn;
    w->base_serial = w->current_serial = ++w->last_serial;
    w->payload_bytes = w->description_bytes = w->successors.size = 0;
    *ARRAY_PUSH(&w->successors, uint64_t) = UINT64_MAX;
}

static void add_step(struct roster_writer *w, uint64_t step) {
    buffer_append_varint(&w->steps, step);
    w->as_before_count = 0;
}

static void add_author(struct roster_writer *w, struct signature *signature) {
    add_step(w, NEW_AUTHOR);
    size_t before = w->steps.size;
    if (signature->describe)
        signature->describe(signature, &w->steps);
    else
        author_encode(&w->steps, &(struct author){.kind = signature->kind});
    w->description_bytes += w->steps.size - before;
    signature->serial = ++w->last_serial;
    *ARRAY_PUSH(&w->successors, uint64_t) = UINT64_MAX;
}

static void add_as_before(struct roster_writer *w) {
    if (w->as_before_count == 0 || w->as_before_count == MOST_AS_BEFORE) add_step(w, AS_BEFORE);
    w->steps.data[w->steps.size - 1] += 1 << STEP_BITS;
    w->as_before_count++;
}

void roster_writer_change_author(struct roster_writer *w, struct signature *signature) {
    size_t previous = w->current_serial - w->base_serial;
    if (w->run != w->stride) add_step(w, w->run << STEP_BITS | STRIDE);
    if (ARRAY_ITEMS(&w->successors, uint64_t)[previous] == signature->serial)
        add_as_before(w);
    else if (signature->serial > w->base_serial)
        add_step(w, (signature->serial - w->base_serial) << 1);
    else
        add_author(w, signature);
    ARRAY_ITEMS(&w->successors, uint64_t)[previous] = w->current_serial = signature->serial;
    w->stride = w->run;
    w->run = 0;
}

uint8_t *roster_writer_store_credits(const struct roster_writer *w, uint64_t first_lsn,
                                     uint8_t *to) {
    uint8_t *end = slice_copy(store_varint(to, first_lsn - w->first_lsn), buffer_slice(&w->steps));
    uint8_t size[VARINT_MAX_SIZE];
    for (const uint8_t *at = store_varint(size, (uint64_t)(end - to)); at > size;) *end++ = *--at;
    return end;
}

void roster_writer_end_payload(struct roster_writer *w, size_t size) {
    buffer_reset(&w->steps, KEPT_BYTES);
    w->payload_bytes += PAYLOAD_COST_BYTES + size;
    if (w->payload_bytes >= MIN_BYTES &&
        w->payload_bytes >= MIN(w->description_bytes * BYTES_PER_DESCRIPTION_BYTE, MAX_BYTES))
        w->is_open = false;
}

void roster_writer_free(struct roster_writer *w) {
    buffer_free(&w->steps);
    buffer_free(&w->successors);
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

struct roster_entry {
    size_t start;       /* of its description */
    uint64_t successor; /* who came after it last time; 0 if nobody has */
};

struct author_change {
    uint64_t record; /* counted from 1 */
    uint64_t number;
};

static struct roster_entry *entry_of(const struct roster *r, uint64_t number) {
    return &ARRAY_ITEMS(&r->entries, struct roster_entry)[number - 1];
}

static void forget(struct roster *r) {
    r->first_lsn = r->next_lsn = r->last_number = 0;
    r->descriptions.size = r->entries.size = r->changes.size = 0;
}

/* Returns the author's number. */
static uint64_t take_description(struct roster *r, struct cursor *in) {
    struct slice rest = slice_make(in->next, in->left);
    author_decode(in);
    *ARRAY_PUSH(&r->entries, struct roster_entry) = (struct roster_entry){r->descriptions.size, 0};
    buffer_append(&r->descriptions, slice_prefix(rest, rest.size - in->left));
    return ARRAY_COUNT(&r->entries, struct roster_entry);
}

static bool add_change(struct roster *r, uint64_t *record, uint64_t stride, uint64_t number) {
    if (number == 0 || number > ARRAY_COUNT(&r->entries, struct roster_entry) ||
        stride > UINT64_MAX - *record)
        return false;
    if (r->last_number) entry_of(r, r->last_number)->successor = number;
    r->last_number = number;
    *ARRAY_PUSH(&r->changes, struct author_change) =
        (struct author_change){*record += stride, number};
    return true;
}

static bool take_steps(struct roster *r, struct cursor *in) {
    *ARRAY_PUSH(&r->changes, struct author_change) = (struct author_change){0, r->last_number};
    bool is_sound = true;
    for (uint64_t record = 0, stride = 1; is_sound && in->left > 0;) {
        uint64_t step = cursor_varint(in), value = step >> STEP_BITS;
        if (step % 2 == 0) {
            uint64_t number = step == NEW_AUTHOR ? take_description(r, in) : step >> 1;
            is_sound = add_change(r, &record, stride, number);
        } else if ((step & STEP_MASK) == STRIDE) {
            stride = value;
        } else {
            is_sound = value <= MOST_AS_BEFORE && r->last_number;
            while (is_sound && value-- > 0)
                is_sound = add_change(r, &record, stride, entry_of(r, r->last_number)->successor);
        }
    }
    return is_sound && !in->failed;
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
    if (!take_steps(r, &in)) forget(r);
}

const struct author *roster_next(struct roster *r) {
    const struct author_change *changes = ARRAY_ITEMS(&r->changes, struct author_change);
    size_t count = ARRAY_COUNT(&r->changes, struct author_change);
    uint64_t number = 0;
    r->records++;
    while (r->next_change < count && changes[r->next_change].record <= r->records)
        number = changes[r->next_change++].number;
    if (number) {
        size_t start = entry_of(r, number)->start;
        struct cursor in = cursor_over(slice_after(buffer_slice(&r->descriptions), start));
        r->author = author_decode(&in);
    }
    return &r->author;
}

void roster_free(struct roster *r) {
    buffer_free(&r->descriptions);
    buffer_free(&r->entries);
    buffer_free(&r->changes);
}
