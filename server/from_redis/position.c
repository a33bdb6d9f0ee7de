#include "server/from_redis/position.h"

#include <ctype.h>

bool redis_position_set_id(struct redis_position *p, struct slice id) {
    if (id.size != REDIS_ID_SIZE) return false;
    for (size_t i = 0; i < id.size; i++)
        if (!isalnum(id.data[i])) return false;
    memcpy(p->id, id.data, REDIS_ID_SIZE);
    return true;
}

struct redis_position redis_position_of(const struct engine *engine) {
    struct cursor in = cursor_over(effects_bookmark(&engine->effects));
    struct redis_position p = {0};
    bool has_id = redis_position_set_id(&p, cursor_take(&in, REDIS_ID_SIZE));
    p.offset = cursor_varint(&in);
    uint64_t db = cursor_varint(&in);
    p.db = (uint32_t)db;
    return has_id && cursor_finished(&in) && db == p.db ? p : (struct redis_position){0};
}

void redis_position_note(struct engine *engine, const struct redis_position *p) {
    uint8_t bytes[REDIS_ID_SIZE + 2 * VARINT_MAX_SIZE];
    uint8_t *end = slice_copy(bytes, slice_make(p->id, REDIS_ID_SIZE));
    end = store_varint(store_varint(end, p->offset), p->db);
    effects_set_bookmark(&engine->effects, engine_lsn(engine),
                         slice_make(bytes, (size_t)(end - bytes)));
}
