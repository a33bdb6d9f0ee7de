#include "tools/inspect/figures/figures.h"

struct log_figures log_figures_make(struct figure_options options) {
    return (struct log_figures){.options = options,
                                .commands = tally_make(),
                                .keys = tally_make(),
                                .prefixes = tally_make(),
                                .clients = tally_make(),
                                .users = tally_make(),
                                .largest.capacity = options.top,
                                .survival = survival_make()};
}

/* A key's values are the arguments from it to the next key. */
static uint64_t value_bytes(const struct change *c, const struct footprint *f, size_t index) {
    size_t end = index + 1 < f->count ? f->touches[index + 1].at : c->argc;
    if (c->command && c->command->opcode == OP_SET) end = MIN(end, 3); /* not its deadline */
    uint64_t bytes = 0;
    for (size_t i = f->touches[index].at + 1; i < end; i++) bytes += c->argv[i].size;
    return bytes;
}

/* What a row of the clients' table is called by. It takes the place of a database in the tally. */
enum client_label { BY_NAME, BY_ADDRESS, BY_CAUSE };

static void add_author(struct log_figures *l, const struct change *c) {
    const struct author *a = &c->author;
    if (a->kind == AUTHOR_UNKNOWN) return;
    if (a->kind != AUTHOR_CLIENT)
        tally_add(&l->clients, BY_CAUSE, slice_of(author_kind_name(a->kind)), c->size_bytes);
    else if (a->name.size)
        tally_add(&l->clients, BY_NAME, a->name, c->size_bytes);
    else
        tally_add(&l->clients, BY_ADDRESS, author_host(a), c->size_bytes);
    if (a->user.size) tally_add(&l->users, 0, a->user, c->size_bytes);
}

void log_figures_add(struct log_figures *l, const struct change *c, const struct footprint *f) {
    tally_add(&l->commands, 0, c->command ? slice_of(c->command->name) : c->argv[0], c->size_bytes);
    add_author(l, c);
    if (l->is_partial)
        log_totals_add(&l->totals, c);
    else
        survival_add(&l->survival, c, f);
    for (size_t i = 0; i < f->count; i++) {
        const struct touch *touch = &f->touches[i];
        if (touch->effect == EFFECT_READ) continue;
        uint64_t size_bytes = value_bytes(c, f, i);
        uint64_t share = f->count == 1 ? c->size_bytes : touch->key.size + size_bytes;
        tally_add(&l->keys, touch->db, touch->key, share);
        tally_add(&l->prefixes, 0, key_prefix(&l->options, touch->key), share);
        if (size_bytes && f->scope == SCOPE_KEYS)
            top_k_offer(&l->largest, touch->db, touch->key, size_bytes,
                        c->command ? c->command->name : "other", c->lsn);
    }
}

static void add_overview(const struct log_figures *l, const struct log_totals *t,
                         struct buffer *sheets) {
    struct sheet *s = sheet_add(sheets, "Log", "log", NULL);
    sheet_fact(s, "Commands", "commands", UNIT_COUNT, t->commands);
    if (t->commands == 0) return;
    sheet_fact(s, "First LSN", "first_lsn", UNIT_NUMBER, t->first_lsn);
    sheet_fact(s, "Last LSN", "last_lsn", UNIT_NUMBER, t->last_lsn);
    if (t->latest_ms != NO_TIME) {
        sheet_fact(s, "From", "first_time", UNIT_TIME, (uint64_t)t->earliest_ms);
        sheet_fact(s, "To", "last_time", UNIT_TIME, (uint64_t)t->latest_ms);
    }
    sheet_fact(s, "Size of the commands", "command_bytes", UNIT_BYTES, t->command_bytes);
    if (l->is_partial) return;
    if (t->frames) {
        uint64_t saved = t->packed_from_bytes - MIN(t->packed_to_bytes, t->packed_from_bytes);
        sheet_fact(s, "Size on disk", "stored_bytes", UNIT_BYTES, t->stored_bytes);
        sheet_fact(s, "Frames", "frames", UNIT_COUNT, t->frames);
        sheet_fact(s, "Compressed frames", "compressed_frames", UNIT_COUNT, t->packed_frames);
        sheet_fact(s, "Saved by compression", "saved_bytes", UNIT_BYTES, saved);
    }
    uint64_t surviving = survival_bytes(&l->survival);
    uint64_t superseded = t->command_bytes - MIN(surviving, t->command_bytes);
    enum accuracy accuracy = l->survival.threshold_bytes ? ACCURACY_ESTIMATE : ACCURACY_EXACT;
    sheet_heading(s, "Superseded", "superseded_bytes", UNIT_BYTES);
    sheet_figure(s, superseded, accuracy);
    sheet_heading(s, "Superseded share", "", UNIT_SHARE);
    sheet_figure(s, share_of(superseded, t->command_bytes), accuracy);
    buffer_printf(&s->note, "Superseded: the key was later overwritten, deleted or flushed.%s",
                  accuracy == ACCURACY_EXACT ? "" : " Estimated from a sample of keys.");
}

static void add_command_name(struct log_figures *l, struct sheet *s, struct slice name) {
    l->name.size = 0;
    change_append_name(&l->name, &(struct change){.argv = &name, .argc = 1});
    sheet_words(s, buffer_string(&l->name));
}

