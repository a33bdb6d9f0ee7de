#include "tools/inspect/output/sheet.h"

#include <inttypes.h>

#include "base/cli/terminal.h"
#include "base/text.h"
#include "tools/inspect/output/html.h"
#include "tools/inspect/output/printer.h"

enum { COLUMNS_MAX = 8 };

struct sheet *sheet_add(struct buffer *sheets, const char *title, const char *json_name,
                        const struct heading *headings) {
    struct sheet *s = ARRAY_PUSH(sheets, struct sheet);
    *s = (struct sheet){.title = title, .json_name = json_name, .is_record = !headings};
    for (const struct heading *h = headings; h && h->title; h++)
        sheet_heading(s, h->title, h->json_name, h->unit);
    return s;
}

void sheets_free(struct buffer *sheets) {
    for (size_t i = 0; i < ARRAY_COUNT(sheets, struct sheet); i++) {
        struct sheet *s = &ARRAY_ITEMS(sheets, struct sheet)[i];
        buffer_free(&s->headings);
        buffer_free(&s->cells);
        buffer_free(&s->text);
        buffer_free(&s->note);
    }
    buffer_free(sheets);
}

void sheet_heading(struct sheet *s, const char *title, const char *json_name, enum unit unit) {
    *ARRAY_PUSH(&s->headings, struct heading) = (struct heading){title, json_name, unit};
}

void sheet_figure(struct sheet *s, uint64_t number, enum accuracy accuracy) {
    *ARRAY_PUSH(&s->cells, struct cell) = (struct cell){.number = number, .accuracy = accuracy};
}

void sheet_name(struct sheet *s, struct slice start, size_t size) {
    *ARRAY_PUSH(&s->cells, struct cell) =
        (struct cell){.number = size, .text_at = s->text.size, .text_size = start.size};
    buffer_append(&s->text, start);
}

static size_t column_count(const struct sheet *s) {
    return ARRAY_COUNT(&s->headings, struct heading);
}

static size_t row_count(const struct sheet *s) {
    return ARRAY_COUNT(&s->cells, struct cell) / column_count(s);
}

static const struct heading *heading_at(const struct sheet *s, size_t column) {
    return &ARRAY_ITEMS(&s->headings, struct heading)[column];
}

static const struct cell *cell_at(const struct sheet *s, size_t row, size_t column) {
    return &ARRAY_ITEMS(&s->cells, struct cell)[row * column_count(s) + column];
}

static struct slice text_of(const struct sheet *s, const struct cell *cell) {
    return slice_make(s->text.data + cell->text_at, cell->text_size);
}

static bool is_figure(enum unit unit) {
    return unit != UNIT_WORDS && unit != UNIT_NAME && unit != UNIT_TIME;
}

/* The cell as printable text, in `out`. */
static struct slice render(const struct sheet *s, size_t row, size_t column, struct buffer *out) {
    static const char *const hedges[] = {"", "at least ", "about "};
    const struct cell *cell = cell_at(s, row, column);
    uint64_t number = cell->number;
    out->size = 0;
    buffer_append(out, slice_of(hedges[cell->accuracy]));
    switch (heading_at(s, column)->unit) {
    case UNIT_WORDS: text_append_printable(out, text_of(s, cell)); break;
    case UNIT_NAME: append_shortened(out, text_of(s, cell), number); break;
    case UNIT_NUMBER: buffer_printf(out, "%" PRIu64, number); break;
    case UNIT_COUNT: buffer_printf(out, "%s", format_count(number).text); break;
    case UNIT_BYTES: buffer_printf(out, "%s", format_size(number).text); break;
    case UNIT_SHARE: buffer_printf(out, "%.1f%%", (double)number / 100); break;
    case UNIT_TIME: buffer_printf(out, "%s", format_time((int64_t)number).text); break;
    }
    return buffer_slice(out);
}

/* ---- For a terminal ---- */

static void append_aligned(const struct sheet *s, size_t column, struct slice text, size_t width,
                           struct buffer *out) {
    int padding = (int)(width - text_width(text));
    bool to_right = is_figure(heading_at(s, column)->unit), is_last = column + 1 == column_count(s);
    buffer_printf(out, "  %*s%.*s%*s%s", to_right ? padding : 0, "", SLICE_ARGS(text),
                  to_right || is_last ? 0 : padding, "", is_last ? "\n" : "");
}

static void table_to_text(const struct sheet *s, struct buffer *scratch, struct buffer *out) {
    size_t widths[COLUMNS_MAX];
    for (size_t column = 0; column < column_count(s); column++) {
        struct slice title = slice_of(heading_at(s, column)->title);
        widths[column] = title.size;
        for (size_t row = 0; row < row_count(s); row++) {
            size_t width = text_width(render(s, row, column, scratch));
            widths[column] = MAX(widths[column], width);
        }
        append_aligned(s, column, title, widths[column], out);
    }
    for (size_t row = 0; row < row_count(s); row++)
        for (size_t column = 0; column < column_count(s); column++)
            append_aligned(s, column, render(s, row, column, scratch), widths[column], out);
}

