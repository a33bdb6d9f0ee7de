#include "engine/call/hooks.h"

#include "engine/call/expiry.h"
#include "engine/call/hiding.h"
#include "engine/client/blocking.h"
#include "engine/client/tracking.h"
#include "engine/client/watch.h"
#include "engine/keyspace/access.h"

enum { FEW_PARTS = 128 };

/* Under CLIENT PAUSE nothing is to reach the log, and a read has no need to remove the key. */
static bool only_hides(const struct call *call, const struct key *key) {
    const struct command *command = call->command;
    return engine_clients_are_paused(call->engine) && command && command->flags & CMD_READ &&
           command_key_spec_count(command) && key_deadline_ms(key) < call->engine->now_ms;
}

static NO_INLINE void meet_due_key(struct call *call, struct key *key) {
    if (call->policy & POLICY_NO_EXPIRY) return;
    if (call->engine->role == ROLE_REPLICA || only_hides(call, key)) {
        hiding_apply(call, key);
        return;
    }
    bool needs_all = !call->command || !(call->command->flags & CMD_NAMED_PARTS);
    expiry_remove_due(call->engine, key, needs_all ? SIZE_MAX : FEW_PARTS);
}

void hook_key_read(struct call *call, struct key *key) {
    visibility_see_key(&call->engine->visibility, key->db->index, key->hash);
    if (UNLIKELY(key->entry && entry_due_ms(key->entry) < call->engine->now_ms))
        meet_due_key(call, key);
}

/* An expiry is no news, as the key is just as gone after a crash. But its event shows a deadline.
 */
static void note_visible_change(const struct call *call, const struct key *key) {
    struct visibility *v = &call->engine->visibility;
    const struct key_patterns *relaxed = &call->engine->settings.relaxed_keys;
    visibility_see_key(v, key->db->index, key->hash);
    if (!call->expiring)
        visibility_change_key(v, key->hash,
                              UNLIKELY(relaxed->size) && key_patterns_match(relaxed, key->name));
}

void hook_key_changed(struct call *call, const struct key *key, bool is_quiet) {
    struct engine *engine = call->engine;
    /* Expiry and eviction do not count. */
    engine->changes += (!call->changed || is_quiet) && call->client;
    call->changed = true;
    if (key->entry) access_note_use(engine, key->entry, true);
    if (!(call->policy & POLICY_NO_LOG) || engine->role == ROLE_REPLICA)
        note_visible_change(call, key);
    if (is_quiet) {
        watches_touch_quietly(engine->watches, key->db->index, key->name);
        return;
    }
    watches_touch(engine->watches, key->db->index, key->name);
    blocking_signal(engine->blocking, key->db->index, key->name);
    if (UNLIKELY(engine->tracking)) tracking_key_changed(engine, key->name, call->client);
}

void hook_db_changed(struct engine *engine, uint32_t index, const struct db *db) {
    struct visibility *v = &engine->visibility;
    if (engine->role != ROLE_LOADING) visibility_change(v, &v->db_lsns[index], false);
    watches_touch_keys_of(engine->watches, index, db);
    blocking_signal_db(engine->blocking, index);
}
