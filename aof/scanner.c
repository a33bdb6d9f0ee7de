#include "aof/scanner.h"

/* Small enough that the checksum and the replay find the bytes in the processor's cache. */
enum { WINDOW_SIZE = 256 * KIB };

enum status aof_scanner_open(struct aof_scanner *s, struct fs *fs, const char *name,
                             struct error *err) {
    aof_scanner_close(s);
    enum status st = fs_open(fs, name, FILE_READ, &s->file, err);
    if (st == STATUS_OK) st = aof_segment_read_header(s->file, &s->header, err);
    s->header_is_sound = st == STATUS_OK;
    return st == STATUS_DAMAGED ? STATUS_OK : st;
}

void aof_scanner_close(struct aof_scanner *s) {
    file_close(s->file);
    buffer_free(&s->window);
    buffer_free(&s->expanded);
    *s = (struct aof_scanner){0};
}

void aof_scanner_refresh(struct aof_scanner *s) {
    s->window.size = 0;
}

/* What the window holds from `offset` on. */
static struct slice window_from(const struct aof_scanner *s, uint64_t offset) {
    if (offset < s->window_offset || offset - s->window_offset > s->window.size)
        return (struct slice){0};
    return slice_after(buffer_slice(&s->window), offset - s->window_offset);
}

/* At least `size` bytes from `offset` on; fewer only if the file lacks them. */
static enum status view(struct aof_scanner *s, uint64_t offset, size_t size, struct slice *bytes,
                        struct error *err) {
    *bytes = window_from(s, offset);
    if (LIKELY(bytes->size >= size)) return STATUS_OK;

    uint64_t file_end;
    enum status st = file_size(s->file, &file_end, err);
    if (st != STATUS_OK) return st;
    size_t left = file_end - MIN(offset, file_end);
    /* A size that the file cannot hold must not be allocated. */
    size_t wanted = MIN(left, size <= left ? MAX(size, WINDOW_SIZE) : WINDOW_SIZE);
    if (bytes->size >= wanted) return STATUS_OK;

    buffer_drop_front(&s->window, s->window.size - bytes->size);
    s->window_offset = offset;
    size_t kept = s->window.size, got = 0;
    uint8_t *to = buffer_reserve(&s->window, wanted - kept);
    st = file_read(s->file, offset + kept, to, wanted - kept, &got, err);
    s->window.size += got;
    *bytes = buffer_slice(&s->window);
    return st;
}

enum status aof_scanner_read(struct aof_scanner *s, uint64_t offset, struct aof_frame *frame,
                             const char **cause, struct error *err) {
    struct slice bytes;
    enum status st = view(s, offset, AOF_FRAME_HEADER_SIZE, &bytes, err);
    if (st != STATUS_OK) return st;
    *cause = aof_frame_decode_header(bytes, s->header.salt, offset, frame);
    if (*cause) return STATUS_OK;

    st = view(s, offset + AOF_FRAME_HEADER_SIZE, frame->stored_size, &bytes, err);
    if (st != STATUS_OK) return st;
    struct slice stored = slice_prefix(bytes, frame->stored_size);
    *cause = aof_frame_decode_payload(frame, s->header.salt, stored, &s->expanded);
    return STATUS_OK;
}

enum status aof_scanner_search(struct aof_scanner *s, uint64_t offset, struct aof_frame *frame,
                               struct error *err) {
    for (;;) {
        struct slice bytes;
        enum status st = view(s, offset, AOF_FRAME_HEADER_SIZE, &bytes, err);
        if (st != STATUS_OK) return st;
        if (bytes.size < AOF_FRAME_HEADER_SIZE) return STATUS_NOT_FOUND;
        if (!aof_frame_decode_header(bytes, s->header.salt, offset, frame)) return STATUS_OK;
        const uint8_t *next = memchr(bytes.data + 1, AOF_FRAME_MARKER.data[0], bytes.size - 1);
        offset += next ? (size_t)(next - bytes.data) : bytes.size;
    }
}

static size_t size_without_final_zeros(struct slice bytes) {
    size_t size = bytes.size;
    while (size >= 8 && load_le(bytes.data + size - 8, 8) == 0) size -= 8;
    while (size > 0 && bytes.data[size - 1] == 0) size--;
    return size;
}

enum status aof_scanner_data_end(struct aof_scanner *s, uint64_t offset, uint64_t *end,
                                 struct error *err) {
    *end = offset;
    for (;;) {
        struct slice bytes;
        enum status st = view(s, offset, 1, &bytes, err);
        if (st != STATUS_OK || bytes.size == 0) return st;
        size_t size = size_without_final_zeros(bytes);
        if (size) *end = offset + size;
        offset += bytes.size;
    }
}
