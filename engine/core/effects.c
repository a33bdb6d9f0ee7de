#include "engine/core/effects.h"

#include <assert.h>

#define KEPT_BYTES (4 * MIB)

enum { ENDS_UNIT = 1, RECORD_HEAD_MAX = 2 + 2 + 4 * VARINT_MAX_SIZE };

void effects_init(struct effects *e) {
    *e = (struct effects){.expiry = {.kind = AUTHOR_EXPIRY}, .eviction = {.kind = AUTHOR_EVICTION}};
}

void effects_free(struct effects *e) {
    buffer_free(&e->bytes);
    roster_writer_free(&e->roster);
}

void effects_begin_record(struct effects *e, struct signature *author, uint32_t db, int64_t now_ms,
                          enum opcode opcode, size_t argc) {
    uint8_t *to = buffer_reserve(&e->bytes, RECORD_HEAD_MAX);
    bool first = e->bytes.size == 0;
    if (UNLIKELY(first)) {
        roster_writer_begin_payload(&e->roster, e->lsn + 1);
        e->db = 0;
    }
    if (UNLIKELY(first || now_ms != e->time_ms)) {
        *to++ = OP_CLOCK << 1;
        to = store_varint(to, (uint64_t)(e->time_ms = now_ms));
    }
    if (UNLIKELY(db != e->db)) {
        *to++ = OP_DATABASE << 1;
        to = store_varint(to, e->db = db);
    }
    e->last_record_at = (size_t)(to - e->bytes.data);
    e->unit_open = true;
    buffer_commit(&e->bytes, store_varint(store_varint(to, (uint64_t)opcode << 1), argc));
    roster_writer_sign(&e->roster, author);
}

void effects_end_unit(struct effects *e) {
    if (!e->unit_open) return;
    e->bytes.data[e->last_record_at] |= ENDS_UNIT;
    e->unit_count++;
    e->lsn++;
    if (e->unit_visible) e->visible_lsn = e->lsn;
    e->unit_open = e->unit_visible = false;
}

void effects_set_bookmark(struct effects *e, uint64_t lsn, struct slice bytes) {
    if (bytes.size > BOOKMARK_SIZE_MAX) bytes.size = 0;
    e->bookmark.lsn = lsn;
    e->bookmark.size = (uint8_t)bytes.size;
    slice_copy(e->bookmark.bytes, bytes);
}

struct effects_batch effects_pending(struct effects *e) {
    if (e->unit_open) return (struct effects_batch){0};
    struct effects_batch batch = {e->lsn - e->unit_count + 1, e->unit_count, {0}};
    if (e->unit_count == 0) return batch;
    /* The rest goes beyond the buffer's size, since a full disk may leave the batch to grow. */
    uint8_t *to = buffer_reserve(&e->bytes, effects_pending_bytes(e) - e->bytes.size);
    struct slice bookmark = effects_bookmark(e);
    if (UNLIKELY(bookmark.size)) to = store_sized(store_varint(to, OP_BOOKMARK << 1), bookmark);
    to = roster_writer_store_credits(&e->roster, batch.first_lsn, to);
    batch.payload = slice_make(e->bytes.data, (size_t)(to - e->bytes.data));
    return batch;
}

void effects_restart(struct effects *e) {
    assert(!e->unit_open);
    roster_writer_end_payload(&e->roster, e->bytes.size);
    buffer_reset(&e->bytes, KEPT_BYTES);
    e->unit_count = 0;
}

void effects_end_roster(struct effects *e) {
    e->roster.is_open = false;
}

void effects_set_lsn(struct effects *e, uint64_t lsn) {
    e->lsn = e->visible_lsn = lsn;
    effects_end_roster(e);
}

/* One of version 1 starts with a database instead. */
static bool has_credits(struct slice payload) {
    return payload.size > 0 && payload.data[0] == OP_CLOCK << 1;
}

struct slice payload_credits(struct slice payload) {
    struct slice credits;
    return has_credits(payload) && credits_split(&payload, &credits) ? credits : (struct slice){0};
}

void record_reader_start(struct record_reader *r, struct slice payload, uint64_t first_lsn) {
    struct slice credits;
    bool is_sound = !has_credits(payload) || credits_split(&payload, &credits);
    r->cursor = cursor_over(payload);
    if (!is_sound) cursor_fail(&r->cursor);
    r->last = (struct record){.lsn = first_lsn - 1, .ends_unit = true};
    r->bookmark = (struct slice){0};
}

/* Reads past any change of database or time, and returns the head of the record after it. */
static uint64_t read_head(struct cursor *c, struct record *record) {
    for (;;) {
        uint64_t head = cursor_varint(c);
        if (LIKELY(head != OP_DATABASE << 1 && head != OP_CLOCK << 1)) return head;
        uint64_t value = cursor_varint(c);
        if (value > (head == OP_CLOCK << 1 ? RECORD_TIME_MAX_MS : UINT32_MAX)) cursor_fail(c);
        if (head == OP_CLOCK << 1)
            record->time_ms = (int64_t)value;
        else
            record->db = (uint32_t)value;
    }
}

/* It is the last item. `c` stands after its size. */
static void read_bookmark(struct record_reader *r, struct cursor c, uint64_t size) {
    r->bookmark = cursor_take(&c, size);
    if (c.left || !r->last.ends_unit) cursor_fail(&c);
    r->cursor = c;
}

const struct record *record_reader_next(struct record_reader *r) {
    struct record *record = &r->last;
    struct cursor c = r->cursor; /* A copy, which can live in registers. */
    if (c.left == 0) {
        if (!record->ends_unit) cursor_fail(&r->cursor);
        return NULL;
    }
    uint64_t head = read_head(&c, record), count = cursor_varint(&c);
    if (head >> 1 <= OP_CLOCK || head >> 1 >= OPCODE_LIMIT || count > c.left) {
        cursor_fail(&r->cursor);
        return NULL;
    }
    if (UNLIKELY(head == OP_BOOKMARK << 1)) {
        read_bookmark(r, c, count);
        return NULL;
    }
    r->arguments.size = 0;
    struct slice *argv = buffer_extend(&r->arguments, (count + 1) * sizeof *argv);
    argv[0] = SLICE("");
    for (size_t i = 1; i <= count; i++) argv[i] = cursor_sized(&c);

    record->lsn += record->ends_unit;
    record->ends_unit = head & ENDS_UNIT;
    record->opcode = (enum opcode)(head >> 1);
    record->argc = count + 1;
    record->argv = argv;
    record->size = r->cursor.left - c.left;
    r->cursor = c;
    return c.failed ? NULL : record;
}

void record_reader_free(struct record_reader *r) {
    buffer_free(&r->arguments);
}
