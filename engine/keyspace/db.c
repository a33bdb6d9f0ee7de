#include "engine/keyspace/db.h"

#include "base/alloc.h"
#include "engine/client/blocking.h"
#include "engine/client/watch.h"
#include "engine/keyspace/disposal.h"
#include "engine/keyspace/snapshot.h"

/* What all the databases together may leave unused in slabs, however few keys they have. */
#define SPARE_BYTES (4 * MIB)

void db_init_pool(const struct engine *engine, struct pool *pool) {
    pool_init_for_keys(pool, SPARE_BYTES / (size_t)engine->settings.databases);
}

struct db *db_new(const struct engine *engine, uint32_t index) {
    struct db *db = mem_zalloc(sizeof *db);
    table_init_for_data(&db->entries, &entry_table_type, &engine->secret);
    db_init_pool(engine, &db->pool);
    db->index = index;
    return db;
}

static void free_value_of(void *entry) {
    struct value v = entry_value(entry);
    value_free(&v);
}

void db_free(struct db *db) {
    table_clear(&db->entries, free_value_of);
    pool_clear(&db->pool);
    mem_free(db);
}

/* For when all keys of `db` leave or enter database `index`. */
static void announce_all_keys(struct engine *engine, uint32_t index, const struct db *db) {
    watches_touch_keys_of(engine->watches, index, db);
    blocking_signal_db(engine->blocking, index);
}

void db_flush(struct engine *engine, uint32_t index) {
    struct db *old = engine->dbs[index];
    if (old->entries.count == 0) return;
    announce_all_keys(engine, index, old);
    engine->changes += old->entries.count;
    engine->dbs[index] = db_new(engine, index);
    disown_db(engine, old);
    if (old->walk)
        snapshot_adopt_db(old);
    else
        dispose_db(engine, old);
}

void db_swap(struct engine *engine, uint32_t a, uint32_t b) {
    if (a == b) return;
    struct db *pair[] = {engine->dbs[a], engine->dbs[b]};
    for (size_t i = 0; i < 2; i++) {
        announce_all_keys(engine, a, pair[i]);
        announce_all_keys(engine, b, pair[i]);
        pair[i]->index = i == 0 ? b : a;
        engine->dbs[pair[i]->index] = pair[i];
    }
    engine->changes++;
}

int64_t db_average_ttl_ms(const struct db *db, int64_t now_ms) {
    if (db->deadline_count == 0) return 0;
    int64_t average_ms = (int64_t)(db->deadline_sum_ms / db->deadline_count);
    return average_ms > now_ms ? average_ms - now_ms : 0;
}

static void repoint(void *context, void *from, void *to) {
    (void)from;
    struct table *entries = context;
    struct slice key = entry_key(to);
    struct table_slot slot;
    table_find(entries, key, table_hash(entries, key), &slot);
    table_replace(slot, to);
}

bool db_compact(struct db *db) {
    return pool_compact(&db->pool, repoint, &db->entries);
}
