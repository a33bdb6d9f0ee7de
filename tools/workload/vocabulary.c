#include "tools/workload/vocabulary.h"

#include "engine/struct/paged_string.h"
#include "engine/types/string_value.h"
#include "tools/workload/keys.h"
#include "tools/workload/libraries.h"
#include "tools/workload/times.h"
#include "tools/workload/values.h"

static void fill_repeat_count(struct draft *d) {
    put_integer(d, (int64_t)d->terms[d->at].next_repeats);
}

static void fill_count(struct draft *d) {
    if (!put_rarely(d, "0|-1|130|1000|9223372036854775807")) put_between(d, 1, 4);
}

/* A huge negative count would be a huge reply. */
static void fill_signed_count(struct draft *d) {
    if (!put_rarely(d, "-200|130|1000|" INT64_EDGES)) put_between(d, -4, 6);
}

static void fill_index(struct draft *d) {
    if (put_rarely(d, "127|128|-129|511|512|-513|1000|-1000|" INT64_EDGES)) return;
    if (dice_percent(d->dice, 40)) {
        put_one_of(d, draft_follows(d, "start|min") ? "-1" : "0");
    } else {
        put_between(d, -8, 10);
    }
}

static void fill_range_bound(struct draft *d) {
    if (d->subject == KIND_NAMES) {
        fill_name_bound(d);
    } else if (draft_has_keyword(d, "BYSCORE") ||
               command_among(d->command,
                             "zcount|zrangebyscore|zrevrangebyscore|zremrangebyscore")) {
        fill_score_bound(d);
    } else {
        fill_index(d);
    }
}

/* In a long string, next to a page border or to the size at which it turns into pages. */
static int64_t byte_position(struct draft *d) {
    static const int64_t borders[] = {STRING_INLINE_MAX,
                                      PAGED_STRING_PAGE_SIZE,
                                      2 * PAGED_STRING_PAGE_SIZE,
                                      STRING_FLAT_MAX,
                                      STRING_FLAT_MAX + PAGED_STRING_PAGE_SIZE,
                                      2 * STRING_FLAT_MAX};
    if (d->subject != KIND_LONG_TEXT) return dice_between(d->dice, 0, 20);
    int64_t border = borders[dice_below(d->dice, COUNT_OF(borders))];
    return border + dice_between(d->dice, -9, 2);
}

static int64_t bit_position(struct draft *d) {
    int64_t byte = byte_position(d);
    return 8 * byte + dice_between(d->dice, 0, 7);
}

static void fill_byte_offset(struct draft *d) {
    if (!put_rarely(d, "-1|44|100|536870912|" INT64_EDGES)) put_integer(d, byte_position(d));
}

static void fill_bit_offset(struct draft *d) {
    if (put_rarely(d, "-1|4294967296|#|#-1|#4294967296|#9223372036854775807")) return;
    if (command_among(d->command, "bitfield|bitfield_ro") && dice_percent(d->dice, 25)) {
        put_one_of(d, "#0|#1|#2|#7");
    } else {
        put_integer(d, bit_position(d));
    }
}

static void fill_string_index(struct draft *d) {
    if (dice_percent(d->dice, 50)) {
        fill_index(d);
    } else {
        put_integer(d, draft_has_keyword(d, "BIT") ? bit_position(d) : byte_position(d));
    }
}

static void fill_bit(struct draft *d) {
    if (!put_rarely(d, "2|-1")) put_one_of(d, "1|1|0");
}

static void fill_field_type(struct draft *d) {
    if (put_rarely(d, "i64|i64|u63|i1|u64|i0|i65|I8|u")) return;
    put_one_of(d, "i|u");
    put_between(d, 1, dice_percent(d->dice, 50) ? 63 : 9);
}

static void fill_field_integer(struct draft *d) {
    if (dice_percent(d->dice, 50)) {
        fill_integer(d);
        return;
    }
    int64_t power = (int64_t)1 << dice_below(d->dice, 63);
    if (dice_percent(d->dice, 50)) power = -power;
    put_integer(d, power + dice_between(d->dice, -1, 1));
}

static void fill_number(struct draft *d) {
    if (draft_has_keyword(d, "BYFLOAT")) {
        fill_float(d);
    } else {
        fill_integer(d);
    }
}

static void fill_restore_ttl(struct draft *d) {
    if (dice_percent(d->dice, 50)) {
        put_integer(d, 0);
    } else if (draft_has_keyword(d, "ABSTTL") && !d->clock_free) { /* A mistake may drop it. */
        fill_unix_milliseconds(d);
    } else {
        fill_milliseconds(d);
    }
}

static void fill_trim_threshold(struct draft *d) {
    if (draft_has_keyword(d, "MINID")) {
        fill_stream_id(d);
    } else {
        put_one_of(d, "0|3|5|8|8|20|20|100|-1");
    }
}

/* One group is seldom destroyed, so that it gathers pending entries. */
static void fill_group(struct draft *d) {
    bool destroys = strcmp(d->command->name, "destroy") == 0;
    bool busy = dice_percent(d->dice, destroys ? 3 : 90);
    put_one_of(d, busy ? "g1" : "g2");
}

/* Whether a server still remembers one for an old entry depends on the clock. */
static void fill_message_id(struct draft *d) {
    put_between(d, 1, d->clock_free ? INT32_MAX : 4);
}

