#include "engine/keyspace/loader.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/data.h"
#include "engine/keyspace/access.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/disposal.h"
#include "engine/keyspace/heat.h"
#include "engine/keyspace/packing.h"
#include "engine/struct/paged_string.h"

enum { PART_DEPTH_MAX = 6 };
#define PART_SIZE_MIN MIB

/* What one loader has made for one database, kept apart from other threads' until the end. */
struct share {
    struct link link;
    struct db *db;
    struct db tally;         /* only its pool and its count of deadlines */
    struct buffer leftovers; /* of struct entry *, for which their part had no room */
};

/* What the loaders of one checkpoint have in common. */
struct team {
    size_t loader_count;
    struct paged_twins *twins;

    /* With `maxmemory`: the strings that may be packed, in the order in which they came. */
    pthread_mutex_t lock;
    struct buffer plain; /* of struct entry * */
    size_t taken_count;
    _Atomic int64_t data_bytes; /* the sum of what the loaders have reported */
};

struct loader {
    struct team *team;
    struct engine *engine;
    struct chunk_source source;
    struct link shares;
    uint32_t access;
    uint64_t key_count;
    bool has_many_timed_parts;
    bool has_large_strings;
    int64_t account;       /* of the data that it has made */
    int64_t reported;      /* of that, to the team */
    struct value value;    /* that is being built */
    size_t shared_size;    /* of that, if it is a paged string */
    size_t unpurged_bytes; /* of plain strings that packing has freed */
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

static struct loader *join(struct team *team, struct engine *engine, struct chunk_source source) {
    team->loader_count++;
    struct loader *l = mem_alloc(sizeof *l);
    *l = (struct loader){
        .team = team, .engine = engine, .source = source, .access = access_initial(engine)};
    link_init(&l->shares);
    return l;
}

struct loader *loader_new(struct engine *engine, struct chunk_source source) {
    struct team *team = mem_alloc(sizeof *team);
    *team =
        (struct team){.twins = paged_twins_new(&engine->secret), .lock = PTHREAD_MUTEX_INITIALIZER};
    return join(team, engine, source);
}

struct loader *loader_new_beside(struct loader *first, struct chunk_source source) {
    return join(first->team, first->engine, source);
}

static void leave(struct team *team) {
    if (--team->loader_count > 0) return;
    paged_twins_free(team->twins);
    buffer_free(&team->plain);
    mem_free(team);
}

static void share_pages(struct loader *l, bool complete) {
    if (l->value.type == TYPE_STRING && l->value.encoding == STRING_PAGED)
        paged_string_share(l->value.object, l->team->twins, &l->shared_size, complete);
}

/* Pages are shared between chunks, so that not even one whole copy is held twice. */
static enum status fetch_chunk(void *context, uint64_t value_id, uint32_t number,
                               struct slice *chunk, struct error *err) {
    struct loader *l = context;
    share_pages(l, false);
    return l->source.fetch(l->source.context, value_id, number, chunk, err);
}

static enum status load_value(struct loader *l, const struct block_record *record,
                              struct error *err) {
    struct chunk_source source = {l, fetch_chunk, l->source.size_hint};
    l->shared_size = 0;
    enum status st = block_load_value(record, &source, &l->engine->env, &l->value, err);
    if (st == STATUS_OK) share_pages(l, true);
    return st;
}

/* The oldest plain string, or NULL if there is none or the data is short of the threshold. */
static struct entry *take_plain(struct loader *l) {
    struct team *team = l->team;
    int64_t grown = l->account - l->reported;
    int64_t bytes = atomic_fetch_add(&team->data_bytes, grown) + grown;
    l->reported = l->account;
    bytes += (int64_t)disposal_live_bytes(l->engine->disposal);
    if (bytes <= (int64_t)packing_threshold(l->engine)) return NULL;
    struct entry *e = NULL;
    pthread_mutex_lock(&team->lock);
    if (team->taken_count < ARRAY_COUNT(&team->plain, struct entry *))
        e = ARRAY_ITEMS(&team->plain, struct entry *)[team->taken_count++];
    pthread_mutex_unlock(&team->lock);
    return e;
}

/* A checkpoint has its strings plain, so data that fitted only packed must be packed as it comes.
 * The strings may be another thread's, which has finished with all but their keys. */
static void pack_to_fit(struct loader *l) {
    for (struct entry *e; (e = take_plain(l));) {
        struct value plain = entry_value(e), packed;
        size_t own_bytes = string_own_memory(&plain, true);
        if (own_bytes == 0) continue;
        if (!string_pack(&plain, own_bytes, &packed)) {
            entry_notes(e)->is_incompressible = true;
            continue;
        }
        if (plain.encoding == STRING_PAGED) paged_twins_withdraw(l->team->twins, plain.object);
        entry_store_packed(e, packed);
        value_free(&plain);
        /* Packed strings seldom fit where plain ones were, so those pages must go back at once. */
        l->unpurged_bytes += own_bytes;
        if (l->unpurged_bytes < MAX((size_t)l->engine->settings.maxmemory / 64, 2 * MIB)) continue;
        l->unpurged_bytes = 0;
        mem_purge_for_good();
    }
}

static void offer_for_packing(struct loader *l, struct entry *e) {
    pthread_mutex_lock(&l->team->lock);
    *ARRAY_PUSH(&l->team->plain, struct entry *) = e;
    pthread_mutex_unlock(&l->team->lock);
    pack_to_fit(l); /* One block may stand for many long strings. */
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
    enum status st = load_value(l, record, err);
    if (st != STATUS_OK) return st;

    struct value value = l->value, kept = entry_form(value);
    l->has_many_timed_parts |=
        value_has_timed_parts(&value) && value_count(&value) > EXPIRY_PARTS_AT_ONCE;
    struct entry *e = entry_new(&share->tally.pool, record->key, kept, record->deadline_ms);
    if (kept.inline_size != value.inline_size) value_free(&value);
    entry_set_access(e, l->access);
    db_count_deadline(&share->tally, NO_DEADLINE, record->deadline_ms);
    l->has_large_strings |= entry_has_notes(e);
    if (!table_load(entries, e, hash))
        *ARRAY_PUSH(&share->leftovers, struct entry *) = e;
    else if (entry_has_notes(e) && l->engine->settings.maxmemory && string_may_pack(&value))
        offer_for_packing(l, e);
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
    if (l->engine->settings.maxmemory) pack_to_fit(l);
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
    l->engine->has_many_timed_parts |= l->has_many_timed_parts;
    if (l->has_large_strings) heat_note_loading(l->engine->heat);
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
    leave(l->team);
    data_charge_to(previous);
    mem_free(l);
    return key_count;
}
