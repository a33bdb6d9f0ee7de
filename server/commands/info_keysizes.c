/* INFO keysizes: how many keys of each type have about which size. Redis keeps these counts as it
 * goes. Here they are taken when asked for, so that writes pay nothing for them. */
#include "engine/keyspace/db.h"
#include "engine/types/string_value.h"
#include "server/commands/info_sections.h"

enum { SIZE_BITS = 64 };

static const char *const names[] = {
    [TYPE_STRING] = "strings_sizes", [TYPE_LIST] = "lists_items",  [TYPE_SET] = "sets_items",
    [TYPE_ZSET] = "zsets_items",     [TYPE_HASH] = "hashes_items",
};

/* `counts` goes by the number of bits in the size. Each is named by its least size. */
static void put_distribution(uint32_t db, const char *name, const size_t *counts,
                             struct buffer *out) {
    bool is_empty = true;
    for (unsigned bits = 0; bits < SIZE_BITS; bits++) {
        if (!counts[bits]) continue;
        if (is_empty) buffer_printf(out, "db%u_distrib_%s", db, name);
        unsigned power = bits ? bits - 1 : 0, unit = power / 10;
        buffer_printf(out, "%c%u%.*s=%zu", is_empty ? ':' : ',', bits ? 1U << power % 10 : 0,
                      unit > 0, &" KMGTPE"[unit], counts[bits]);
        is_empty = false;
    }
    if (!is_empty) buffer_append(out, SLICE("\r\n"));
}

void keysizes_section(struct server *s, struct buffer *out) {
    for (uint32_t db = 0; db < s->engine->settings.databases; db++) {
        size_t counts[TYPE_COUNT][SIZE_BITS] = {0};
        struct table_iterator it = {0};
        for (const struct entry *e; (e = table_next(&s->engine->dbs[db]->entries, &it));) {
            struct value v = entry_value(e);
            size_t size = v.type == TYPE_STRING ? string_size(&v) : value_count(&v);
            counts[v.type][size ? SIZE_BITS - __builtin_clzll(size) : 0]++;
        }
        for (size_t type = 0; type < COUNT_OF(names); type++)
            put_distribution(db, names[type], counts[type], out);
    }
}
