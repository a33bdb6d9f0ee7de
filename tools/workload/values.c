#include "tools/workload/values.h"

#include "tools/workload/keys.h"

/* Where an integer needs more bytes in a listpack or an intset. */
#define WIDTH_EDGES                                                                                \
    "127|128|4095|4096|-4096|-4097|32767|32768|-32768|-32769|8388607|8388608|2147483647|"          \
    "2147483648|-2147483648|-2147483649|9223372036854775807|-9223372036854775808"
#define NEARLY_INTEGERS "007|+1|-0|1.0| 1|1 |9223372036854775808|1e3|0x10"

enum { BULK_NAMES = 600, CHUNKED_SIZE = 17000 };

/* Text of a size next to one at which some encoding changes. Sizes repeat, and so does the text. */
static void put_sized_text(struct draft *d, bool may_be_long) {
    static const int64_t thresholds[] = {8, 20, 44, 64, 64, 64, 127, 255, 511, 4096, 8192};
    size_t choices = COUNT_OF(thresholds) - (may_be_long ? 0 : 2);
    int64_t threshold = thresholds[dice_below(d->dice, choices)];
    if (d->exhaustive && dice_percent(d->dice, 10)) threshold = CHUNKED_SIZE;
    size_t size = (size_t)dice_between(d->dice, threshold - 1, threshold + 1);
    uint8_t *text = buffer_extend(d->out, size);
    for (size_t i = 0; i < size; i += 8)
        memset(text + i, (int)('a' + (size + i / 8) % 26), MIN(size - i, (size_t)8));
}

static void put_odd_text(struct draft *d, bool may_be_long) {
    switch (dice_below(d->dice, 6)) {
    case 0: put_one_of(d, "|Z|two words|line\r\nbreak|\xff\xfe|caf\xc3\xa9|[a*"); break;
    case 1: buffer_append(d->out, SLICE("nul\0byte")); break;
    case 2: put_one_of(d, WIDTH_EDGES); break;
    case 3: put_one_of(d, NEARLY_INTEGERS); break;
    default: put_sized_text(d, may_be_long);
    }
}

void fill_integer(struct draft *d) {
    if (!put_rarely(d, WIDTH_EDGES)) put_between(d, -3, 12);
}

/* Few enough that commands often meet a name again, some of them among a bulk command's. */
static void put_name(struct draft *d) {
    if (d->bulk) {
        buffer_printf(d->out, "m%zu", d->terms[d->at].turn);
    } else if (dice_percent(d->dice, 8)) {
        put_odd_text(d, d->subject == KIND_LIST);
    } else if (dice_percent(d->dice, 10)) {
        buffer_printf(d->out, "m%u", (unsigned)dice_below(d->dice, BULK_NAMES));
    } else {
        put_one_of(d, "a|a|a|a|b|b|b|c|c|d|e|f|ab|abc|ba|0|1|2");
    }
}

void fill_field(struct draft *d) {
    put_name(d);
}

void fill_member(struct draft *d) {
    if (d->subject == KIND_HYPERLOGLOG && (d->bulk || dice_percent(d->dice, 70))) {
        put_integer(d, (int64_t)random_below(&d->dice->random, 100000));
    } else if (!keys_hold_numbers(d->subject)) {
        put_name(d);
    } else if (d->bulk) {
        put_integer(d, (int64_t)d->terms[d->at].turn);
    } else {
        fill_integer(d);
    }
}

void fill_value(struct draft *d) {
    if (keys_hold_numbers(d->subject) || d->bulk) {
        fill_integer(d);
    } else if (dice_percent(d->dice, 15)) {
        put_odd_text(d, d->subject == KIND_LONG_TEXT);
    } else {
        put_one_of(d, "x|y|5|1.5|value|a longer value|valve");
    }
}

void fill_pattern(struct draft *d) {
    put_one_of(d, "*|*|a*|?|*b*|[a-c]|[^a]*|m1?|*:1|h*:[0-2]|\\a|[|*\\|n*t:*||[c-a]*");
}

void fill_float(struct draft *d) {
    if (put_rarely(d, "inf|-inf|nan|1e308|1e-20|1e17|0x10|.5|5.|1e|-0|3.0e3")) return;
    put_one_of(d, "1|-1|2|10|0|0.5|-0.25|0.1|1.5e2");
}

