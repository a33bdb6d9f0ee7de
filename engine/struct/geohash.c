#include "engine/struct/geohash.h"

#include <math.h>

#include "base/macros.h"

#define EARTH_RADIUS_M 6372797.560856
#define HALF_EQUATOR_M 20037726.37
#define MARGIN (1 + 1e-9) /* more than rounding can take from a bound */

enum {
    FINEST_LEVEL = 26, /* a level's grid has 2^level columns and rows */
    REFINED_LEVELS = 2,
};

struct cell {
    uint32_t column, row;
    unsigned level;
};

static double radians(double angle) {
    return angle * (M_PI / 180);
}

static double degrees(double angle) {
    return angle / (M_PI / 180);
}

/* Hashes */

/* Moves bit i to bit 2i. */
static uint64_t spread_bits(uint64_t x) {
    x = (x | x << 16) & 0x0000ffff0000ffff;
    x = (x | x << 8) & 0x00ff00ff00ff00ff;
    x = (x | x << 4) & 0x0f0f0f0f0f0f0f0f;
    x = (x | x << 2) & 0x3333333333333333;
    return (x | x << 1) & 0x5555555555555555;
}

/* Moves bit 2i to bit i. */
static uint32_t gather_bits(uint64_t x) {
    x &= 0x5555555555555555;
    x = (x | x >> 1) & 0x3333333333333333;
    x = (x | x >> 2) & 0x0f0f0f0f0f0f0f0f;
    x = (x | x >> 4) & 0x00ff00ff00ff00ff;
    x = (x | x >> 8) & 0x0000ffff0000ffff;
    return (uint32_t)(x | x >> 16);
}

/* The column or row of a coordinate from -limit to limit. The limit itself is just off the grid. */
static uint32_t line_of(double coordinate, double limit, unsigned level) {
    return (uint32_t)((coordinate + limit) / (2 * limit) * (1 << level));
}

/* Where a column or row starts. */
static double edge_of(uint32_t line, double limit, unsigned level) {
    return -limit + (double)line / (1 << level) * (2 * limit);
}

static struct cell cell_of(struct geo_point point, double max_latitude, unsigned level) {
    return (struct cell){line_of(point.longitude, GEO_MAX_LONGITUDE, level),
                         line_of(point.latitude, max_latitude, level), level};
}

static struct geo_range cell_range(struct cell cell) {
    uint64_t bits = spread_bits(cell.column) << 1 | spread_bits(cell.row);
    unsigned shift = 2 * (FINEST_LEVEL - cell.level);
    return (struct geo_range){bits << shift, (bits + 1) << shift};
}

bool geo_is_valid(struct geo_point point) {
    return fabs(point.longitude) <= GEO_MAX_LONGITUDE && fabs(point.latitude) <= GEO_MAX_LATITUDE;
}

uint64_t geo_encode(struct geo_point point) {
    return cell_range(cell_of(point, GEO_MAX_LATITUDE, FINEST_LEVEL)).low;
}

static double middle_of(uint32_t line, double limit) {
    double middle =
        (edge_of(line, limit, FINEST_LEVEL) + edge_of(line + 1, limit, FINEST_LEVEL)) / 2;
    return MIN(middle, limit);
}

struct geo_point geo_decode(uint64_t hash) {
    return (struct geo_point){middle_of(gather_bits(hash >> 1), GEO_MAX_LONGITUDE),
                              middle_of(gather_bits(hash), GEO_MAX_LATITUDE)};
}

uint64_t geo_hash_of_score(double score) {
    if (score < 0) return (uint64_t)(int64_t)MAX(score, -0x1p63);
    return score < 0x1p64 ? (uint64_t)score : 0;
}

void geo_text(struct geo_point point, char text[GEO_TEXT_SIZE]) {
    uint64_t hash = cell_range(cell_of(point, 90, FINEST_LEVEL)).low;
    for (int i = 0; i < GEO_TEXT_SIZE - 1; i++)
        text[i] = "0123456789bcdefghjkmnpqrstuvwxyz"[hash >> (2 * FINEST_LEVEL - 5 * (i + 1)) & 31];
    text[GEO_TEXT_SIZE - 1] = '0'; /* The two bits left are too few for a digit. */
}

