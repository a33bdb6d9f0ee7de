#include "engine/call/expiry.h"

#include "engine/call/field_expiry.h"

void expiry_remove_due(struct engine *engine, struct key *key, size_t limit) {
    struct call call = {.engine = engine, .db = key->db, .expiring = true};
    if (key_deadline_ms(key) < engine->now_ms) {
        CALL_LOG(&call, OP_DEL, key->name);
        key_delete(&call, key);
        key_changed(&call, key, EVENT_EXPIRED, "expired");
        engine->stats.expired_keys++;
    } else {
        key_begin_edit(&call, key);
        field_expiry_remove_due(&call, key, limit);
        key_store(key);
    }
}
