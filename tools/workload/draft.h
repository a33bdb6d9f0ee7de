/* A command whose shape is chosen and whose placeholders are being filled, left to right. */
#pragma once

#include "engine/call/command.h"
#include "tools/workload/sentence.h"

/* Keys are named after what they usually hold, so that most commands find the right type. */
enum key_kind {
    KIND_TEXT,
    KIND_COUNTER,
    KIND_LONG_TEXT,
    KIND_BITMAP,
    KIND_HYPERLOGLOG,
    KIND_HASH,
    KIND_COUNTER_HASH,
    KIND_LIST,
    KIND_NUMBER_LIST,
    KIND_SET,
    KIND_INTEGER_SET,
    KIND_SORTED_SET,
    KIND_PLACES,
    KIND_STREAM,
    KIND_RESTORED,
    KIND_NAMES, /* a sorted set whose scores are all 0: no other has a defined range by name */
    KIND_COUNT
};

/* What outlasts one command. */
struct draft_history {
    uint64_t durations; /* how many have been given */
    int64_t stream_ms;  /* of the latest stream ID */
};

struct draft {
    const struct command *command;
    const struct sentence_term *terms;
    size_t term_count;
    size_t at; /* the term being filled */
    enum key_kind subject;
    bool bulk;         /* It has hundreds of members, which should be distinct. */
    bool cannot_block; /* so any timeout will do */
    bool clock_free, exhaustive;
    int64_t now_ms;

    struct dice *dice;
    struct draft_history *history;
    struct buffer *out;
};

/* Appends one argument to `out`. */
typedef void filler(struct draft *d);

/* Whether `name` is among "a|b|c". */
bool name_among(struct slice name, const char *alternatives);

/* Whether the command or its group is among "a|b|c". */
bool command_among(const struct command *command, const char *alternatives);
bool draft_has_keyword(const struct draft *d, const char *alternatives);
/* Whether the term before this one is among "a|b|c". */
bool draft_follows(const struct draft *d, const char *alternatives);

void put_one_of(struct draft *d, const char *alternatives);
void put_integer(struct draft *d, int64_t value);
void put_between(struct draft *d, int64_t low, int64_t high);
/* Now and then puts one of `alternatives`, and says whether it did. */
bool put_rarely(struct draft *d, const char *alternatives);

#define INT64_EDGES "9223372036854775807|-9223372036854775808|9223372036854775808"
