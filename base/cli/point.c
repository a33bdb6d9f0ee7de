#include "base/cli/point.h"

#include <stdio.h>
#include <time.h>

#include "base/cli/format.h"
#include "base/cursor.h"
#include "base/integer.h"

#define DAY_MS ((int64_t)86400000)
#define TEN_YEARS_MS (3653 * DAY_MS)
#define LATEST_SECONDS ((uint64_t)253402300799) /* the end of the year 9999 */

static bool at_digit(const struct cursor *in) {
    return in->left && in->next[0] >= '0' && in->next[0] <= '9';
}

static void skip_spaces(struct cursor *in) {
    while (in->left && in->next[0] == ' ') cursor_take(in, 1);
}

static bool take_text(struct cursor *in, const char *lowercase) {
    size_t size = strlen(lowercase);
    if (size > in->left || !slice_is(slice_make(in->next, size), lowercase)) return false;
    cursor_take(in, size);
    return true;
}

static uint64_t take_number(struct cursor *in, size_t least_digits, size_t most_digits) {
    const uint8_t *start = in->next;
    size_t count = 0;
    for (; count < most_digits && at_digit(in); count++) cursor_take(in, 1);
    uint64_t number = 0;
    if (count < least_digits || !parse_uint64(slice_make(start, count), &number)) cursor_fail(in);
    return number;
}

/* An optional fraction, in thousandths. */
static int64_t take_fraction(struct cursor *in) {
    if (!take_text(in, ".") && !take_text(in, ",")) return 0;
    if (!at_digit(in)) cursor_fail(in);
    int64_t thousandths = 0;
    for (int64_t weight = 100; at_digit(in); weight /= 10)
        thousandths += weight * (cursor_u8(in) - '0');
    return thousandths;
}

static bool parse_number(struct cursor in, int64_t now_ms, struct point *point) {
    bool says_lsn = take_text(&in, "lsn:"), says_time = !says_lsn && take_text(&in, "@");
    uint64_t number = take_number(&in, 1, INTEGER_TEXT_SIZE);
    bool is_whole = in.left == 0;
    int64_t fraction_ms = says_lsn ? 0 : take_fraction(&in);
    if (!cursor_finished(&in)) return false;
    if (says_time || !is_whole) {
        point->is_time = true;
        point->time_ms = (int64_t)MIN(number, LATEST_SECONDS) * 1000 + fraction_ms;
        return number <= LATEST_SECONDS;
    }
    point->lsn = number;
    for (int64_t unit_ms = 1; unit_ms <= 1000 && !says_lsn; unit_ms *= 1000) {
        int64_t time_ms = (int64_t)MIN(number, LATEST_SECONDS * 1000) * unit_ms;
        if (time_ms < now_ms - TEN_YEARS_MS || time_ms > now_ms + TEN_YEARS_MS) continue;
        point->is_time = true;
        point->time_ms = time_ms;
        snprintf(point->assumption, sizeof point->assumption,
                 "taken as the Unix time %s; write lsn:N for an LSN", format_time(time_ms).text);
    }
    return true;
}

/* 0 if no unit comes next. */
static int64_t take_unit_ms(struct cursor *in) {
    static const struct {
        const char *names[5]; /* longest first */
        int64_t ms;
    } units[] = {
        {{"milliseconds", "millisecond", "ms"}, 1},
        {{"seconds", "second", "secs", "sec", "s"}, 1000},
        {{"minutes", "minute", "mins", "min", "m"}, 60000},
        {{"hours", "hour", "hrs", "hr", "h"}, 3600000},
        {{"days", "day", "d"}, DAY_MS},
        {{"weeks", "week", "w"}, 7 * DAY_MS},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++)
        for (size_t j = 0; j < COUNT_OF(units[i].names) && units[i].names[j]; j++)
            if (take_text(in, units[i].names[j])) return units[i].ms;
    return 0;
}

/* A number and a unit. Negative if they do not come next. */
static int64_t take_duration_ms(struct cursor *in) {
    int64_t thousandths = 1000;
    if (!take_text(in, "an ") && !take_text(in, "a ")) {
        thousandths *= (int64_t)take_number(in, 1, 6);
        thousandths += take_fraction(in);
    }
    skip_spaces(in);
    int64_t unit_ms = take_unit_ms(in);
    return unit_ms ? thousandths * unit_ms / 1000 : -1;
}

bool point_parse_duration(const char *text, int64_t *ms) {
    struct cursor in = cursor_over(slice_of(text));
    *ms = take_duration_ms(&in);
    return *ms >= 0 && cursor_finished(&in);
}

static bool parse_relative(struct cursor in, int64_t now_ms, struct point *point) {
    *point = (struct point){.is_time = true, .time_ms = now_ms};
    if (take_text(&in, "now")) return in.left == 0;
    do {
        int64_t duration_ms = take_duration_ms(&in);
        point->time_ms -= duration_ms;
        if (duration_ms < 0 || point->time_ms < 0) return false;
        skip_spaces(&in);
    } while (!take_text(&in, "ago"));
    return cursor_finished(&in);
}

struct calendar {
    struct tm fields; /* without a date, only the time of day */
    int64_t fraction_ms;
    bool has_date, has_zone;
    int days_back;
    int64_t offset_s;
};

