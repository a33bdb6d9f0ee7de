/* LATENCY: the spikes that the latency monitor has seen, and the spread of each command's time. */
#include <inttypes.h>
#include <stdio.h>

#include "server/commands/families.h"
#include "server/core/durations.h"

enum { GRAPH_ROWS = 4, GRAPH_COLUMNS = 80, FIRST_HISTOGRAM_BITS = 10 };

/* NULL unless it is an event that has spikes. */
static struct latency_history *history_named(struct call *call, struct slice name) {
    struct latency_history *histories = call_server(call)->latency;
    for (enum latency_event e = 0; e < LATENCY_EVENTS; e++)
        if (histories[e].count && slice_equal(name, slice_of(latency_event_name(e))))
            return &histories[e];
    return NULL;
}

static void reply_spike(struct reply *r, struct latency_spike spike) {
    reply_integer(r, spike.time_s);
    reply_integer(r, spike.duration_ms);
}

static enum status cmd_latest(struct call *call) {
    struct reply *r = call->reply;
    size_t mark = reply_mark(r), count = 0;
    for (enum latency_event e = 0; e < LATENCY_EVENTS; e++) {
        const struct latency_history *h = &call_server(call)->latency[e];
        if (h->count == 0) continue;
        reply_array(r, 4);
        reply_text(r, latency_event_name(e));
        reply_spike(r, h->spikes[h->count - 1]);
        reply_integer(r, h->worst_ms);
        count++;
    }
    return reply_header_at(r, mark, REPLY_ARRAY, count);
}

static enum status cmd_history(struct call *call) {
    const struct latency_history *h = history_named(call, call->argv[2]);
    reply_array(call->reply, h ? h->count : 0);
    for (size_t i = 0; h && i < h->count; i++) {
        reply_array(call->reply, 2);
        reply_spike(call->reply, h->spikes[i]);
    }
    return STATUS_OK;
}

/* Returns whether there was anything to forget. */
static bool forget(struct latency_history *h) {
    if (!h || h->count == 0) return false;
    *h = (struct latency_history){0};
    return true;
}

static enum status cmd_reset(struct call *call) {
    int64_t count = 0;
    for (size_t i = 2; i < call->argc; i++) count += forget(history_named(call, call->argv[i]));
    for (size_t e = 0; call->argc == 2 && e < LATENCY_EVENTS; e++)
        count += forget(&call_server(call)->latency[e]);
    return reply_integer(call->reply, count);
}

struct summary {
    int64_t low_ms, high_ms, mean_ms;
};

static struct summary summarize(const struct latency_history *h) {
    int64_t low_ms = INT64_MAX, high_ms = 0, sum_ms = 0;
    for (size_t i = 0; i < h->count; i++) {
        low_ms = MIN(low_ms, h->spikes[i].duration_ms);
        high_ms = MAX(high_ms, h->spikes[i].duration_ms);
        sum_ms += h->spikes[i].duration_ms;
    }
    return (struct summary){low_ms, high_ms, sum_ms / MAX((int64_t)h->count, 1)};
}

struct age_text {
    char text[24];
};

static struct age_text age_text(const struct call *call, struct latency_spike spike) {
    static const struct {
        int64_t seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    int64_t age_s = MAX(call->engine->clock_us / 1000000 - spike.time_s, 0);
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && age_s < units[unit].seconds) unit++;
    struct age_text age = {0};
    snprintf(age.text, sizeof age.text, "%" PRId64 "%c", age_s / units[unit].seconds,
             units[unit].letter);
    return age;
}

/* A bar for each spike, with its age written downwards below it. */
static void draw(const struct call *call, const struct latency_spike *spikes, size_t count,
                 int64_t high_ms, struct buffer *out) {
    for (int64_t row = GRAPH_ROWS - 1; row >= 0; row--) {
        for (size_t i = 0; i < count; i++)
            buffer_append_u8(out, spikes[i].duration_ms * GRAPH_ROWS > row * high_ms ? '#' : ' ');
        buffer_append_u8(out, '\n');
    }
    buffer_append_u8(out, '\n');
    size_t rows = 1;
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < count; i++) {
            struct age_text age = age_text(call, spikes[i]);
            rows = MAX(rows, strlen(age.text));
            buffer_append_u8(out, age.text[row] ? (uint8_t)age.text[row] : ' ');
        }
        buffer_append_u8(out, '\n');
    }
}

static enum status cmd_graph(struct call *call) {
    const struct latency_history *h = history_named(call, call->argv[2]);
    if (!h)
        return call_fail(call, "ERR No samples available for event '%.*s'",
                         QUOTED_ARGS(call->argv[2]));
    struct summary summary = summarize(h);
    struct buffer text = {0};
    buffer_printf(&text,
                  "%.*s - high %" PRId64 " ms, low %" PRId64 " ms (all time high %" PRId64 " ms)\n",
                  SLICE_ARGS(call->argv[2]), summary.high_ms, summary.low_ms, h->worst_ms);
    for (size_t first = 0; first < h->count; first += GRAPH_COLUMNS) {
        memset(buffer_extend(&text, GRAPH_COLUMNS), '-', GRAPH_COLUMNS);
        buffer_append_u8(&text, '\n');
        draw(call, h->spikes + first, MIN(h->count - first, (size_t)GRAPH_COLUMNS), summary.high_ms,
             &text);
    }
    return reply_report(call->reply, &text);
}

