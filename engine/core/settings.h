/* The settings that the engine reads. A host may change them between commands. */
#pragma once

#include "base/hash.h"
#include "base/setting.h"

#define STRING_SIZE_MAX GIB /* the highest that `proto-max-bulk-len` can be */

enum eviction_policy {
    EVICT_VOLATILE_LRU,
    EVICT_VOLATILE_LFU,
    EVICT_VOLATILE_RANDOM,
    EVICT_VOLATILE_TTL,
    EVICT_VOLATILE_LRM,
    EVICT_ALLKEYS_LRU,
    EVICT_ALLKEYS_LFU,
    EVICT_ALLKEYS_RANDOM,
    EVICT_ALLKEYS_LRM,
    EVICT_NOTHING,
};

/* Glob patterns, apart by spaces. */
struct key_patterns {
    size_t size;
    uint8_t text[1024];
};

bool key_patterns_match(const struct key_patterns *patterns, struct slice key);

struct engine_settings {
    int64_t databases;
    int64_t proto_max_bulk_len;
    int64_t max_reply_size;

    int64_t hash_max_listpack_entries, hash_max_listpack_value;
    int64_t list_max_listpack_size, list_compress_depth;
    int64_t set_max_intset_entries, set_max_listpack_entries, set_max_listpack_value;
    int64_t zset_max_listpack_entries, zset_max_listpack_value;
    int64_t hll_sparse_max_bytes;
    int64_t stream_node_max_bytes, stream_node_max_entries;
    int64_t stream_idmp_duration, stream_idmp_maxsize;

    int64_t maxmemory, maxmemory_samples;
    enum eviction_policy maxmemory_policy;
    int64_t lfu_log_factor, lfu_decay_time;

    uint32_t notify_keyspace_events; /* of enum event_class */
    int64_t tracking_table_max_keys;
    int64_t busy_reply_threshold;
    int64_t script_max_memory;
    struct key_patterns relaxed_keys;

    /* No setting: a server's commands, by whose new names Redis's AOF may call them; or NULL. */
    const struct registry *renamed;
};

extern const struct setting engine_setting_table[];

/* What building or editing a value needs. Both outlive every value. */
struct value_env {
    const struct hash_secret *secret;
    const struct engine_settings *settings;
};
