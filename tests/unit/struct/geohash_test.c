#include "engine/struct/geohash.h"

#include <math.h>

#include "tests/unit/support/unit.h"

static double between(struct random *random, double low, double high) {
    return low + (high - low) * (double)random_below(random, 1ULL << 53) * 0x1p-53;
}

static struct geo_point any_point(struct random *random, double max_latitude) {
    return (struct geo_point){between(random, -180, 180),
                              between(random, -max_latitude, max_latitude)};
}

static void hashes_and_distances_are_those_of_redis(void **state) {
    (void)state;
    uint64_t palermo = geo_encode((struct geo_point){13.361389, 38.115556});
    uint64_t catania = geo_encode((struct geo_point){15.087269, 37.502669});
    assert_int_equal(palermo, 3479099956230698);
    assert_int_equal(llround(geo_distance_m(geo_decode(palermo), geo_decode(catania)) * 1e4),
                     1662741516);
    char text[GEO_TEXT_SIZE];
    geo_text(geo_decode(palermo), text);
    assert_memory_equal(text, "sqc8b49rny0", sizeof text);
}

static void a_hash_keeps_a_point_to_within_half_a_metre(void **state) {
    (void)state;
    struct random random = unit_random();
    for (int i = 0; i < 20000; i++) {
        struct geo_point point = any_point(&random, GEO_MAX_LATITUDE);
        uint64_t hash = geo_encode(point);
        assert_true(geo_distance_m(point, geo_decode(hash)) < 0.5);
        assert_int_equal(geo_encode(geo_decode(hash)), hash);
        assert_true(geo_is_valid(geo_decode(random_next(&random))));
    }
}

static bool plainly_inside(const struct geo_area *area, struct geo_point point) {
    struct geo_point corner = {area->centre.longitude, point.latitude};
    if (!area->is_box) return geo_distance_m(area->centre, point) <= area->half_width_m;
    return geo_distance_m(area->centre, corner) <= area->half_height_m &&
           geo_distance_m(corner, point) <= area->half_width_m;
}

/* Returns how many of the points that it tried were inside. */
static size_t check_area(struct random *random, const struct geo_area *area, double reach) {
    struct geo_range ranges[GEO_MAX_RANGES];
    size_t count = geo_area_ranges(area, random_one_in(random, 2), ranges), inside = 0;
    for (int i = 0; i < 100; i++) {
        struct geo_point near = {
            remainder(area->centre.longitude + between(random, -reach, reach), 360),
            area->centre.latitude + between(random, -reach, reach)};
        if (!geo_is_valid(near)) continue;
        uint64_t hash = geo_encode(near);
        double distance_m;
        bool found = geo_area_contains(area, geo_decode(hash), &distance_m);
        assert_int_equal(found, plainly_inside(area, geo_decode(hash)));
        size_t covers = 0;
        for (size_t j = 0; j < count; j++) covers += hash >= ranges[j].low && hash < ranges[j].high;
        assert_in_range(covers, found, 1);
        inside += found;
    }
    return inside;
}

static void each_point_of_an_area_is_in_exactly_one_range(void **state) {
    (void)state;
    struct random random = unit_random();
    size_t inside = 0;
    for (int i = 0; i < 3000; i++) {
        struct geo_point centre = any_point(&random, 75);
        double size_m = pow(10, between(&random, 0, 5.5));
        struct geo_area area = i % 2
                                   ? geo_circle(centre, size_m)
                                   : geo_box(centre, 2 * size_m, size_m * between(&random, 0.5, 2));
        inside += check_area(&random, &area, size_m / 60000);
    }
    struct geo_area everywhere = geo_circle(any_point(&random, 75), 3e7);
    assert_in_range(check_area(&random, &everywhere, 180), 20, 100);
    assert_in_range(inside, 50000, 250000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hashes_and_distances_are_those_of_redis),
        cmocka_unit_test(a_hash_keeps_a_point_to_within_half_a_metre),
        cmocka_unit_test(each_point_of_an_area_is_in_exactly_one_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
