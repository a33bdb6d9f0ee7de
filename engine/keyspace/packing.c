#include "engine/keyspace/packing.h"

#include "engine/keyspace/disposal.h"
#include "engine/keyspace/heat.h"
#include "engine/keyspace/snapshot.h"

/* Looking at a range or a key takes about as long as packing this many bytes. */
enum { LOOK_BYTES = 16 };

struct pass {
    struct engine *engine;
    void (*handle)(struct pass *pass, struct key *key);
    struct db *db;
    size_t worked_bytes;
    size_t saved_bytes; /* when packing */
    size_t room;        /* when unpacking */
};

/* A snapshot cannot tell the two forms apart, unless it is part of the way through the old one. */
static void change_form(struct engine *engine, struct key *key, struct value value) {
    bool is_kept = key->db->walk && !string_is_one_chunk(&key->value) &&
                   snapshot_before_drop(engine->snapshot, key);
    if (!is_kept) dispose_value(engine, key->value);
    entry_store_value(key->entry, value);
    key->value = value;
}

void packing_unpack_key(struct engine *engine, struct key *key) {
    change_form(engine, key, string_unpack(&key->value));
    range_set_add(&engine->heat->to_pack, key->hash);
    engine->stats.unpacked_strings++;
}

static void pack_if_cold(struct pass *pass, struct key *key) {
    struct engine *engine = pass->engine;
    if (entry_notes(key->entry)->is_incompressible || !string_may_pack(&key->value)) return;
    size_t own_bytes = string_own_memory(&key->value, false);
    if (heat_keeps_plain(engine->heat, key->entry) || own_bytes == 0) {
        range_set_add(&engine->heat->postponed, key->hash);
        return;
    }
    pass->worked_bytes += string_size(&key->value);
    struct value packed;
    if (!string_pack(&key->value, own_bytes, &packed)) {
        entry_notes(key->entry)->is_incompressible = true;
        engine->stats.incompressible_strings++;
        return;
    }
    pass->saved_bytes += own_bytes - string_type.memory(&packed);
    change_form(engine, key, packed);
    engine->stats.packed_strings++;
}

/* One that does not fit is noted again at its next use. */
static void unpack_if_hot(struct pass *pass, struct key *key) {
    if (!heat_calls_for_unpacking(pass->engine->heat, key->entry)) return;
    size_t size = string_size(&key->value), needed = mem_good_size(size);
    if (needed > pass->room) return;
    pass->room -= needed;
    pass->worked_bytes += size;
    packing_unpack_key(pass->engine, key);
}

static void visit(void *context, void *item, uint64_t hash) {
    struct pass *pass = context;
    pass->worked_bytes += LOOK_BYTES;
    if (!entry_has_notes(item)) return;
    pass->handle(pass, &(struct key){pass->db, entry_key(item), hash, item, entry_value(item)});
}

static void visit_next_range(struct pass *pass, struct range_set *ranges) {
    uint64_t from, to;
    range_set_take(ranges, &from, &to);
    pass->worked_bytes += LOOK_BYTES + (size_t)pass->engine->settings.databases;
    for (int64_t i = 0; i < pass->engine->settings.databases; i++) {
        pass->db = pass->engine->dbs[i];
        if (pass->db->entries.count) table_scan_range(&pass->db->entries, from, to, visit, pass);
    }
}

size_t packing_pack_cold(struct engine *engine, size_t wanted, size_t budget) {
    struct pass pass = {.engine = engine, .handle = pack_if_cold};
    struct range_set *ranges = &engine->heat->to_pack;
    while (ranges->count && pass.saved_bytes < wanted && pass.worked_bytes < budget)
        visit_next_range(&pass, ranges);
    return pass.saved_bytes;
}

void packing_unpack_hot(struct engine *engine, size_t room, size_t budget) {
    struct pass pass = {.engine = engine, .handle = unpack_if_hot, .room = room};
    struct range_set *ranges = &engine->heat->to_unpack;
    while (ranges->count && pass.room > STRING_INLINE_MAX && pass.worked_bytes < budget)
        visit_next_range(&pass, ranges);
}
