#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/inspect/output/printer.h"
#include "tools/inspect/output/value_text.h"
#include "tools/inspect/query/inspection.h"

enum { OPTION_DB, OPTION_FULL, OPTION_HEX, OPTION_KEEP_GOING };
enum { VALUE_INDENT = 11 };

struct trail {
    struct inspection *in;
    struct slice key;
    bool has_db, is_full, is_hex;
    uint64_t db;

    /* Where the key may exist, which decides whether a flush or a swap concerns it. */
    struct buffer homes; /* of uint32_t */
    bool may_be_anywhere;
    bool checkpoint_is_due;
    uint64_t stored_count, change_count;

    struct printer printer;
    struct footprint footprint;
    struct buffer remark, key_bytes;
};

static uint32_t *find_home(const struct trail *t, uint32_t db) {
    for (size_t i = 0; i < ARRAY_COUNT(&t->homes, uint32_t); i++)
        if (ARRAY_ITEMS(&t->homes, uint32_t)[i] == db) return &ARRAY_ITEMS(&t->homes, uint32_t)[i];
    return NULL;
}

static void set_home(struct trail *t, uint32_t db, bool exists) {
    uint32_t *home = find_home(t, db);
    if (exists && !home) *ARRAY_PUSH(&t->homes, uint32_t) = db;
    if (exists || !home) return;
    t->homes.size -= sizeof *home;
    *home = ARRAY_ITEMS(&t->homes, uint32_t)[ARRAY_COUNT(&t->homes, uint32_t)];
}

static bool is_asked(const struct trail *t, uint32_t db) {
    return !t->has_db || t->db == db;
}

static bool may_be_in(const struct trail *t, uint32_t db) {
    return t->may_be_anywhere || find_home(t, db);
}

/* ---- The checkpoint ---- */

static void print_checkpoint_line(struct trail *t) {
    const struct source_checkpoint *c = source_checkpoint(&t->in->source, 0);
    printer_begin_line(&t->printer, c->lsn, c->time_ms);
}

static enum status print_stored(void *context, const struct stored_key *key, struct error *err) {
    struct trail *t = context;
    struct buffer *out = &t->in->out;
    set_home(t, key->db, true);
    if (!is_asked(t, key->db)) return STATUS_OK;
    struct value value = {0};
    enum status st = source_load_value(&t->in->source, &value, err);
    if (st != STATUS_OK && st != STATUS_INVALID) return st;
    t->stored_count++;
    print_checkpoint_line(t);
    buffer_printf(out, "db%-2" PRIu32 " in the checkpoint", key->db);
    if (key->deadline_ms != NO_DEADLINE)
        buffer_printf(out, ", to expire at %s", format_time(key->deadline_ms).text);
    buffer_printf(out, ": ");
    if (value.object)
        value_append_text(out, t->in->source.engine, value, VALUE_INDENT, !t->is_full);
    else
        buffer_printf(out, "%s that cairn cannot show\n", format_size(key->size_bytes).text);
    return STATUS_OK;
}

static void consult_checkpoint(struct trail *t) {
    t->checkpoint_is_due = false;
    t->homes.size = 0;
    t->may_be_anywhere =
        !inspection_read_checkpoint(t->in, 0, (struct key_visitor){&t->key, print_stored, t});
    if (t->may_be_anywhere || t->stored_count) return;
    print_checkpoint_line(t);
    buffer_printf(&t->in->out, "not in the checkpoint\n");
}

/* ---- The log. Each of these follows a change, and returns whether to show it. ---- */

static void remark_on_move(struct trail *t, const struct touch *from, const struct touch *to) {
    bool leaves = slice_equal(from->key, t->key);
    if (from->db != to->db) {
        buffer_printf(&t->remark, "moved from db%" PRIu32 " to db%" PRIu32, from->db, to->db);
        return;
    }
    struct slice other = leaves ? to->key : from->key;
    buffer_printf(&t->remark, leaves ? "its history goes on under " : "its value came from ");
    append_shortened(&t->remark, other, other.size);
}

static bool follow_keys(struct trail *t) {
    const struct footprint *f = &t->footprint;
    bool concerns = false;
    for (const struct touch *touch = f->touches; touch < f->touches + f->count; touch++) {
        if (touch->effect == EFFECT_READ || !slice_equal(touch->key, t->key)) continue;
        set_home(t, touch->db, touch->effect != EFFECT_DELETED);
        concerns |= is_asked(t, touch->db);
    }
    if (concerns && f->scope == SCOPE_MOVE) remark_on_move(t, &f->touches[0], &f->touches[1]);
    return concerns;
}

static bool follow_swap(struct trail *t, uint32_t a, uint32_t b) {
    bool was_in_a = may_be_in(t, a), was_in_b = may_be_in(t, b);
    set_home(t, a, was_in_b);
    set_home(t, b, was_in_a);
    if (was_in_a != was_in_b) buffer_printf(&t->remark, "now in db%" PRIu32, was_in_a ? b : a);
    return (was_in_a || was_in_b) && (is_asked(t, a) || is_asked(t, b));
}

static bool follow_flush_db(struct trail *t, uint32_t db) {
    bool concerns = may_be_in(t, db) && is_asked(t, db);
    set_home(t, db, false);
    return concerns;
}

