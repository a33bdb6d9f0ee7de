#include "engine/rdb/libraries.h"

#include "engine/rdb/rdb.h"
#include "engine/rdb/wire.h"

enum { OP_EARLY_FUNCTION = 246 }; /* of the release candidates of Redis 7.0 */

void rdb_put_library(struct buffer *out, struct slice code) {
    buffer_append_u8(out, RDB_OP_LIBRARY);
    wire_put_string(out, code);
}

static const char *read_library(struct wire *w, struct buffer *room, struct buffer *codes) {
    uint8_t opcode = cursor_u8(&w->in);
    if (opcode == OP_EARLY_FUNCTION) return "Pre-GA function format not supported";
    if (opcode != RDB_OP_LIBRARY) return "given type is not a function";
    struct slice code = wire_string(w, room);
    if (!wire_ok(w)) return "Failed loading library payload";
    buffer_append_sized(codes, code);
    return NULL;
}

const char *rdb_read_libraries(struct slice payload, struct buffer *codes) {
    struct slice records;
    enum rdb_dialect dialect;
    if (!rdb_unseal(payload, &records, &dialect))
        return "DUMP payload version or checksum are wrong";
    struct wire w = {.in = cursor_over(records)};
    struct buffer room = {0};
    const char *error = NULL;
    while (w.in.left && !error) error = read_library(&w, &room, codes);
    buffer_free(&room);
    return error;
}
