/* Commands that find keys without being told their names. */
#include "engine/client/client.h"
#include "engine/commands/generic.h"
#include "engine/commands/scan.h"
#include "engine/keyspace/db.h"

/* What has expired is left for the sweep, since the table must not change under a scan. */
static void offer_key(void *context, void *item, uint64_t hash) {
    (void)hash;
    struct scan *scan = context;
    const struct entry *e = item;
    if (entry_deadline_ms(e) < scan->call->engine->now_ms) return;
    if (scan->has_type && !slice_is(scan->type_name, value_types[e->type]->name)) return;
    scan_offer(scan, entry_key(e));
}

static uint64_t scan_keys(struct scan *scan, const struct value *none) {
    (void)none;
    return table_scan(&scan->call->db->entries, scan->cursor, scan->count, offer_key, scan);
}

static enum status cmd_scan(struct call *call) {
    return scan_keyspace(call, scan_keys);
}

static enum status cmd_keys(struct call *call) {
    if (!arg_pattern(call, call->argv[1])) return STATUS_INVALID;
    struct scan scan = {.call = call, .pattern = call->argv[1], .has_pattern = true};
    size_t mark = reply_mark(call->reply);
    struct table_iterator it = {0};
    for (struct entry *e; (e = table_next(&call->db->entries, &it));) offer_key(&scan, e, 0);
    return reply_header_at(call->reply, mark, REPLY_ARRAY, scan.replies);
}

/* When nearly all keys are due, picking at random would go on for long. RANDOMKEY then searches in
 * order of position, which removes nothing and so is many times quicker. */
enum { RANDOM_TRIES = 64, SEARCH_STEP_KEYS = 256, SEARCH_SLICE_STEPS = 32 };

struct search {
    int64_t now_ms;
    struct entry *found;
};

static void consider_key(void *context, void *item, uint64_t hash) {
    (void)hash;
    struct search *search = context;
    if (!search->found && entry_deadline_ms(item) >= search->now_ms) search->found = item;
}

/* Goes on round the table, and stops before the step in which it finds a key. */
static struct entry *search_on(const struct engine *engine, const struct db *db,
                               struct work_progress *p, size_t steps) {
    struct search search = {.now_ms = engine->now_ms};
    for (; steps > 0 && p->searched < TABLE_END; steps--) {
        uint64_t end =
            table_scan(&db->entries, p->position, SEARCH_STEP_KEYS, consider_key, &search);
        if (search.found) break;
        p->searched += end - p->position;
        p->position = end % TABLE_END;
    }
    return search.found;
}

static bool search_ahead(struct client *client, struct db *db, const struct slice *argv,
                         size_t argc) {
    (void)argv, (void)argc;
    struct engine *engine = client->engine;
    struct work_progress *p = &client->progress;
    if (p->empty_db == db && p->empty_at == engine->changes) return true;
    if (db->entries.earliest_ms >= engine->now_ms) {
        p->searched = 0;
        return true;
    }
    if (p->searched == 0) p->position = random_below(&engine->random, TABLE_END);
    bool found = search_on(engine, db, p, SEARCH_SLICE_STEPS) != NULL;
    if (!found && p->searched < TABLE_END) return false;
    p->searched = 0;
    p->empty_db = found ? NULL : db;
    p->empty_at = engine->changes;
    return true;
}

static struct entry *pick_key(struct call *call, unsigned tries) {
    if (tries < RANDOM_TRIES) return table_random(&call->db->entries, &call->engine->random);
    call->client->progress.searched = 0;
    return search_on(call->engine, call->db, &call->client->progress, SIZE_MAX);
}

static enum status cmd_randomkey(struct call *call) {
    struct work_progress *p = &call->client->progress;
    bool has_none = p->empty_db == call->db && p->empty_at == call->engine->changes;
    p->empty_db = NULL;
    if (has_none) return reply_null(call->reply);
    struct buffer name = {0};
    struct key key = {0};
    unsigned tries = 0;
    for (struct entry *e; !key.entry && (e = pick_key(call, tries)); tries++) {
        key_open_entry(call->db, e, &name, &key);
        key_peek(call, call->db, key.name, &key);
    }
    p->searched = 0;
    enum status st = key.entry ? reply_bulk(call->reply, key.name) : reply_null(call->reply);
    buffer_free(&name);
    return st;
}

/* clang-format off */
const struct command key_listing_commands[] = {
    {.name = "scan", .run = cmd_scan, .arity = -2, .flags = CMD_READ,
     .syntax = "cursor [MATCH pattern] [COUNT count] [TYPE type]",
     .summary = "Lists keys a few at a time. One that is there throughout comes exactly once."},
    {.name = "keys", .run = cmd_keys, .arity = 2, .flags = CMD_READ,
     .categories = CATEGORY_KEYSPACE | CATEGORY_DANGEROUS, .syntax = "pattern",
     .summary = "Lists all keys that match a pattern.",
     .difference = "A pattern, here or anywhere, may have at most 4096 bytes."},
    {.name = "randomkey", .run = cmd_randomkey, .arity = 1, .flags = CMD_READ | CMD_NAMED_PARTS,
     .work_ahead = search_ahead, .syntax = "", .summary = "Gives any key."},
    {0},
};
/* clang-format on */
