#include "engine/core/settings.h"

#include "base/glob.h"
#include "base/words.h"
#include "engine/core/event_class.h"

#define FIELD(name) .offset = offsetof(struct engine_settings, name)
#define INTEGER(name, low, high) .kind = SETTING_INTEGER, FIELD(name), .min = (low), .max = (high)
#define BYTES(name, low, high) .kind = SETTING_BYTES, FIELD(name), .min = (low), .max = (high)

static const char *const policy_names[] = {
    [EVICT_VOLATILE_LRU] = "volatile-lru",
    [EVICT_VOLATILE_LFU] = "volatile-lfu",
    [EVICT_VOLATILE_RANDOM] = "volatile-random",
    [EVICT_VOLATILE_TTL] = "volatile-ttl",
    [EVICT_VOLATILE_LRM] = "volatile-lrm",
    [EVICT_ALLKEYS_LRU] = "allkeys-lru",
    [EVICT_ALLKEYS_LFU] = "allkeys-lfu",
    [EVICT_ALLKEYS_RANDOM] = "allkeys-random",
    [EVICT_ALLKEYS_LRM] = "allkeys-lrm",
    [EVICT_NOTHING] = "noeviction",
    NULL,
};

static enum status parse_key_patterns(void *field, struct slice text, struct error *err) {
    struct key_patterns *patterns = field;
    if (text.size > sizeof patterns->text)
        return error_set(err, STATUS_INVALID, "the patterns may have at most %zu bytes in all",
                         sizeof patterns->text);
    slice_copy(patterns->text, text);
    patterns->size = text.size;
    return STATUS_OK;
}

static void format_key_patterns(const void *field, struct buffer *out) {
    const struct key_patterns *patterns = field;
    buffer_append(out, slice_make(patterns->text, patterns->size));
}

bool key_patterns_match(const struct key_patterns *patterns, struct slice key) {
    struct slice rest = slice_make(patterns->text, patterns->size);
    for (struct slice pattern; (pattern = words_take_plain(&rest)).size;)
        if (glob_match(pattern, key)) return true;
    return false;
}