static bool follow_flush_all(struct trail *t) {
    bool concerns = t->has_db ? may_be_in(t, (uint32_t)t->db) : t->may_be_anywhere || t->homes.size;
    t->homes.size = 0;
    t->may_be_anywhere = false;
    return concerns;
}

static bool follow(struct trail *t, const struct change *change) {
    struct footprint *f = &t->footprint;
    footprint_find(f, change);
    t->remark.size = 0;
    switch (f->scope) {
    case SCOPE_FLUSH_ALL: return follow_flush_all(t);
    case SCOPE_FLUSH_DB: return follow_flush_db(t, change->db);
    case SCOPE_SWAP_DBS: return follow_swap(t, f->dbs[0], f->dbs[1]);
    default: return follow_keys(t);
    }
}

static void print_history(struct trail *t) {
    struct inspection *in = t->in;
    t->printer = printer_make(&in->out, PRINT_TEXT);
    t->printer.shortens = !t->is_full;
    t->may_be_anywhere = !in->source.starts_empty;
    t->checkpoint_is_due = source_checkpoint_count(&in->source) > 0;
    uint64_t checkpoint_lsn = t->checkpoint_is_due ? source_checkpoint(&in->source, 0)->lsn : 0;
    if (t->checkpoint_is_due && !in->source.starts_empty) {
        consult_checkpoint(t);
        in->source.from_lsn = checkpoint_lsn + 1;
    }
    uint64_t next_lsn = MAX(in->source.from_lsn, 1);
    for (struct change change; inspection_spill(in) && inspection_next(in, &change);) {
        t->may_be_anywhere |= change.lsn > next_lsn; /* A gap may have made it. */
        next_lsn = change.lsn + 1;
        if (t->checkpoint_is_due && change.lsn > checkpoint_lsn) consult_checkpoint(t);
        if (!follow(t, &change)) continue;
        printer_add(&t->printer, &change, buffer_slice(&t->remark));
        t->change_count++;
    }
    if (t->checkpoint_is_due) consult_checkpoint(t);
    inspection_end_log(in);
    if (t->change_count == 0)
        inspection_note(in, "no change to this key among the log's %s",
                        counted(in->source.totals.commands, "command").text);
}

/* ---- The command line ---- */

static enum status handle_option(void *context, int id, const char *argument, struct error *err) {
    struct trail *t = context;
    t->is_full |= id == OPTION_FULL;
    t->is_hex |= id == OPTION_HEX;
    t->has_db |= id == OPTION_DB;
    t->in->keeps_going |= id == OPTION_KEEP_GOING;
    return id == OPTION_DB ? cli_parse_number(argument, 0, INT32_MAX, &t->db, err) : STATUS_OK;
}

static bool decode_hex(const char *text, struct buffer *bytes) {
    for (; isxdigit((uint8_t)text[0]) && isxdigit((uint8_t)text[1]); text += 2)
        buffer_append_u8(bytes, (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16));
    return *text == '\0';
}

static enum exit_status trace(struct trail *t, const struct cli_arguments *arguments) {
    struct inspection *in = t->in;
    if (arguments->operand_count == 0) return cli_usage_error(in->usage, "name the key");
    const char *key = arguments->operands[0];
    if (access(in->path, F_OK) != 0 && access(key, F_OK) == 0) {
        key = in->path;
        in->path = arguments->operands[0];
    }
    if (t->is_hex && !decode_hex(key, &t->key_bytes))
        return cli_usage_error(in->usage, "'%s' is not pairs of hexadecimal digits", key);
    t->key = t->is_hex ? buffer_slice(&t->key_bytes) : slice_of(key);
    inspection_stream(in);
    if (inspection_open(in)) print_history(t);
    return EXIT_FINE;
}

static enum exit_status run(struct inspection *in, int argc, char **argv) {
    struct trail t = {.in = in};
    struct cli_arguments arguments;
    if (inspection_parse(in, argc, argv, handle_option, &t, 1, &arguments))
        arguments.exit_status = trace(&t, &arguments);
    printer_free(&t.printer);
    footprint_free(&t.footprint);
    buffer_free(&t.homes);
    buffer_free(&t.remark);
    buffer_free(&t.key_bytes);
    return arguments.exit_status;
}

static const struct cli_option options[] = {
    {"db", "N", "only in this database, instead of all", OPTION_DB, 0},
    {"full", NULL, "do not shorten long values", OPTION_FULL, 0},
    {"hex", NULL, "KEY is in hexadecimal, for bytes that a shell cannot pass", OPTION_HEX, 0},
    {"keep-going", NULL, "go on after damage, where that is possible", OPTION_KEEP_GOING, 0},
    {0},
};

const struct inspector history_inspector = {
    .name = "history",
    .summary = "show all that happened to one key",
    .usage = {.program = "cairn-aof history",
              .synopsis = "KEY [PATH] [OPTION...]\nPATH KEY [OPTION...]",
              .description =
                  "Shows the key's value in the oldest checkpoint, and each change that the log\n"
                  "has, flushes, swaps and renames included, with who made it.",
              .options = options,
              .examples = "cairn-aof history user:42 cairn-data\n"
                          "cairn-aof history --db 2 --full cart:7 /var/lib/redis"},
    .run = run,
};
