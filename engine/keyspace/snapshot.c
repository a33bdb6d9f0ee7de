#include "engine/keyspace/snapshot.h"

#include <assert.h>

#include "base/alloc.h"
#include "engine/keyspace/block.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/disposal.h"

enum {
    BLOCK_SIZE = 60 * 1024,
    STEP_SIZE = 22 * 1024, /* The last step takes a block past its size by up to this. */
    FIRST_CHUNK_SIZE = 16 * 1024,
    CHUNK_SIZE = 64 * 1024,
    STEP_KEYS_MIN = 8,
    STEP_KEYS_MAX = 1024,
};

/* What is left to give of a big value. */
struct remainder {
    struct link link;
    uint64_t id;
    uint32_t chunk_number;
    struct value value; /* stale while it has a version and is not owned */
    struct save_cursor at;
    struct version *version; /* in place of those two, once the value has been edited or moved */
    bool owns_value;         /* since its key has let go of it */
    size_t owned_bytes;
};

/* A key as it was at the cut, for one that has changed ahead of the walk. */
struct __attribute__((packed)) saved {
    struct remainder *rest;
    uint64_t size : 63;
    uint64_t absent : 1;
    uint8_t record[]; /* as in a block, but with no value id yet */
};

struct db_walk {
    struct db *db;
    bool owns_db;
    bool has_guests; /* values with a version that were moved here, which a flush must not free */
    struct db_walk *next; /* in the snapshot's `hosts` */
    uint64_t position;    /* All before it has been given, but for the remainders. */
    struct table saved;
    struct pool pool;
};

struct snapshot {
    struct engine *engine;
    struct db_walk **walks; /* by index at the cut; NULL where there is nothing more */
    uint64_t *key_counts;
    uint32_t db;
    size_t step_keys;

    struct snapshot_block block; /* being filled */
    struct link remainders;      /* of the records given so far, in order of id */
    uint64_t last_id;
    int64_t held_bytes;    /* by all remainders, given or saved; their versions' account */
    struct db_walk *hosts; /* walks that are over, but have guests */
    struct buffer chunk, record, merged;
};

static struct block_record saved_record(const struct saved *saved) {
    struct cursor in = cursor_over(slice_make(saved->record, saved->size));
    struct block_record record;
    bool sound = block_next(&in, &record);
    assert(sound);
    return record;
}

static struct slice saved_key(const void *item) {
    return block_trusted_key(((const struct saved *)item)->record);
}

static const struct table_type saved_table_type = {.key = saved_key};

static struct db_walk *walk_new(const struct engine *engine, struct db *db) {
    struct db_walk *walk = db->walk = mem_zalloc(sizeof *walk);
    walk->db = db;
    table_init(&walk->saved, &saved_table_type, &engine->secret);
    pool_init(&walk->pool);
    return walk;
}

struct snapshot *snapshot_begin(struct engine *engine) {
    assert(!engine->snapshot && !engine->effects.unit_open);
    size_t count = (size_t)engine->settings.databases;
    struct snapshot *s = mem_alloc(sizeof *s);
    *s = (struct snapshot){.engine = engine,
                           .walks = mem_zalloc(count * sizeof *s->walks),
                           .key_counts = mem_zalloc(count * sizeof *s->key_counts),
                           .step_keys = STEP_KEYS_MIN};
    link_init(&s->remainders);
    for (size_t i = 0; i < count; i++) {
        struct db *db = engine->dbs[i];
        s->key_counts[i] = db->entries.count;
        if (db->entries.count > 0) s->walks[i] = walk_new(engine, db);
    }
    return engine->snapshot = s;
}

uint64_t snapshot_key_count(const struct snapshot *s, uint32_t db) {
    return s->key_counts[db];
}

size_t snapshot_memory(const struct snapshot *s) {
    if (!s) return 0;
    size_t bytes = (size_t)MAX(s->held_bytes, 0);
    for (int64_t i = s->db; i < s->engine->settings.databases; i++) {
        const struct db_walk *walk = s->walks[i];
        if (!walk) continue;
        bytes += walk->pool.held_bytes + walk->saved.count * TABLE_BYTES_PER_ITEM;
        if (walk->owns_db) bytes += walk->db->disowned_bytes;
    }
    for (const struct db_walk *walk = s->hosts; walk; walk = walk->next)
        if (walk->owns_db) bytes += walk->db->disowned_bytes;
    return bytes;
}

/* Big values. */

static bool is_borrowed(const struct remainder *rest) {
    return !rest->version && !rest->owns_value;
}

static void freeze(struct snapshot *s, struct remainder *rest) {
    int64_t *account = data_charge_to(&s->held_bytes);
    rest->version = value_type(&rest->value)->freeze(&rest->value, &rest->at);
    rest->version->owner = rest;
    data_charge_to(account);
}

static void take_value(struct snapshot *s, struct remainder *rest, struct value value) {
    rest->value = value;
    rest->owns_value = true;
    rest->owned_bytes = disown_value(s->engine, &value);
    s->held_bytes += (int64_t)rest->owned_bytes;
}

