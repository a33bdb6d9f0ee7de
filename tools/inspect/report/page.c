#include "tools/inspect/report/page.h"

#include <inttypes.h>

#include "base/cli/format.h"
#include "base/clock.h"
#include "tools/inspect/output/html.h"
#include "tools/inspect/output/sheet.h"
#include "tools/inspect/report/chart.h"
#include "tools/inspect/report/remedy.h"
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
                      "<p class=\"note\">Commands a second; each bar is %s. "
                      "<span class=\"checkpoint\">&#9670; checkpoint</span> "
                      "<span class=\"wipe\">&#9660; flush or swap</span> "
                      "<span class=\"incident\">&#9660; deletes or overwrites</span></p>",
                      format_duration(p->timeline.width_ms * 1000).text);
    }
    const char *torn_tail = p->source->torn_tail.message;
    if (*torn_tail) html_element(out, "p", "note", slice_of(torn_tail));
    buffer_printf(out, "</section>\n");
}

/* Appends the text, and empties it. */
static void append_element(struct buffer *out, const char *tag, const char *class,
                           struct buffer *text) {
    html_element(out, tag, class, buffer_slice(text));
    text->size = 0;
}

static void append_facts(struct buffer *out, const struct hazard *hazard, struct buffer *text) {
    buffer_printf(out, "<dl><dt>Log</dt><dd>%s, in db%" PRIu32 "</dd>",
                  lsn_span(hazard->first_lsn, hazard->last_lsn).text, hazard->db);
    if (hazard->first_ms != NO_TIME) {
        int64_t span_ms = MIN(hazard->last_ms - hazard->first_ms, (int64_t)RECORD_TIME_MAX_MS);
        buffer_printf(out, "<dt>When</dt><dd>%s", format_time(hazard->first_ms).text);
        if (span_ms > 0) buffer_printf(out, ", for %s", format_duration(span_ms * 1000).text);
        buffer_printf(out, "</dd>");
    }
    hazard_append_author(text, hazard);
    if (text->size) {
        buffer_printf(out, "<dt>Who</dt>");
        append_element(out, "dd", "name", text);
    }
    if (hazard_key_count(hazard)) {
        buffer_printf(out, "<dt>First</dt>");
        html_element(out, "dd", "name", buffer_slice(&hazard->text));
    }
    buffer_printf(out, "</dl>");
}

static void append_remedies(struct buffer *out, const struct page *p, const struct hazard *hazard,
                            struct buffer *text) {
    const char *obstacle = remedy_obstacle(hazard, p->source);
    if (obstacle) {
        html_element(out, "p", "note", slice_of(obstacle));
        return;
    }
    remedy_append_undo(text, hazard, p->source, p->path);
    append_element(out, "code", "undo", text);
    if (hazard->may_have_created)
        buffer_printf(out, "<p class=\"note\">Some of the keys that it set may have been new.</p>");
    if (hazard->is_of_libraries)
        buffer_printf(out, "<p class=\"note\">Libraries that were added since stay. If one has "
                           "taken a function's name, delete it first.</p>");
    if (hazard_key_count(hazard) || hazard->is_of_libraries || p->source->kind == SOURCE_REDIS)
        return;
    buffer_printf(out, "<p class=\"note\">Or write a new folder without %s%s:</p>",
                  hazard->shares_unit ? "its whole transaction or script" : "it",
                  hazard->replay_end ? ", as far as a gap in the log" : "");
    remedy_append_replay(text, &p->hazards, hazard, p->source, p->path);
    append_element(out, "code", "replay", text);
}

static void append_hazard_list(struct buffer *out, const struct page *p, const struct buffer *list,
                               const char *class) {
    struct buffer text = {0};
    for (size_t i = 0; i < ARRAY_COUNT(list, struct hazard); i++) {
        const struct hazard *hazard = &ARRAY_ITEMS(list, struct hazard)[i];
        buffer_printf(out, "<article id=\"%s-%zu\"><i class=\"%s\">&#9660;</i>", class, i, class);
        hazard_append_title(&text, hazard);
        append_element(out, "h3", "title", &text);
        append_facts(out, hazard, &text);
        append_remedies(out, p, hazard, &text);
        buffer_printf(out, "</article>\n");
    }
    buffer_free(&text);
}

static void append_hazard_notes(struct buffer *out, const struct page *p) {
    const struct hazards *h = &p->hazards;
    buffer_printf(out, "<p class=\"note\">%s",
                  p->source->kind == SOURCE_REDIS
                      ? "Each line writes the data as it was just before the command. Feed that "
                        "file to an empty server with <code>redis-cli --pipe</code>."
                      : "Not all of these need be mistakes. Put the server's port for "
                        "<code>PORT</code>, and add <code>--dry-run</code> to see first what an "
                        "undo would change.");
    if (h->wipe_count > WIPES_KEPT)
        buffer_printf(out, " These are the last %d of %s flushes and swaps.", WIPES_KEPT,
                      format_count(h->wipe_count).text);
    if (h->bursts.incident_count > INCIDENTS_KEPT)
        buffer_printf(out, " These are the largest %d of %s bursts of deletes or overwrites.",
                      INCIDENTS_KEPT, format_count(h->bursts.incident_count).text);
    buffer_printf(out, "</p>\n");
}

static void append_hazards(struct buffer *out, const struct page *p) {
    const struct hazards *h = &p->hazards;
    buffer_printf(out, "<section id=\"destructive\"><h2>Incidents</h2>\n");
    if (h->wipe_count || h->bursts.incident_count) {
        append_hazard_notes(out, p);
        append_hazard_list(out, p, &h->wipes, "wipe");
        append_hazard_list(out, p, &h->bursts.incidents, "incident");
    } else {
        buffer_printf(out, "<p class=\"note\">No flush, swap, delete or burst of overwrites.</p>");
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
