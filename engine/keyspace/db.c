#include "engine/keyspace/db.h"

#include "base/alloc.h"
#include "engine/core/state.h"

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
