#include "server/config/directives.h"

const struct refused_directive refused_directives[] = {
    {"rdma-port", "0", "cairn has no RDMA"},
    {"import-mode", "no", "cairn would go on expiring and evicting the keys that are imported"},
    {"cluster-enabled", "no", "cairn has no cluster mode; shard behind a proxy such as twemproxy"},
    {"sentinel", NULL, "cairn cannot act as a sentinel"},
    {"loadmodule", NULL, "cairn cannot load modules, so their commands and data would be missing"},
    {0},
};

/* clang-format off */
const char *const ignored_directives[] = {
    "active-defrag-cycle-max", "active-defrag-cycle-min",
    "active-defrag-cycle-us", "active-defrag-ignore-bytes", "active-defrag-max-scan-fields",
    "active-defrag-threshold-lower", "active-defrag-threshold-upper", "active-expire-effort",
    "activedefrag", "activerehashing", "always-show-logo", "aof-disable-auto-gc",
    "aof-load-corrupt-tail-max-size", "aof-load-truncated", "aof-rewrite-cpulist",
    "aof-rewrite-incremental-fsync", "aof-timestamp-enabled", "aof-use-rdb-preamble",
    "aof_rewrite_cpulist", "array-slice-size", "array-sparse-kmax", "array-sparse-kmin",
    "availability-zone", "bgsave-cpulist", "bgsave_cpulist", "bio-cpulist",
    "bio_cpulist", "cluster-allow-pubsubshard-when-down", "cluster-allow-reads-when-down",
    "cluster-allow-replica-migration", "cluster-announce-bus-port", "cluster-announce-client-ipv4",
    "cluster-announce-client-ipv6", "cluster-announce-client-port",
    "cluster-announce-client-tls-port", "cluster-announce-hostname",
    "cluster-announce-human-nodename", "cluster-announce-ip", "cluster-announce-port",
    "cluster-announce-tls-port", "cluster-blacklist-ttl", "cluster-compatibility-sample-ratio",
    "cluster-config-file", "cluster-config-save-behavior", "cluster-databases",
    "cluster-link-sendbuf-limit", "cluster-manual-failover-timeout", "cluster-message-gossip-perc",
    "cluster-migration-barrier", "cluster-node-timeout", "cluster-ping-interval", "cluster-port",
    "cluster-preferred-endpoint-type", "cluster-replica-no-failover",
    "cluster-replica-validity-factor", "cluster-require-full-coverage", "cluster-slave-no-failover",
    "cluster-slave-validity-factor", "cluster-slot-migration-handoff-max-lag-bytes",
    "cluster-slot-migration-log-max-len", "cluster-slot-migration-max-archived-tasks",
    "cluster-slot-migration-sync-buffer-drain-timeout",
    "cluster-slot-migration-write-pause-timeout", "cluster-slot-stats-enabled",
    "commandlog-large-reply-max-len", "commandlog-large-request-max-len",
    "commandlog-reply-larger-than", "commandlog-request-larger-than", "crash-log-enabled",
    "crash-memcheck-enabled", "debug-context", "disable-thp", "dual-channel-replication-enabled",
    "dynamic-hz", "enable-debug-assert", "enable-module-command",
    "events-per-io-thread", "extended-redis-compatibility", "gopher-enabled", "hash-seed",
    "hide-user-data-from-log", "hz", "ignore-warnings", "io-threads", "io-threads-always-active",
    "io-threads-do-reads", "jemalloc-bg-thread", "key-load-delay", "key-memory-histograms",
    "lazyexpire-nested-arbitrary-keys", "lazyfree-lazy-eviction", "lazyfree-lazy-expire",
    "lazyfree-lazy-server-del", "lazyfree-lazy-user-del", "lazyfree-lazy-user-flush",
    "list-max-ziplist-entries", "list-max-ziplist-value", "loading-process-events-interval-bytes",
    "locale-collate", "log-format", "log-timestamp-format", "lookahead",
    "lua-enable-deprecated-api", "lua-enable-insecure-api", "lua-replicate-commands",
    "max-new-connections-per-cycle", "max-new-tls-connections-per-cycle",
    "maxmemory-eviction-tenacity", "min-io-threads-avoid-copy-reply",
    "min-string-size-avoid-copy-reply",
    "min-string-size-avoid-copy-reply-threaded", "mptcp", "no-appendfsync-on-rewrite",
    "oom-score-adj", "oom-score-adj-values", "prefetch-batch-max-size",
    "proc-title-template", "propagation-error-behavior", "rdb-del-sync-files",
    "rdb-key-save-delay", "rdb-save-incremental-fsync", "rdb-version-check",
    "rdma-bind", "rdma-completion-vector", "rdma-rx-size", "repl-backlog-size",
    "repl-backlog-ttl", "repl-disable-tcp-nodelay", "repl-diskless-load", "repl-diskless-sync",
    "repl-diskless-sync-delay", "repl-diskless-sync-max-replicas", "repl-mptcp",
    "repl-rdb-channel",
    "replica-full-sync-buffer-limit", "replica-ignore-disk-write-errors",
    "replica-ignore-maxmemory", "replica-lazy-flush",
    "sanitize-dump-payload", "server-cpulist", "server_cpulist",
    "set-proc-title",
    "slave-ignore-maxmemory", "slave-lazy-flush",
    "slot-migration-max-failover-repl-bytes", "socket-mark-id",
    "use-exit-on-panic", "vset-force-single-threaded-execution",
    "watchdog-period",
    NULL,
};