/* The first row that fits applies. It has a filler or a list of words to choose from. */
static const struct meaning {
    const char *commands; /* or groups; NULL for all */
    const char *placeholders;
    filler *fill;
    const char *words;
} meanings[] = {
    {"setrange", "offset", .fill = fill_byte_offset},
    {"getrange|substr|bitmap", "start|end", .fill = fill_string_index},
    {"incrbyfloat|hincrbyfloat", "increment", .fill = fill_float},
    {"increx", "float|integer|increment|lowerbound|upperbound", .fill = fill_number},
    {"setbit|bitpos", "value|bit", .fill = fill_bit},
    {"bitmap", "offset", .fill = fill_bit_offset},
    {"bitmap", "encoding", .fill = fill_field_type},
    {"bitmap", "value|increment", .fill = fill_field_integer},
    {"sort|sort_ro", "pattern|by-pattern|get-pattern", .fill = fill_sort_pattern},
    {"hrandfield|srandmember|zrandmember|lrem", "count", .fill = fill_signed_count},
    {"lpos", "rank", .fill = fill_signed_count},
    {"sorted-set", "start|stop|min|max", .fill = fill_range_bound},
    {"sorted-set", "score|increment|weight", .fill = fill_score},
    {"restore", "ttl", .fill = fill_restore_ttl},
    {"restore", "seconds|frequency", .words = "0|5|255|256|-1"},
    {"restore", "serialized-value", .fill = fill_serialized_value},
    {"xadd", "id", .fill = fill_new_stream_id},
    {"stream", "id|start|end|last-id|lastid|max-deleted-id|stream-id", .fill = fill_stream_id},
    {"stream", "threshold", .fill = fill_trim_threshold},
    {"stream", "min-idle-time|ms", .fill = fill_idle_time},
    {"stream", "group", .fill = fill_group},
    {"stream", "consumer|pid", .words = "c1|c2|c3"},
    {"stream", "iid", .fill = fill_message_id},
    {"stream", "entries-read|entries-added", .words = "0|1|5|50|1000|-1|-2"},
    {"stream", "idmp-duration|idmp-maxsize", .words = "0|2|100|3600|7200"},
    {"scripting", "script", .fill = fill_script},
    {"scripting", "function-code", .fill = fill_library},
    {"scripting", "serialized-libraries", .fill = fill_serialized_libraries},
    {"scripting", "library-name", .words = "one|two|ONE|three"},
    {"scripting", "library-name-pattern", .words = "*|one|T*|?"},
    {"scripting", "function", .words = "count|count|COUNT|peek|peek|echo|fail|moved|none"},
    {"scripting", "arg", .fill = fill_value},
    /* The first is that of "return 1". */
    {"scripting", "sha1",
     .words =
         "e0e1f9fabfc9d4800c877a703b823ac0578ff8db|0000000000000000000000000000000000000000|abc"},
    {"pubsub", "channel|shardchannel", .words = "a|b|ab||__keyevent@0__:del"},
    {"wait|waitaof", "numlocal|numreplicas|timeout", .words = "0|0|1|-1"},

    {NULL, "key|key1|key2|newkey|source|destination|src|dst|destkey|sourcekey", .fill = fill_key},
    {NULL, "numkeys|numfields|numids", .fill = fill_repeat_count},
    {NULL, "value|message|ifeq-value|ifne-value", .fill = fill_value},
    /* The first two are those of "x" and "value". */
    {NULL, "ifdeq-digest|ifdne-digest",
     .words = "eaf06c6480b2cd11|87D57E269B9DF0F0|0000000000000000|abc"},
    {NULL, "member|member1|member2|element|pivot", .fill = fill_member},
    {NULL, "field", .fill = fill_field},
    {NULL, "pattern", .fill = fill_pattern},
    {NULL, "increment|decrement", .fill = fill_integer},
    {NULL, "count|limit|len|num-matches|min-match-len", .fill = fill_count},
    {NULL, "offset", .words = "0|0|0|1|1|2|5|-1|130|9223372036854775807"},
    {"select|swapdb", "index|index1|index2", .words = "0|0|0|0|0|0|0|0|1|2|16|-1"},
    {NULL, "db|destination-db", .words = "0|1|1|1|1|2|2|16|-1"},
    {NULL, "index|start|stop", .fill = fill_index},
    {NULL, "cursor", .words = "0|0|0|0|0|0|0|7|-1|18446744073709551615|18446744073709551616"},
    {NULL, "type", .words = "string|list|set|zset|hash|stream|HASH|none"},
    {NULL, "seconds", .fill = fill_seconds},
    {NULL, "milliseconds", .fill = fill_milliseconds},
    {NULL, "unix-time-seconds", .fill = fill_unix_seconds},
    {NULL, "unix-time-milliseconds", .fill = fill_unix_milliseconds},
    {NULL, "timeout", .fill = fill_timeout},
    {NULL, "longitude", .fill = fill_longitude},
    {NULL, "latitude", .fill = fill_latitude},
    {NULL, "radius|width|height", .fill = fill_distance},
};

const struct meaning *vocabulary_find(const struct command *command, struct slice placeholder) {
    for (const struct meaning *m = meanings; m < meanings + COUNT_OF(meanings); m++)
        if (name_among(placeholder, m->placeholders) &&
            (!m->commands || command_among(command, m->commands)))
            return m;
    return NULL;
}

void vocabulary_fill(const struct meaning *meaning, struct draft *d) {
    if (meaning->fill) {
        meaning->fill(d);
    } else {
        put_one_of(d, meaning->words);
    }
}

bool vocabulary_means_key(const struct meaning *meaning) {
    return meaning->fill == fill_key;
}
