#include "tools/crashtest/repertoire.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "engine/client/reply.h"
#include "engine/keyspace/db.h"
#include "tools/crashtest/any_command.h"

enum {
    NAMES_PER_TYPE = 3,
    WORDS_MAX = 16,
    LONG_VALUE_BYTES = 4000, /* and up to as much again; the server sends such without a copy */
    HUGE_VALUE_BYTES = 130000,
    NOISE_BYTES = 70000, /* beyond the reach of the log's compression */
};

/* ";" ends a request. A word's last character may stand for more:
 *
 *   #  a digit, to choose a key     $  a new value     +  a new, long value
 *   %  a few milliseconds           !  many random bytes  =  the last new value again
 *   ^  a new value for a relaxed write                 < >  the numbers of the colliding keys
 *
 * Strings are s#, and only they expire. Keys r# may be relaxed, w# are watched, and lists l# waited
 * for. */
struct pattern {
    unsigned weight;
    enum exchange_kind kind;
    const char *words[WORDS_MAX];
};

#define SET_AND_PUBLISH                                                                            \
    "redis.call('SET', KEYS[1], ARGV[1]) redis.call('PUBLISH', KEYS[1], ARGV[1])"
#define SPIN " for i = 1, 25000 do end "

static const char set_and_publish[] = SET_AND_PUBLISH;
static const char slow_set_and_publish[] = SET_AND_PUBLISH SPIN;
static const char slow_read[] = SPIN "return redis.call('GET', KEYS[1])";
static const char read_and_publish[] =
    "local v = redis.call('GET', KEYS[1]) if v then redis.call('PUBLISH', KEYS[1], v) end return v";
static const char read_undeclared[] = "return redis.call('GET', ARGV[1])";
static const char overrun[] = "redis.call('SET', KEYS[1], ARGV[1]) "
                              "for i = 1, 6 do redis.call('SET', 'noise', ARGV[2]) end "
                              "redis.call('DEL', 'noise')";

#define LIBRARY(version)                                                                           \
    "#!lua name=l\nredis.register_function{function_name = 'version', flags = {'no-writes'}, "     \
    "callback = function() return " #version " end} redis.register_function('store', "             \
    "function(keys, args) redis.call('SET', keys[1], args[1]) return " #version " end)"

static const char first_library[] = LIBRARY(1), second_library[] = LIBRARY(2);

/* clang-format off */
/* Of keys that they name, of other keys, and of the wrong type. */
static const struct pattern reads[] = {
    {20, SHOWS_DATA, {"GET", "s#"}},
    {6, SHOWS_DATA, {"MGET", "s#", "n#", "w#"}},
    {4, SHOWS_DATA, {"EXISTS", "s#", "l#"}},
    {16, SHOWS_DATA, {"GET", "c<"}},
    {3, SHOWS_DATA, {"PTTL", "s#"}},
    {3, SHOWS_DATA, {"TYPE", "h#"}},
    {4, SHOWS_DATA, {"LRANGE", "l#", "0", "3"}},
    {3, SHOWS_DATA, {"ZRANGE", "z#", "0", "-1", "WITHSCORES"}},
    {3, SHOWS_DATA, {"HGET", "h#", "#"}},
    {6, SHOWS_DATA, {"SORT", "e#", "GET", "s*"}},
    {3, SHOWS_DATA, {"LLEN", "s#"}},
    {3, SHOWS_DATA, {"SUNION", "e#", "e#"}},
    {4, SHOWS_DATA, {"KEYS", "[^r]*"}},
    {3, SHOWS_DATA, {"XREAD", "BLOCK", "50", "STREAMS", "x#", "0"}},
    {3, SHOWS_DATA, {"MULTI", ";", "GET", "s#", ";", "LLEN", "l#", ";", "EXEC"}},
    {5, SHOWS_DATA, {"EVAL", read_and_publish, "1", "s#"}},
    {3, SHOWS_DATA, {"EVAL", read_undeclared, "0", "s#"}},
    {1, SHOWS_DATA, {"EVAL", slow_read, "1", "s#"}},
    {4, SHOWS_DATA, {"FCALL_RO", "version", "0"}},
    {1, SHOWS_DATA, {"FUNCTION", "LIST", "WITHCODE"}},
    {6, SHOWS_WATCHED_DATA, {"WATCH", "w#", ";", "MULTI", ";", "PING", ";", "EXEC"}},
    {3, SHOWS_DATA, {"BLPOP", "l#", "0.005"}},
    {8, SHOWS_ITS_ARGUMENT, {"ECHO", "$"}},
    {2, SHOWS_ITS_ARGUMENT, {"ECHO", "+"}},
    {0},
};

