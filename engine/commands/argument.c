#include "engine/commands/argument.h"

#include <inttypes.h>
#include <math.h>

#include "base/glob.h"
#include "base/integer.h"
#include "base/real.h"
#include "engine/keyspace/entry.h"

static const char not_an_integer[] = "ERR value is not an integer or out of range";
static const char not_a_float[] = "ERR value is not a valid float";

bool arg_int64(struct call *call, struct slice arg, int64_t *value) {
    return parse_int64(arg, value) || call_refuse(call, not_an_integer);
}

bool arg_in_range(struct call *call, struct slice arg, int64_t min, int64_t max, const char *error,
                  int64_t *value) {
    if (!parse_int64(arg, value)) return call_refuse(call, error ? error : not_an_integer);
    if (*value >= min && *value <= max) return true;
    if (error) return call_refuse(call, error);
    call_fail(call, "ERR value is out of range, value must between %" PRId64 " and %" PRId64, min,
              max);
    return false;
}

bool arg_count(struct call *call, struct slice arg, int64_t *value) {
    return arg_in_range(call, arg, 0, INT64_MAX, "ERR value is out of range, must be positive",
                        value);
}

bool arg_double(struct call *call, struct slice arg, const char *error, double *value) {
    return parse_double(arg, value) || call_refuse(call, error ? error : not_a_float);
}

bool arg_long_double(struct call *call, struct slice arg, long double *value) {
    return parse_long_double(arg, value) || call_refuse(call, not_a_float);
}

bool arg_pattern(struct call *call, struct slice arg) {
    if (arg.size <= GLOB_PATTERN_MAX) return true;
    call_fail(call, "ERR the pattern is longer than %d bytes", GLOB_PATTERN_MAX);
    return false;
}

bool arg_db(struct call *call, struct slice arg, struct db **db) {
    int64_t index;
    if (!arg_in_range(call, arg, INT32_MIN, INT32_MAX, NULL, &index)) return false;
    if (index < 0 || index >= call->engine->settings.databases)
        return call_refuse(call, NO_SUCH_DB_ERROR);
    *db = call->engine->dbs[index];
    return true;
}

static bool timeout_to_deadline(struct call *call, int64_t timeout_ms, int64_t *deadline_ms) {
    if (timeout_ms < 0) return call_refuse(call, "ERR timeout is negative");
    /* Redis's limit: the end must be a Unix time in milliseconds. */
    if (__builtin_add_overflow(timeout_ms, call->engine->now_ms, deadline_ms))
        return call_refuse(call, "ERR timeout is out of range");
    if (timeout_ms == 0 ||
        __builtin_add_overflow(timeout_ms, engine_steady_ms(call->engine), deadline_ms))
        *deadline_ms = NO_DEADLINE;
    return true;
}

bool arg_timeout_seconds(struct call *call, struct slice arg, int64_t *deadline_ms) {
    long double seconds;
    if (!parse_long_double(arg, &seconds))
        return call_refuse(call, "ERR timeout is not a float or out of range");
    long double ms = ceill(seconds * 1000);
    if (ms > INT64_MAX) return call_refuse(call, "ERR timeout is out of range");
    return timeout_to_deadline(call, ms < 0 ? -1 : (int64_t)ms, deadline_ms);
}

bool arg_timeout_ms(struct call *call, struct slice arg, int64_t *deadline_ms) {
    int64_t ms;
    if (!parse_int64(arg, &ms))
        return call_refuse(call, "ERR timeout is not an integer or out of range");
    return timeout_to_deadline(call, ms, deadline_ms);
}

enum time_form time_form_named(struct slice option) {
    if (slice_is(option, "ex")) return TIME_EX;
    if (slice_is(option, "pxat")) return TIME_PXAT;
    if (slice_is(option, "px")) return TIME_PX;
    return slice_is(option, "exat") ? TIME_EXAT : TIME_NONE;
}

bool time_to_deadline(enum time_form form, int64_t time, int64_t now_ms, int64_t *deadline_ms) {
    int64_t unit_ms = form == TIME_EX || form == TIME_EXAT ? 1000 : 1;
    int64_t base_ms = form == TIME_EX || form == TIME_PX ? now_ms : 0;
    if (__builtin_mul_overflow(time, unit_ms, deadline_ms) ||
        __builtin_add_overflow(*deadline_ms, base_ms, deadline_ms))
        return false;
    *deadline_ms = MIN(*deadline_ms, LAST_DEADLINE);
    return true;
}

bool arg_deadline(struct call *call, enum time_form form, struct slice arg, int64_t *deadline_ms) {
    int64_t time;
    if (!arg_int64(call, arg, &time)) return false;
    if (time > 0 && time_to_deadline(form, time, call->engine->now_ms, deadline_ms)) return true;
    call_fail_expire_time(call);
    return false;
}

enum status call_fail_expire_time(struct call *call) {
    return call_fail(call, "ERR invalid expire time in '%s' command", call->command->full_name);
}

size_t clamp_range(int64_t start, int64_t stop, size_t size, size_t *first) {
    int64_t count = (int64_t)size;
    if (start < 0) start = MAX(start + count, 0);
    stop = stop < 0 ? stop + count : MIN(stop, count - 1);
    if (start > stop) return 0;
    *first = (size_t)start;
    return (size_t)(stop - start + 1);
}
