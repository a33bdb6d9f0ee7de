/* One numbered database: a table of entries and the memory that they live in. Commands change it
 * through call/key.h. */
#pragma once

#include "engine/keyspace/entry.h"

struct engine;

struct db {
    struct table entries;
    struct pool pool;
    uint32_t index;        /* SWAPDB changes it */
    size_t deadline_count; /* keys that have a deadline */
    __int128 deadline_sum_ms;
    struct db_walk *walk;  /* while a snapshot has yet to finish with this database */
    size_t disowned_bytes; /* once it has been flushed: see disposal.h */
};

/* A name that has been looked up. call/key.h has the rules for using one. */
struct key {
    struct db *db;
    struct slice name;
    uint64_t hash;
    struct entry *entry; /* NULL if the key does not exist */
    struct value value;  /* if it does */
};

struct db *db_new(const struct engine *engine, uint32_t index);
/* For the entries of one of the engine's databases. */
void db_init_pool(const struct engine *engine, struct pool *pool);
void db_free(struct db *db); /* On any thread. */

/* Keeps the figures of INFO in step when a key's deadline changes. */
static inline void db_count_deadline(struct db *db, int64_t old_ms, int64_t new_ms) {
    if (old_ms != NO_DEADLINE) db->deadline_count--, db->deadline_sum_ms -= old_ms;
    if (new_ms != NO_DEADLINE) db->deadline_count++, db->deadline_sum_ms += new_ms;
}

int64_t db_average_ttl_ms(const struct db *db, int64_t now_ms);

/* Between commands: moves entries so as to free one slab. Returns false if none can be freed. */
bool db_compact(struct db *db);
