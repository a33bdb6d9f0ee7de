#include "aof/frame.h"

#include "aof/segment.h"
#include "base/cursor.h"
#include "base/hash.h"

enum { CHECKED_SIZE = AOF_FRAME_HEADER_SIZE - 8 };

struct slice aof_frame_encode(struct aof_frame *frame, uint64_t salt, struct aof_packer *packer,
                              uint8_t header[AOF_FRAME_HEADER_SIZE]) {
    struct slice stored = packer ? aof_pack(packer, frame->payload) : frame->payload;
    frame->stored_size = stored.size;
    frame->expanded_size = stored.size < frame->payload.size ? (uint32_t)frame->payload.size : 0;
    frame->payload_checksum = hash_checksum(salt + frame->offset, stored);
    aof_frame_encode_header(frame, salt, header);
    return stored;
}

void aof_frame_encode_header(const struct aof_frame *frame, uint64_t salt,
                             uint8_t header[AOF_FRAME_HEADER_SIZE]) {
    uint64_t seed = salt + frame->offset;
    slice_copy(header, AOF_FRAME_MARKER);
    store_le(header + 4, frame->lsn_count, 4);
    store_le(header + 8, frame->first_lsn, 8);
    store_le(header + 16, frame->synced_lsn, 8);
    store_le(header + 24, (uint64_t)frame->time_ms, 8);
    store_le(header + 32, frame->stored_size, 8);
    store_le(header + 40, frame->expanded_size, 4);
    store_le(header + 44, frame->payload_checksum, 8);
    store_le(header + CHECKED_SIZE, hash_checksum(seed, slice_make(header, CHECKED_SIZE)), 8);
}

static bool is_possible(const struct aof_frame *frame) {
    return frame->lsn_count > 0 && frame->synced_lsn < frame->first_lsn &&
           frame->first_lsn < AOF_LSN_LIMIT && frame->stored_size < (uint64_t)1 << 48;
}

const char *aof_frame_decode_header(struct slice bytes, uint64_t salt, uint64_t offset,
                                    struct aof_frame *frame) {
    struct cursor c = cursor_over(bytes);
    struct slice marker = cursor_take(&c, AOF_FRAME_MARKER.size);
    *frame = (struct aof_frame){.offset = offset};
    frame->lsn_count = cursor_u32(&c);
    frame->first_lsn = cursor_u64(&c);
    frame->synced_lsn = cursor_u64(&c);
    frame->time_ms = (int64_t)cursor_u64(&c);
    frame->stored_size = cursor_u64(&c);
    frame->expanded_size = cursor_u32(&c);
    frame->payload_checksum = cursor_u64(&c);
    uint64_t checksum = cursor_u64(&c);
    if (c.failed) return "the file ends inside a frame header";
    if (!slice_equal(marker, AOF_FRAME_MARKER)) return "no frame starts here";
    if (checksum != hash_checksum(salt + offset, slice_prefix(bytes, CHECKED_SIZE)))
        return "bad frame header checksum";
    return is_possible(frame) ? NULL : "impossible frame header";
}

const char *aof_frame_decode_payload(struct aof_frame *frame, uint64_t salt, struct slice stored,
                                     struct buffer *scratch) {
    if (stored.size != frame->stored_size) return "the file ends inside a frame";
    if (frame->payload_checksum != hash_checksum(salt + frame->offset, stored))
        return "bad payload checksum";
    frame->payload = stored;
    if (frame->expanded_size == 0) return NULL;
    if (!aof_unpack(stored, frame->expanded_size, scratch))
        return "the payload does not expand to its stated size";
    frame->payload = buffer_slice(scratch);
    return NULL;
}
