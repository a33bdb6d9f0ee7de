/* GEO commands that name their members. */
#include "engine/commands/geo.h"

#include <math.h>

#include "engine/commands/argument.h"
#include "engine/commands/families.h"

bool arg_point(struct call *call, const struct slice *args, struct geo_point *point) {
    if (!arg_double(call, args[0], NULL, &point->longitude) ||
        !arg_double(call, args[1], NULL, &point->latitude))
        return false;
    if (geo_is_valid(*point)) return true;
    call_fail(call, "ERR invalid longitude,latitude pair %f,%f", point->longitude, point->latitude);
    return false;
}

bool arg_distance_unit(struct call *call, struct slice arg, double *unit_m) {
    static const struct {
        const char *name;
        double metres;
    } units[] = {{"m", 1}, {"km", 1000}, {"ft", 0.3048}, {"mi", 1609.34}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        *unit_m = units[i].metres;
        if (slice_is(arg, units[i].name)) return true;
    }
    return call_refuse(call, "ERR unsupported unit provided. please use M, KM, FT, MI");
}

bool geo_locate(const struct value *zset, struct slice member, struct geo_point *point) {
    struct zset_place place = zset_find(zset, member);
    *point = geo_point_of_score(place.score);
    return place.found;
}

enum status reply_point(struct reply *r, struct geo_point point) {
    reply_array(r, 2);
    reply_double(r, point.longitude);
    return reply_double(r, point.latitude);
}

enum status reply_distance(struct reply *r, double distance) {
    enum { SCALE = 10000 };
    uint64_t scaled = (uint64_t)llrint(distance * SCALE);
    uint8_t text[2 * INTEGER_TEXT_SIZE];
    uint8_t *point = store_uint64(text, scaled / SCALE);
    uint8_t *end = store_uint64(point, SCALE + scaled % SCALE); /* The leading 1 keeps the zeros. */
    *point = '.';
    return reply_bulk(r, slice_make(text, (size_t)(end - text)));
}

static bool parse_position(struct call *call, const struct slice *args, double *score) {
    struct geo_point point;
    if (!arg_point(call, args, &point)) return false;
    *score = (double)geo_encode(point);
    return true;
}

/* Encoding is plain arithmetic, the same on every machine, so this is logged as it was given. */
static enum status cmd_geoadd(struct call *call) {
    struct zset_addition a = {.first = 2, .score_args = 2, .parse_score = parse_position};
    for (; a.first < call->argc; a.first++) {
        struct slice option = call->argv[a.first];
        if (slice_is(option, "nx"))
            a.only_new = true;
        else if (slice_is(option, "xx"))
            a.only_existing = true;
        else if (slice_is(option, "ch"))
            a.count_changed = true;
        else
            break;
    }
    size_t left = call->argc - a.first;
    if (left == 0 || left % 3 != 0 || (a.only_new && a.only_existing))
        return call_fail_syntax(call);
    return zset_add_command(call, &a);
}

static enum status reply_for_each_member(struct call *call,
                                         enum status (*found)(struct reply *, struct geo_point),
                                         enum status (*absent)(struct reply *)) {
    struct key key;
    if (!zset_read(call, call->argv[1], &key)) return STATUS_INVALID;
    reply_array(call->reply, call->argc - 2);
    for (size_t i = 2; i < call->argc; i++) {
        zset_look_ahead(&key.value, &call->argv[2], i - 2, call->argc - 2, 1);
        struct geo_point point;
        if (geo_locate(&key.value, call->argv[i], &point))
            found(call->reply, point);
        else
            absent(call->reply);
    }
    return STATUS_OK;
}

static enum status cmd_geopos(struct call *call) {
    return reply_for_each_member(call, reply_point, reply_null_array);
}

static enum status reply_geohash(struct reply *r, struct geo_point point) {
    char text[GEO_TEXT_SIZE];
    geo_text(point, text);
    return reply_bulk(r, slice_make(text, sizeof text));
}

static enum status cmd_geohash(struct call *call) {
    return reply_for_each_member(call, reply_geohash, reply_null);
}

static enum status cmd_geodist(struct call *call) {
    if (call->argc > 5) return call_fail_syntax(call);
    double unit_m = 1;
    struct key key;
    if ((call->argc == 5 && !arg_distance_unit(call, call->argv[4], &unit_m)) ||
        !zset_read(call, call->argv[1], &key))
        return STATUS_INVALID;
    struct geo_point from, to;
    if (!geo_locate(&key.value, call->argv[2], &from) ||
        !geo_locate(&key.value, call->argv[3], &to))
        return reply_null(call->reply);
    return reply_distance(call->reply, geo_distance_m(from, to) / unit_m);
}

static bool prefetch_last_member(struct prefetch *p) {
    return zset_prefetch_member(p, p->argv[p->argc - 1], true);
}

/* clang-format off */
static const struct command member_commands[] = {
    {.name = "geoadd", .run = cmd_geoadd, .arity = -5, .flags = CMD_WRITE | CMD_DENY_OOM,
     .keys = {KEY_AT(1, KEY_EDITS)}, .opcode = OP_GEOADD,
     .syntax = "key [<NX|XX>] [CH] <longitude latitude member>...",
     .summary = "Gives members their positions, adding those that are new.",
     PREFETCH_ZSET(prefetch_last_member)},
    {.name = "geopos", .run = cmd_geopos, .arity = -2, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key [member]...",
     PREFETCH_ZSET(zset_prefetch_score), .summary = "Gives members' longitudes and latitudes."},
    {.name = "geohash", .run = cmd_geohash, .arity = -2, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key [member]...",
     PREFETCH_ZSET(zset_prefetch_score),
     .summary = "Gives members' positions as base-32 geohashes."},
    {.name = "geodist", .run = cmd_geodist, .arity = -4, .flags = CMD_READ,
     .keys = {KEY_AT(1, KEY_READS)}, .syntax = "key member1 member2 [<M|KM|FT|MI>]",
     PREFETCH_ZSET(zset_prefetch_score), .summary = "Measures how far apart two members are."},
    {0},
};
/* clang-format on */

const struct command_family geo_family = {"geo",
                                          COMMAND_TABLES(member_commands, geo_search_commands)};
