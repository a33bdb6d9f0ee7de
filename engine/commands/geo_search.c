/* GEOSEARCH, and the GEORADIUS commands that came before it. */
#include <assert.h>

#include "base/real.h"
#include "engine/commands/argument.h"
#include "engine/commands/geo.h"
#include "engine/types/geo_query.h"

enum centre { NO_CENTRE, AT_MEMBER, AT_POINT };
enum shape { NO_SHAPE, CIRCLE, BOX };

struct geo_request {
    bool general;   /* GEOSEARCH or GEOSEARCHSTORE: options give the centre and the shape */
    bool may_store; /* through an option */
    struct key key;
    enum centre centre_kind;
    struct geo_point centre;
    enum shape shape;
    double width, height, unit_m; /* a circle's width is its radius */
    struct geo_query query;
    int64_t count; /* or 0 */
    bool with_distance, with_hash, with_point;
    const struct slice *destination;
    bool store_distance;
};

/* Each parser below returns how many arguments it took, or 0 once it has failed the call. */

static size_t refuse(struct call *call, const char *message) {
    call_fail(call, "ERR %s", message);
    return 0;
}

static size_t parse_centre(struct call *call, const struct slice *args, enum centre kind,
                           struct geo_request *r) {
    r->centre_kind = kind;
    if (kind == AT_POINT) return arg_point(call, args, &r->centre) ? 2 : 0;
    if (geo_locate(&r->key.value, args[0], &r->centre) || !r->key.entry) return 1;
    return refuse(call, "could not decode requested zset member");
}

static size_t parse_circle(struct call *call, const struct slice *args, struct geo_request *r) {
    r->shape = CIRCLE;
    if (!arg_double(call, args[0], "ERR need numeric radius", &r->width)) return 0;
    if (r->width < 0) return refuse(call, "radius cannot be negative");
    return arg_distance_unit(call, args[1], &r->unit_m) ? 2 : 0;
}

static size_t parse_box(struct call *call, const struct slice *args, struct geo_request *r) {
    r->shape = BOX;
    if (!arg_double(call, args[0], "ERR need numeric width", &r->width) ||
        !arg_double(call, args[1], "ERR need numeric height", &r->height))
        return 0;
    if (r->width < 0 || r->height < 0) return refuse(call, "height or width cannot be negative");
    return arg_distance_unit(call, args[2], &r->unit_m) ? 3 : 0;
}

static size_t parse_count(struct call *call, const struct slice *args, struct geo_request *r) {
    if (!arg_int64(call, args[0], &r->count)) return 0;
    return r->count > 0 ? 1 : refuse(call, "COUNT must be > 0");
}

/* What follows `option`, which has `left` arguments after it. */
static size_t parse_option_values(struct call *call, const struct slice *option, size_t left,
                                  struct geo_request *r) {
    const struct slice *args = option + 1;
    if (left >= 1 && slice_is(*option, "count")) return parse_count(call, args, r);
    if (left >= 1 && r->may_store &&
        (slice_is(*option, "store") || slice_is(*option, "storedist"))) {
        r->destination = args;
        r->store_distance = slice_is(*option, "storedist");
        return 1;
    }
    if (r->general) {
        if (left >= 1 && r->centre_kind != AT_POINT && slice_is(*option, "frommember"))
            return parse_centre(call, args, AT_MEMBER, r);
        if (left >= 2 && r->centre_kind != AT_MEMBER && slice_is(*option, "fromlonlat"))
            return parse_centre(call, args, AT_POINT, r);
        if (left >= 2 && r->shape != BOX && slice_is(*option, "byradius"))
            return parse_circle(call, args, r);
        if (left >= 3 && r->shape != CIRCLE && slice_is(*option, "bybox"))
            return parse_box(call, args, r);
    }
    call_fail_syntax(call);
    return 0;
}

/* Returns whether it was one. */
static bool parse_flag(struct slice word, struct geo_request *r) {
    if (slice_is(word, "withdist"))
        r->with_distance = true;
    else if (slice_is(word, "withhash"))
        r->with_hash = true;
    else if (slice_is(word, "withcoord"))
        r->with_point = true;
    else if (slice_is(word, "any"))
        r->query.any = true;
    else if (slice_is(word, "asc"))
        r->query.order = GEO_NEAREST_FIRST;
    else if (slice_is(word, "desc"))
        r->query.order = GEO_FARTHEST_FIRST;
    else if (r->general && r->destination && slice_is(word, "storedist"))
        r->store_distance = true;
    else
        return false;
    return true;
}

static size_t detail_count(const struct geo_request *r) {
    return (size_t)r->with_distance + r->with_hash + r->with_point;
}

