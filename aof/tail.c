#include "aof/tail.h"

#include <inttypes.h>

enum { LEAST_READ_SIZE = 4 * KIB, MOST_READ_SIZE = 256 * KIB, KEPT_BYTES = MIB };

static enum status enter_segment(struct aof_tail *t, uint64_t first_lsn, struct error *err) {
    struct aof_segment_header header = {0};
    file_close(t->file);
    enum status st = fs_open(t->fs, aof_segment_name(first_lsn).text, FILE_READ, &t->file, err);
    if (st == STATUS_OK) st = aof_segment_read_header(t->file, &header, err);
    t->salt = header.salt;
    t->offset = t->frame_end = AOF_SEGMENT_HEADER_SIZE;
    t->next_lsn = first_lsn;
    t->is_unread = true;
    return st;
}

enum status aof_tail_open(struct aof_tail *t, struct fs *fs, uint64_t from_lsn, struct error *err) {
    aof_tail_close(t);
    *t = (struct aof_tail){.fs = fs, .wanted_lsn = from_lsn, .read_size = LEAST_READ_SIZE};
    struct buffer segments = {0};
    enum status st = aof_segment_list(fs, &segments, err);
    uint64_t first_lsn = from_lsn;
    for (size_t i = 0; i < ARRAY_COUNT(&segments, uint64_t); i++)
        if (ARRAY_ITEMS(&segments, uint64_t)[i] <= from_lsn)
            first_lsn = ARRAY_ITEMS(&segments, uint64_t)[i];
    buffer_free(&segments);
    return st == STATUS_OK ? enter_segment(t, first_lsn, err) : st;
}

/* Steps over the frames whose headers lie in `bytes`, which were read at `offset`. */
static void walk(struct aof_tail *t, struct slice bytes, uint64_t through_lsn) {
    bool is_skipping = t->next_lsn < t->wanted_lsn;
    uint64_t end_lsn = is_skipping ? t->wanted_lsn - 1 : through_lsn;
    struct aof_frame frame;
    while (t->next_lsn <= end_lsn && t->frame_end - t->offset < bytes.size &&
           !aof_frame_decode_header(slice_after(bytes, t->frame_end - t->offset), t->salt,
                                    t->frame_end, &frame) &&
           frame.first_lsn == t->next_lsn) {
        t->frame_end = aof_frame_end(&frame);
        t->next_lsn += frame.lsn_count;
        t->is_unread = false;
    }
}

enum status aof_tail_read(struct aof_tail *t, uint64_t through_lsn, struct buffer *out,
                          struct aof_piece *piece, struct error *err) {
    *piece = (struct aof_piece){.salt = t->salt, .offset = t->offset};
    bool is_skipping = t->next_lsn < t->wanted_lsn;
    uint8_t *to = buffer_reserve(out, t->read_size);
    size_t got = 0;
    enum status st = file_read(t->file, t->offset, to, t->read_size, &got, err);
    if (st != STATUS_OK) return st;
    walk(t, slice_make(to, got), through_lsn);

    size_t size = MIN(t->frame_end - t->offset, got);
    if (size == 0 && t->offset == t->frame_end && !t->is_unread)
        return enter_segment(t, t->next_lsn, err);
    if (size == 0 || (is_skipping && t->next_lsn > t->wanted_lsn))
        return error_set(err, STATUS_DAMAGED, "%s: byte %" PRIu64 ": no frame has LSN %" PRIu64,
                         file_name(t->file), t->offset, MAX(t->next_lsn, t->wanted_lsn));
    t->read_size = MIN(MAX(2 * size, t->read_size - t->read_size / 4), (size_t)MOST_READ_SIZE);
    t->read_size = MAX(t->read_size, (size_t)LEAST_READ_SIZE);
    t->offset = is_skipping ? t->frame_end : t->offset + size;
    if (is_skipping) return STATUS_OK;
    piece->bytes = slice_make(to, size);
    out->size += size;
    return STATUS_OK;
}

void aof_tail_close(struct aof_tail *t) {
    file_close(t->file);
    *t = (struct aof_tail){0};
}

bool aof_assembler_add(struct aof_assembler *a, struct aof_piece piece) {
    size_t left = a->bytes.size - a->used;
    if (left && (piece.salt != a->salt || piece.offset != a->offset + left)) return false;
    if (left == 0) {
        buffer_reset(&a->bytes, KEPT_BYTES);
        buffer_reset(&a->expanded, KEPT_BYTES);
        a->salt = piece.salt;
        a->offset = piece.offset;
    } else if (a->used) {
        buffer_drop_front(&a->bytes, a->used);
    }
    a->used = 0;
    buffer_append(&a->bytes, piece.bytes);
    return true;
}

enum status aof_assembler_peek(struct aof_assembler *a, struct aof_frame *frame,
                               struct error *err) {
    struct slice bytes = slice_after(buffer_slice(&a->bytes), a->used);
    if (bytes.size < AOF_FRAME_HEADER_SIZE) return STATUS_NOT_FOUND;
    const char *cause = aof_frame_decode_header(bytes, a->salt, a->offset, frame);
    bytes = slice_after(bytes, AOF_FRAME_HEADER_SIZE);
    if (!cause && bytes.size < frame->stored_size) return STATUS_NOT_FOUND;
    if (!cause)
        cause = aof_frame_decode_payload(frame, a->salt, slice_prefix(bytes, frame->stored_size),
                                         &a->expanded);
    return cause ? error_set(err, STATUS_DAMAGED, "%s", cause) : STATUS_OK;
}

void aof_assembler_drop(struct aof_assembler *a, const struct aof_frame *frame) {
    a->used += AOF_FRAME_HEADER_SIZE + frame->stored_size;
    a->offset = aof_frame_end(frame);
}

void aof_assembler_free(struct aof_assembler *a) {
    buffer_free(&a->bytes);
    buffer_free(&a->expanded);
    *a = (struct aof_assembler){0};
}