static const struct pattern writes[] = {
    /* Some fail their condition. */
    {30, SHOWS_DATA, {"SET", "s#", "$"}},
    {3, SHOWS_DATA, {"SET", "s#", "+"}},
    {10, SHOWS_DATA, {"SET", "s#", "$", "PX", "%"}},
    {8, SHOWS_DATA, {"PEXPIRE", "s#", "1"}},
    {6, SHOWS_DATA, {"SET", "s#", "$", "NX"}},
    {4, SHOWS_DATA, {"MSET", "s#", "$", "w#", "$"}},
    {16, SHOWS_DATA, {"SET", "w#", "$"}},
    {10, SHOWS_DATA, {"SET", "c<", "$", ";", "SET", "c>", "$"}},
    {10, SHOWS_DATA, {"MSET", "c<", "$", "c>", "$"}},
    {6, SHOWS_DATA, {"DEL", "s#"}},
    {2, SHOWS_DATA, {"SETRANGE", "s#", "20", "$"}},
    {3, SHOWS_DATA, {"PERSIST", "s#"}},
    {3, SHOWS_DATA, {"RENAME", "s#", "s#"}},
    {2, SHOWS_DATA, {"MOVE", "s#", "1"}},
    {8, SHOWS_DATA, {"INCR", "n#"}},
    {10, SHOWS_DATA, {"RPUSH", "l#", "$"}},
    {4, SHOWS_DATA, {"LPOP", "l#"}},
    {4, SHOWS_DATA, {"HSET", "h#", "#", "$"}},
    {8, SHOWS_DATA, {"SADD", "e#", "#"}},
    {2, SHOWS_DATA, {"SREM", "e#", "#"}},
    {4, SHOWS_DATA, {"ZADD", "z#", "%", "#"}},
    {3, SHOWS_DATA, {"XADD", "x#", "MAXLEN", "2", "*", "f", "$"}},
    {2, SHOWS_DATA, {"XADD", "x#", "IDMP", "p", "#", "MAXLEN", "2", "*", "f", "$"}},
    {2, SHOWS_DATA, {"DEL", "x#", "h#"}},
    {2, SHOWS_DATA, {"SWAPDB", "0", "1"}},
    {2, SHOWS_DATA, {"FLUSHDB"}},
    /* Blocking */
    {8, SHOWS_DATA, {"BLPOP", "l#", "l#", "0.05"}},
    {3, SHOWS_DATA, {"BLMOVE", "l#", "l#", "LEFT", "RIGHT", "0.05"}},
    {3, SHOWS_SYNC, {"WAITAOF", "1", "0", "0"}},
    /* Transactions and scripts */
    {5, SHOWS_DATA, {"MULTI", ";", "INCR", "n#", ";", "GET", "s#", ";", "EXEC"}},
    {6, SHOWS_WATCHED_DATA, {"WATCH", "w#", ";", "MULTI", ";", "PING", ";", "EXEC"}},
    {8, SHOWS_WATCHED_DATA, {"WATCH", "w#", ";", "MULTI", ";", "SET", "w#", "$", ";", "EXEC"}},
    {5, SHOWS_DATA, {"EVAL", set_and_publish, "1", "s#", "$"}},
    {2, SHOWS_DATA, {"EVAL", slow_set_and_publish, "1", "s#", "$"}},
    {2, SHOWS_DATA, {"FUNCTION", "LOAD", "REPLACE", first_library}},
    {2, SHOWS_DATA, {"FUNCTION", "LOAD", "REPLACE", second_library}},
    {1, SHOWS_DATA, {"FUNCTION", "DELETE", "l"}},
    {3, SHOWS_DATA, {"FCALL", "store", "1", "s#", "$"}},
    /* The rest */
    {2, SHOWS_NOTHING, {"PUBLISH", "chat", "$"}},
    {6, SHOWS_NOTHING, {"SET", "s#", "$", ";", "PUBLISH", "chat", "="}},
    {1, SHOWS_NOTHING, {"CLIENT", "PAUSE", "20", "WRITE"}},
    {1, SHOWS_NOTHING, {"BGSAVE"}},
    {1, SHOWS_NOTHING, {"BGREWRITEAOF"}},
    {0},
};

