#include "engine/keyspace/loader.h"

#include "engine/base/data.h"
#include "engine/keyspace/access.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/disposal.h"

enum { PART_DEPTH_MAX = 6 };
#define PART_SIZE_MIN MIB

/* What one loader has made for one database, kept apart from other threads' until the end. */
struct share {
    struct link link;
    struct db *db;
    struct db tally;         /* only its pool and its count of deadlines */
    struct buffer leftovers; /* of struct entry *, for which their part had no room */
};

struct loader {
    struct engine *engine;
    struct chunk_source source;
    struct link shares;
    uint32_t access;
    uint64_t key_count;
    int64_t account; /* of the data that it has made */
};

uint32_t loader_reserve(struct engine *engine, uint32_t db, uint64_t key_count,
                        uint64_t size_bytes) {
    unsigned depth = 0;
    while (depth < PART_DEPTH_MAX && size_bytes >> depth >= 2 * PART_SIZE_MIN) depth++;
    int64_t *previous = data_charge_to(disposal_account(engine->disposal));
    table_reserve(&engine->dbs[db]->entries, key_count, depth);
    data_charge_to(previous);
    return 1U << depth;
}

struct loader *loader_new(struct engine *engine, struct chunk_source source) {
    struct loader *l = mem_alloc(sizeof *l);
    *l = (struct loader){.engine = engine, .source = source, .access = access_initial(engine)};
    link_init(&l->shares);
    return l;
}

static struct share *share_for(struct loader *l, struct db *db) {
    struct share *last = (struct share *)l->shares.previous;
    if (!link_alone(&l->shares) && last->db == db) return last;
    struct share *share = mem_zalloc(sizeof *share);
    share->db = db;
    db_init_pool(l->engine, &share->tally.pool);
    link_before(&l->shares, &share->link);
    return share;
}

static enum status add_record(struct loader *l, struct share *share,
                              const struct block_record *record, uint64_t hash, struct error *err) {
    struct table *entries = &share->db->entries;
    if (table_find(entries, record->key, hash, NULL))
        return error_set(err, STATUS_DAMAGED, "a key is there twice");
    struct value value;
    enum status st = block_load_value(record, &l->source, &l->engine->env, &value, err);
    if (st != STATUS_OK) return st;

    struct value kept = entry_form(value);
    struct entry *e = entry_new(&share->tally.pool, record->key, kept, record->deadline_ms);
    if (kept.inline_size != value.inline_size) value_free(&value);
    entry_set_access(e, l->access);
    db_count_deadline(&share->tally, NO_DEADLINE, record->deadline_ms);
    if (!table_load(entries, e, hash)) *ARRAY_PUSH(&share->leftovers, struct entry *) = e;
    l->key_count++;
    return STATUS_OK;
}

static enum status add_block(struct loader *l, uint32_t db, uint64_t from, uint64_t to,
                             struct slice block, struct error *err) {
    struct share *share = share_for(l, l->engine->dbs[db]);
    struct cursor in = cursor_over(block);
    struct block_record record;
    while (block_next(&in, &record)) {
        uint64_t hash = table_hash(&share->db->entries, record.key);
        if (table_position(hash) - from >= to - from) continue;
        enum status st = add_record(l, share, &record, hash, err);
        if (st != STATUS_OK) return st;
    }
    return in.failed ? error_set(err, STATUS_DAMAGED, "a record is malformed") : STATUS_OK;
}

enum status loader_add_block(struct loader *l, uint32_t db, uint64_t from, uint64_t to,
                             struct slice block, struct error *err) {
    int64_t *previous = data_charge_to(&l->account);
    enum status st = add_block(l, db, from, to, block, err);
    data_charge_to(previous);
    return st;
}

/* Returns false for a key that is there twice, which then leaves the count short. */
static bool insert_leftover(struct db *db, struct entry *e) {
    uint64_t hash = table_hash(&db->entries, entry_key(e));
    if (!table_find(&db->entries, entry_key(e), hash, NULL)) {
        table_insert(&db->entries, e, hash);
        return true;
    }
    struct value value = entry_value(e);
    value_free(&value);
    db_count_deadline(db, entry_deadline_ms(e), NO_DEADLINE);
    entry_free(&db->pool, e);
    return false;
}

uint64_t loader_finish(struct loader *l) {
    uint64_t key_count = l->key_count;
    int64_t *previous = data_charge_to(disposal_account(l->engine->disposal));
    data_charge(l->account);
    while (!link_alone(&l->shares)) {
        struct share *share = (struct share *)l->shares.next;
        struct db *db = share->db;
        table_finish_loading(&db->entries);
        pool_absorb(&db->pool, &share->tally.pool);
        db->deadline_count += share->tally.deadline_count;
        db->deadline_sum_ms += share->tally.deadline_sum_ms;
        for (size_t i = 0; i < ARRAY_COUNT(&share->leftovers, struct entry *); i++)
            key_count -= !insert_leftover(db, ARRAY_ITEMS(&share->leftovers, struct entry *)[i]);
        link_remove(&share->link);
        buffer_free(&share->leftovers);
        mem_free(share);
    }
    data_charge_to(previous);
    mem_free(l);
    return key_count;
}
