#include "engine/keyspace/disposal.h"

#include <stdatomic.h>

#include "engine/base/alloc.h"
#include "engine/keyspace/db.h"

/* Up to here, freeing costs less than handing the work to another thread. */
enum { FREE_AT_ONCE_MAX = 256 };

struct disposal {
    atomic_size_t users; /* the engine, and each pending job */
    uint64_t handed_bytes;
    atomic_uint_least64_t freed_bytes;
};

struct garbage {
    struct disposal *disposal;
    struct value value;
    struct db *db;
    size_t bytes;
};

struct disposal *disposal_new(void) {
    struct disposal *d = mem_zalloc(sizeof *d);
    d->users = 1;
    return d;
}

void disposal_free(struct disposal *d) {
    if (--d->users == 0) mem_free(d);
}

bool disposal_is_pending(const struct disposal *d) {
    return d->users > 1;
}

uint64_t disposal_handed_bytes(const struct disposal *d) {
    return d->handed_bytes;
}

uint64_t disposal_freed_bytes(const struct disposal *d) {
    return d->freed_bytes;
}

static void release(void *job) {
    struct garbage *garbage = job;
    value_free(&garbage->value);
    if (garbage->db) db_free(garbage->db);
    garbage->disposal->freed_bytes += garbage->bytes;
    disposal_free(garbage->disposal);
    mem_free(garbage);
}

/* Adding up a database's values would take as long as freeing them, so it is taken for all that is
 * not on its way out yet. */
static size_t most_db_bytes(const struct disposal *d) {
    size_t allocated = mem_stats().allocated, pending = d->handed_bytes - d->freed_bytes;
    return allocated > pending ? allocated - pending : 1;
}

static void hand_over(struct engine *engine, struct value value, struct db *db) {
    struct garbage *garbage = mem_alloc(sizeof *garbage);
    *garbage = (struct garbage){.disposal = engine->disposal, .value = value, .db = db};
    garbage->bytes = db ? most_db_bytes(engine->disposal) : value_type(&value)->memory(&value);
    engine->disposal->handed_bytes += garbage->bytes;
    engine->disposal->users++;
    engine->stats.disposed_values += db ? db->entries.count : 1;
    engine->host.dispose(engine->host.context, release, garbage);
}

void dispose_value(struct engine *engine, struct value value) {
    if (engine->host.dispose && value_count(&value) > FREE_AT_ONCE_MAX)
        hand_over(engine, value, NULL);
    else
        value_free(&value);
}

void dispose_db(struct engine *engine, struct db *db) {
    if (engine->host.dispose)
        hand_over(engine, (struct value){0}, db);
    else
        db_free(db);
}