/* ISO 8601 allows a date and a time without their separators. */
static void take_date(struct cursor *in, struct calendar *c) {
    struct cursor ahead = *in;
    c->fields.tm_year = (int)take_number(&ahead, 4, 4) - 1900;
    bool is_separated = take_text(&ahead, "-") || take_text(&ahead, "/");
    c->fields.tm_mon = (int)take_number(&ahead, is_separated ? 1 : 2, 2) - 1;
    if (is_separated && !take_text(&ahead, "-") && !take_text(&ahead, "/")) return;
    c->fields.tm_mday = (int)take_number(&ahead, is_separated ? 1 : 2, 2);
    c->has_date = !ahead.failed;
    if (c->has_date) *in = ahead;
}

static void take_time_of_day(struct cursor *in, struct calendar *c) {
    c->fields.tm_hour = (int)take_number(in, 1, 2);
    if (!take_text(in, ":") && !c->has_date) cursor_fail(in);
    c->fields.tm_min = (int)take_number(in, 2, 2);
    if (!take_text(in, ":") && !at_digit(in)) return;
    c->fields.tm_sec = (int)take_number(in, 2, 2);
    c->fraction_ms = take_fraction(in);
}

static void take_zone(struct cursor *in, struct calendar *c) {
    c->has_zone = take_text(in, "z") || take_text(in, "utc") || take_text(in, "gmt");
    int sign = take_text(in, "+") ? 1 : take_text(in, "-") ? -1 : 0;
    if (sign == 0) return;
    uint64_t hours = take_number(in, 1, 2);
    uint64_t minutes = take_text(in, ":") || at_digit(in) ? take_number(in, 2, 2) : 0;
    if (hours > 23 || minutes > 59) cursor_fail(in);
    c->has_zone = true;
    c->offset_s = sign * (int64_t)(hours * 60 + minutes) * 60;
}

static bool parse_calendar(struct cursor in, struct calendar *c) {
    if (take_text(&in, "yesterday "))
        c->days_back = 1;
    else if (!take_text(&in, "today "))
        take_date(&in, c);
    if (c->has_date && take_text(&in, "t") && !at_digit(&in)) return false;
    skip_spaces(&in);
    if (!c->has_date || at_digit(&in)) take_time_of_day(&in, c);
    skip_spaces(&in);
    take_zone(&in, c);
    return cursor_finished(&in);
}

static void supply_date(struct calendar *c, int64_t now_ms) {
    time_t now = now_ms / 1000 + c->offset_s;
    struct tm day;
    (c->has_zone ? gmtime_r : localtime_r)(&now, &day);
    day.tm_mday -= c->days_back;
    timegm(&day); /* only to carry over into the month before */
    c->fields.tm_year = day.tm_year;
    c->fields.tm_mon = day.tm_mon;
    c->fields.tm_mday = day.tm_mday;
}

/* False for February 30, or for an hour that the local clocks skipped. */
static bool resolve_calendar(struct calendar *c, int64_t now_ms, struct point *point) {
    tzset();
    if (!c->has_date) supply_date(c, now_ms);
    struct tm found = c->fields;
    found.tm_isdst = -1;
    time_t seconds = c->has_zone ? timegm(&found) - c->offset_s : mktime(&found);
    *point = (struct point){.is_time = true, .time_ms = seconds * 1000 + c->fraction_ms};
    if (!c->has_zone)
        snprintf(point->assumption, sizeof point->assumption, "taken as local time (%.16s): %s",
                 found.tm_zone ? found.tm_zone : "", format_time(point->time_ms).text);
    return found.tm_mon == c->fields.tm_mon && found.tm_mday == c->fields.tm_mday &&
           found.tm_hour == c->fields.tm_hour && found.tm_min == c->fields.tm_min;
}

enum status point_parse(const char *text, int64_t now_ms, struct point *point, struct error *err) {
    struct cursor in = cursor_over(slice_of(text));
    skip_spaces(&in);
    while (in.left && in.next[in.left - 1] == ' ') in.left--;
    *point = (struct point){0};
    if (parse_number(in, now_ms, point) || parse_relative(in, now_ms, point)) return STATUS_OK;
    struct calendar calendar = {0};
    if (!parse_calendar(in, &calendar))
        return error_set(
            err, STATUS_INVALID,
            "'%s' is neither an LSN nor a time; write it like 12345, "
            "'2026-03-01 14:05', 2026-03-01T13:05:00Z, @1772370300 or '10 minutes ago'",
            text);
    if (resolve_calendar(&calendar, now_ms, point)) return STATUS_OK;
    return error_set(err, STATUS_INVALID, "there is no such date or time as '%s'", text);
}

enum status point_parse_range(const char *text, uint64_t *first_lsn, uint64_t *last_lsn,
                              struct error *err) {
    const char *dash = strchr(text, '-');
    struct slice first = slice_make(text, dash ? (size_t)(dash - text) : strlen(text));
    if (parse_uint64(first, first_lsn) &&
        parse_uint64(dash ? slice_of(dash + 1) : first, last_lsn) && *first_lsn > 0 &&
        *first_lsn <= *last_lsn)
        return STATUS_OK;
    return error_set(err, STATUS_INVALID, "'%s' is not an LSN, or a range such as 100-120", text);
}

enum status point_check_unambiguous(const struct point *point, const char *text, uint64_t last_lsn,
                                    struct error *err) {
    if (!point->is_time || point->lsn == 0 || point->lsn > last_lsn) return STATUS_OK;
    return error_set(err, STATUS_INVALID, "%s is both a Unix time and an LSN: write @%s or lsn:%s",
                     text, text, text);
}
