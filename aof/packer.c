#include "aof/packer.h"

#include <lz4.h>

enum {
    MIN_SIZE = 512,
    MAX_SIZE = 64 * MIB, /* bounds the packer's memory and a reader's */
    HASTE = 2, /* On JSON this takes a tenth less time than 1, for a twentieth more bytes. */
    REST_FACTOR = 256,
    MAX_REST = 256 * MIB,
};

struct slice aof_pack(struct aof_packer *packer, struct slice bytes) {
    if (bytes.size < MIN_SIZE || bytes.size > MAX_SIZE) return bytes;
    if (packer->resting_bytes > 0) {
        packer->resting_bytes -= MIN(packer->resting_bytes, bytes.size);
        return bytes;
    }
    size_t room = bytes.size / 2;
    buffer_reset(&packer->packed, MAX(2 * room, MIB));
    char *to = (char *)buffer_reserve(&packer->packed, room);
    int size = LZ4_compress_fast((const char *)bytes.data, to, (int)bytes.size, (int)room, HASTE);
    if (size > 0) return slice_make(to, (size_t)size);
    packer->resting_bytes = MIN(bytes.size * REST_FACTOR, MAX_REST);
    return bytes;
}

bool aof_unpack(struct slice packed, uint64_t size, struct buffer *out) {
    out->size = 0;
    if (size <= packed.size || size > MIN(MAX_SIZE, packed.size * LZ4_MOST_EXPANSION)) return false;
    char *to = buffer_extend(out, size);
    return LZ4_decompress_safe((const char *)packed.data, to, (int)packed.size, (int)size) ==
           (int)size;
}
