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
