/* Commands that find keys without being told their names. */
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

static enum status cmd_randomkey(struct call *call) {
    struct buffer name = {0};
    struct key key = {0};
    for (struct entry *e;
         !key.entry && (e = table_random(&call->db->entries, &call->engine->random));) {
        key_open_entry(call->db, e, &name, &key);
        key_peek(call, call->db, key.name, &key);
    }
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
    {.name = "randomkey", .run = cmd_randomkey, .arity = 1, .flags = CMD_READ, .syntax = "",
     .summary = "Gives any key."},
    {0},
};
/* clang-format on */
