#include "tools/server/directives.h"

static const char no_users[] =
    "cairn has no ACL users, so clients would not be held to these rules; `requirepass` sets one "
    "password for all";
static const char no_replication[] = "cairn has no replication";

const struct refused_directive refused_directives[] = {
    {"user", NULL, no_users},
    {"aclfile", "", no_users},
    {"rename-command", NULL, "cairn cannot rename or hide a command, so it would stay available"},
    {"tls-port", "0", "cairn has no TLS; put a TLS proxy in front of it"},
    {"replicaof", "no one", no_replication},
    {"slaveof", "no one", no_replication},
    {"min-replicas-to-write", "0", no_replication},
    {"min-slaves-to-write", "0", no_replication},
    {"cluster-enabled", "no", "cairn has no cluster mode; shard behind a proxy such as twemproxy"},
    {"sentinel", NULL, "cairn cannot act as a sentinel"},
    {"loadmodule", NULL, "cairn cannot load modules, so their commands and data would be missing"},
    {0},
};

/* clang-format off */
const char *const ignored_directives[] = {
    "acl-pubsub-default", "acllog-max-len", "active-defrag-cycle-max", "active-defrag-cycle-min",
    "active-defrag-ignore-bytes", "active-defrag-max-scan-fields", "active-defrag-threshold-lower",
    "active-defrag-threshold-upper", "active-expire-effort", "activedefrag", "activerehashing",
    "always-show-logo", "aof-disable-auto-gc", "aof-load-corrupt-tail-max-size",
    "aof-load-truncated", "aof-rewrite-cpulist", "aof-rewrite-incremental-fsync",
    "aof-timestamp-enabled", "aof-use-rdb-preamble", "aof_rewrite_cpulist",
    "array-slice-size", "array-sparse-kmax", "array-sparse-kmin",
    "bgsave-cpulist", "bgsave_cpulist", "bind-source-addr", "bio-cpulist", "bio_cpulist",
    "cluster-allow-pubsubshard-when-down", "cluster-allow-reads-when-down",
    "cluster-allow-replica-migration", "cluster-announce-bus-port", "cluster-announce-hostname",
    "cluster-announce-human-nodename", "cluster-announce-ip", "cluster-announce-port",
    "cluster-announce-tls-port", "cluster-compatibility-sample-ratio", "cluster-config-file",
    "cluster-link-sendbuf-limit", "cluster-migration-barrier", "cluster-node-timeout",
    "cluster-port", "cluster-preferred-endpoint-type", "cluster-replica-no-failover",
    "cluster-replica-validity-factor", "cluster-require-full-coverage", "cluster-slave-no-failover",
    "cluster-slave-validity-factor", "cluster-slot-migration-handoff-max-lag-bytes",
    "cluster-slot-migration-write-pause-timeout", "cluster-slot-stats-enabled", "crash-log-enabled",
    "crash-memcheck-enabled", "disable-thp", "dynamic-hz", "enable-module-command",
    "enable-protected-configs", "gopher-enabled", "hide-user-data-from-log", "hz",
    "ignore-warnings", "io-threads", "io-threads-do-reads", "jemalloc-bg-thread",
    "key-memory-histograms", "latency-monitor-threshold", "latency-tracking",
    "latency-tracking-info-percentiles", "lazyfree-lazy-eviction", "lazyfree-lazy-expire",
    "lazyfree-lazy-server-del", "lazyfree-lazy-user-del", "lazyfree-lazy-user-flush",
    "list-max-ziplist-entries", "list-max-ziplist-value", "locale-collate", "lookahead",
    "lua-replicate-commands", "masterauth", "masteruser", "max-new-connections-per-cycle",
    "max-new-tls-connections-per-cycle", "maxmemory-clients", "maxmemory-eviction-tenacity",
    "min-replicas-max-lag", "min-slaves-max-lag", "no-appendfsync-on-rewrite", "oom-score-adj",
    "oom-score-adj-values", "proc-title-template", "propagation-error-behavior",
    "rdb-del-sync-files", "rdb-save-incremental-fsync", "rdbchecksum", "rdbcompression",
    "repl-backlog-size", "repl-backlog-ttl", "repl-disable-tcp-nodelay", "repl-diskless-load",
    "repl-diskless-sync", "repl-diskless-sync-delay", "repl-diskless-sync-max-replicas",
    "repl-ping-replica-period", "repl-ping-slave-period", "repl-timeout", "replica-announce-ip",
    "replica-announce-port", "replica-announced", "replica-full-sync-buffer-limit",
    "replica-ignore-disk-write-errors", "replica-ignore-maxmemory", "replica-lazy-flush",
    "replica-priority", "replica-read-only", "replica-serve-stale-data", "sanitize-dump-payload",
    "server-cpulist", "server_cpulist", "set-proc-title", "shutdown-on-sigint",
    "shutdown-on-sigterm", "shutdown-timeout", "slave-announce-ip", "slave-announce-port",
    "slave-ignore-maxmemory", "slave-lazy-flush", "slave-priority", "slave-read-only",
    "slave-serve-stale-data", "socket-mark-id",
    "stream-idmp-duration", "stream-idmp-maxsize", "tls-auth-clients", "tls-auth-clients-user",
    "tls-ca-cert-dir", "tls-ca-cert-file", "tls-cert-file", "tls-ciphers", "tls-ciphersuites",
    "tls-client-cert-file", "tls-client-key-file", "tls-client-key-file-pass", "tls-cluster",
    "tls-dh-params-file", "tls-key-file", "tls-key-file-pass", "tls-prefer-server-ciphers",
    "tls-protocols", "tls-replication", "tls-session-cache-size", "tls-session-cache-timeout",
    "tls-session-caching", "tracking-table-max-keys", "vset-force-single-threaded-execution", NULL,
};
/* clang-format on */

const struct refused_directive *directive_find_refused(struct slice name) {
    for (const struct refused_directive *d = refused_directives; d->name; d++)
        if (slice_is(name, d->name)) return d;
    return NULL;
}

const char *directive_find_ignored(struct slice name) {
    for (const char *const *known = ignored_directives; *known; known++)
        if (slice_is(name, *known)) return *known;
    return NULL;
}

enum default_user directive_judge_user(const struct slice *words, size_t count) {
    if (count == 0 || !slice_equal(words[0], SLICE("default"))) return USER_RESTRICTED;
    bool on = false, all_keys = false, all_commands = false;
    size_t open = 0, hashes = 0;
    for (size_t i = 1; i < count; i++) {
        struct slice rule = words[i];
        if (slice_is(rule, "on"))
            on = true;
        else if (slice_is(rule, "~*"))
            all_keys = true;
        else if (slice_is(rule, "+@all"))
            all_commands = true;
        else if (slice_is(rule, "nopass"))
            open++;
        else if (rule.size && rule.data[0] == '#')
            hashes++;
        else if (!slice_is(rule, "&*") && !slice_is(rule, "sanitize-payload"))
            return USER_RESTRICTED;
    }
    if (!on || !all_keys || !all_commands || open + hashes != 1) return USER_RESTRICTED;
    return open ? USER_OPEN : USER_WITH_PASSWORD;
}
