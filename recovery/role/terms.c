#include "recovery/role/terms.h"

#include "aof/segment.h"

static size_t count_held(const struct terms *t, uint64_t lsn) {
    size_t count = t->count;
    while (count && t->items[count - 1].first_lsn > lsn + 1) count--;
    return count;
}

struct position terms_position(const struct terms *t, uint64_t lsn) {
    size_t count = count_held(t, lsn);
    return (struct position){count ? t->items[count - 1].number : 0, lsn};
}

void terms_begin(struct terms *t, struct term term) {
    t->count = count_held(t, term.first_lsn - 1);
    if (t->count == 0) {
        t->lineage = term.id;
        term.first_lsn = 1;
    }
    if (t->count == TERM_LIMIT) memmove(t->items, t->items + 1, --t->count * sizeof term);
    t->items[t->count++] = term;
}

bool terms_equal(const struct terms *a, const struct terms *b) {
    return a->count == b->count && terms_last(a).id == terms_last(b).id;
}

static uint64_t end_of(const struct terms *t, size_t index, uint64_t lsn) {
    return index + 1 < t->count ? MIN(t->items[index + 1].first_lsn - 1, lsn) : lsn;
}

struct fork terms_fork(const struct terms *own, uint64_t own_lsn, const struct terms *other,
                       uint64_t other_lsn) {
    struct fork fork = {.is_related = own->count && own->lineage == other->lineage};
    size_t held = count_held(own, own_lsn);
    for (size_t theirs = other->count; theirs-- > 0;) {
        const struct term *term = &other->items[theirs];
        for (size_t mine = 0; mine < held; mine++) {
            if (own->items[mine].id != term->id) continue;
            fork.lsn = MIN(end_of(own, mine, own_lsn), end_of(other, theirs, other_lsn));
            return fork;
        }
        fork.after_promotion |= term->cause != TERM_START;
        if (term->cause == TERM_FORCE) fork.forced_term = MAX(fork.forced_term, term->number);
    }
    return fork;
}

void terms_encode(const struct terms *t, struct buffer *out) {
    buffer_append_le(out, t->lineage, 8);
    buffer_append_varint(out, t->count);
    for (const struct term *term = t->items; term < t->items + t->count; term++) {
        buffer_append_varint(out, term->number);
        buffer_append_le(out, term->id, 8);
        buffer_append_varint(out, term->first_lsn);
        buffer_append_u8(out, (uint8_t)term->cause);
    }
}

void terms_decode(struct cursor *in, struct terms *t) {
    t->lineage = cursor_u64(in);
    uint64_t count = cursor_varint(in), least_lsn = 1;
    if (count > TERM_LIMIT) cursor_fail(in);
    for (t->count = 0; t->count < count && !in->failed; t->count++) {
        struct term *term = &t->items[t->count];
        term->number = cursor_varint(in);
        term->id = cursor_u64(in);
        term->first_lsn = cursor_varint(in);
        term->cause = cursor_u8(in);
        if (MAX(term->number, term->first_lsn) >= AOF_LSN_LIMIT || term->first_lsn < least_lsn ||
            term->cause >= TERM_CAUSES)
            cursor_fail(in);
        least_lsn = term->first_lsn;
    }
}
