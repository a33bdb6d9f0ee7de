/* HOTKEYS: finds the keys that cost the most. */
#include "server/core/hotkeys.h"

#include "server/commands/families.h"

enum { METRICS_AT = 4, DEFAULT_COUNT = 10, LAST_CLUSTER_SLOT = 16383 };

/* Sets `*end` to the argument after them. */
static bool read_metrics(struct call *call, struct hotkeys_options *options, size_t *end) {
    int64_t count;
    if (call->argc < METRICS_AT || !slice_is(call->argv[2], "metrics"))
        return call_refuse(call, "ERR METRICS parameter is required");
    if (!arg_in_range(call, call->argv[3], 1, 2, "ERR METRICS count must be > 0 and <= 2", &count))
        return false;
    *end = METRICS_AT + (size_t)count;
    if (*end > call->argc)
        return call_refuse(call,
                           "ERR METRICS count does not match number of metric types provided");
    for (size_t i = METRICS_AT; i < *end; i++) {
        bool is_time = slice_is(call->argv[i], "cpu"), is_bytes = slice_is(call->argv[i], "net");
        if (is_time && options->by_time)
            return call_refuse(call, "ERR METRICS CPU defined more than once!");
        if (is_bytes && options->by_bytes)
            return call_refuse(call, "ERR METRICS NET defined more than once!");
        options->by_time |= is_time;
        options->by_bytes |= is_bytes;
    }
    return options->by_time || options->by_bytes ||
           call_refuse(call, "ERR METRICS no valid metrics passed. Supported: CPU|NET");
}

static bool read_option(struct call *call, const struct slice *pair, struct hotkeys_options *o) {
    if (slice_is(pair[0], "count"))
        return arg_in_range(call, pair[1], 1, 64, "ERR COUNT must be between 1 and 64", &o->count);
    if (slice_is(pair[0], "duration"))
        return arg_in_range(call, pair[1], 1, 1000000, "ERR DURATION must be between 1 and 1000000",
                            &o->duration_s);
    if (slice_is(pair[0], "sample"))
        return arg_in_range(call, pair[1], 1, INT32_MAX, "ERR SAMPLE ratio must be positive",
                            &o->sample_ratio);
    if (slice_is(pair[0], "slots"))
        return call_refuse(call, "ERR SLOTS parameter cannot be used in non-cluster mode");
    call_fail_syntax(call);
    return false;
}

static enum status cmd_start(struct call *call) {
    struct server *s = call_server(call);
    if (hotkeys_are_tracked(s->hotkeys))
        return call_fail(call, "ERR hotkey tracking session already in progress");
    struct hotkeys_options options = {.count = DEFAULT_COUNT, .sample_ratio = 1};
    size_t at = 0;
    if (!read_metrics(call, &options, &at)) return STATUS_INVALID;
    for (; at < call->argc; at += 2) {
        if (at + 1 == call->argc) return call_fail_syntax(call);
        if (!read_option(call, &call->argv[at], &options)) return STATUS_INVALID;
    }
    hotkeys_start(s, options);
    return reply_ok(call->reply);
}

static enum status cmd_stop(struct call *call) {
    struct server *s = call_server(call);
    if (!hotkeys_are_tracked(s->hotkeys)) return reply_null(call->reply);
    hotkeys_stop(s);
    return reply_ok(call->reply);
}

static enum status cmd_reset(struct call *call) {
    struct server *s = call_server(call);
    if (hotkeys_are_tracked(s->hotkeys))
        return call_fail(call, "ERR hotkey tracking session in progress, stop tracking first");
    hotkeys_reset(s);
    return reply_ok(call->reply);
}

static void reply_figure(struct reply *r, const char *name, int64_t figure) {
    reply_text(r, name);
    reply_integer(r, figure);
}

/* Totals are given in units of `unit`, rounded up so that no key seems to have cost nothing. */
static void reply_ranking(struct reply *r, const struct heavy_keys *heavy, size_t count,
                          uint64_t unit) {
    struct buffer list = {0};
    heavy_keys_rank(heavy, &list);
    count = MIN(count, heavy->table.count);
    reply_array(r, 2 * count);
    for (size_t i = 0; i < count; i++) {
        const struct heavy_key *key = ARRAY_ITEMS(&list, struct heavy_key *)[i];
        reply_bulk(r, slice_make(key->name, key->name_size));
        reply_integer(r, (int64_t)((key->total + unit - 1) / unit));
    }
    buffer_free(&list);
}

static enum status cmd_get(struct call *call) {
    const struct server *s = call_server(call);
    const struct hotkeys *h = s->hotkeys;
    struct reply *r = call->reply;
    if (!h) return reply_null(r);
    const struct hotkeys_options *options = &h->options;
    struct hotkeys_span span = hotkeys_span(s);

    reply_array(r, 1); /* A cluster would have a map for each node. */
    reply_map(r, 7 + 3 * (size_t)options->by_time + 2 * (size_t)options->by_bytes);
    reply_figure(r, "tracking-active", h->is_active);
    reply_figure(r, "sample-ratio", options->sample_ratio);
    reply_text(r, "selected-slots");
    reply_array(r, 1), reply_array(r, 2), reply_integer(r, 0), reply_integer(r, LAST_CLUSTER_SLOT);
    reply_figure(r, "all-commands-all-slots-us", (int64_t)((h->all_ns + 999) / 1000));
    reply_figure(r, "net-bytes-all-commands-all-slots", (int64_t)h->all_bytes);
    reply_figure(r, "collection-start-time-unix-ms", h->began_unix_ms);
    reply_figure(r, "collection-duration-ms", span.elapsed_us / 1000);
    if (options->by_time) {
        reply_figure(r, "total-cpu-time-user-ms", span.user_us / 1000);
        reply_figure(r, "total-cpu-time-sys-ms", span.system_us / 1000);
    }
    if (options->by_bytes) reply_figure(r, "total-net-bytes", (int64_t)h->sampled_bytes);
    if (options->by_time) {
        reply_text(r, "by-cpu-time-us");
        reply_ranking(r, &h->by_ns, (size_t)options->count, 1000);
    }
    if (options->by_bytes) {
        reply_text(r, "by-net-bytes");
        reply_ranking(r, &h->by_bytes, (size_t)options->count, 1);
    }
    return STATUS_OK;
}

enum { PROFILES = CMD_ADMIN | CMD_NO_SCRIPT };

/* clang-format off */
static const struct command subcommands[] = {
    {.name = "get", .run = cmd_get, .arity = 2, .flags = PROFILES, .syntax = "",
     .summary = "Gives the costliest keys of the latest session."},
    {.name = "reset", .run = cmd_reset, .arity = 2, .flags = PROFILES, .syntax = "",
     .summary = "Forgets a session that has stopped."},
    {.name = "start", .run = cmd_start, .arity = -2, .flags = PROFILES,
     .syntax = "METRICS count [CPU] [NET] [COUNT count] [DURATION seconds] [SAMPLE ratio]",
     .summary = "Starts a session, which adds up each key's time, bytes or both."},
    {.name = "stop", .run = cmd_stop, .arity = 2, .flags = PROFILES, .syntax = "",
     .summary = "Ends the session, and keeps its results."},
    {0},
};

const struct command hotkeys_commands[] = {
    {.name = "hotkeys", .arity = -2, .subcommands = subcommands,
     .summary = "Finds the keys that cost the most."},
    {0},
};
/* clang-format on */
