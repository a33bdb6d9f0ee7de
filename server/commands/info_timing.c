/* INFO's sections on the time that commands take. */
#include <inttypes.h>

#include "engine/call/registry.h"
#include "server/commands/info_sections.h"
#include "server/core/timing.h"

typedef void command_writer(const struct server *s, const struct command *c, struct buffer *out);

static void put_each_command(const struct server *s, command_writer *put, struct buffer *out) {
    const struct registry *registry = s->engine->registry;
    for (size_t i = 0; i < registry_count(registry); i++) {
        const struct command *c = registry_at(registry, i);
        put(s, c, out);
        for (const struct command *sub = c->subcommands; sub && sub->name; sub++) put(s, sub, out);
    }
}

static void put_totals(const struct server *s, const struct command *c, struct buffer *out) {
    (void)s;
    const struct command_stats *stats = c->stats;
    if (!stats->calls && !stats->rejected && !stats->failed) return;
    buffer_printf(out,
                  "cmdstat_%s:calls=%" PRIu64 ",usec=%" PRIu64
                  ",usec_per_call=%.2f,rejected_calls=%" PRIu64 ",failed_calls=%" PRIu64,
                  c->full_name, stats->calls, stats->time_ns / 1000,
                  stats->calls ? (double)stats->time_ns / 1e3 / (double)stats->calls : 0,
                  stats->rejected, stats->failed);
    const struct slow_totals *slow = &stats->slow;
    if (slow->count)
        buffer_printf(
            out, ",slowlog_count=%" PRIu64 ",slowlog_time_ms_sum=%.2f,slowlog_time_ms_max=%.2f",
            slow->count, (double)slow->sum_ns / 1e6, (double)slow->max_ns / 1e6);
    buffer_append(out, SLICE("\r\n"));
}

void commandstats_section(struct server *s, struct buffer *out) {
    put_each_command(s, put_totals, out);
}

static void put_percentiles(const struct server *s, const struct command *c, struct buffer *out) {
    const struct percentiles *wanted = &s->settings->latency_percentiles;
    const struct durations *durations = c->stats->durations;
    if (!durations) return;
    buffer_printf(out, "latency_percentiles_usec_%s:", c->full_name);
    for (size_t i = 0; i < wanted->count; i++)
        buffer_printf(out, "%sp%.10g=%.3f", i ? "," : "", wanted->values[i],
                      (double)durations_percentile_ns(durations, wanted->values[i]) / 1e3);
    buffer_append(out, SLICE("\r\n"));
}

void latencystats_section(struct server *s, struct buffer *out) {
    if (s->settings->latency_tracking) put_each_command(s, put_percentiles, out);
}

void hotkeys_section(struct server *s, struct buffer *out) {
    if (!s->hotkeys) return;
    buffer_printf(out, "hotkeys-tracking-active:%d\r\nhotkeys-cmd-cpu-time:%" PRIu64 "\r\n",
                  s->hotkeys->is_active, s->hotkeys->own_ns / 1000000);
}
