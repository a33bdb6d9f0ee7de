#include "tools/inspect/output/difference.h"

#include <inttypes.h>

#include "base/cli/format.h"
#include "base/cli/terminal.h"
#include "base/text.h"
#include "tools/inspect/source/change.h"

enum side { BEFORE, AFTER };

static const char *const kind_names[DIFFERENCE_KINDS] = {"added", "removed", "changed"};

static const struct key_state *state_of(const struct key_change *change, enum side side) {
    return side == BEFORE ? &change->before : &change->after;
}

static enum status fill_side(struct difference_printer *p, const struct key_change *change,
                             enum side side, bool with_details, struct error *err) {
    const struct key_state *state = state_of(change, side);
    struct rdb_value serialized;
    struct value value = {0};
    enum status st = STATUS_OK;
    if (rdb_open_dump(state->payload, &serialized))
        st = rdb_decode(&serialized, &p->env, &p->scratch, &value, err);
    if (st != STATUS_OK) return st;
    value_rows_fill(&p->sides[side], state->digest ? &value : NULL, with_details);
    value_free(&value);
    return STATUS_OK;
}

static enum status fill_sides(struct difference_printer *p, const struct key_change *change,
                              bool with_details, struct error *err) {
    enum status st = fill_side(p, change, BEFORE, with_details, err);
    return st == STATUS_OK ? fill_side(p, change, AFTER, with_details, err) : st;
}

static bool streams_look_alike(const struct value_rows *a, const struct value_rows *b) {
    if (a->type != TYPE_STREAM || b->type != TYPE_STREAM || a->count != b->count) return false;
    for (size_t i = 0; i < a->count; i++)
        if (!value_rows_equal(&a->rows[i], &b->rows[i])) return false;
    return true;
}

/* ---- JSON ---- */

static void add_json_rows(struct json *j, const char *name, const struct value_rows *r, size_t from,
                          size_t to) {
    bool is_flat = r->type == TYPE_LIST || r->type == TYPE_SET;
    json_begin_array(j, name);
    for (const struct value_row *row = r->rows + from; row < r->rows + to; row++) {
        if (!is_flat) json_begin_array(j, NULL);
        for (struct cursor in = cursor_over(row->words); in.left > 0;)
            json_bytes(j, NULL, cursor_sized(&in));
        if (row->deadline_ms != NO_DEADLINE) json_integer(j, NULL, row->deadline_ms);
        if (!is_flat) json_end_array(j);
    }
    json_end_array(j);
}

static void add_json_side(struct json *j, const char *name, const struct key_state *state,
                          const struct value_rows *r) {
    if (!state->digest) {
        json_text(j, name, NULL);
        return;
    }
    json_begin_object(j, name);
    json_text(j, "type", value_types[r->type]->name);
    if (r->type == TYPE_STRING)
        json_bytes(j, "value", load_sized(r->rows[0].words.data));
    else
        add_json_rows(j, "value", r, 0, r->element_count);
    if (r->type == TYPE_STREAM) add_json_rows(j, "state", r, r->element_count, r->count);
    if (state->deadline_ms == NO_DEADLINE)
        json_text(j, "deadline_ms", NULL);
    else
        json_integer(j, "deadline_ms", state->deadline_ms);
    json_end_object(j);
}

static void print_json(struct difference_printer *p, const struct key_change *change) {
    struct json *j = &p->json;
    j->text.size = 0;
    j->needs_comma = false;
    json_begin_object(j, NULL);
    json_count(j, "db", change->key.db);
    json_bytes(j, "key", change->key.name);
    json_text(j, "change", kind_names[difference_kind_of(change)]);
    json_count(j, "first_lsn", change->first_lsn);
    json_count(j, "last_lsn", change->last_lsn);
    add_json_side(j, "before", &change->before, &p->sides[BEFORE]);
    add_json_side(j, "after", &change->after, &p->sides[AFTER]);
    json_end_object(j);
    buffer_append(p->out, buffer_slice(&j->text));
    buffer_append_u8(p->out, '\n');
}

/* ---- Text ---- */

static void begin_line(struct difference_printer *p, enum side side) {
    buffer_printf(p->out, "%s  %c", p->colours[side], side == BEFORE ? '-' : '+');
}

static void end_line(struct difference_printer *p) {
    buffer_printf(p->out, "%s\n", p->plain);
}

/* Of two long strings, the start may well be the same. */
static size_t bytes_to_skip(const struct difference_printer *p) {
    const struct value_rows *sides = p->sides;
    if (!p->shortens || sides[BEFORE].type != TYPE_STRING || sides[AFTER].type != TYPE_STRING)
        return 0;
    struct slice a = load_sized(sides[BEFORE].rows[0].words.data);
    struct slice b = load_sized(sides[AFTER].rows[0].words.data);
    size_t same = 0;
    while (same < MIN(a.size, b.size) && a.data[same] == b.data[same]) same++;
    return same < TEXT_BRIEF_BYTES ? 0 : same - TEXT_BRIEF_BYTES / 4;
}

