#include "engine/keyspace/disposal.h"

#include <stdatomic.h>

#include "engine/base/alloc.h"
#include "engine/keyspace/db.h"

/* Up to here, freeing costs less than handing the work to another thread. */
enum { FREE_AT_ONCE_MAX = 256 };

struct disposal {
    atomic_size_t users; /* the engine, and each pending job */
    atomic_uint_least64_t finished;
};

struct garbage {
    struct disposal *disposal;
    struct value value;
    struct db *db;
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

uint64_t disposal_finished_count(const struct disposal *d) {
    return d->finished;
}

static void release(void *job) {
    struct garbage *garbage = job;
    value_free(&garbage->value);
    if (garbage->db) db_free(garbage->db);
    garbage->disposal->finished++;
    disposal_free(garbage->disposal);
    mem_free(garbage);
}

static void hand_over(struct engine *engine, struct value value, struct db *db) {
    struct garbage *garbage = mem_alloc(sizeof *garbage);
    *garbage = (struct garbage){.disposal = engine->disposal, .value = value, .db = db};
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
