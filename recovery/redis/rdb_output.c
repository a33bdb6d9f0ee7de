#include "recovery/redis/rdb_output.h"

#include "engine/rdb/crc64.h"

static void write_at(struct rdb_output *o, uint64_t offset, struct slice bytes) {
    if (o->status == STATUS_OK) o->status = file_write(o->file, offset, bytes, &o->error);
}

void rdb_output_flush(struct rdb_output *o) {
    struct slice bytes = buffer_slice(&o->pending);
    o->checksum = crc64_update(o->checksum, bytes);
    write_at(o, o->written_bytes, bytes);
    o->written_bytes += bytes.size;
    buffer_reset(&o->pending, (size_t)4 * RDB_OUTPUT_WRITE_SIZE);
    if (o->status == STATUS_OK) o->status = file_pace(o->file, bytes.size, &o->error);
}

uint64_t rdb_output_leave_gap(struct rdb_output *o, size_t size) {
    uint64_t offset = rdb_output_offset(o);
    memset(buffer_extend(&o->pending, size), 0, size);
    return offset;
}

void rdb_output_fill_gap(struct rdb_output *o, uint64_t offset, struct slice bytes) {
    if (offset >= o->written_bytes) {
        slice_copy(o->pending.data + (offset - o->written_bytes), bytes);
        return;
    }
    write_at(o, offset, bytes);
    uint64_t later_bytes = o->written_bytes - offset - bytes.size;
    o->checksum ^= crc64_update_zeros(crc64_update(0, bytes), later_bytes);
}

struct rdb_mark rdb_output_mark(struct rdb_output *o) {
    return (struct rdb_mark){.offset = rdb_output_offset(o),
                             .checksum = crc64_update(o->checksum, buffer_slice(&o->pending))};
}

void rdb_output_rewind(struct rdb_output *o, struct rdb_mark mark, uint64_t spare_offset) {
    rdb_output_flush(o);
    if (o->status == STATUS_OK)
        o->status = file_copy(o->file, mark.offset, o->file, spare_offset,
                              o->written_bytes - mark.offset, &o->error);
    o->written_bytes = mark.offset;
    o->checksum = mark.checksum;
}
