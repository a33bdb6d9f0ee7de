/* The settings that the server itself reads. The store and the engine have their own. */
#pragma once

#include "base/setting.h"
#include "server/config/password.h"

enum log_level { LEVEL_DEBUG, LEVEL_VERBOSE, LEVEL_NOTICE, LEVEL_WARNING, LEVEL_NOTHING };
enum supervision { SUPERVISED_NO, SUPERVISED_SYSTEMD, SUPERVISED_AUTO, SUPERVISED_UPSTART };
enum permission { PERMIT_NOBODY, PERMIT_ANYONE, PERMIT_LOCAL };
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

struct server_settings {
    char *bind;
    int64_t port, tcp_backlog, tcp_keepalive, busy_poll_us;
    char *unixsocket, *unixsocketgroup;
    int64_t unixsocketperm;

    bool protected_mode;
    char *requirepass;
    bool has_user_line;
    struct passwords user_passwords; /* of that line; setting `requirepass` afterwards drops them */
    enum permission enable_debug_command, enable_protected_configs;

    int64_t maxclients, timeout;
    int64_t client_query_buffer_limit;
    struct output_limit output_limits[CLIENT_CLASSES];
    struct clients_limit maxmemory_clients;

    bool daemonize;
    enum supervision supervised;
    unsigned shutdown_on_sigint, shutdown_on_sigterm; /* of enum shutdown_option */
    char *pidfile, *logfile;
    enum log_level loglevel;
    bool syslog_enabled;
    char *syslog_ident;
    int syslog_facility; /* 0 for user, and from 1 for local0 */

    int64_t slowlog_log_slower_than, slowlog_max_len;
    int64_t slowlog_entry_max_argc, slowlog_entry_max_string_len;
};

extern const struct setting server_setting_table[];

static inline bool settings_need_password(const struct server_settings *settings) {
    return settings->requirepass[0] || settings->user_passwords.count;
}

static inline struct passwords settings_passwords(const struct server_settings *settings) {
    return passwords_in_force(&settings->user_passwords, settings->requirepass);
}

MUST_USE bool client_class_named(struct slice name, enum client_class *class);
