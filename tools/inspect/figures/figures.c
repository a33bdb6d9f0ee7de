#include "tools/inspect/figures/figures.h"

enum { TOP_MAX = 1000, DEPTH_MAX = 100 };

enum status figure_options_set(struct figure_options *o, int id, const char *argument,
                               struct error *err) {
    if (id == OPTION_TOP) return cli_parse_number(argument, 1, TOP_MAX, &o->top, err);
    if (id == OPTION_DEPTH) return cli_parse_number(argument, 1, DEPTH_MAX, &o->depth, err);
    o->separators = argument;
    return *argument ? STATUS_OK : error_set(err, STATUS_INVALID, "name at least one character");
}

struct slice key_prefix(const struct figure_options *o, struct slice key) {
    size_t size = 0;
    for (size_t at = 0, found = 0; at < key.size && found < o->depth; at++) {
        const char *separator = o->separators;
        while (*separator && (uint8_t)*separator != key.data[at]) separator++;
        if (*separator) size = at + 1, found++;
    }
    return slice_prefix(key, size);
}

void tally_row_to_sheet(struct sheet *s, const struct tally_row *row, uint64_t total_bytes) {
    enum accuracy accuracy = row->missed ? ACCURACY_AT_LEAST : ACCURACY_EXACT;
    sheet_figure(s, row->count, accuracy);
    sheet_figure(s, row->bytes, accuracy);
    sheet_number(s, share_of(row->bytes, total_bytes));
}

void tally_explain(struct sheet *s, const struct tally *t, const char *nouns) {
    if (t->forgotten)
        buffer_printf(&s->note,
                      "%sAn estimate, as there are over %s %s: a count may be up to %s too low.",
                      s->note.size ? " " : "", format_count(TALLY_CAPACITY).text, nouns,
                      format_count(t->forgotten).text);
}

void prefixes_to_sheet(struct sheet *s, struct tally *prefixes, uint64_t top,
                       uint64_t total_bytes) {
    const struct tally_row *rows = tally_rank(prefixes);
    for (size_t i = 0; i < MIN(prefixes->rows.count, top); i++) {
        sheet_name(s, label_start(&rows[i].label), rows[i].label.size);
        tally_row_to_sheet(s, &rows[i], total_bytes);
        if (rows[i].label.size == 0) buffer_printf(&s->note, "\"\" is the keys with no separator.");
    }
    tally_explain(s, prefixes, "prefixes");
}

void top_entry_to_sheet(struct sheet *s, const struct top_entry *entry) {
    sheet_name(s, label_start(&entry->label), entry->label.size);
    sheet_number(s, entry->label.db);
    sheet_number(s, entry->size_bytes);
}

void figures_gather(struct inspection *in, struct figure_options options,
                    struct change_listener listener, struct buffer *sheets) {
    struct buffer of_checkpoint = {0};
    struct log_figures log = log_figures_make(options);
    log.is_partial = author_filter_is_set(&in->authors);
    if (!log.is_partial) checkpoint_figures(in, options, &of_checkpoint);
    struct footprint footprint = {0};
    for (struct change change; inspection_next(in, &change);) {
        if (!inspection_accepts_author(in, &change)) continue;
        footprint_find(&footprint, &change);
        log_figures_add(&log, &change, &footprint);
        if (listener.hear) listener.hear(listener.context, &change, &footprint);
    }
    inspection_end_log(in);
    log_figures_finish(&log, &in->source, sheets);
    buffer_append(sheets, buffer_slice(&of_checkpoint));
    buffer_free(&of_checkpoint);
    footprint_free(&footprint);
}
