#include "tools/inspect/figures/figures.h"

#define MINUTE_MS ((int64_t)60 * 1000)
#define DAY_MS (24 * 60 * MINUTE_MS)

static const struct {
    const char *name;
    int64_t most_ms;
} lifetimes[] = {
    {"expired", 0},          {"up to a minute", MINUTE_MS}, {"up to an hour", 60 * MINUTE_MS},
    {"up to a day", DAY_MS}, {"up to a week", 7 * DAY_MS},  {"longer", NO_DEADLINE - 1},
    {"none", NO_DEADLINE},
};

struct census {
    struct figure_options options;
    const struct source_checkpoint *checkpoint;
    uint64_t total_bytes;
    struct tally_row by_type[TYPE_ANY + 1], by_lifetime[COUNT_OF(lifetimes)];
    struct tally prefixes;
    struct top_k largest;
};

static const char *type_name(enum type type) {
    return type < TYPE_COUNT && value_types[type] ? value_types[type]->name : "other";
}

static void count_in(struct tally_row *row, const struct stored_key *key) {
    row->count++;
    row->bytes += key->size_bytes;
}

static enum status count_key(void *context, const struct stored_key *key, struct error *err) {
    (void)err;
    struct census *c = context;
    int64_t left_ms = key->deadline_ms;
    if (left_ms != NO_DEADLINE) left_ms = MAX(left_ms, 0) - MAX(c->checkpoint->time_ms, 0);
    size_t lifetime = 0;
    while (left_ms > lifetimes[lifetime].most_ms) lifetime++;
    count_in(&c->by_lifetime[lifetime], key);
    count_in(&c->by_type[key->type], key);
    c->total_bytes += key->size_bytes;
    tally_add(&c->prefixes, 0, key_prefix(&c->options, key->name), key->size_bytes);
    top_k_offer(&c->largest, key->db, key->name, key->size_bytes, type_name(key->type), 0);
    return STATUS_OK;
}

static void add_overview(const struct census *c, struct buffer *sheets) {
    const struct source_checkpoint *about = c->checkpoint;
    struct sheet *s = sheet_add(sheets, "Checkpoint", "checkpoint", NULL);
    sheet_heading(s, "File", "file", UNIT_WORDS);
    sheet_words(s, about->file.text);
    sheet_fact(s, "LSN", "lsn", UNIT_NUMBER, about->lsn);
    if (about->time_ms != NO_TIME)
        sheet_fact(s, "Taken", "time", UNIT_TIME, (uint64_t)about->time_ms);
    sheet_fact(s, "Keys", "keys", UNIT_COUNT, about->key_count);
    sheet_fact(s, "Size of keys and values", "data_bytes", UNIT_BYTES, c->total_bytes);
    sheet_fact(s, "Size on disk", "stored_bytes", UNIT_BYTES, about->size_bytes);
}

static struct sheet *add_breakdown(struct buffer *sheets, const char *title, const char *json_name,
                                   struct heading first) {
    const struct heading headings[] = {first,
                                       {"Keys", "keys", UNIT_COUNT},
                                       {"Size", "bytes", UNIT_BYTES},
                                       {"Share", "", UNIT_SHARE},
                                       {0}};
    return sheet_add(sheets, title, json_name, headings);
}

static void add_group(const struct census *c, struct sheet *s, const char *name,
                      const struct tally_row *row) {
    if (row->count == 0) return;
    sheet_words(s, name);
    tally_row_to_sheet(s, row, c->total_bytes);
}

static void add_breakdowns(struct census *c, struct buffer *sheets) {
    struct sheet *s = add_breakdown(sheets, "Checkpoint by type", "checkpoint_types",
                                    (struct heading){"Type", "type", UNIT_WORDS});
    for (enum type type = 0; type <= TYPE_ANY; type++)
        add_group(c, s, type_name(type), &c->by_type[type]);

    s = add_breakdown(sheets, "Checkpoint by prefix", "checkpoint_prefixes",
                      (struct heading){"Prefix", "prefix", UNIT_NAME});
    prefixes_to_sheet(s, &c->prefixes, c->options.top, c->total_bytes);

    s = add_breakdown(sheets, "Checkpoint by TTL", "checkpoint_ttls",
                      (struct heading){"TTL", "ttl", UNIT_WORDS});
    for (size_t i = 0; i < COUNT_OF(lifetimes); i++)
        add_group(c, s, lifetimes[i].name, &c->by_lifetime[i]);
    buffer_printf(&s->note, "As of when the checkpoint was taken.");
}

static void add_largest(const struct census *c, struct buffer *sheets) {
    static const struct heading headings[] = {{"Key", "key", UNIT_NAME},
                                              {"DB", "db", UNIT_NUMBER},
                                              {"Size", "bytes", UNIT_BYTES},
                                              {"Type", "type", UNIT_WORDS},
                                              {0}};
    struct sheet *s =
        sheet_add(sheets, "Checkpoint's largest keys", "checkpoint_largest", headings);
    const struct top_entry *entries = ARRAY_ITEMS(&c->largest.entries, struct top_entry);
    for (size_t i = 0; i < ARRAY_COUNT(&c->largest.entries, struct top_entry); i++) {
        top_entry_to_sheet(s, &entries[i]);
        sheet_words(s, entries[i].kind);
    }
}

void checkpoint_figures(struct inspection *in, struct figure_options options,
                        struct buffer *sheets) {
    bool was_read = false;
    for (size_t i = source_checkpoint_count(&in->source); !was_read && i-- > 0;) {
        struct census c = {.options = options,
                           .checkpoint = source_checkpoint(&in->source, i),
                           .prefixes = tally_make(),
                           .largest.capacity = options.top};
        was_read = inspection_read_checkpoint(in, i, (struct key_visitor){NULL, count_key, &c});
        if (was_read) {
            add_overview(&c, sheets);
            add_breakdowns(&c, sheets);
            add_largest(&c, sheets);
        }
        tally_free(&c.prefixes);
        buffer_free(&c.largest.entries);
    }
}
