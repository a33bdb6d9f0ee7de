#include "aof/stamp.h"

#include "base/cursor.h"
#include "base/hash.h"

enum { CHECKED_SIZE = AOF_STAMP_SIZE - 8 };

void aof_stamp_encode(const struct aof_stamp *stamp, struct slice magic,
                      uint8_t bytes[AOF_STAMP_SIZE]) {
    memcpy(bytes, magic.data, 8);
    store_le(bytes + 8, AOF_FORMAT_VERSION, 4);
    memcpy(bytes + 12, stamp->folder.bytes, sizeof stamp->folder.bytes);
    for (size_t i = 0; i < COUNT_OF(stamp->numbers); i++)
        store_le(bytes + 28 + 8 * i, stamp->numbers[i], 8);
    store_le(bytes + CHECKED_SIZE, hash_checksum(0, slice_make(bytes, CHECKED_SIZE)), 8);
}

enum status aof_stamp_decode(struct slice bytes, struct slice magic, struct aof_stamp *stamp,
                             struct error *err) {
    *stamp = (struct aof_stamp){0};
    struct cursor c = cursor_over(bytes);
    struct slice found_magic = cursor_take(&c, magic.size);
    uint32_t version = cursor_u32(&c);
    slice_copy(stamp->folder.bytes, cursor_take(&c, sizeof stamp->folder.bytes));
    for (size_t i = 0; i < COUNT_OF(stamp->numbers); i++) stamp->numbers[i] = cursor_u64(&c);
    uint64_t checksum = cursor_u64(&c);

    if (c.failed) return error_set(err, STATUS_DAMAGED, "the file ends inside its header");
    if (!slice_equal(found_magic, magic))
        return error_set(err, STATUS_DAMAGED, "it does not start with \"%.*s\"", SLICE_ARGS(magic));
    if (checksum != hash_checksum(0, slice_prefix(bytes, CHECKED_SIZE)))
        return error_set(err, STATUS_DAMAGED, "bad header checksum");
    if (version < AOF_OLDEST_VERSION || version > AOF_FORMAT_VERSION)
        return error_set(err, STATUS_INVALID,
                         "format version %u, but this program reads only %d to %d", version,
                         AOF_OLDEST_VERSION, AOF_FORMAT_VERSION);
    return STATUS_OK;
}