void fill_score(struct draft *d) {
    if (d->subject == KIND_NAMES) {
        put_integer(d, 0);
    } else if (dice_percent(d->dice, 20)) {
        put_one_of(d, "0.5|-0.5|0.1|2.25|1e3|3.14159|-0|inf|-inf|+inf|1e308|1e-7|5e-324|"
                      "9007199254740993|1e17|1e21|123456789.125");
    } else {
        put_between(d, -3, d->bulk ? 60 : 12);
    }
}

void fill_score_bound(struct draft *d) {
    if (put_rarely(d, "(|((1|nan|(inf|[1|")) return;
    if (dice_percent(d->dice, 30)) {
        bool is_first = !draft_follows(d, "min|max|start");
        bool reversed =
            draft_has_keyword(d, "REV") || command_among(d->command, "zrevrangebyscore");
        put_one_of(d, is_first != reversed ? "-inf" : "+inf");
        return;
    }
    if (dice_percent(d->dice, 30)) buffer_append_u8(d->out, '(');
    fill_score(d);
}

void fill_name_bound(struct draft *d) {
    if (put_rarely(d, "a||-a|+b|[|(")) return;
    if (dice_percent(d->dice, 35)) {
        put_one_of(d, "-|+");
        return;
    }
    put_one_of(d, "[|(");
    put_name(d);
}

/* Most places are within 200 km of one another, and the rest anywhere. */
static void put_degrees(struct draft *d, int64_t usual, int64_t limit) {
    const int64_t scale = 100000;
    int64_t centre = usual, spread = 1;
    if (dice_percent(d->dice, 25)) centre = 0, spread = limit;
    int64_t scaled = centre * scale + dice_between(d->dice, -spread * scale, spread * scale);
    buffer_printf(d->out, "%.5f", (double)scaled / (double)scale);
}

void fill_longitude(struct draft *d) {
    if (!put_rarely(d, "180|-180|179.9999|-179.9999|0|180.0001")) put_degrees(d, 8, 180);
}

void fill_latitude(struct draft *d) {
    if (!put_rarely(d, "85.05112878|-85.05112878|85|-84.9|0|85.06")) put_degrees(d, 46, 85);
}

void fill_distance(struct draft *d) {
    if (!put_rarely(d, "0|-1|0.001|1e9")) put_one_of(d, "30|100|250.5|3000|15000|90000|500000");
}

/* What Redis 8.8 gives for DUMP of a string, a list, a set and a hash, and a damaged one. */
void fill_serialized_value(struct draft *d) {
    const struct slice payloads[] = {
        SLICE("\x00\x01\x78\x0e\x00\x50\xdb\x5e\x20\xee\xdb\x5c\xa1"),
        SLICE("\x12\x01\x02\x0c\x0c\x00\x00\x00\x02\x00\x81\x61\x02\x01\x01\xff\x0e\x00\xe6\xcd"
              "\xf3\x5c\xff\x24\xbe\xf4"),
        SLICE("\x0b\x0c\x02\x00\x00\x00\x02\x00\x00\x00\x01\x00\x02\x00\x0e\x00\x1d\x22\xe0\xce"
              "\x67\xd8\x34\x5f"),
        SLICE("\x10\x0c\x0c\x00\x00\x00\x02\x00\x81\x61\x02\x01\x01\xff\x0e\x00\xf6\xfd\x4b\x97"
              "\xf9\x24\xf0\xaa"),
        SLICE("\x00\x01\x78\x0e\x00\x50\xdb\x5e\x20\xee\xdb\x5c\x3f"),
    };
    buffer_append(d->out, payloads[dice_below(d->dice, COUNT_OF(payloads))]);
}

void fill_script(struct draft *d) {
    put_one_of(d, "return 1|"
                  "return {true, false, {double = 1.5}, {big_number = '12'}, {map = {a = 1}}, "
                  "{verbatim_string = {format = 'txt', string = 'x'}}}|"
                  "return {redis.call('INCR', 'script:n'), redis.call('GET', 'script:n')}|"
                  "redis.call('RPUSH', 'script:list', #KEYS, #ARGV) "
                  "return redis.call('LPOP', 'script:list')|"
                  "redis.call('APPEND', 'script:text', 'x') "
                  "return redis.pcall('INCR', 'script:text')|"
                  "redis.call('SELECT', 1) redis.call('HINCRBY', 'script:hash', 'f', 1) "
                  "return redis.error_reply('ERR failed after a write')|"
                  "return KEYS[1] and redis.pcall('SET', KEYS[1], ARGV[1] or 'none')");
}
