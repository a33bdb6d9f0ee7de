#include "server/commands/client_tracking.h"

#include <stdlib.h>

#include "engine/client/tracking.h"
#include "server/commands/families.h"

static const struct {
    const char *name;
    unsigned option;
} switches[] = {
    {"bcast", TRACK_BROADCAST},
    {"optin", TRACK_OPT_IN},
    {"optout", TRACK_OPT_OUT},
    {"noloop", TRACK_NO_LOOP},
};

struct tracking_request {
    unsigned options;
    struct connection *redirect;
    struct buffer prefixes; /* of const struct slice *, into argv */
};

static unsigned switch_named(struct slice name) {
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (slice_is(name, switches[i].name)) return switches[i].option;
    return 0;
}

static bool read_redirect(struct call *call, struct slice text, struct tracking_request *r) {
    if (r->redirect)
        return call_refuse(call, "ERR A client can only redirect to a single other client");
    int64_t id;
    if (!arg_int64(call, text, &id)) return false;
    r->redirect = connection_find(call_server(call), (uint64_t)id);
    if (r->redirect && r->redirect->phase != PHASE_DRAINING) return true;
    return call_refuse(call, "ERR The client ID you want redirect to does not exist");
}

static bool read_options(struct call *call, struct tracking_request *r) {
    for (size_t i = 3; i < call->argc; i++) {
        struct slice word = call->argv[i];
        bool has_value = i + 1 < call->argc;
        if (switch_named(word)) {
            r->options |= switch_named(word);
        } else if (has_value && slice_is(word, "prefix")) {
            *ARRAY_PUSH(&r->prefixes, const struct slice *) = &call->argv[++i];
        } else if (has_value && slice_is(word, "redirect")) {
            if (!read_redirect(call, call->argv[++i], r)) return false;
        } else {
            call_fail_syntax(call);
            return false;
        }
    }
    return true;
}

static const char *check_modes(const struct client *client, const struct tracking_request *r) {
    const unsigned either_way = TRACK_OPT_IN | TRACK_OPT_OUT, wanted = r->options;
    unsigned held = tracking_is_on(client) ? client->tracker->options : wanted;
    if (r->prefixes.size && !(wanted & TRACK_BROADCAST))
        return "ERR PREFIX option requires BCAST mode to be enabled";
    if ((held ^ wanted) & TRACK_BROADCAST)
        return "ERR You can't switch BCAST mode on/off before disabling tracking for this client, "
               "and then re-enabling it with a different mode.";
    if (wanted & TRACK_BROADCAST && wanted & either_way)
        return "ERR OPTIN and OPTOUT are not compatible with BCAST";
    if ((wanted & either_way) == either_way)
        return "ERR You can't specify both OPTIN mode and OPTOUT mode";
    if (((held | wanted) & either_way) == either_way)
        return "ERR You can't switch OPTIN/OPTOUT mode before disabling tracking for this client, "
               "and then re-enabling it with a different mode.";
    return NULL;
}