static void remainder_free(struct snapshot *s, struct remainder *rest) {
    int64_t *account = data_charge_to(&s->held_bytes);
    if (rest->version) rest->version->type->free(rest->version);
    data_charge_to(account);
    if (rest->owns_value) dispose_disowned_value(s->engine, rest->value, rest->owned_bytes);
    s->held_bytes -= (int64_t)rest->owned_bytes;
    link_remove(&rest->link);
    mem_free(rest);
}

static void give_chunk(struct snapshot *s, struct snapshot_block *block) {
    struct remainder *rest = (struct remainder *)s->remainders.next;
    struct version *version = rest->version;
    block->value_id = rest->id;
    block->chunk_number = rest->chunk_number++;
    block->bytes.size = 0;
    int64_t *account = data_charge_to(&s->held_bytes);
    bool is_last =
        version
            ? version->type->save(version, CHUNK_SIZE, &block->bytes)
            : value_type(&rest->value)->save(&rest->value, &rest->at, CHUNK_SIZE, &block->bytes);
    data_charge_to(account);
    if (is_last) remainder_free(s, rest);
}

/* Records. */

/* Fills in a record, good until the next, and returns what is left of its value, or NULL. */
static struct remainder *describe(struct snapshot *s, const struct entry *e,
                                  struct block_record *record) {
    struct value value = entry_value(e);
    struct save_cursor at = {0};
    s->chunk.size = 0;
    bool whole = value_type(&value)->save(&value, &at, FIRST_CHUNK_SIZE, &s->chunk);
    *record = (struct block_record){.key = entry_key(e),
                                    .deadline_ms = entry_deadline_ms(e),
                                    .type = value.type,
                                    .chunk = buffer_slice(&s->chunk)};
    if (LIKELY(whole)) return NULL;
    struct remainder *rest = mem_alloc(sizeof *rest);
    *rest = (struct remainder){.value = value, .at = at};
    link_init(&rest->link);
    return rest;
}

static void give_record(struct snapshot *s, struct block_record *record, struct remainder *rest) {
    if (rest) {
        record->value_id = rest->id = ++s->last_id;
        link_before(&s->remainders, &rest->link);
    }
    block_append(&s->block.bytes, record);
    s->block.record_count++;
}

static void visit_live(void *context, void *item, uint64_t hash) {
    struct snapshot *s = context;
    const struct table *saved = &s->walks[s->db]->saved;
    if (saved->count && table_find(saved, entry_key(item), hash, NULL)) return;
    struct block_record record;
    struct remainder *rest = describe(s, item, &record);
    give_record(s, &record, rest);
}

struct merged {
    struct saved *saved;
    uint64_t hash;
};

static void visit_saved(void *context, void *item, uint64_t hash) {
    struct snapshot *s = context;
    *ARRAY_PUSH(&s->merged, struct merged) = (struct merged){item, hash};
}

static void merge_saved(struct snapshot *s, struct db_walk *walk) {
    for (size_t i = 0; i < ARRAY_COUNT(&s->merged, struct merged); i++) {
        struct merged m = ARRAY_ITEMS(&s->merged, struct merged)[i];
        struct block_record record = saved_record(m.saved);
        if (!m.saved->absent) give_record(s, &record, m.saved->rest);
        table_take(&walk->saved, record.key, m.hash);
        pool_free(&walk->pool, m.saved, sizeof *m.saved + m.saved->size);
    }
}

/* Passes over about as many keys as give STEP_SIZE bytes, going by the last step. */
static void step(struct snapshot *s, struct db_walk *walk) {
    uint64_t from = walk->position;
    size_t size_before = s->block.bytes.size;
    /* The keys of the cut may be mostly in the side table by now. */
    uint64_t to = MIN(table_range_end(&walk->db->entries, from, s->step_keys),
                      table_range_end(&walk->saved, from, s->step_keys));
    s->merged.size = 0;
    /* This scan comes first because it fetches what visit_live looks up. */
    table_scan_range(&walk->saved, from, to, visit_saved, s);
    table_scan_range(&walk->db->entries, from, to, visit_live, s);
    walk->position = to;
    merge_saved(s, walk);

    size_t fitting = s->step_keys * STEP_SIZE / (s->block.bytes.size - size_before + 1);
    size_t most = MIN(2 * s->step_keys, (size_t)STEP_KEYS_MAX);
    s->step_keys = MAX(MIN(fitting, most), (size_t)STEP_KEYS_MIN);
}

static void give_block(struct snapshot *s, struct snapshot_block *block, uint64_t end) {
    struct buffer spare = block->bytes;
    *block = s->block;
    block->db = s->db;
    block->last_position = (uint32_t)(end - 1);
    s->block = (struct snapshot_block){.first_position = (uint32_t)end, .bytes = spare};
    s->block.bytes.size = 0;
}

static void walk_free(struct snapshot *s, struct db_walk *walk) {
    walk->db->walk = NULL;
    if (walk->owns_db) dispose_db(s->engine, walk->db);
    mem_free(walk);
}