/* Distances */

static double meridian_distance_m(struct geo_point a, struct geo_point b) {
    return EARTH_RADIUS_M * fabs(radians(b.latitude) - radians(a.latitude));
}

double geo_distance_m(struct geo_point a, struct geo_point b) {
    double across = sin((radians(b.longitude) - radians(a.longitude)) / 2);
    if (across == 0) return meridian_distance_m(a, b);
    double up = sin((radians(b.latitude) - radians(a.latitude)) / 2);
    double haversine =
        up * up + cos(radians(a.latitude)) * cos(radians(b.latitude)) * across * across;
    return 2 * EARTH_RADIUS_M * asin(sqrt(MIN(haversine, 1)));
}

/* The shorter way round. */
static double longitude_gap(double a, double b) {
    double gap = fabs(a - b);
    return MIN(gap, fabs(360 - gap));
}

/* Areas */

/* The distance to the area's farthest point, were the Earth flat. */
static double area_radius_m(const struct geo_area *area) {
    double width = area->half_width_m, height = area->half_height_m;
    return area->is_box ? sqrt(width * width + height * height) : width;
}

static struct geo_area area_with_bounds(struct geo_area area) {
    const double slack = 1e-9; /* in degrees, for an area of no size */
    area.latitude_reach = degrees(area.half_height_m / EARTH_RADIUS_M) * MARGIN + slack;
    double farthest = MIN(fabs(area.centre.latitude) + area.latitude_reach, GEO_MAX_LATITUDE);
    double narrowest = cos(radians(farthest)), own = cos(radians(area.centre.latitude));
    area.least_cosines = own * narrowest;
    area.greatest_haversine = INFINITY;
    if (!area.is_box) geo_area_narrow(&area, area.half_width_m);

    double half_angle = MIN(area.half_width_m / EARTH_RADIUS_M, M_PI) / 2;
    double sine = sin(half_angle) / (area.is_box ? narrowest : sqrt(area.least_cosines)) * MARGIN;
    area.longitude_reach = degrees(2 * asin(MIN(sine, 1))) + slack;
    return area;
}

struct geo_area geo_circle(struct geo_point centre, double radius_m) {
    return area_with_bounds(
        (struct geo_area){.centre = centre, .half_width_m = radius_m, .half_height_m = radius_m});
}

struct geo_area geo_box(struct geo_point centre, double width_m, double height_m) {
    return area_with_bounds((struct geo_area){.centre = centre,
                                              .is_box = true,
                                              .half_width_m = width_m / 2,
                                              .half_height_m = height_m / 2});
}

void geo_area_narrow(struct geo_area *area, double distance_m) {
    double half_angle = (distance_m + 1e-3) / EARTH_RADIUS_M / 2; /* no less than its sine */
    area->greatest_haversine = half_angle * half_angle * MARGIN;
}

/* No more than the square of the sine of half of an angle from 0 to 180 degrees. */
static double haversine_at_least(double angle) {
    double half = radians(angle) / 2, sine = half - half * half * half * (1.0 / 6);
    return sine * sine;
}

bool geo_area_contains(const struct geo_area *area, struct geo_point point, double *distance_m) {
    struct geo_point centre = area->centre;
    double across = haversine_at_least(longitude_gap(point.longitude, centre.longitude));
    double up = haversine_at_least(fabs(point.latitude - centre.latitude));
    if (up + area->least_cosines * across > area->greatest_haversine) return false;
    if (area->is_box) {
        struct geo_point abreast = {centre.longitude, point.latitude};
        if (meridian_distance_m(point, centre) > area->half_height_m ||
            geo_distance_m(point, abreast) > area->half_width_m)
            return false;
    }
    *distance_m = geo_distance_m(centre, point);
    return area->is_box || *distance_m <= area->half_width_m;
}

/* Covering an area. Redis searches the centre's cell and the eight around it, on a grid that suits
 * the area's size, and clients see that order when they ask for no other. So those cells come in
 * the same order here, each cut down to the parts that the area can reach. */

struct rectangle {
    double west, east, south, north;
};

