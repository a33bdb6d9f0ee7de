#include "tools/inspect/report/page.h"

#include <inttypes.h>

#include "base/cli/format.h"
#include "base/clock.h"
#include "tools/inspect/output/html.h"
#include "tools/inspect/output/sheet.h"
#include "tools/inspect/report/chart.h"
#include "tools/inspect/report/style.h"

static void append_head(struct buffer *out, const struct page *p) {
    buffer_printf(out, "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                       "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
                       "<meta http-equiv=\"Content-Security-Policy\" "
                       "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                       "<title>Log report: ");
    html_text(out, slice_of(p->path));
    buffer_printf(out, "</title>\n<style>\n%s</style></head>\n<body><h1>Log report</h1>",
                  report_style);
    html_element(out, "p", "path", slice_of(p->path));
}

static void append_tile(struct buffer *out, const char *class, const char *figure,
                        const char *caption) {
    buffer_printf(out, "<div class=\"tile %s\">%s<b>%s</b></div>\n", class, caption, figure);
}

static void append_tiles(struct buffer *out, const struct page *p) {
    const struct log_totals *t = &p->source->totals;
    int64_t span_ms = MIN(t->latest_ms - t->earliest_ms, (int64_t)RECORD_TIME_MAX_MS);
    buffer_printf(out, "<div class=\"tiles\">\n");
    append_tile(out, "", format_count(t->commands).text, "Commands");
    append_tile(out, "", format_size(t->stored_bytes).text, "Log size");
    if (t->latest_ms != NO_TIME)
        append_tile(out, "", format_duration(span_ms * 1000).text, "Time covered");
    append_tile(out, p->hazards.wipe_count ? "bad" : "", format_count(p->hazards.wipe_count).text,
                "Flushes and swaps");
    append_tile(out, p->problems.size ? "bad" : "good", p->problems.size ? "Found" : "None",
                "Damage");
    buffer_printf(out, "</div>\n");
}

static void append_problems(struct buffer *out, const struct page *p) {
    if (p->problems.size == 0) return;
    buffer_printf(out, "<section id=\"problems\"><h2>Damage</h2>");
    for (struct cursor in = cursor_over(p->problems); in.left;)
        html_element(out, "p", "problem", cursor_sized(&in));
    buffer_printf(out, "<p class=\"note\">Where the log is damaged, this page covers what comes "
                       "before the damage.</p></section>\n");
}

static void append_rate(struct buffer *out, const struct page *p) {
    const struct log_totals *t = &p->source->totals;
    buffer_printf(out, "<section id=\"rate\"><h2>Write rate</h2>\n");
    if (t->latest_ms == NO_TIME) {
        buffer_printf(out, "<p class=\"note\">%s</p>",
                      t->commands ? "This log has no times. Redis writes them with "
                                    "<code>aof-timestamp-enabled yes</code>."
                                  : "There are no logged commands.");
    } else {
        chart_append(out, &p->timeline, p->source, &p->hazards);
        buffer_printf(out,
                      "<p class=\"note\">Commands a second; each bar is %s."
                      "<span class=\"checkpoint\">&#9670; checkpoint</span> "
                      "<span class=\"wipe\">&#9660; flush or swap</span> "
                      "<span class=\"delete\">&#9660; delete</span></p>",
                      format_duration(p->timeline.width_ms * 1000).text);
    }
    const char *torn_tail = p->source->torn_tail.message;
    if (*torn_tail) html_element(out, "p", "note", slice_of(torn_tail));
    buffer_printf(out, "</section>\n");
}

static void append_remedy(struct buffer *out, const struct page *p, const struct hazard *hazard) {
    struct buffer undo = {0};
    bool can_undo = hazard_append_undo(&p->hazards, hazard, p->source, p->path, &undo);
    html_element(out, can_undo ? "code" : "p", can_undo ? "undo" : "note", buffer_slice(&undo));
    buffer_free(&undo);
    if (!can_undo || p->source->kind == SOURCE_REDIS) return;
    if (hazard->shares_unit)
        buffer_printf(out,
                      "<p class=\"note\">This leaves out its whole transaction or script.</p>");
    if (hazard->replay_end)
        buffer_printf(out, "<p class=\"note\">This stops where the log has a gap.</p>");
}

static void append_hazard_cells(struct buffer *out, const struct page *p,
                                const struct hazard *hazard) {
    buffer_printf(out,
                  "<td class=\"figure\">%" PRIu64 "</td><td>%s</td><td class=\"figure\">%" PRIu32
                  "</td><td class=\"name\">",
                  hazard->first_lsn,
                  hazard->time_ms == NO_TIME ? "-" : format_time(hazard->time_ms).text, hazard->db);
    html_text(out, buffer_slice(&hazard->text));
    if (hazard->key_count > 1)
        buffer_printf(out, "<p class=\"note\">%s in all</p>",
                      counted(hazard->key_count, "key").text);
    buffer_printf(out, "</td></tr>\n<tr class=\"remedy\"><td></td><th "
                       "class=\"figure\">undo</th><td colspan=\"3\">");
    append_remedy(out, p, hazard);
    buffer_printf(out, "</td>");
}

static void append_hazard_rows(struct buffer *out, const struct page *p, const struct buffer *list,
                               const char *class) {
    for (size_t i = 0; i < ARRAY_COUNT(list, struct hazard); i++) {
        buffer_printf(out, "<tr id=\"%s-%zu\"><td class=\"%s\">&#9660;</td>", class, i, class);
        append_hazard_cells(out, p, &ARRAY_ITEMS(list, struct hazard)[i]);
        buffer_printf(out, "</tr>\n");
    }
}

static void append_hazard_notes(struct buffer *out, const struct page *p) {
    const struct hazards *h = &p->hazards;
    buffer_printf(out, "<p class=\"note\">%s",
                  p->source->kind == SOURCE_REDIS
                      ? "Each line writes the data as it was just before the command. Feed that "
                        "file to an empty server with <code>redis-cli --pipe</code>."
                      : "Each line writes a new folder with the command left out and what followed "
                        "kept. The source stays as it is.");
    if (h->delete_count) buffer_printf(out, " Expiry and eviction are logged as deletes too.");
    if (h->wipe_count > WIPES_KEPT)
        buffer_printf(out, " These are the last %d of %s flushes and swaps.", WIPES_KEPT,
                      format_count(h->wipe_count).text);
    if (h->delete_count > DELETES_KEPT)
        buffer_printf(out, " These are the largest %d of %s runs of deletes.", DELETES_KEPT,
                      format_count(h->delete_count).text);
    buffer_printf(out, "</p>");
}

static void append_hazards(struct buffer *out, const struct page *p) {
    const struct hazards *h = &p->hazards;
    buffer_printf(out, "<section id=\"destructive\"><h2>Destructive commands</h2>\n");
    if (h->wipe_count || h->delete_count) {
        buffer_printf(out, "<table><tr><td></td><th class=\"figure\">LSN</th><th>Time</th>"
                           "<th class=\"figure\">DB</th><th>Command</th></tr>\n");
        append_hazard_rows(out, p, &h->wipes, "wipe");
        append_hazard_rows(out, p, &h->deletes, "delete");
        buffer_printf(out, "</table>");
        append_hazard_notes(out, p);
    } else {
        buffer_printf(out, "<p class=\"note\">No flush, swap or delete.</p>");
    }
    buffer_printf(out, "</section>\n");
}

void page_append(struct buffer *out, const struct page *p) {
    append_head(out, p);
    append_tiles(out, p);
    append_problems(out, p);
    append_rate(out, p);
    append_hazards(out, p);
    buffer_printf(out, "<div class=\"sheets\">\n");
    sheets_to_html(&p->sheets, out);
    buffer_printf(out, "</div>\n<footer>Written by cairn-aof %s at %s.</footer></body></html>\n",
                  CAIRN_VERSION, format_time(clock_wall_ms(&system_clock)).text);
}