static void record_to_text(const struct sheet *s, struct buffer *scratch, struct buffer *out) {
    size_t width = 0;
    for (size_t i = 0; i < column_count(s); i++)
        width = MAX(width, strlen(heading_at(s, i)->title));
    for (size_t i = 0; i < column_count(s); i++) {
        struct slice text = render(s, 0, i, scratch);
        buffer_printf(out, "  %-*s  %.*s\n", (int)width, heading_at(s, i)->title, SLICE_ARGS(text));
    }
}

void sheets_to_text(const struct buffer *sheets, struct buffer *out) {
    struct buffer scratch = {0};
    for (size_t i = 0; i < ARRAY_COUNT(sheets, struct sheet); i++) {
        const struct sheet *s = &ARRAY_ITEMS(sheets, struct sheet)[i];
        if (row_count(s) == 0) continue;
        buffer_printf(out, "%s%s%s%s\n", out->size ? "\n" : "",
                      terminal_colour(stdout, COLOUR_BOLD), s->title,
                      terminal_colour(stdout, COLOUR_PLAIN));
        (s->is_record ? record_to_text : table_to_text)(s, &scratch, out);
        if (s->note.size) buffer_printf(out, "  %.*s\n", SLICE_ARGS(s->note));
    }
    buffer_free(&scratch);
}

/* ---- As JSON ---- */

static void cell_to_json(const struct sheet *s, size_t row, size_t column, struct json *j) {
    const struct cell *cell = cell_at(s, row, column);
    const struct heading *h = heading_at(s, column);
    if (h->unit == UNIT_SHARE) return; /* It follows from the other figures. */
    if (h->unit == UNIT_TIME)
        json_text(j, h->json_name, format_time((int64_t)cell->number).text);
    else if (is_figure(h->unit))
        json_count(j, h->json_name, cell->number);
    else
        json_bytes(j, h->json_name, text_of(s, cell));
    if (h->unit == UNIT_NAME && cell->number > cell->text_size)
        json_count(j, "shortened_from", cell->number);
}

static void row_to_json(const struct sheet *s, size_t row, struct json *j) {
    bool is_exact = true;
    json_begin_object(j, s->is_record ? s->json_name : NULL);
    for (size_t column = 0; column < column_count(s); column++) {
        cell_to_json(s, row, column, j);
        is_exact &= cell_at(s, row, column)->accuracy == ACCURACY_EXACT;
    }
    json_boolean(j, "exact", is_exact);
    json_end_object(j);
}

void sheets_to_json(const struct buffer *sheets, struct json *j) {
    for (size_t i = 0; i < ARRAY_COUNT(sheets, struct sheet); i++) {
        const struct sheet *s = &ARRAY_ITEMS(sheets, struct sheet)[i];
        if (!s->is_record) json_begin_array(j, s->json_name);
        for (size_t row = 0; row < row_count(s); row++) row_to_json(s, row, j);
        if (!s->is_record) json_end_array(j);
    }
}

/* ---- As HTML ---- */

static const char *class_of(enum unit unit) {
    return unit == UNIT_NAME ? "name" : is_figure(unit) ? "figure" : "words";
}

static void cell_to_html(const struct sheet *s, size_t row, size_t column, struct buffer *scratch,
                         struct buffer *out) {
    enum unit unit = heading_at(s, column)->unit;
    buffer_printf(out, "<td class=\"%s\">", class_of(unit));
    html_text(out, render(s, row, column, scratch));
    if (unit == UNIT_SHARE && !s->is_record)
        buffer_printf(out, "<span class=\"meter\"><i style=\"width:%.1f%%\"></i></span>",
                      (double)MIN(cell_at(s, row, column)->number, 10000) / 100);
    buffer_printf(out, "</td>");
}

static void table_to_html(const struct sheet *s, struct buffer *scratch, struct buffer *out) {
    buffer_printf(out, "<tr>");
    for (size_t column = 0; column < column_count(s); column++)
        buffer_printf(out, "<th class=\"%s\">%s</th>", class_of(heading_at(s, column)->unit),
                      heading_at(s, column)->title);
    for (size_t row = 0; row < row_count(s); row++) {
        buffer_printf(out, "</tr>\n<tr>");
        for (size_t column = 0; column < column_count(s); column++)
            cell_to_html(s, row, column, scratch, out);
    }
    buffer_printf(out, "</tr>\n");
}

static void record_to_html(const struct sheet *s, struct buffer *scratch, struct buffer *out) {
    for (size_t i = 0; i < column_count(s); i++) {
        buffer_printf(out, "<tr class=\"fact\"><th scope=\"row\">%s</th>", heading_at(s, i)->title);
        cell_to_html(s, 0, i, scratch, out);
        buffer_printf(out, "</tr>\n");
    }
}

void sheets_to_html(const struct buffer *sheets, struct buffer *out) {
    struct buffer scratch = {0};
    for (size_t i = 0; i < ARRAY_COUNT(sheets, struct sheet); i++) {
        const struct sheet *s = &ARRAY_ITEMS(sheets, struct sheet)[i];
        if (row_count(s) == 0) continue;
        buffer_printf(out, "<section id=\"%s\"><h2>%s</h2><table>\n", s->json_name, s->title);
        (s->is_record ? record_to_html : table_to_html)(s, &scratch, out);
        buffer_printf(out, "</table>");
        if (s->note.size) html_element(out, "p", "note", buffer_slice(&s->note));
        buffer_printf(out, "</section>\n");
    }
    buffer_free(&scratch);
}
