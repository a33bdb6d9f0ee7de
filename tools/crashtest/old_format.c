#include "tools/crashtest/old_format.h"

#include "aof/frame.h"
#include "aof/head.h"
#include "aof/stamp.h"
#include "base/hash.h"
#include "engine/core/effects.h"

enum { VERSION_AT = 8, CHECKSUM_AT = AOF_STAMP_SIZE - 8, HEAD_SLOT_SPACING = 4096 };

/* False if there is no sound stamp there. */
static bool restamp(struct buffer *file, size_t at, struct slice magic, struct aof_stamp *stamp) {
    struct error ignored;
    if (file->size < at + AOF_STAMP_SIZE) return false;
    uint8_t *bytes = file->data + at;
    if (aof_stamp_decode(slice_make(bytes, AOF_STAMP_SIZE), magic, stamp, &ignored) != STATUS_OK)
        return false;
    store_le(bytes + VERSION_AT, 1, 4);
    store_le(bytes + CHECKSUM_AT, hash_checksum(0, slice_make(bytes, CHECKSUM_AT)), 8);
    return true;
}

static void rewrite_head(struct sim_disk *disk) {
    struct buffer file = {0};
    struct aof_stamp stamp;
    buffer_append(&file, sim_disk_contents(disk, AOF_HEAD_NAME));
    for (size_t slot = 0; slot < 2; slot++)
        restamp(&file, slot * HEAD_SLOT_SPACING, SLICE("cairnhed"), &stamp);
    if (file.size) sim_disk_put(disk, AOF_HEAD_NAME, buffer_slice(&file));
    buffer_free(&file);
}

/* Returns whether the frame was of a later version. */
static bool append_old_frame(struct buffer *file, struct aof_frame frame, uint64_t salt) {
    struct buffer payload = {0};
    struct aof_packer packer = {0};
    struct slice records = frame.payload, credits;
    bool is_newer = payload_credits(records).size > 0 && credits_split(&records, &credits);
    if (is_newer) buffer_append_le(&payload, OP_DATABASE << 1, 2); /* and the number 0 */
    buffer_append(&payload, records);
    frame.payload = buffer_slice(&payload);
    frame.offset = file->size;
    uint8_t *header = buffer_extend(file, AOF_FRAME_HEADER_SIZE);
    buffer_append(file,
                  aof_frame_encode(&frame, salt, frame.expanded_size ? &packer : NULL, header));
    buffer_free(&packer.packed);
    buffer_free(&payload);
    return is_newer;
}

static uint64_t rewrite_segment(struct sim_disk *disk, const char *name) {
    struct slice old = sim_disk_contents(disk, name);
    struct buffer file = {0}, expanded = {0};
    struct aof_stamp stamp;
    uint64_t count = 0;
    buffer_append(&file, slice_prefix(old, AOF_SEGMENT_HEADER_SIZE));
    if (restamp(&file, 0, SLICE("cairnlog"), &stamp)) {
        uint64_t salt = stamp.numbers[1], at = AOF_SEGMENT_HEADER_SIZE;
        for (struct aof_frame frame;
             !aof_frame_decode_header(slice_after(old, at), salt, at, &frame);
             at = aof_frame_end(&frame)) {
            struct slice stored = slice_after(old, at + AOF_FRAME_HEADER_SIZE);
            if (aof_frame_decode_payload(&frame, salt, slice_prefix(stored, frame.stored_size),
                                         &expanded))
                break;
            count += append_old_frame(&file, frame, salt);
        }
        buffer_append(&file, slice_after(old, at));
        sim_disk_put(disk, name, buffer_slice(&file));
    }
    buffer_free(&file);
    buffer_free(&expanded);
    return count;
}

uint64_t old_format_rewrite(struct sim_disk *disk) {
    struct buffer segments = {0};
    struct error ignored;
    uint64_t count = 0;
    if (aof_segment_list(&disk->fs, &segments, &ignored) == STATUS_OK) {
        for (size_t i = 0; i < ARRAY_COUNT(&segments, uint64_t); i++)
            count +=
                rewrite_segment(disk, aof_segment_name(ARRAY_ITEMS(&segments, uint64_t)[i]).text);
        rewrite_head(disk);
    }
    buffer_free(&segments);
    return count;
}