const struct directive_value directive_facts[] = {
    {"aof-load-truncated", "yes"},
    {"cluster-enabled", "no"},
    {"enable-module-command", "no"},
    {"hide-user-data-from-log", "no"},
    {"hz", "20"}, /* sweeps for expired keys */
    {"io-threads", "1"},
    {"lazyfree-lazy-eviction", "yes"},
    {"lazyfree-lazy-expire", "yes"},
    {"lazyfree-lazy-server-del", "yes"},
    {"lazyfree-lazy-user-del", "yes"},
    {"lazyfree-lazy-user-flush", "yes"},
    {"no-appendfsync-on-rewrite", "no"},
    {"sanitize-dump-payload", "yes"},
    {0},
};

const struct directive_value directive_defaults[] = {
    {"active-defrag-cycle-max", "25"}, {"active-defrag-cycle-min", "1"},
    {"active-defrag-ignore-bytes", "104857600"}, {"active-defrag-max-scan-fields", "1000"},
    {"active-defrag-threshold-lower", "10"}, {"active-defrag-threshold-upper", "100"},
    {"active-expire-effort", "1"}, {"activedefrag", "no"}, {"activerehashing", "yes"},
    {"always-show-logo", "no"}, {"aof-load-corrupt-tail-max-size", "0"},
    {"aof-rewrite-cpulist", ""}, {"aof-rewrite-incremental-fsync", "yes"},
    {"aof-timestamp-enabled", "no"}, {"aof-use-rdb-preamble", "yes"}, {"aof_rewrite_cpulist", ""},
    {"array-slice-size", "4096"}, {"array-sparse-kmax", "10"}, {"array-sparse-kmin", "5"},
    {"bgsave-cpulist", ""}, {"bgsave_cpulist", ""}, {"bio-cpulist", ""}, {"bio_cpulist", ""},
    {"cluster-allow-pubsubshard-when-down", "yes"}, {"cluster-allow-reads-when-down", "no"},
    {"cluster-allow-replica-migration", "yes"}, {"cluster-announce-bus-port", "0"},
    {"cluster-announce-hostname", ""}, {"cluster-announce-human-nodename", ""},
    {"cluster-announce-ip", ""}, {"cluster-announce-port", "0"}, {"cluster-announce-tls-port", "0"},
    {"cluster-compatibility-sample-ratio", "0"}, {"cluster-config-file", "nodes.conf"},
    {"cluster-link-sendbuf-limit", "0"}, {"cluster-migration-barrier", "1"},
    {"cluster-node-timeout", "15000"}, {"cluster-port", "0"},
    {"cluster-preferred-endpoint-type", "ip"}, {"cluster-replica-no-failover", "no"},
    {"cluster-replica-validity-factor", "10"}, {"cluster-require-full-coverage", "yes"},
    {"cluster-slave-no-failover", "no"}, {"cluster-slave-validity-factor", "10"},
    {"cluster-slot-migration-handoff-max-lag-bytes", "1048576"},
    {"cluster-slot-migration-write-pause-timeout", "10000"}, {"cluster-slot-stats-enabled", "no"},
    {"crash-log-enabled", "yes"}, {"crash-memcheck-enabled", "yes"}, {"disable-thp", "yes"},
    {"dynamic-hz", "yes"}, {"ignore-warnings", ""}, {"jemalloc-bg-thread", "yes"},
    {"key-memory-histograms", "no"}, {"locale-collate", ""}, {"lookahead", "16"},
    {"max-new-connections-per-cycle", "10"}, {"max-new-tls-connections-per-cycle", "1"},
    {"maxmemory-eviction-tenacity", "10"}, {"oom-score-adj", "no"},
    {"oom-score-adj-values", "0 200 800"},
    {"proc-title-template", "{title} {listen-addr} {server-mode}"},
    {"propagation-error-behavior", "ignore"}, {"rdb-del-sync-files", "no"},
    {"rdb-save-incremental-fsync", "yes"}, {"repl-backlog-size", "1048576"},
    {"repl-backlog-ttl", "3600"}, {"repl-disable-tcp-nodelay", "no"},
    {"repl-diskless-load", "disabled"}, {"repl-diskless-sync", "yes"},
    {"repl-diskless-sync-delay", "5"}, {"repl-diskless-sync-max-replicas", "0"},
    {"replica-full-sync-buffer-limit", "0"}, {"replica-ignore-disk-write-errors", "no"},
    {"replica-ignore-maxmemory", "yes"}, {"replica-lazy-flush", "no"}, {"server-cpulist", ""},
    {"server_cpulist", ""}, {"set-proc-title", "yes"}, {"slave-ignore-maxmemory", "yes"},
    {"slave-lazy-flush", "no"}, {"socket-mark-id", "0"},
    {"vset-force-single-threaded-execution", "no"},
    {0},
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
