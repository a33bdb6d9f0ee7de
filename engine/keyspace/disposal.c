#include "engine/keyspace/disposal.h"

#include <stdatomic.h>

#include "base/data.h"
#include "engine/keyspace/db.h"

enum {
    FREE_AT_ONCE_MAX = 256, /* Up to here, freeing costs less than handing the work over. */
    ADDED_UP_KEYS_MAX = 64,
};

struct disposal {
    atomic_size_t users; /* the engine, and each pending job */
    int64_t account;     /* less the estimates for all that was disowned */
    /* Each is the estimates less what was really freed. */
    _Atomic int64_t value_error, db_error;
    atomic_size_t leaving_dbs, pending_values;
};

struct garbage {
    struct disposal *disposal;
    struct value value;
    struct db *db;
    size_t estimated_bytes;
};

struct disposal *disposal_new(void) {
    struct disposal *d = mem_zalloc(sizeof *d);
    d->users = 1;
    data_charge_to(&d->account);
    return d;
}

void disposal_free(struct disposal *d) {
    if (data_account == &d->account) data_charge_to(NULL);
    if (--d->users == 0) mem_free(d);
}

int64_t *disposal_account(struct disposal *d) {
    return &d->account;
}

/* The estimate for one flushed database may include the values of another. So the corrections apply
 * only once no database is still being freed. */
size_t disposal_live_bytes(const struct disposal *d) {
    int64_t bytes = d->account + d->value_error;
    if (d->leaving_dbs == 0) bytes += d->db_error;
    return (size_t)MAX(bytes, 0);
}

bool disposal_is_pending(const struct disposal *d) {
    return d->users > 1;
}

size_t disposal_pending_values(const struct disposal *d) {
    return d->pending_values;
}

static size_t value_count_of(const struct garbage *garbage) {
    return garbage->db ? garbage->db->entries.count : 1;
}

static void destroy(struct garbage *garbage) {
    struct disposal *d = garbage->disposal;
    int64_t error = (int64_t)garbage->estimated_bytes;
    int64_t *previous = data_charge_to(&error);
    value_free(&garbage->value);
    if (garbage->db) db_free(garbage->db);
    data_charge_to(previous);
    if (garbage->db) {
        d->db_error += error;
        d->leaving_dbs--;
    } else {
        d->value_error += error;
    }
}

static void release(void *job) {
    struct garbage *garbage = job;
    size_t count = value_count_of(garbage);
    destroy(garbage);
    data_flush_thread();
    garbage->disposal->pending_values -= count;
    if (--garbage->disposal->users == 0) mem_free(garbage->disposal);
    mem_free(garbage);
}

static void hand_over(struct engine *engine, struct garbage garbage) {
    engine->disposal->users++;
    engine->disposal->pending_values += value_count_of(&garbage);
    engine->stats.disposed_values += value_count_of(&garbage);
    void *job = memcpy(mem_alloc(sizeof garbage), &garbage, sizeof garbage);
    engine->host.dispose(engine->host.context, release, job);
}

static bool is_for_the_host(const struct engine *engine, const struct value *value) {
    return engine->host.dispose && value_count(value) > FREE_AT_ONCE_MAX;
}

void dispose_value(struct engine *engine, struct value value) {
    if (is_for_the_host(engine, &value))
        dispose_disowned_value(engine, value, disown_value(engine, &value));
    else
        value_free(&value);
}

size_t disown_value(struct engine *engine, const struct value *value) {
    size_t bytes = value_type(value)->memory(value);
    engine->disposal->account -= (int64_t)bytes;
    return bytes;
}

void dispose_disowned_value(struct engine *engine, struct value value, size_t bytes) {
    struct garbage garbage = {engine->disposal, .value = value, .estimated_bytes = bytes};
    if (is_for_the_host(engine, &value))
        hand_over(engine, garbage);
    else
        destroy(&garbage);
}

static size_t add_up(const struct db *db) {
    size_t bytes = db->pool.used_bytes + table_memory(&db->entries);
    struct table_iterator it = {0};
    for (const struct entry *e; (e = table_next(&db->entries, &it));)
        bytes += entry_value_memory(e);
    return bytes;
}

/* Adding up many values would take as long as freeing them. So a big database is estimated as all
 * the data less the other databases' entries. That is too high, which errs on the side of evicting
 * nothing until the true size is known. */
static size_t estimate_db(const struct engine *engine, const struct db *db) {
    if (db->entries.count <= ADDED_UP_KEYS_MAX) return add_up(db);
    size_t all = disposal_live_bytes(engine->disposal), others = 0;
    for (int64_t i = 0; i < engine->settings.databases; i++) {
        const struct db *other = engine->dbs[i];
        others += other->pool.used_bytes + other->entries.count * sizeof(struct entry *);
    }
    return all - MIN(all, others);
}

void disown_db(struct engine *engine, struct db *db) {
    struct disposal *d = engine->disposal;
    if (d->leaving_dbs == 0) d->account += atomic_exchange(&d->db_error, 0);
    db->disowned_bytes = estimate_db(engine, db);
    d->account -= (int64_t)db->disowned_bytes;
    d->leaving_dbs++;
}

void dispose_db(struct engine *engine, struct db *db) {
    struct garbage garbage = {engine->disposal, .db = db, .estimated_bytes = db->disowned_bytes};
    if (engine->host.dispose)
        hand_over(engine, garbage);
    else
        destroy(&garbage);
}
