/* The settings that the server itself reads. The store and the engine have their own. */
#pragma once

#include "base/setting.h"
#include "server/config/replication_settings.h"
#include "server/config/tls_settings.h"

enum log_level { LEVEL_DEBUG, LEVEL_VERBOSE, LEVEL_NOTICE, LEVEL_WARNING, LEVEL_NOTHING };
enum supervision { SUPERVISED_NO, SUPERVISED_SYSTEMD, SUPERVISED_AUTO, SUPERVISED_UPSTART };
enum permission { PERMIT_NOBODY, PERMIT_ANYONE, PERMIT_LOCAL };
enum channel_default { CHANNELS_ALL, CHANNELS_NONE };
enum client_class { CLASS_NORMAL, CLASS_REPLICA, CLASS_PUBSUB, CLIENT_CLASSES };

/* A client is closed at `hard_bytes` of unsent output, or after `soft_seconds` at `soft_bytes`.
 * 0 bytes is no limit. */
struct output_limit {
    int64_t hard_bytes, soft_bytes, soft_seconds;
};

enum shutdown_option {
    SHUTDOWN_SAVE = 1 << 0,
    SHUTDOWN_NOSAVE = 1 << 1,
    SHUTDOWN_NOW = 1 << 2,
    SHUTDOWN_FORCE = 1 << 3
};

/* The value of `maxmemory-clients`. An amount of 0 is no limit. */
struct clients_limit {
    enum { LIMIT_AUTO, LIMIT_BYTES, LIMIT_PERCENT } unit;
    int64_t amount;
};

struct percentiles {
    size_t count;
    double values[32];
};

struct server_settings {
    char *bind;
    int64_t port, metrics_port, tcp_backlog, tcp_keepalive, busy_poll_us;
    char *unixsocket, *unixsocketgroup;
    int64_t unixsocketperm;
    struct tls_settings tls;

    bool protected_mode;
    struct buffer requirepass;
    char *aclfile;
    enum channel_default acl_pubsub_default;
    int64_t acllog_max_len;
    enum permission enable_debug_command, enable_protected_configs;

    int64_t maxclients, timeout;
    int64_t client_query_buffer_limit;
    struct output_limit output_limits[CLIENT_CLASSES];
    struct clients_limit maxmemory_clients;

    bool daemonize;
    enum supervision supervised;
    int64_t shutdown_timeout_s;
    unsigned shutdown_on_sigint, shutdown_on_sigterm; /* of enum shutdown_option */
    char *pidfile, *logfile;
    enum log_level loglevel;
    bool syslog_enabled;
    char *syslog_ident;
    int syslog_facility; /* 0 for user, and from 1 for local0 */

    int64_t slowlog_log_slower_than, slowlog_max_len;
    int64_t slowlog_entry_max_argc, slowlog_entry_max_string_len;

    struct replication_settings replication; /* with a table of its own */
    int64_t latency_monitor_threshold;
    bool latency_tracking;
    struct percentiles latency_percentiles;
};

extern const struct setting server_setting_table[];

MUST_USE bool client_class_named(struct slice name, enum client_class *class);
