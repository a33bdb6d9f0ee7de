#include "tools/inspect/report/chart.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "base/cli/format.h"
#include "tools/inspect/output/html.h"

enum { WIDTH = 1100, HEIGHT = 290, LEFT = 76, RIGHT = WIDTH - 44, TOP = 30, BOTTOM = HEIGHT - 30 };
enum { TIME_TICKS_MAX = 10, RATE_TICKS_MAX = 5 };

struct chart {
    struct buffer *out;
    const struct timeline *timeline;
    int64_t start_ms, span_ms;
    double rate_step, top_rate; /* a second */
};

static double x_of(const struct chart *c, int64_t time_ms) {
    double along = ((double)time_ms - (double)c->start_ms) / (double)c->span_ms;
    return LEFT + (RIGHT - LEFT) * fmin(fmax(along, 0), 1);
}

static double y_of(const struct chart *c, double rate) {
    return BOTTOM - (BOTTOM - TOP) * rate / c->top_rate;
}

static double rate_at(const struct timeline *t, int64_t bin) {
    return (double)timeline_at(t, bin) * 1000 / (double)t->width_ms;
}

static void choose_rate_axis(struct chart *c) {
    const struct timeline *t = c->timeline;
    double peak = 0;
    for (int64_t bin = t->first; bin < t->first + t->count; bin++)
        peak = fmax(peak, rate_at(t, bin));
    if (peak == 0) peak = 1;
    double least = peak / RATE_TICKS_MAX, power = pow(10, floor(log10(least)));
    double digit = least / power;
    c->rate_step = power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
    c->top_rate = c->rate_step * ceil(peak / c->rate_step);
}

static void draw_rate_axis(const struct chart *c) {
    for (long tick = 0; tick <= lround(c->top_rate / c->rate_step); tick++) {
        double rate = (double)tick * c->rate_step, y = y_of(c, rate);
        buffer_printf(c->out, "<path class=\"grid\" d=\"M%d %.1fH%d\"/>", LEFT, y, RIGHT);
        buffer_printf(c->out, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">", LEFT - 8, y + 4);
        if (c->rate_step < 1)
            buffer_printf(c->out, "%g</text>\n", rate);
        else
            buffer_printf(c->out, "%s</text>\n", format_count((uint64_t)llround(rate)).text);
    }
}

static struct tm local_time(int64_t time_ms) {
    struct tm local = {0};
    localtime_r(&(time_t){time_ms / 1000}, &local);
    return local;
}

static void draw_time_axis(const struct chart *c) {
    enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
    int64_t step = c->timeline->width_ms;
    while (c->span_ms / step > TIME_TICKS_MAX) step = wider_interval_ms(step);
    const char *form = step >= DAY      ? "%Y-%m-%d"
                       : step > HOUR    ? "%b %d %H:%M"
                       : step >= MINUTE ? "%H:%M"
                                        : "%H:%M:%S";
    int64_t past = (c->start_ms + local_time(c->start_ms).tm_gmtoff * SECOND) % step;
    int tick = 0; /* A narrow page labels every third. */
    for (int64_t at = c->start_ms + (step - past) % step; at <= c->start_ms + c->span_ms;
         at += step) {
        struct tm local = local_time(at);
        char label[32] = "";
        strftime(label, sizeof label, form, &local);
        buffer_printf(c->out, "<path class=\"axis\" d=\"M%.1f %dv5\"/>", x_of(c, at), BOTTOM);
        buffer_printf(c->out,
                      "<text class=\"time%s\" x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s",
                      tick++ % 3 ? " minor" : "", x_of(c, at), BOTTOM + 20, label);
        if (step < SECOND) buffer_printf(c->out, ".%03d", (int)(at % SECOND));
        buffer_printf(c->out, "</text>\n");
    }
    buffer_printf(c->out, "<path class=\"axis\" d=\"M%d %dH%d\"/>\n", LEFT, BOTTOM, RIGHT);
}

static void draw_bars(const struct chart *c) {
    const struct timeline *t = c->timeline;
    double width = (double)(RIGHT - LEFT) / (double)t->count;
    for (int64_t bin = t->first; bin < t->first + t->count; bin++) {
        if (timeline_at(t, bin) == 0) continue;
        double height = fmax(BOTTOM - y_of(c, rate_at(t, bin)), 1.5);
        buffer_printf(c->out,
                      "<rect class=\"bar\" x=\"%.2f\" y=\"%.1f\" width=\"%.2f\" height=\"%.1f\">"
                      "<title>%s from %s</title></rect>\n",
                      x_of(c, bin * t->width_ms), BOTTOM - height, width - fmin(width / 5, 2),
                      height, counted(timeline_at(t, bin), "command").text,
                      format_time(bin * t->width_ms).text);
    }
}

static void draw_checkpoints(const struct chart *c, const struct source *source) {
    for (size_t i = 0; i < source_checkpoint_count(source); i++) {
        const struct source_checkpoint *checkpoint = source_checkpoint(source, i);
        if (checkpoint->time_ms == NO_TIME) continue;
        double x = x_of(c, checkpoint->time_ms);
        buffer_printf(
            c->out,
            "<g class=\"checkpoint\"><title>Checkpoint at LSN %" PRIu64 ", %s</title>"
            "<path class=\"stem\" d=\"M%.1f %dV%d\"/><path d=\"M%.1f %dl6 6-6 6-6-6z\"/></g>\n",
            checkpoint->lsn, format_time(checkpoint->time_ms).text, x, TOP - 16, BOTTOM, x,
            TOP - 28);
    }
}

static void draw_hazards(const struct chart *c, const struct buffer *list, const char *class) {
    for (size_t i = 0; i < ARRAY_COUNT(list, struct hazard); i++) {
        const struct hazard *hazard = &ARRAY_ITEMS(list, struct hazard)[i];
        if (hazard->first_ms == NO_TIME) continue;
        double x = x_of(c, hazard->first_ms);
        buffer_printf(c->out, "<a class=\"%s\" href=\"#%s-%zu\"><title>LSN %" PRIu64 ": ", class,
                      class, i, hazard->first_lsn);
        struct buffer title = {0};
        hazard_append_title(&title, hazard);
        html_text(c->out, buffer_slice(&title));
        buffer_free(&title);
        buffer_printf(c->out, "</title>");
        if (!hazard_key_count(hazard))
            buffer_printf(c->out, "<path class=\"stem\" d=\"M%.1f %dV%d\"/>", x, TOP - 4, BOTTOM);
        buffer_printf(c->out, "<path d=\"M%.1f %dl-6-11h12z\"/></a>\n", x, TOP - 3);
    }
}

void chart_append(struct buffer *out, const struct timeline *timeline, const struct source *source,
                  const struct hazards *hazards) {
    struct chart c = {.out = out,
                      .timeline = timeline,
                      .start_ms = timeline->first * timeline->width_ms,
                      .span_ms = timeline->count * timeline->width_ms};
    choose_rate_axis(&c);
    buffer_printf(out, "<svg viewBox=\"0 0 %d %d\" aria-label=\"Commands a second\">\n", WIDTH,
                  HEIGHT);
    draw_rate_axis(&c);
    draw_bars(&c);
    draw_time_axis(&c);
    draw_checkpoints(&c, source);
    draw_hazards(&c, &hazards->bursts.incidents, "incident");
    draw_hazards(&c, &hazards->wipes, "wipe");
    buffer_printf(out, "</svg>\n");
}
