/* Points on the Earth as 52-bit integers, the scores of a GEO set, and searches among them.
 *
 * A hash interleaves a 26-bit column (longitude, the odd bits) and row (latitude, the even bits),
 * so each cell of a coarser grid is one range of hashes. The Earth is a sphere. Hashes,
 * coordinates, distances and the order of a search's ranges are the same as Redis's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GEO_MAX_LONGITUDE 180.0
#define GEO_MAX_LATITUDE 85.05112878

enum { GEO_TEXT_SIZE = 11, GEO_MAX_RANGES = 9 * 16 };

struct geo_point {
    double longitude, latitude; /* in degrees */
};

bool geo_is_valid(struct geo_point point);
uint64_t geo_encode(struct geo_point point); /* The point is valid. */
/* The middle of the hash's cell. Any integer gives a valid point. */
struct geo_point geo_decode(uint64_t hash);
/* The hash that any score stands for, also one that ZADD gave. */
uint64_t geo_hash_of_score(double score);
static inline struct geo_point geo_point_of_score(double score) {
    return geo_decode(geo_hash_of_score(score));
}
/* The standard base-32 geohash, whose latitudes reach the poles. No NUL is written. */
void geo_text(struct geo_point point, char text[GEO_TEXT_SIZE]);
double geo_distance_m(struct geo_point a, struct geo_point b);

/* A circle or a box. Make one with geo_circle or geo_box. */
struct geo_area {
    struct geo_point centre;
    bool is_box;
    double half_width_m, half_height_m; /* for a circle, both are the radius */
    /* Bounds that rule most points out without trigonometry; they err on the side of keeping. */
    double longitude_reach, latitude_reach; /* in degrees from the centre */
    double least_cosines;                   /* of the centre's latitude times a point's */
    double greatest_haversine;
};

/* From `low` up to but excluding `high`. */
struct geo_range {
    uint64_t low, high;
};

struct geo_area geo_circle(struct geo_point centre, double radius_m);
struct geo_area geo_box(struct geo_point centre, double width_m, double height_m);
/* Gives disjoint ranges of hashes to search, and returns how many. `tight` ones are more, but hold
 * fewer points from outside the area. */
size_t geo_area_ranges(const struct geo_area *area, bool tight,
                       struct geo_range ranges[GEO_MAX_RANGES]);
/* Whether the point is inside, and if so how far it is from the centre. */
bool geo_area_contains(const struct geo_area *area, struct geo_point point, double *distance_m);
/* Lets geo_area_contains save time by turning down points farther away than this. */
void geo_area_narrow(struct geo_area *area, double distance_m);