static void add_host(struct snapshot *s, struct db_walk *walk) {
    walk->position = TABLE_END;
    walk->next = s->hosts;
    s->hosts = walk;
}

static void end_walk(struct snapshot *s) {
    struct db_walk *walk = s->walks[s->db++];
    s->block.first_position = 0;
    if (!walk) return;
    struct table_iterator it = {0};
    for (const struct saved *saved; (saved = table_next(&walk->saved, &it));)
        if (saved->rest) remainder_free(s, saved->rest);
    table_clear(&walk->saved, NULL);
    pool_clear(&walk->pool);
    if (walk->has_guests)
        add_host(s, walk);
    else
        walk_free(s, walk);
}

bool snapshot_next(struct snapshot *s, struct snapshot_block *block) {
    while (s->db < s->engine->settings.databases) {
        struct db_walk *walk = s->walks[s->db];
        bool walked = !walk || walk->position == TABLE_END;
        if (!link_alone(&s->remainders)) {
            give_chunk(s, block);
            return true;
        }
        if (s->block.bytes.size >= (walked ? 1 : BLOCK_SIZE)) {
            give_block(s, block, walk->position);
            return true;
        }
        if (walked)
            end_walk(s);
        else
            step(s, walk);
    }
    return false;
}

struct slice snapshot_waiting_records(const struct snapshot *s, uint32_t *db) {
    *db = s->db;
    return buffer_slice(&s->block.bytes);
}

void snapshot_end(struct snapshot *s) {
    if (!s) return;
    while (!link_alone(&s->remainders)) remainder_free(s, (struct remainder *)s->remainders.next);
    while (s->db < s->engine->settings.databases) end_walk(s);
    for (struct db_walk *walk; (walk = s->hosts);) {
        s->hosts = walk->next;
        walk_free(s, walk);
    }
    s->engine->snapshot = NULL;
    buffer_free(&s->block.bytes);
    buffer_free(&s->chunk);
    buffer_free(&s->record);
    buffer_free(&s->merged);
    mem_free(s->key_counts);
    mem_free(s->walks);
    mem_free(s);
}

/* Changes. */

static struct saved *save_key(struct snapshot *s, struct db_walk *walk, const struct key *key) {
    struct block_record record = {.key = key->name, .deadline_ms = NO_DEADLINE};
    struct remainder *rest = key->entry ? describe(s, key->entry, &record) : NULL;
    s->record.size = 0;
    block_append(&s->record, &record);
    struct saved *saved = pool_alloc(&walk->pool, sizeof *saved + s->record.size);
    *saved = (struct saved){.rest = rest, .size = s->record.size, .absent = !key->entry};
    slice_copy(saved->record, buffer_slice(&s->record));
    table_insert(&walk->saved, saved, key->hash);
    return saved;
}

/* Keeps the key's record if the walk still needs it. Returns the remainder that counts on the key's
 * value staying as it is, if there is one. */
static struct remainder *preserve(struct snapshot *s, const struct key *key) {
    struct db_walk *walk = key->db->walk;
    if (table_position(key->hash) >= walk->position) {
        struct saved *saved = table_find(&walk->saved, key->name, key->hash, NULL);
        struct remainder *rest = (saved ? saved : save_key(s, walk, key))->rest;
        return rest && is_borrowed(rest) ? rest : NULL;
    }
    for (struct link *link = s->remainders.next; link != &s->remainders; link = link->next) {
        struct remainder *rest = (struct remainder *)link;
        if (is_borrowed(rest) && rest->value.object == key->value.object) return rest;
    }
    return NULL;
}

void snapshot_prefetch(const struct db *db, uint64_t hash) {
    if (table_position(hash) >= db->walk->position) table_prefetch_bucket(&db->walk->saved, hash);
}

void snapshot_before_retime(struct snapshot *s, const struct key *key) {
    preserve(s, key);
}

void snapshot_before_edit(struct snapshot *s, const struct key *key) {
    struct remainder *rest = preserve(s, key);
    if (rest) freeze(s, rest);
}

void snapshot_before_move(struct snapshot *s, const struct key *key, struct db *to) {
    snapshot_before_edit(s, key); /* Under its new name, only a version can protect it. */
    if (to == key->db || !value_type(&key->value)->version(&key->value)) return;
    if (!to->walk) add_host(s, walk_new(s->engine, to));
    to->walk->has_guests = true;
}

bool snapshot_take_frozen(struct engine *engine, struct value value) {
    const struct version *version = value_type(&value)->version(&value);
    if (version) take_value(engine->snapshot, version->owner, value);
    return version != NULL;
}

bool snapshot_before_drop(struct snapshot *s, const struct key *key) {
    struct remainder *rest = preserve(s, key);
    if (rest) take_value(s, rest, key->value);
    return rest || snapshot_take_frozen(s->engine, key->value);
}

void snapshot_adopt_db(struct db *db) {
    db->walk->owns_db = true;
}
