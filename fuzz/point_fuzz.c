/* An LSN or a time as a person types it. A time that is taken must read the same once printed. */
#include "base/alloc.h"
#include "base/cli/format.h"
#include "base/cli/point.h"
#include "fuzz/harness.h"

#define NOW_MS ((int64_t)1772370300000)
#define YEAR_2001_MS ((int64_t)978307200000) /* Earlier zones had offsets in seconds. */
#define YEAR_9999_MS ((int64_t)253370764800000)

void fuzz_one(struct slice input) {
    char *text = mem_copy_string(input);
    struct point point, again;
    struct error err;
    if (point_parse(text, NOW_MS, &point, &err) == STATUS_OK && point.is_time &&
        point.time_ms >= YEAR_2001_MS && point.time_ms < YEAR_9999_MS) {
        FUZZ_CHECK(point_parse(format_time(point.time_ms).text, NOW_MS, &again, &err) == STATUS_OK);
        FUZZ_CHECK(again.is_time && again.time_ms == point.time_ms);
    }
    mem_free(text);
}

void fuzz_describe(struct fuzz_plan *plan) {
    static const char *const seeds[] = {"lsn:12",
                                        "@1772370300.5",
                                        "1772370300",
                                        "2026-03-01T14:05:09.5+01:00",
                                        "20260301T1305 UTC",
                                        "yesterday 14:05",
                                        "1h 30 minutes ago",
                                        "an hour ago"};
    fuzz_target(plan, "base/cli/point.c");
    for (size_t i = 0; i < COUNT_OF(seeds); i++) fuzz_seed(plan, slice_of(seeds[i]));
    fuzz_max_size(plan, 64);
}
