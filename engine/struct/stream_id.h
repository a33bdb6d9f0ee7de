/* The ID of a stream's entry, written "ms-sequence". */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/integer.h"

struct stream_id {
    uint64_t ms, sequence;
};

#define STREAM_ID_MIN ((struct stream_id){0, 0}) /* which no entry has */
#define STREAM_ID_MAX ((struct stream_id){UINT64_MAX, UINT64_MAX})

static inline bool stream_id_less(struct stream_id a, struct stream_id b) {
    return a.ms != b.ms ? a.ms < b.ms : a.sequence < b.sequence;
}

static inline bool stream_id_equal(struct stream_id a, struct stream_id b) {
    return a.ms == b.ms && a.sequence == b.sequence;
}

static inline bool stream_id_is_zero(struct stream_id id) {
    return stream_id_equal(id, STREAM_ID_MIN);
}

/* These two return false, changing nothing, if there is no such ID. */
static inline bool stream_id_increment(struct stream_id *id) {
    if (stream_id_equal(*id, STREAM_ID_MAX)) return false;
    if (++id->sequence == 0) id->ms++;
    return true;
}

static inline bool stream_id_decrement(struct stream_id *id) {
    if (stream_id_is_zero(*id)) return false;
    if (id->sequence-- == 0) id->ms--;
    return true;
}

/* Room for the text that stream_id_text returns. */
struct stream_id_text {
    uint8_t bytes[2 * INTEGER_TEXT_SIZE + 1];
};

static inline struct slice stream_id_text(struct stream_id_text *room, struct stream_id id) {
    uint8_t *end = store_uint64(room->bytes, id.ms);
    *end++ = '-';
    return slice_make(room->bytes, (size_t)(store_uint64(end, id.sequence) - room->bytes));
}

/* As two varints. */
static inline void buffer_append_stream_id(struct buffer *b, struct stream_id id) {
    buffer_append_varint(b, id.ms);
    buffer_append_varint(b, id.sequence);
}

static inline struct stream_id cursor_stream_id(struct cursor *c) {
    uint64_t ms = cursor_varint(c);
    return (struct stream_id){ms, cursor_varint(c)};
}
