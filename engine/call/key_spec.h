/* How a command's row says where its keys and channels are, and what it does to each. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum key_access {
    /* Redis's flags, as COMMAND reports them. A key has one of the first four. */
    KEY_RO = 1 << 0,     /* only read */
    KEY_RW = 1 << 1,     /* changed, by what it held */
    KEY_OW = 1 << 2,     /* overwritten */
    KEY_RM = 1 << 3,     /* deleted */
    KEY_ACCESS = 1 << 4, /* its data reaches the reply or another key: needs the right to read */
    KEY_UPDATE = 1 << 5, /* These three need the right to write. */
    KEY_INSERT = 1 << 6,
    KEY_DELETE = 1 << 7,
    KEY_VARIABLE = 1 << 8, /* the most that it may be; the row's `find_keys` tells for a request */

    /* What those leave unsaid, for the tools that follow a key through the log. */
    KEY_WHOLE = 1 << 9,     /* with KEY_RW: the whole value is replaced or deleted */
    KEY_MOVED = 1 << 10,    /* the value goes to the next key, or to another database */
    KEY_ADVANCED = 1 << 11, /* with KEY_RO: yet a consumer group moves on */
    KEY_BLIND = 1 << 12,    /* the outcome is the same whatever any key held before */

    /* The usual combinations. */
    KEY_INSPECTS = KEY_RO,
    KEY_READS = KEY_RO | KEY_ACCESS,
    KEY_EDITS = KEY_RW | KEY_UPDATE,
    KEY_READS_AND_EDITS = KEY_EDITS | KEY_ACCESS,
    KEY_ADDS_TO = KEY_RW | KEY_INSERT,
    KEY_REMOVES_FROM = KEY_RW | KEY_DELETE,
    KEY_TAKES_FROM = KEY_REMOVES_FROM | KEY_ACCESS,
    KEY_CREATES = KEY_OW | KEY_INSERT,
    KEY_REPLACES = KEY_OW | KEY_UPDATE,
    KEY_DELETES = KEY_RM | KEY_DELETE,
};

static inline bool key_access_changes(unsigned access) {
    return !(access & KEY_RO) || access & KEY_ADVANCED;
}

static inline bool key_access_deletes(unsigned access) {
    return access & (KEY_RM | KEY_MOVED) || (access & KEY_WHOLE && access & KEY_DELETE);
}

static inline bool key_access_replaces(unsigned access) {
    return access & KEY_OW || (access & KEY_WHOLE && access & KEY_UPDATE);
}

enum key_search {
    KEY_SEARCH_RANGE,   /* argv[first] to argv[last], `step` apart; last -1 is the last argument */
    KEY_SEARCH_COUNTED, /* as many as argv[first] says, right after it and `step` apart */
    /* Only the row's `find_keys` finds the rest; the spec is what COMMAND tells clients. */
    KEY_SEARCH_KEYWORD,      /* one after `keyword`, which is sought from argv[first] on */
    KEY_SEARCH_KEYWORD_HALF, /* the first half of all the arguments after it */
    KEY_SEARCH_UNKNOWN,
};

enum { KEY_SPECS_MAX = 3 };

/* Some keys of a command, all with the same access. One that is not in use has no access. */
struct key_spec {
    uint16_t access;
    uint8_t search;
    int8_t first, last, step;
    const char *keyword;
};

/* clang-format off */
#define KEYS_BETWEEN(first, last, step, access) {access, KEY_SEARCH_RANGE, first, last, step, NULL}
#define KEY_AT(index, access) KEYS_BETWEEN(index, index, 1, access)
#define KEYS_FROM(first, access) KEYS_BETWEEN(first, -1, 1, access)
#define KEYS_COUNTED_AT(index, step, access) {access, KEY_SEARCH_COUNTED, index, 0, step, NULL}
#define KEY_AFTER(keyword, from, access) {access, KEY_SEARCH_KEYWORD, from, 0, 1, keyword}
#define KEYS_HALF_AFTER(word, from, access) {access, KEY_SEARCH_KEYWORD_HALF, from, -1, 1, word}
#define KEYS_UNKNOWN(access) {access, KEY_SEARCH_UNKNOWN, 0, 0, 0, NULL}
/* clang-format on */

enum channel_use {
    CHANNEL_PUBLISH = 1 << 0,
    CHANNEL_SUBSCRIBE = 1 << 1,
    CHANNEL_UNSUBSCRIBE = 1 << 2,
    CHANNEL_PATTERN = 1 << 3,
    CHANNEL_SHARD = 1 << 4, /* COMMAND lists it among the keys, as "not_key" */
};

/* argv[first] to argv[last], as for keys. With no `use` the command has no channels. */
struct channel_spec {
    int8_t first, last;
    uint8_t use;
};