static enum status parse_options(struct call *call, size_t at, struct geo_request *r) {
    for (; at < call->argc; at++) {
        if (parse_flag(call->argv[at], r)) continue;
        size_t taken = parse_option_values(call, &call->argv[at], call->argc - at - 1, r);
        if (taken == 0) return STATUS_INVALID;
        at += taken;
    }
    if (r->destination && detail_count(r) > 0)
        return call_fail(call,
                         "ERR %s is not compatible with WITHDIST, WITHHASH and WITHCOORD options",
                         r->general ? "GEOSEARCHSTORE" : "STORE option in GEORADIUS");
    if (r->general && (r->centre_kind == NO_CENTRE || r->shape == NO_SHAPE))
        return call_fail(call, "ERR exactly one of %s can be specified for %.*s",
                         r->centre_kind == NO_CENTRE ? "FROMMEMBER or FROMLONLAT"
                                                     : "BYRADIUS and BYBOX",
                         SLICE_ARGS(call->argv[0]));
    if (r->query.any && r->count == 0)
        return call_fail(call, "ERR the ANY argument requires COUNT argument");
    return STATUS_OK;
}

/* Results */

/* The member is good while `it` is. */
static struct zset_entry entry_of_match(const struct geo_request *r, struct geo_match match,
                                        struct zset_iterator *it) {
    struct zset_entry entry;
    zset_iterate(it, &r->key.value, match.rank, 1, false);
    bool found = zset_next(it, &entry);
    assert(found);
    return entry;
}

static void reply_matches(struct reply *reply, const struct geo_request *r,
                          const struct geo_match *matches, size_t count) {
    reply_array(reply, count);
    for (size_t i = 0; i < count && !reply->overflowed; i++) {
        struct zset_iterator it;
        struct zset_entry entry = entry_of_match(r, matches[i], &it);
        if (detail_count(r) > 0) reply_array(reply, 1 + detail_count(r));
        reply_bulk(reply, entry.member);
        if (r->with_distance) reply_distance(reply, matches[i].distance_m / r->unit_m);
        if (r->with_hash) reply_integer(reply, (int64_t)entry.score);
        if (r->with_point) reply_point(reply, geo_point_of_score(entry.score));
    }
}

/* What matches depends on the C library's trigonometry, so the log gets the result itself. */
static void log_result(struct call *call, struct slice name, const struct value *result,
                       size_t count) {
    struct key old;
    key_peek(call, call->db, name, &old);
    if (old.entry) CALL_LOG(call, OP_DEL, name);
    if (count == 0) return;
    call_log_begin(call, OP_ZADD, 1 + 2 * count);
    call_log_argument(call, name);
    struct zset_iterator it;
    zset_iterate(&it, result, 0, count, false);
    for (struct zset_entry entry; zset_next(&it, &entry);) {
        struct double_text room;
        call_log_argument(call, double_text(&room, entry.score));
        call_log_argument(call, entry.member);
    }
}

static void store_matches(struct call *call, const struct geo_request *r,
                          const struct geo_match *matches, size_t count) {
    const struct value_env *env = &call->engine->env;
    struct value result = zset_new(count, env);
    for (size_t i = 0; i < count; i++) {
        struct zset_iterator it;
        struct zset_entry entry = entry_of_match(r, matches[i], &it);
        if (r->store_distance) entry.score = matches[i].distance_m / r->unit_m;
        zset_add(&result, entry, env);
    }
    log_result(call, *r->destination, &result, count);
    key_store_result(call, *r->destination, result, EVENT_ZSET,
                     r->general ? "geosearchstore" : "georadiusstore");
    if (count > 0) call_count_changes(call, count);
    reply_integer(call->reply, (int64_t)count);
}

static enum status search(struct call *call, size_t options_at, struct geo_request *r) {
    if (parse_options(call, options_at, r) != STATUS_OK) return STATUS_INVALID;
    struct geo_query *q = &r->query;
    q->limit = r->count ? (size_t)r->count : SIZE_MAX;
    if (r->count && !q->any && q->order == GEO_AS_FOUND) q->order = GEO_NEAREST_FIRST;
    q->area = r->shape == BOX ? geo_box(r->centre, r->width * r->unit_m, r->height * r->unit_m)
                              : geo_circle(r->centre, r->width * r->unit_m);
    struct buffer found = {0};
    if (r->key.entry) geo_query_run(&r->key.value, *q, &found);
    const struct geo_match *matches = ARRAY_ITEMS(&found, struct geo_match);
    if (r->destination)
        store_matches(call, r, matches, ARRAY_COUNT(&found, struct geo_match));
    else
        reply_matches(call->reply, r, matches, ARRAY_COUNT(&found, struct geo_match));
    buffer_free(&found);
    return STATUS_OK;
}

