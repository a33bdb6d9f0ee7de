#include "tools/workload/times.h"

enum { HOUR_MS = 3600 * 1000, SOON_MS = 3000 };
static const int64_t YEAR_2300_MS = 10413792000000;

/* Equal durations would make the outcome of GT and LT depend on whether the clock has ticked, so
 * this steps through 45 years' worth of hours without repeating. */
static int64_t fresh_hours(struct draft *d) {
    return (int64_t)(++d->history->durations * 104729 % 400009) + 1;
}

static bool soon(struct draft *d) {
    return !d->clock_free && dice_percent(d->dice, 40);
}

static void put_duration(struct draft *d, int64_t unit_ms) {
    if (put_rarely(d, "0|-1|-100000|" INT64_EDGES)) return;
    put_integer(d, soon(d) ? dice_between(d->dice, 1, SOON_MS / unit_ms)
                           : fresh_hours(d) * HOUR_MS / unit_ms);
}

void fill_seconds(struct draft *d) {
    put_duration(d, 1000);
}

void fill_milliseconds(struct draft *d) {
    if (command_among(d->command, "stream")) { /* BLOCK */
        put_one_of(d, d->cannot_block ? "0|1|-1" : "1");
    } else {
        put_duration(d, 1);
    }
}

static void put_deadline(struct draft *d, int64_t unit_ms) {
    static const int64_t offsets_ms[] = {0, 0, 1, 499, 500, 999, 1000, 2000, 24 * HOUR_MS};
    if (put_rarely(d, "0|1|-1|1000000000|" INT64_EDGES)) return;
    int64_t deadline_ms = YEAR_2300_MS + offsets_ms[dice_below(d->dice, COUNT_OF(offsets_ms))];
    if (soon(d)) deadline_ms = d->now_ms + dice_between(d->dice, -10, SOON_MS);
    put_integer(d, deadline_ms / unit_ms);
}

void fill_unix_seconds(struct draft *d) {
    put_deadline(d, 1000);
}

void fill_unix_milliseconds(struct draft *d) {
    put_deadline(d, 1);
}

void fill_timeout(struct draft *d) {
    put_one_of(d, d->cannot_block ? "0|0|0|1|1|0.5|0.5|100|-1|1e30" : "0.001");
}

void fill_idle_time(struct draft *d) {
    put_one_of(d, d->clock_free ? "0|0|0|4000000000000" : "0|0|10|1000");
}

void fill_new_stream_id(struct draft *d) {
    if (put_rarely(d, "0-0|0-1|1|0-*|1-x")) return;
    d->history->stream_ms += !dice_percent(d->dice, 20);
    put_integer(d, d->history->stream_ms);
    put_one_of(d, "-*|-*|-*|-0|-1|");
}

/* An ID that a stream may have, or one of the signs that the command takes in place of an ID. */
void fill_stream_id(struct draft *d) {
    bool is_range = command_among(d->command, "xrange|xrevrange|xpending|xautoclaim");
    if (put_rarely(d, "0|-|+|$|>|1-x")) return;
    if (is_range && put_rarely(d, "(0-0|(18446744073709551615-18446744073709551615")) return;
    if (command_among(d->command, "xreadgroup")) {
        put_one_of(d, ">|>|>|0");
    } else if (is_range && dice_percent(d->dice, 60)) {
        bool is_first = !draft_follows(d, "start|end");
        put_one_of(d, is_first != command_among(d->command, "xrevrange") ? "-" : "+");
    } else {
        if (is_range && dice_percent(d->dice, 25)) buffer_append_u8(d->out, '(');
        int64_t back = dice_between(d->dice, 0, MIN(d->history->stream_ms, 12));
        put_integer(d, d->history->stream_ms - back);
        put_one_of(d, "-0|-0|-0|-1|");
    }
}