static struct rectangle cell_rectangle(struct cell cell) {
    return (struct rectangle){edge_of(cell.column, GEO_MAX_LONGITUDE, cell.level),
                              edge_of(cell.column + 1, GEO_MAX_LONGITUDE, cell.level),
                              edge_of(cell.row, GEO_MAX_LATITUDE, cell.level),
                              edge_of(cell.row + 1, GEO_MAX_LATITUDE, cell.level)};
}

/* The grid wraps round in both directions. */
static struct cell cell_beside(struct cell cell, int east, int north) {
    uint32_t mask = (1U << cell.level) - 1;
    if (east) cell.column = (cell.column + (uint32_t)east) & mask;
    if (north) cell.row = (cell.row + (uint32_t)north) & mask;
    return cell;
}

static struct rectangle rough_extent(const struct geo_area *area) {
    struct geo_point centre = area->centre;
    double up = degrees(area->half_height_m / EARTH_RADIUS_M);
    double across =
        degrees(area->half_width_m / EARTH_RADIUS_M / cos(radians(fabs(centre.latitude) + up)));
    return (struct rectangle){centre.longitude - across, centre.longitude + across,
                              centre.latitude - up, centre.latitude + up};
}

static struct cell central_cell(const struct geo_area *area, struct rectangle extent) {
    double radius_m = area_radius_m(area), latitude = fabs(area->centre.latitude);
    int level = FINEST_LEVEL;
    if (radius_m > 0) {
        for (level = -1; radius_m < HALF_EQUATOR_M; level++) radius_m *= 2;
        level -= (latitude > 66) + (latitude > 80);
        level = MAX(1, MIN(level, FINEST_LEVEL));
    }
    struct cell cell = cell_of(area->centre, GEO_MAX_LATITUDE, (unsigned)level);
    struct rectangle high = cell_rectangle(cell_beside(cell, 1, 1));
    struct rectangle low = cell_rectangle(cell_beside(cell, -1, -1));
    bool too_fine = high.north < extent.north || high.east < extent.east ||
                    low.south > extent.south || low.west > extent.west;
    return too_fine && level > 1 ? cell_of(area->centre, GEO_MAX_LATITUDE, cell.level - 1) : cell;
}

static bool area_reaches(const struct geo_area *area, struct cell cell) {
    struct rectangle r = cell_rectangle(cell);
    double gap = longitude_gap((r.west + r.east) / 2, area->centre.longitude);
    return gap <= area->longitude_reach + (r.east - r.west) / 2 &&
           r.south <= area->centre.latitude + area->latitude_reach &&
           r.north >= area->centre.latitude - area->latitude_reach;
}

/* Appends the parts of `cell` that matter to `count` ranges, and returns the new count. */
static size_t add_ranges(const struct geo_area *area, struct cell cell, unsigned last_level,
                         struct geo_range *ranges, size_t count) {
    if (!area_reaches(area, cell)) return count;
    if (cell.level < last_level) {
        for (uint32_t i = 0; i < 4; i++) {
            struct cell quarter = {cell.column * 2 + i / 2, cell.row * 2 + i % 2, cell.level + 1};
            count = add_ranges(area, quarter, last_level, ranges, count);
        }
        return count;
    }
    struct geo_range range = cell_range(cell);
    if (count > 0 && ranges[count - 1].high == range.low) range.low = ranges[--count].low;
    ranges[count] = range;
    return count + 1;
}

size_t geo_area_ranges(const struct geo_area *area, bool tight,
                       struct geo_range ranges[GEO_MAX_RANGES]) {
    static const struct {
        int east, north;
    } ways[] = {{0, 0}, {0, 1}, {0, -1}, {1, 0}, {-1, 0}, {1, 1}, {-1, 1}, {1, -1}, {-1, -1}};
    struct cell centre = central_cell(area, rough_extent(area));
    unsigned last_level = MIN(centre.level + (tight ? REFINED_LEVELS : 0), FINEST_LEVEL);
    uint64_t starts[COUNT_OF(ways)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct cell cell = cell_beside(centre, ways[i].east, ways[i].north);
        starts[i] = cell_range(cell).low;
        size_t first = 0; /* On the coarsest grid, two ways lead to the same cell. */
        while (starts[first] != starts[i]) first++;
        if (first == i) count = add_ranges(area, cell, last_level, ranges, count);
    }
    return count;
}