static enum status search_by_options(struct call *call, bool stores) {
    struct geo_request r = {.general = true, .destination = stores ? &call->argv[1] : NULL};
    if (!zset_read(call, call->argv[1 + stores], &r.key)) return STATUS_INVALID;
    return search(call, 2 + stores, &r);
}

static enum status cmd_geosearch(struct call *call) {
    return search_by_options(call, false);
}

static enum status cmd_geosearchstore(struct call *call) {
    return search_by_options(call, true);
}

static enum status search_radius(struct call *call, enum centre kind) {
    struct geo_request r = {.may_store = call->command->flags & CMD_WRITE};
    if (!zset_read(call, call->argv[1], &r.key)) return STATUS_INVALID;
    size_t taken = parse_centre(call, &call->argv[2], kind, &r);
    /* Redis does not look at the radius around a member of a set that does not exist. */
    bool has_centre = kind == AT_POINT || r.key.entry;
    if (taken == 0 || (has_centre && !parse_circle(call, &call->argv[2 + taken], &r)))
        return STATUS_INVALID;
    return search(call, 4 + taken, &r);
}

static enum status cmd_georadius(struct call *call) {
    return search_radius(call, AT_POINT);
}

static enum status cmd_georadiusbymember(struct call *call) {
    return search_radius(call, AT_MEMBER);
}

/* The source, and the last destination that is named. */
static void find_radius_keys(struct key_list *keys) {
    const struct slice *argv = keys->argv;
    size_t destination = 0;
    for (size_t at = 5; at + 1 < keys->argc; at++)
        if (slice_is(argv[at], "store") || slice_is(argv[at], "storedist")) destination = ++at;
    key_list_add(keys, 1, KEY_READS);
    if (destination) key_list_add(keys, destination, KEY_REPLACES);
}

#define UNIT "<M|KM|FT|MI>"
#define CHOICE "[<ASC|DESC>] [COUNT count [ANY]]"
#define DETAILS "[WITHCOORD] [WITHDIST] [WITHHASH]"
#define AREA                                                                                       \
    "<FROMMEMBER member|FROMLONLAT longitude latitude> "                                           \
    "<BYRADIUS radius " UNIT "|BYBOX width height " UNIT "> " CHOICE
#define RADIUS "radius " UNIT " " DETAILS " " CHOICE
#define STORE " [<STORE destination|STOREDIST destination>]"

/* clang-format off */
const struct command geo_search_commands[] = {
    {.name = "geosearch", .run = cmd_geosearch, .arity = -7, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key " AREA " " DETAILS,
     .summary = "Lists the members inside a circle or a box.",
     .difference = "With COUNT, here and in the other searches, equal distances keep the order in "
                   "which they were found; Redis gives them in any order."},
    {.name = "geosearchstore", .run = cmd_geosearchstore, .arity = -8,
     .flags = CMD_WRITE | CMD_DENY_OOM, .keys = {KEY_AT(1, KEY_REPLACES), KEY_AT(2, KEY_READS)},
     .syntax = "destination source " AREA " [STOREDIST]",
     .summary = "Stores what GEOSEARCH would list, scored by position or by distance."},
    {.name = "georadius", .run = cmd_georadius, .arity = -6, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_READS),
              KEY_AFTER("STORE", 6, KEY_REPLACES),
              KEY_AFTER("STOREDIST", 6, KEY_REPLACES)},
     .syntax = "key longitude latitude " RADIUS STORE, .find_keys = find_radius_keys,
     .summary = "An older form of GEOSEARCH and GEOSEARCHSTORE, for a circle around a point."},
    {.name = "georadius_ro", .run = cmd_georadius, .arity = -6, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key longitude latitude " RADIUS,
     .summary = "Like GEORADIUS, but cannot store."},
    {.name = "georadiusbymember", .run = cmd_georadiusbymember, .arity = -5,
     .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_READS),
              KEY_AFTER("STORE", 5, KEY_REPLACES),
              KEY_AFTER("STOREDIST", 5, KEY_REPLACES)},
     .syntax = "key member " RADIUS STORE, .find_keys = find_radius_keys,
     .summary = "An older form of GEOSEARCH and GEOSEARCHSTORE, for a circle around a member."},
    {.name = "georadiusbymember_ro", .run = cmd_georadiusbymember, .arity = -5, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key member " RADIUS,
     .summary = "Like GEORADIUSBYMEMBER, but cannot store."},
    {0},
};
/* clang-format on */