/* clang-format off */
const struct setting engine_setting_table[] = {
    {.name = "databases", INTEGER(databases, 1, 65536), .initial = "16", .flags = SETTING_FIXED,
     .summary = "How many numbered databases there are."},
    {.name = "proto-max-bulk-len", BYTES(proto_max_bulk_len, MIB, STRING_SIZE_MAX),
     .initial = "512mb", .summary = "The longest argument or string."},
    {.name = "max-reply-size", BYTES(max_reply_size, MIB, INT64_MAX), .initial = "2gb",
     .summary = "The longest reply to one request; a longer one becomes an error."},

    {.name = "hash-max-listpack-entries", .alias = "hash-max-ziplist-entries",
     INTEGER(hash_max_listpack_entries, 0, INT64_MAX), .initial = "512",
     .summary = "The most fields of a hash in the compact encoding."},
    {.name = "hash-max-listpack-value", .alias = "hash-max-ziplist-value",
     BYTES(hash_max_listpack_value, 0, INT64_MAX), .initial = "64",
     .summary = "The longest field or value of such a hash."},
    {.name = "list-max-listpack-size", .alias = "list-max-ziplist-size",
     INTEGER(list_max_listpack_size, INT32_MIN, INT32_MAX), .initial = "-2",
     .summary = "The most elements in a node of a list or, from -1 to -5, 4 to 64 KB."},
    {.name = "list-compress-depth", INTEGER(list_compress_depth, 0, INT32_MAX), .initial = "0",
     .summary = "How many nodes at each end of a list stay uncompressed; 0 compresses none."},
    {.name = "set-max-intset-entries", INTEGER(set_max_intset_entries, 0, INT64_MAX),
     .initial = "512", .summary = "The most members of a set that is kept as sorted integers."},
    {.name = "set-max-listpack-entries", INTEGER(set_max_listpack_entries, 0, INT64_MAX),
     .initial = "128", .summary = "The most members of a set in the compact encoding."},
    {.name = "set-max-listpack-value", INTEGER(set_max_listpack_value, 0, INT64_MAX),
     .initial = "64", .summary = "The longest member of such a set."},
    {.name = "zset-max-listpack-entries", .alias = "zset-max-ziplist-entries",
     INTEGER(zset_max_listpack_entries, 0, INT64_MAX), .initial = "128",
     .summary = "The most members of a sorted set in the compact encoding."},
    {.name = "zset-max-listpack-value", .alias = "zset-max-ziplist-value",
     BYTES(zset_max_listpack_value, 0, INT64_MAX), .initial = "64",
     .summary = "The longest member of such a sorted set."},
    {.name = "hll-sparse-max-bytes", BYTES(hll_sparse_max_bytes, 0, INT64_MAX), .initial = "3000",
     .summary = "The size past which a HyperLogLog becomes dense."},
    {.name = "stream-node-max-bytes", BYTES(stream_node_max_bytes, 0, INT64_MAX), .initial = "4096",
     .summary = "The size of a stream's nodes; 0 sets no limit."},
    {.name = "stream-node-max-entries", INTEGER(stream_node_max_entries, 0, INT64_MAX),
     .initial = "100", .summary = "The most entries in a stream's node; 0 sets no limit."},
    {.name = "stream-idmp-duration", INTEGER(stream_idmp_duration, 1, 86400), .initial = "100",
     .summary = "The seconds for which a new stream remembers a message of XADD IDMP."},
    {.name = "stream-idmp-maxsize", INTEGER(stream_idmp_maxsize, 1, 10000), .initial = "100",
     .summary = "How many such messages of each producer a new stream remembers."},

    {.name = "maxmemory", BYTES(maxmemory, 0, INT64_MAX), .initial = "0",
     .summary = "The memory past which keys are evicted or writes refused; 0 sets no limit."},
    {.name = "maxmemory-policy", .kind = SETTING_CHOICE, FIELD(maxmemory_policy),
     .choices = policy_names, .initial = "noeviction", .summary = "Which keys are evicted."},
    {.name = "maxmemory-samples", INTEGER(maxmemory_samples, 1, 64), .initial = "5",
     .summary = "Eviction looks at twice this many keys for each that it removes."},
    {.name = "lfu-log-factor", INTEGER(lfu_log_factor, 0, INT32_MAX), .initial = "10",
     .summary = "How slowly a key's frequency counter grows."},
    {.name = "lfu-decay-time", INTEGER(lfu_decay_time, 0, INT32_MAX), .initial = "1",
     .summary = "Idle minutes for each step down of that counter; 0 keeps it."},

    {.name = "notify-keyspace-events", .kind = SETTING_CUSTOM, FIELD(notify_keyspace_events),
     .parse = event_classes_parse, .format = event_classes_format, .initial = "",
     .summary = "Which changes are published, in Redis's letters."},
    {.name = "tracking-table-max-keys", INTEGER(tracking_table_max_keys, 0, INT64_MAX),
     .initial = "1000000",
     .summary = "How many keys CLIENT TRACKING remembers before it invalidates some; 0 is no limit."},
    {.name = "busy-reply-threshold", .alias = "lua-time-limit",
     INTEGER(busy_reply_threshold, 0, INT64_MAX), .initial = "5000",
     .summary = "Milliseconds of a script after which other clients get BUSY; 0 means never."},
    {.name = "script-max-memory", BYTES(script_max_memory, MIB, INT64_MAX), .initial = "1gb",
     .summary = "The memory that scripts may hold; one that asks for more fails."},
    {.name = "relaxed-keys", .kind = SETTING_CUSTOM, FIELD(relaxed_keys), .flags = SETTING_WORDS,
     .parse = parse_key_patterns, .format = format_key_patterns, .initial = "",
     .summary = "Glob patterns of keys whose writes are kept as under `appendfsync everysec`."},
    {0},
};
/* clang-format on */
