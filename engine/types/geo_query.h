/* Finds the members of a GEO set that lie in an area. */
#pragma once

#include "engine/struct/geohash.h"
#include "engine/types/zset_value.h"

enum geo_order { GEO_AS_FOUND, GEO_NEAREST_FIRST, GEO_FARTHEST_FIRST };

struct geo_query {
    struct geo_area area;
    enum geo_order order;
    size_t limit;
    bool any; /* Stop at the first `limit` matches, rather than choose those that come first. */
};

struct geo_match {
    double distance_m;
    uint32_t rank;
    uint32_t sequence; /* Equal distances stay in the order in which they were found. */
};

/* Fills an empty array of struct geo_match. */
void geo_query_run(const struct value *zset, struct geo_query query, struct buffer *matches);