static void add_commands(struct log_figures *l, uint64_t total_bytes, struct buffer *sheets) {
    static const struct heading headings[] = {{"Command", "command", UNIT_WORDS},
                                              {"Count", "count", UNIT_COUNT},
                                              {"Size", "bytes", UNIT_BYTES},
                                              {"Share", "", UNIT_SHARE},
                                              {0}};
    struct sheet *s = sheet_add(sheets, "Commands", "commands", headings);
    const struct tally_row *rows = tally_rank(&l->commands);
    for (size_t i = 0; i < l->commands.rows.count; i++) {
        add_command_name(l, s, label_start(&rows[i].label));
        tally_row_to_sheet(s, &rows[i], total_bytes);
    }
    tally_explain(s, &l->commands, "names");
}

static void add_clients(struct log_figures *l, uint64_t total_bytes, struct buffer *sheets) {
    static const struct heading headings[] = {
        {"Client", "client", UNIT_NAME},  {"Known by", "known_by", UNIT_WORDS},
        {"Writes", "writes", UNIT_COUNT}, {"Size", "bytes", UNIT_BYTES},
        {"Share", "", UNIT_SHARE},        {0}};
    static const char *const labels[] = {
        [BY_NAME] = "name", [BY_ADDRESS] = "address", [BY_CAUSE] = "cause"};
    struct sheet *s = sheet_add(sheets, "Writes by client", "clients", headings);
    const struct tally_row *rows = tally_rank(&l->clients);
    for (size_t i = 0; i < MIN(l->clients.rows.count, l->options.top); i++) {
        sheet_name(s, label_start(&rows[i].label), rows[i].label.size);
        sheet_words(s, labels[rows[i].label.db]);
        tally_row_to_sheet(s, &rows[i], total_bytes);
    }
    tally_explain(s, &l->clients, "clients");
}

static void add_users(struct log_figures *l, uint64_t total_bytes, struct buffer *sheets) {
    static const struct heading headings[] = {{"User", "user", UNIT_NAME},
                                              {"Writes", "writes", UNIT_COUNT},
                                              {"Size", "bytes", UNIT_BYTES},
                                              {"Share", "", UNIT_SHARE},
                                              {0}};
    struct sheet *s = sheet_add(sheets, "Writes by user", "users", headings);
    const struct tally_row *rows = tally_rank(&l->users);
    for (size_t i = 0; i < MIN(l->users.rows.count, l->options.top); i++) {
        sheet_name(s, label_start(&rows[i].label), rows[i].label.size);
        tally_row_to_sheet(s, &rows[i], total_bytes);
    }
    tally_explain(s, &l->users, "users");
}

static void add_keys(struct log_figures *l, uint64_t total_bytes, struct buffer *sheets) {
    static const struct heading headings[] = {
        {"Key", "key", UNIT_NAME},     {"DB", "db", UNIT_NUMBER}, {"Writes", "writes", UNIT_COUNT},
        {"Size", "bytes", UNIT_BYTES}, {"Share", "", UNIT_SHARE}, {0}};
    struct sheet *s = sheet_add(sheets, "Hottest keys", "hottest_keys", headings);
    const struct tally_row *rows = tally_rank(&l->keys);
    for (size_t i = 0; i < MIN(l->keys.rows.count, l->options.top); i++) {
        sheet_name(s, label_start(&rows[i].label), rows[i].label.size);
        sheet_number(s, rows[i].label.db);
        tally_row_to_sheet(s, &rows[i], total_bytes);
    }
    tally_explain(s, &l->keys, "keys");
}

static void add_largest(struct log_figures *l, struct buffer *sheets) {
    static const struct heading headings[] = {
        {"Key", "key", UNIT_NAME},     {"DB", "db", UNIT_NUMBER},
        {"Size", "bytes", UNIT_BYTES}, {"Command", "command", UNIT_WORDS},
        {"LSN", "lsn", UNIT_NUMBER},   {0}};
    struct sheet *s = sheet_add(sheets, "Largest values written", "largest_values", headings);
    for (size_t i = 0; i < ARRAY_COUNT(&l->largest.entries, struct top_entry); i++) {
        const struct top_entry *entry = &ARRAY_ITEMS(&l->largest.entries, struct top_entry)[i];
        top_entry_to_sheet(s, entry);
        add_command_name(l, s, slice_of(entry->kind));
        sheet_number(s, entry->lsn);
    }
}

void log_figures_finish(struct log_figures *l, const struct source *source, struct buffer *sheets) {
    static const struct heading prefix_headings[] = {{"Prefix", "prefix", UNIT_NAME},
                                                     {"Writes", "writes", UNIT_COUNT},
                                                     {"Size", "bytes", UNIT_BYTES},
                                                     {"Share", "", UNIT_SHARE},
                                                     {0}};
    const struct log_totals *totals = l->is_partial ? &l->totals : &source->totals;
    uint64_t total_bytes = totals->command_bytes;
    if (source->kind != SOURCE_CHECKPOINT) {
        add_overview(l, totals, sheets);
        add_commands(l, total_bytes, sheets);
        add_clients(l, total_bytes, sheets);
        add_users(l, total_bytes, sheets);
        add_keys(l, total_bytes, sheets);
        prefixes_to_sheet(sheet_add(sheets, "Key prefixes", "prefixes", prefix_headings),
                          &l->prefixes, l->options.top, total_bytes);
        add_largest(l, sheets);
    }
    tally_free(&l->commands);
    tally_free(&l->keys);
    tally_free(&l->prefixes);
    tally_free(&l->clients);
    tally_free(&l->users);
    survival_free(&l->survival);
    buffer_free(&l->largest.entries);
    buffer_free(&l->name);
}