static const struct pattern relaxed_reads[] = {
    {4, SHOWS_RELAXED_DATA, {"GET", "r#"}},
    {1, SHOWS_RELAXED_DATA, {"MGET", "r#", "s#"}},
    {0},
};

/* The last two write a strict key as well, and so are strict. */
static const struct pattern relaxed_writes[] = {
    {6, SHOWS_RELAXED_DATA, {"SET", "r#", "^"}},
    {1, SHOWS_RELAXED_DATA, {"DEL", "r#"}},
    {6, SHOWS_RELAXED_DATA, {"SET", "w0", "$", ";", "COPY", "w0", "r#", "REPLACE"}},
    {4, SHOWS_RELAXED_DATA, {"COPY", "w#", "r#", "REPLACE"}},
    {2, SHOWS_RELAXED_DATA, {"COPY", "r#", "r#", "REPLACE"}},
    {2, SHOWS_DATA, {"MSET", "w#", "$", "r#", "$"}},
    {2, SHOWS_DATA, {"MSET", "r#", "$", "w#", "$"}},
    {0},
};

static const struct pattern subscribe[] = {
    {1, SHOWS_NOTHING, {"HELLO", "3", ";", "PSUBSCRIBE", "*:expired"}},
    {1, SHOWS_NOTHING, {"HELLO", "3", ";", "PSUBSCRIBE", "__keyevent@*"}},
    {1, SHOWS_NOTHING, {"HELLO", "3", ";", "PSUBSCRIBE", "s?", ";", "PSUBSCRIBE", "chat"}},
    {1, SHOWS_NOTHING, {"HELLO", "3", ";", "CLIENT", "TRACKING", "ON"}},
    {1, SHOWS_NOTHING, {"HELLO", "3", ";", "CLIENT", "TRACKING", "ON", "BCAST"}},
    {0},
};

static const struct pattern evict[] = {
    {3, SHOWS_NOTHING, {"CONFIG", "SET", "maxmemory", "1", ";", "SET", "s#", "$", ";",
                        "CONFIG", "SET", "maxmemory", "0"}},
    {1, SHOWS_NOTHING, {"CONFIG", "SET", "maxmemory", "1"}},
    {0},
};

static const struct pattern *const parts[] = {
    [REPERTOIRE_READS] = reads,
    [REPERTOIRE_WRITES] = writes,
    [REPERTOIRE_SUBSCRIBE] = subscribe,
    [REPERTOIRE_PING] = (const struct pattern[]){{1, SHOWS_NOTHING, {"PING"}}, {0}},
    [REPERTOIRE_RELAXED_READS] = relaxed_reads,
    [REPERTOIRE_RELAXED_WRITES] = relaxed_writes,
    [REPERTOIRE_MONITOR] = (const struct pattern[]){{1, SHOWS_NOTHING, {"MONITOR"}}, {0}},
    [REPERTOIRE_EVICT] = evict,
    [REPERTOIRE_LIFT_LIMIT] =
        (const struct pattern[]){{1, SHOWS_NOTHING, {"CONFIG", "SET", "maxmemory", "0"}}, {0}},
    [REPERTOIRE_OVERRUN] =
        (const struct pattern[]){{1, SHOWS_DATA, {"EVAL", overrun, "1", "s#", "$", "!"}}, {0}},
};
/* clang-format on */

