#include "engine/call/databases.h"

#include "engine/call/hooks.h"
#include "engine/keyspace/disposal.h"
#include "engine/keyspace/snapshot.h"

void db_flush(struct engine *engine, uint32_t index) {
    struct db *old = engine->dbs[index];
    if (old->entries.count == 0) return;
    hook_db_changed(engine, index, old);
    engine->changes += old->entries.count;
    engine->flushes++;
    engine->dbs[index] = db_new(engine, index);
    disown_db(engine, old);
    if (old->walk)
        snapshot_adopt_db(old);
    else
        dispose_db(engine, old);
}

void db_swap(struct engine *engine, uint32_t a, uint32_t b) {
    engine->changes++;
    if (a == b) return;
    struct db *pair[] = {engine->dbs[a], engine->dbs[b]};
    for (size_t i = 0; i < 2; i++) {
        hook_db_changed(engine, a, pair[i]);
        hook_db_changed(engine, b, pair[i]);
        pair[i]->index = i == 0 ? b : a;
        engine->dbs[pair[i]->index] = pair[i];
    }
}
