/* What the files of GEO commands share. A GEO set is a sorted set whose scores are geohashes. */
#pragma once

#include "engine/commands/zset.h"
#include "engine/struct/geohash.h"

extern const struct command geo_search_commands[];

/* Reads a longitude and a latitude. */
MUST_USE bool arg_point(struct call *call, const struct slice *args, struct geo_point *point);
/* Reads M, KM, FT or MI. */
MUST_USE bool arg_distance_unit(struct call *call, struct slice arg, double *unit_m);

/* Returns whether the member is there. */
MUST_USE bool geo_locate(const struct value *zset, struct slice member, struct geo_point *point);

enum status reply_point(struct reply *r, struct geo_point point);
enum status reply_distance(struct reply *r, double distance); /* a string with four decimals */
