/* The engine's counters, for INFO. Setting them to zeros resets them. */
#pragma once

#include "base/slice.h"

enum { ERROR_CODES_MAX = 128 };

/* How many error replies began with each word, as INFO errorstats shows. */
struct error_count {
    char code[32];
    uint64_t count;
};

struct engine_stats {
    uint64_t commands, error_replies;
    uint64_t keyspace_hits, keyspace_misses;
    uint64_t expired_keys, expired_fields, evicted_keys;
    uint64_t swept_keys, swept_fields; /* of those expired, without a command asking for them */
    uint64_t evicted_scripts;
    uint64_t disposed_values;
    uint64_t packed_strings, unpacked_strings, incompressible_strings;
    struct error_count errors[ERROR_CODES_MAX];
    size_t error_code_count;
};

void stats_count_error(struct engine_stats *stats, struct slice message);