static enum status cmd_doctor(struct call *call) {
    const struct server *s = call_server(call);
    int64_t threshold_ms = s->settings->latency_monitor_threshold;
    struct buffer text = {0};
    for (enum latency_event e = 0; e < LATENCY_EVENTS; e++) {
        const struct latency_history *h = &s->latency[e];
        if (h->count == 0) continue;
        buffer_printf(&text,
                      "%s: %zu spike%s of %" PRId64 " ms on average, the latest %s ago. The worst "
                      "ever took %" PRId64 " ms.\n  %s\n",
                      latency_event_name(e), h->count, h->count == 1 ? "" : "s",
                      summarize(h).mean_ms, age_text(call, h->spikes[h->count - 1]).text,
                      h->worst_ms, latency_event_advice(e));
    }
    if (threshold_ms == 0)
        buffer_printf(&text, "The latency monitor is off. To turn it on: CONFIG SET "
                             "latency-monitor-threshold <milliseconds>\n");
    else if (text.size == 0)
        buffer_printf(&text, "Nothing has held the server up for %" PRId64 " ms or longer.\n",
                      threshold_ms);
    return reply_report(call->reply, &text);
}

/* Counts so far, at each doubling that adds some. The bounds are Redis's, which are a 128th above
 * the powers of two. */
static void reply_histogram(struct reply *r, const struct durations *durations) {
    reply_map(r, 2);
    reply_text(r, "calls");
    reply_integer(r, (int64_t)durations_count_below(durations, DURATION_BITS));
    reply_text(r, "histogram_usec");
    size_t mark = reply_mark(r), pairs = 0;
    uint64_t previous = 0;
    for (unsigned bits = FIRST_HISTOGRAM_BITS; bits <= DURATION_BITS; bits++) {
        uint64_t count = durations_count_below(durations, bits);
        if (count == previous) continue;
        int64_t bound_ns = (int64_t)1 << bits;
        reply_integer(r, (bound_ns + bound_ns / 128 - 1) / 1000);
        reply_integer(r, (int64_t)count);
        previous = count;
        pairs++;
    }
    reply_header_at(r, mark, REPLY_MAP, pairs);
}

static bool is_asked_for(const struct call *call, const struct command *c) {
    for (size_t i = 2; i < call->argc; i++)
        if (slice_is(call->argv[i], c->full_name) ||
            (c->parent && slice_is(call->argv[i], c->parent->name)))
            return true;
    return call->argc == 2;
}

/* Returns for how many commands. */
static size_t reply_histograms(struct call *call, const struct command *c) {
    size_t count = c->stats->durations && is_asked_for(call, c);
    if (count) {
        reply_text(call->reply, c->full_name);
        reply_histogram(call->reply, c->stats->durations);
    }
    for (const struct command *sub = c->subcommands; sub && sub->name; sub++)
        count += reply_histograms(call, sub);
    return count;
}

static enum status cmd_histogram(struct call *call) {
    const struct registry *registry = call->engine->registry;
    size_t mark = reply_mark(call->reply), count = 0;
    for (size_t i = 0; i < registry_count(registry); i++)
        count += reply_histograms(call, registry_at(registry, i));
    return reply_header_at(call->reply, mark, REPLY_MAP, count);
}

/* clang-format off */
static const struct command subcommands[] = {
    {.name = "doctor", .run = cmd_doctor, .arity = 2, .flags = CMD_OPERATOR, .syntax = "",
     .summary = "Describes the spikes, with advice."},
    {.name = "graph", .run = cmd_graph, .arity = 3, .flags = CMD_OPERATOR, .syntax = "event",
     .summary = "Draws an event's spikes."},
    {.name = "histogram", .run = cmd_histogram, .arity = -2, .flags = CMD_OPERATOR,
     .syntax = "[command]...", .summary = "Tells how many calls of each command took how long."},
    {.name = "history", .run = cmd_history, .arity = 3, .flags = CMD_OPERATOR, .syntax = "event",
     .summary = "Gives the time and length of an event's last 160 spikes."},
    {.name = "latest", .run = cmd_latest, .arity = 2, .flags = CMD_OPERATOR, .syntax = "",
     .summary = "Gives each event's latest and worst spike."},
    {.name = "reset", .run = cmd_reset, .arity = -2, .flags = CMD_OPERATOR, .syntax = "[event]...",
     .summary = "Forgets the spikes of these events, or of all."},
    {0},
};

const struct command latency_commands[] = {
    {.name = "latency", .arity = -2, .flags = CMD_SHOWS_NO_DATA, .subcommands = subcommands,
     .summary = "Shows what has held the server up."},
    {0},
};
/* clang-format on */
