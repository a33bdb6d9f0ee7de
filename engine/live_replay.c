#include "engine/live_replay.h"

#include "engine/client/unit.h"
#include "engine/dispatch/dispatch.h"

struct replay *replay_new_live(struct engine *engine) {
    enum engine_role role = engine->role;
    struct replay *r = replay_begin(engine, (struct replay_filter){0});
    engine->role = role;
    return r;
}

enum status replay_live(struct replay *r, struct engine *engine, struct slice payload,
                        uint64_t first_lsn, uint32_t unit_count, struct error *err) {
    int64_t now_ms = engine->now_ms;
    enum status st = replay_payload(r, payload, first_lsn, unit_count, err);
    engine->now_ms = now_ms;
    effects_set_lsn(&engine->effects, first_lsn + unit_count - 1);
    engine->effects.unit_visible = engine->visibility.is_strict = true;
    unit_end(engine);
    engine->effects.unit_visible = false;
    if (st == STATUS_OK) dispatch_serve_blocked(engine);
    return st;
}