static int compare_slices(const void *a, const void *b) {
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

static int compare_arguments(const void *a, const void *b) {
    return compare_slices(*(const struct slice *const *)a, *(const struct slice *const *)b);
}

/* For a search among arguments: equal if either starts with the other. */
static int compare_starts(const void *prefix, const void *argument) {
    struct slice a = *(const struct slice *)prefix, b = **(const struct slice *const *)argument;
    return slice_compare(slice_prefix(a, b.size), slice_prefix(b, a.size));
}

static bool refuse_overlap(struct call *call, struct slice given, const char *kind,
                           struct slice other) {
    call_fail(call,
              "ERR Prefix '%.*s' overlaps with %s prefix '%.*s'. Prefixes for a single client must "
              "not overlap.",
              QUOTED_ARGS(given), kind, QUOTED_ARGS(other));
    return false;
}

/* Sorts `given`. Then any prefix that overlaps another overlaps its neighbour. */
static bool check_overlaps(struct call *call, const struct slice **given, size_t count) {
    if (count == 0) return true;
    qsort(given, count, sizeof *given, compare_arguments);
    for (size_t i = 1; i < count; i++)
        if (compare_starts(given[i - 1], &given[i]) == 0)
            return refuse_overlap(call, *MIN(given[i - 1], given[i]), "another provided",
                                  *MAX(given[i - 1], given[i]));
    struct buffer list = {0};
    tracking_list_prefixes(call->client, &list);
    bool is_apart = true;
    for (size_t i = 0; is_apart && i < ARRAY_COUNT(&list, struct slice); i++) {
        const struct slice *held = &ARRAY_ITEMS(&list, struct slice)[i];
        const struct slice **found = bsearch(held, given, count, sizeof *given, compare_starts);
        if (found) is_apart = refuse_overlap(call, **found, "an existing", *held);
    }
    buffer_free(&list);
    return is_apart;
}

static enum status turn_on(struct call *call, struct tracking_request *r) {
    const char *refusal = check_modes(call->client, r);
    if (refusal) return call_fail(call, "%s", refusal);
    const struct slice **prefixes = ARRAY_ITEMS(&r->prefixes, const struct slice *);
    size_t count = ARRAY_COUNT(&r->prefixes, const struct slice *);
    if (!check_overlaps(call, prefixes, count)) return STATUS_INVALID;

    tracking_start(call->client, r->options, r->redirect ? &r->redirect->client : NULL);
    for (size_t i = 0; i < count; i++) tracking_add_prefix(call->client, *prefixes[i]);
    if (r->options & TRACK_BROADCAST && count == 0) tracking_add_prefix(call->client, SLICE(""));
    return reply_ok(call->reply);
}

static enum status switch_tracking(struct call *call, struct tracking_request *r) {
    if (slice_is(call->argv[2], "on")) return turn_on(call, r);
    if (!slice_is(call->argv[2], "off")) return call_fail_syntax(call);
    tracking_stop(call->client);
    return reply_ok(call->reply);
}

enum status cmd_client_tracking(struct call *call) {
    struct tracking_request r = {0};
    enum status st = read_options(call, &r) ? switch_tracking(call, &r) : STATUS_INVALID;
    buffer_free(&r.prefixes);
    return st;
}

enum status cmd_client_caching(struct call *call) {
    if (!tracking_is_on(call->client))
        return call_fail(call, "ERR CLIENT CACHING can be called only when the client is in "
                               "tracking mode with OPTIN or OPTOUT mode enabled");
    bool yes = slice_is(call->argv[2], "yes");
    if (!yes && !slice_is(call->argv[2], "no")) return call_fail_syntax(call);
    struct tracker *tracker = call->client->tracker;
    if (!(tracker->options & (yes ? TRACK_OPT_IN : TRACK_OPT_OUT)))
        return call_fail(call,
                         "ERR CLIENT CACHING %s is only valid when tracking is enabled in %s mode.",
                         yes ? "YES" : "NO", yes ? "OPTIN" : "OPTOUT");
    tracker->caching = call->command->parent;
    return reply_ok(call->reply);
}

enum status cmd_client_getredir(struct call *call) {
    return reply_integer(call->reply, tracking_redirect_id(call->client));
}

static void reply_flags(struct reply *r, const struct tracker *tracker) {
    unsigned options = tracker->options;
    const struct {
        bool set;
        const char *name;
    } flags[] = {
        {true, tracker->is_on ? "on" : "off"},
        {options & TRACK_BROADCAST, "bcast"},
        {options & TRACK_OPT_IN, "optin"},
        {options & TRACK_OPT_IN && tracker->caching, "caching-yes"},
        {options & TRACK_OPT_OUT, "optout"},
        {options & TRACK_OPT_OUT && tracker->caching, "caching-no"},
        {options & TRACK_NO_LOOP, "noloop"},
        {tracker->is_broken, "broken_redirect"},
    };
    size_t mark = reply_mark(r), count = 0;
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (flags[i].set) reply_text(r, flags[i].name);
        count += flags[i].set;
    }
    reply_header_at(r, mark, REPLY_SET, count);
}

static void reply_prefixes(struct reply *r, const struct client *client) {
    struct buffer list = {0};
    tracking_list_prefixes(client, &list);
    struct slice *prefixes = ARRAY_ITEMS(&list, struct slice);
    size_t count = ARRAY_COUNT(&list, struct slice);
    if (count) qsort(prefixes, count, sizeof *prefixes, compare_slices);
    reply_array(r, count);
    for (size_t i = 0; i < count; i++) reply_bulk(r, prefixes[i]);
    buffer_free(&list);
}

enum status cmd_client_trackinginfo(struct call *call) {
    const struct client *client = call->client;
    struct reply *r = call->reply;
    reply_map(r, 3);
    reply_text(r, "flags");
    reply_flags(r, client->tracker ? client->tracker : &(struct tracker){0});
    reply_text(r, "redirect");
    reply_integer(r, tracking_redirect_id(client));
    reply_text(r, "prefixes");
    reply_prefixes(r, client);
    return STATUS_OK;
}