static void print_row(struct difference_printer *p, enum side side, size_t index) {
    if (p->line_count++ >= SHORTENED_WORDS && p->shortens) return;
    const struct value_row *row = &p->sides[side].rows[index];
    size_t skipped = bytes_to_skip(p);
    begin_line(p, side);
    if (p->sides[side].type == TYPE_LIST) buffer_printf(p->out, " [%zu]", index);
    if (skipped) buffer_printf(p->out, " (from byte %zu)", skipped);
    for (struct cursor in = cursor_over(row->words); in.left > 0;) {
        struct slice word = slice_after(cursor_sized(&in), skipped);
        buffer_append_u8(p->out, ' ');
        if (p->shortens)
            append_shortened(p->out, word, word.size);
        else
            text_append_word(p->out, word);
    }
    if (row->deadline_ms != NO_DEADLINE)
        buffer_printf(p->out, " (expires at %s)", format_time(row->deadline_ms).text);
    end_line(p);
}

/* All but what both begin and end with. */
static void print_middles(struct difference_printer *p) {
    const struct value_rows *a = &p->sides[BEFORE], *b = &p->sides[AFTER];
    size_t most = a->type == b->type ? MIN(a->count, b->count) : 0, head = 0, tail = 0;
    while (head < most && value_rows_equal(&a->rows[head], &b->rows[head])) head++;
    while (head + tail < most &&
           value_rows_equal(&a->rows[a->count - 1 - tail], &b->rows[b->count - 1 - tail]))
        tail++;
    for (size_t i = head; i < a->count - tail; i++) print_row(p, BEFORE, i);
    for (size_t i = head; i < b->count - tail; i++) print_row(p, AFTER, i);
}

static void print_merged(struct difference_printer *p) {
    const struct value_rows *a = &p->sides[BEFORE], *b = &p->sides[AFTER];
    for (size_t i = 0, k = 0; i < a->count || k < b->count;) {
        int order = i == a->count   ? 1
                    : k == b->count ? -1
                                    : slice_compare(a->rows[i].order, b->rows[k].order);
        bool differs = order != 0 || !value_rows_equal(&a->rows[i], &b->rows[k]);
        if (differs && order <= 0) print_row(p, BEFORE, i);
        if (differs && order >= 0) print_row(p, AFTER, k);
        i += order <= 0;
        k += order >= 0;
    }
}

static void print_heading(struct difference_printer *p, const struct key_change *change) {
    enum type before = p->sides[BEFORE].type, after = p->sides[AFTER].type;
    buffer_printf(p->out, "%-7s db%" PRIu32 " ", kind_names[difference_kind_of(change)],
                  change->key.db);
    text_append_word(p->out, change->key.name);
    buffer_printf(p->out, "  (%s", value_types[before == TYPE_ANY ? after : before]->name);
    if (before != after && before != TYPE_ANY && after != TYPE_ANY)
        buffer_printf(p->out, ", then %s", value_types[after]->name);
    buffer_printf(p->out, "; %s)\n", lsn_span(change->first_lsn, change->last_lsn).text);
}

static void print_text(struct difference_printer *p, const struct key_change *change) {
    print_heading(p, change);
    p->line_count = 0;
    if (p->sides[BEFORE].type == p->sides[AFTER].type && p->sides[AFTER].type != TYPE_LIST)
        print_merged(p);
    else
        print_middles(p);
    if (p->shortens && p->line_count > SHORTENED_WORDS)
        buffer_printf(p->out, "  ... (%s more; --full shows all)\n",
                      format_count(p->line_count - SHORTENED_WORDS).text);
    for (enum side side = BEFORE; side <= AFTER; side++) {
        int64_t deadline_ms = state_of(change, side)->deadline_ms;
        if (deadline_ms == NO_DEADLINE || deadline_ms == state_of(change, !side)->deadline_ms)
            continue;
        begin_line(p, side);
        buffer_printf(p->out, " (the key expires at %s)", format_time(deadline_ms).text);
        end_line(p);
    }
}

struct difference_printer difference_printer_make(struct buffer *out, struct value_env env) {
    return (struct difference_printer){
        .out = out,
        .env = env,
        .colours = {terminal_colour(stdout, COLOUR_RED), terminal_colour(stdout, COLOUR_GREEN)},
        .plain = terminal_colour(stdout, COLOUR_PLAIN)};
}

enum status difference_print(struct difference_printer *p, const struct key_change *change,
                             struct error *err) {
    bool is_whole = p->wants_json || !p->shortens;
    enum status st = fill_sides(p, change, is_whole, err);
    if (st == STATUS_OK && !is_whole && streams_look_alike(&p->sides[BEFORE], &p->sides[AFTER]))
        st = fill_sides(p, change, true, err);
    if (st == STATUS_OK) (p->wants_json ? print_json : print_text)(p, change);
    return st;
}

void difference_printer_free(struct difference_printer *p) {
    value_rows_free(&p->sides[BEFORE]);
    value_rows_free(&p->sides[AFTER]);
    buffer_free(&p->json.text);
    buffer_free(&p->scratch);
}