const struct slice repertoire_touch_expiring[] = {
    {(const uint8_t *)"EXISTS", 6},
    {(const uint8_t *)"s0", 2},
    {(const uint8_t *)"s1", 2},
    {(const uint8_t *)"s2", 2},
};

static const struct pattern *choose(const struct pattern *patterns, struct random *r) {
    uint64_t total = 0;
    for (const struct pattern *p = patterns; p->weight; p++) total += p->weight;
    for (uint64_t at = random_below(r, total); at >= patterns->weight; patterns++)
        at -= patterns->weight;
    return patterns;
}

static void pad(struct buffer *word, struct random *r) {
    size_t size = LONG_VALUE_BYTES +
                  random_below(r, random_one_in(r, 30) ? HUGE_VALUE_BYTES : LONG_VALUE_BYTES);
    memset(buffer_extend(word, size), '.', size);
}

void repertoire_find_collision(struct repertoire *repertoire, const struct engine *engine) {
    uint16_t *number_in_slot = mem_zalloc(VISIBILITY_SLOTS * sizeof *number_in_slot);
    for (uint16_t number = 1;; number++) {
        char name[8];
        snprintf(name, sizeof name, "c%u", number);
        uint64_t hash = table_hash(&engine->dbs[0]->entries, slice_of(name));
        uint16_t *earlier = &number_in_slot[hash % VISIBILITY_SLOTS];
        repertoire->colliding[0] = *earlier;
        repertoire->colliding[1] = number;
        if (*earlier) break;
        *earlier = number;
    }
    mem_free(number_in_slot);
}

static void expand(const struct repertoire *repertoire, const char *pattern, struct buffer *word,
                   uint64_t *value) {
    struct random *r = repertoire->random;
    size_t stem_size = strlen(pattern) - 1;
    char last = pattern[stem_size];
    if (strchr("$+^", last)) *value = random_next(r) >> 24;
    word->size = 0;
    buffer_append(word, slice_make(pattern, stem_size));
    if (last == '#')
        buffer_printf(word, "%" PRIu64, random_below(r, NAMES_PER_TYPE));
    else if (last == '<' || last == '>')
        buffer_printf(word, "%u", repertoire->colliding[last == '>']);
    else if (last == '%')
        buffer_printf(word, "%" PRIu64, 1 + random_below(r, 200));
    else if (strchr("$+=^", last))
        buffer_printf(word, "%s%010" PRIx64, last == '^' ? "q" : REPERTOIRE_VALUE_MARK, *value);
    else if (last == '!')
        random_fill(r, buffer_extend(word, NOISE_BYTES), NOISE_BYTES);
    else
        buffer_append_u8(word, (uint8_t)last);
    if (last == '+') pad(word, r);
}

void repertoire_add(const struct repertoire *repertoire, struct transcript *t,
                    enum repertoire_part part) {
    if (repertoire->workload && (part == REPERTOIRE_READS || part == REPERTOIRE_WRITES)) {
        any_command_add(t, repertoire->workload, repertoire->random);
        return;
    }
    const struct pattern *pattern = choose(parts[part], repertoire->random);
    struct exchange exchange = {.kind = pattern->kind, .start = t->requests.size};
    struct reply resp = {.bytes = t->requests, .protocol = 2, .limit = SIZE_MAX};
    struct buffer word = {0};
    uint64_t value = 0;
    for (const char *const *words = pattern->words; *words; words += *words != NULL) {
        size_t count = 0;
        while (words[count] && strcmp(words[count], ";") != 0) count++;
        reply_array(&resp, count);
        for (; count > 0; count--) {
            expand(repertoire, *words++, &word, &value);
            reply_bulk(&resp, buffer_slice(&word));
        }
        exchange.request_count++;
    }
    buffer_free(&word);
    t->requests = resp.bytes;
    exchange.end = t->requests.size;
    *ARRAY_PUSH(&t->exchanges, struct exchange) = exchange;
}
