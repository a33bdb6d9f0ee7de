#include "engine/call/hooks.h"

#include "engine/call/expiry.h"
#include "engine/client/blocking.h"
#include "engine/client/watch.h"
#include "engine/keyspace/access.h"

enum { FEW_PARTS = 128 };

void hook_key_read(struct call *call, struct key *key) {
    if (LIKELY(!key->entry || entry_due_ms(key->entry) >= call->engine->now_ms) ||
        call->policy & POLICY_NO_EXPIRY)
        return;
    bool needs_all = !call->command || !(call->command->flags & CMD_NAMED_PARTS);
    expiry_remove_due(call->engine, key, needs_all ? SIZE_MAX : FEW_PARTS);
}

void hook_key_changed(struct call *call, const struct key *key, bool is_quiet) {
    struct engine *engine = call->engine;
    call->changed = true;
    engine->changes++;
    if (key->entry) access_note_use(engine, key->entry, true);
    if (is_quiet) return;
    watches_touch(engine->watches, key->db->index, key->name);
    blocking_signal(engine->blocking, key->db->index, key->name);
}

void hook_db_changed(struct engine *engine, uint32_t index, const struct db *db) {
    watches_touch_keys_of(engine->watches, index, db);
    blocking_signal_db(engine->blocking, index);
}
