/* The settings of replication. They are part of the server's, and have a table of their own. */
#pragma once

#include "base/endpoint.h"
#include "base/setting.h"

enum { GROUP_SIZE_MAX = 5 };

/* Sorted, so that each member has the same place on every server. */
struct member_list {
    uint8_t count;
    struct endpoint members[GROUP_SIZE_MAX];
};

struct replication_settings {
    struct endpoint replicaof; /* It follows the role, for CONFIG GET and CONFIG REWRITE. */
    char *masterauth, *masteruser;
    struct endpoint source_address; /* without a port */
    struct member_list group;
    int64_t ack_timeout_ms, timeout_s;
    int64_t ping_period_s;
    unsigned redis_release; /* as RELEASE gives it, or 0 */
    int64_t min_replicas, min_replicas_max_lag_s;

    int64_t priority;
    bool read_only, serves_stale_data, is_announced;
    struct endpoint announce_ip; /* without a port */
    int64_t announce_port;
};

extern const struct setting replication_setting_table[];
