/* Takes a batch of requests through memory side by side: the buckets of their keys, then the
 * entries, then the values. One at a time, each of those would be a wait for a cache miss. */
#include <assert.h>

#include "engine/call/key.h"
#include "engine/dispatch/dispatch.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/snapshot.h"

static bool has_key(const struct request *r) {
    const struct command *c = r->command;
    size_t at = c ? command_first_key_at(c) : 0;
    if (!at || r->argc <= at || !command_arity_fits(c, r->argc)) return false;
    return LIKELY(c->keys[0].search == KEY_SEARCH_RANGE) || !slice_is(r->argv[at - 1], "0");
}

static void prefetch_buckets(struct request *r, const struct db *db) {
    struct slice key = r->argv[command_first_key_at(r->command)];
    r->hashed_key = key.data;
    r->key_hash = table_hash(&db->entries, key);
    table_prefetch_bucket(&db->entries, r->key_hash);
    const struct visibility *visibility = &r->client->engine->visibility;
    if (!visibility->is_settled || r->command->flags & CMD_WRITE)
        PREFETCH(visibility_slot(visibility, r->key_hash));
    if (UNLIKELY(db->walk) && r->command->flags & CMD_WRITE) snapshot_prefetch(db, r->key_hash);
}

struct hooked {
    bool (*hook)(struct prefetch *p);
    struct prefetch state;
};

static void run_hooks(struct hooked *hooked, size_t count) {
    while (count > 0) {
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            if (!hooked[i].hook(&hooked[i].state)) continue;
            hooked[i].state.step++;
            if (kept != i) hooked[kept] = hooked[i];
            kept++;
        }
        count = kept;
    }
}

void dispatch_prepare(struct engine *engine, struct request *requests, size_t count,
                      const struct slice *arguments) {
    assert(count <= DISPATCH_BATCH);
    for (struct request *r = requests; r < requests + count; arguments += r++->argc) {
        r->argv = arguments;
        r->hashed_key = NULL;
        if (!r->command) dispatch_resolve(engine, r);
        if (count > 1 && has_key(r)) prefetch_buckets(r, engine->dbs[r->db_index]);
    }
    const struct entry *entries[DISPATCH_BATCH];
    for (size_t i = 0; i < count; i++) {
        const struct request *r = &requests[i];
        entries[i] =
            r->hashed_key ? entry_prefetch(&engine->dbs[r->db_index]->entries, r->key_hash) : NULL;
    }

    struct hooked hooked[DISPATCH_BATCH];
    size_t hooked_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!entries[i]) continue;
        struct value value = entry_value(entries[i]);
        const struct request *r = &requests[i];
        if (value.inline_size > 0) {
            prefetch_lines(value.object, CACHE_LINE, value.inline_size);
            PREFETCH((const uint8_t *)value.object + value.inline_size);
        } else if (value.type == TYPE_STRING && value.encoding == STRING_FLAT &&
                   !(r->command->flags & CMD_WRITE)) {
            /* It is longer than this, and the processor follows on by itself. */
            prefetch_lines(value.object, 0, STRING_INLINE_MAX);
        } else {
            PREFETCH(value.object);
        }
        if (r->command->prefetch && value.type == r->command->prefetch_type)
            hooked[hooked_count++] = (struct hooked){
                r->command->prefetch, {.argv = r->argv, .argc = r->argc, .value = value}};
    }
    run_hooks(hooked, hooked_count);
}

static const struct db *db_of(const struct request *r) {
    return r->client->engine->dbs[r->client->db_index];
}

void dispatch_prefetch_bucket(struct request *request) {
    request->hashed_key = NULL;
    if (has_key(request)) prefetch_buckets(request, db_of(request));
}

/* It takes a third line on a guess: to read the entry's size first would be one more wait. */
void dispatch_prefetch_entry(const struct request *request) {
    if (!request->hashed_key) return;
    const struct entry *entry = entry_prefetch(&db_of(request)->entries, request->key_hash);
    if (entry) PREFETCH((const uint8_t *)entry + 2 * CACHE_LINE);
}
