#include "server/config/settings.h"

#include <inttypes.h>

#include "base/integer.h"
#include "base/real.h"
#include "base/words.h"

static const char *const class_names[CLIENT_CLASSES] = {"normal", "slave", "pubsub"};

bool client_class_named(struct slice name, enum client_class *class) {
    if (slice_is(name, "replica")) name = slice_of(class_names[CLASS_REPLICA]);
    for (*class = 0; *class < CLIENT_CLASSES; ++*class)
        if (slice_is(name, class_names[*class])) return true;
    return false;
}

static enum status parse_percentiles(void *field, struct slice text, struct error *err) {
    struct percentiles list = {0};
    for (struct slice word; (word = words_take_plain(&text)).size; list.count++) {
        double value;
        if (!parse_double(word, &value))
            return error_set(err, STATUS_INVALID,
                             "Invalid latency-tracking-info-percentiles parameters");
        if (value < 0 || value > 100)
            return error_set(err, STATUS_INVALID,
                             "latency-tracking-info-percentiles parameters "
                             "should sit between [0.0,100.0]");
        if (list.count == COUNT_OF(list.values))
            return error_set(err, STATUS_INVALID, "there may be at most %zu", list.count);
        list.values[list.count] = value;
    }
    *(struct percentiles *)field = list;
    return STATUS_OK;
}

static void format_percentiles(const void *field, struct buffer *out) {
    const struct percentiles *list = field;
    for (size_t i = 0; i < list->count; i++)
        buffer_printf(out, "%s%.10g", i ? " " : "", list->values[i]);
}

/* Classes that the text leaves out keep their limits. */
static enum status parse_output_limits(void *field, struct slice text, struct error *err) {
    struct output_limit limits[CLIENT_CLASSES];
    memcpy(limits, field, sizeof limits);
    for (struct slice name; (name = words_take_plain(&text)).size;) {
        struct slice hard = words_take_plain(&text), soft = words_take_plain(&text);
        struct slice seconds = words_take_plain(&text);
        enum client_class class;
        if (!seconds.size)
            return error_set(err, STATUS_INVALID,
                             "Wrong number of arguments in buffer limit configuration.");
        if (!client_class_named(name, &class))
            return error_set(err, STATUS_INVALID,
                             "Invalid client class specified in buffer limit configuration.");
        struct output_limit *limit = &limits[class];
        if (!parse_byte_count(hard, &limit->hard_bytes) ||
            !parse_byte_count(soft, &limit->soft_bytes) ||
            !parse_int64(seconds, &limit->soft_seconds) || limit->soft_seconds < 0)
            return error_set(
                err, STATUS_INVALID,
                "Error in hard, soft or soft_seconds setting in buffer limit configuration.");
    }
    memcpy(field, limits, sizeof limits);
    return STATUS_OK;
}

static void format_output_limits(const void *field, struct buffer *out) {
    const struct output_limit *limits = field;
    for (size_t i = 0; i < CLIENT_CLASSES; i++)
        buffer_printf(out, "%s%s %" PRId64 " %" PRId64 " %" PRId64, i ? " " : "", class_names[i],
                      limits[i].hard_bytes, limits[i].soft_bytes, limits[i].soft_seconds);
}

static enum status parse_file_mode(void *field, struct slice text, struct error *err) {
    int64_t mode = 0;
    size_t at = 0;
    for (; at < text.size && text.data[at] >= '0' && text.data[at] <= '7' && mode <= 0777; at++)
        mode = 8 * mode + text.data[at] - '0';
    if (at == 0 || at < text.size || mode > 0777)
        return error_set(err, STATUS_INVALID, "argument must be an octal number from 0 to 777");
    *(int64_t *)field = mode;
    return STATUS_OK;
}

static void format_file_mode(const void *field, struct buffer *out) {
    buffer_printf(out, "%" PRIo64, *(const int64_t *)field);
}

static enum status parse_clients_limit(void *field, struct slice text, struct error *err) {
    struct clients_limit limit = {.unit = LIMIT_BYTES};
    if (slice_is(text, "auto"))
        limit.unit = LIMIT_AUTO;
    else if (text.size && text.data[text.size - 1] == '%' &&
             parse_int64(slice_prefix(text, text.size - 1), &limit.amount) && limit.amount >= 0)
        limit.unit = limit.amount ? LIMIT_PERCENT : LIMIT_BYTES;
    else if (!parse_byte_count(text, &limit.amount))
        return error_set(err, STATUS_INVALID, "argument must be a memory or percent value");
    if (limit.unit == LIMIT_PERCENT && limit.amount > 100)
        return error_set(err, STATUS_INVALID, "percentage argument must be less or equal to 100");
    *(struct clients_limit *)field = limit;
    return STATUS_OK;
}

static void format_clients_limit(const void *field, struct buffer *out) {
    const struct clients_limit *limit = field;
    if (limit->unit == LIMIT_AUTO)
        buffer_append(out, SLICE("auto"));
    else
        buffer_printf(out, "%" PRId64 "%s", limit->amount, limit->unit == LIMIT_PERCENT ? "%" : "");
}

/* Valkey's `safe` and `failover` concern only a cluster. */
static const struct {
    const char *name;
    unsigned option;
} shutdown_words[] = {{"save", SHUTDOWN_SAVE}, {"nosave", SHUTDOWN_NOSAVE},
                      {"now", SHUTDOWN_NOW},   {"force", SHUTDOWN_FORCE},
                      {"default", 0},          {"safe", 0},
                      {"failover", 0}};

static enum status parse_shutdown_options(void *field, struct slice text, struct error *err) {
    unsigned options = 0;
    for (struct slice word; (word = words_take_plain(&text)).size;) {
        size_t i = 0;
        while (i < COUNT_OF(shutdown_words) && !slice_is(word, shutdown_words[i].name)) i++;
        if (i == COUNT_OF(shutdown_words))
            return error_set(
                err, STATUS_INVALID,
                "argument(s) must be one of the following: default, save, nosave, now, force");
        options |= shutdown_words[i].option;
    }
    if (options & SHUTDOWN_SAVE && options & SHUTDOWN_NOSAVE)
        return error_set(err, STATUS_INVALID,
                         "shutdown options SAVE and NOSAVE can't be used simultaneously");
    *(unsigned *)field = options;
    return STATUS_OK;
}

static void format_shutdown_options(const void *field, struct buffer *out) {
    size_t start = out->size;
    for (size_t i = 0; i < COUNT_OF(shutdown_words); i++)
        if (*(const unsigned *)field & shutdown_words[i].option)
            buffer_printf(out, "%s%s", out->size > start ? " " : "", shutdown_words[i].name);
    if (out->size == start) buffer_append(out, SLICE("default"));
}

#define FIELD(member) .offset = offsetof(struct server_settings, member)
#define TEXT(member) FIELD(member), .kind = SETTING_TEXT, .initial = ""
#define RANGE(low, high) .min = (low), .max = (high)
#define CHOICES(...) .kind = SETTING_CHOICE, .choices = ((const char *const[]){__VA_ARGS__, NULL})

/* clang-format off */
const struct setting server_setting_table[] = {
    {.name = "bind", FIELD(bind), .kind = SETTING_TEXT, .flags = SETTING_WORDS,
     .initial = "127.0.0.1 -::1",
     .summary = "The addresses to listen on: `*` is any IPv4 address and `::*` any IPv6 address. "
                "One that starts with `-` is skipped if the machine does not have it."},
    {.name = "port", FIELD(port), .kind = SETTING_INTEGER, RANGE(0, 65535),
     .initial = "6379", .summary = "The TCP port; 0 turns TCP off."},
    {.name = "metrics-port", FIELD(metrics_port), .kind = SETTING_INTEGER, RANGE(0, 65535),
     .initial = "0", .summary = "A port that serves [metrics](monitoring.md) to Prometheus; 0 is none."},
    {.name = "tcp-backlog", FIELD(tcp_backlog), .kind = SETTING_INTEGER, RANGE(0, INT32_MAX),
     .flags = SETTING_FIXED, .initial = "511",
     .summary = "How many connections may wait to be accepted."},
    {.name = "tcp-keepalive", FIELD(tcp_keepalive), .kind = SETTING_INTEGER, RANGE(0, INT32_MAX),
     .initial = "300",
     .summary = "Seconds of silence before the kernel probes a new connection's peer; 0 is never."},
    {.name = "busy-poll-us", FIELD(busy_poll_us), .kind = SETTING_INTEGER, RANGE(0, 1000),
     .initial = "100",
     .summary = "While most requests come within this many microseconds of the last reply, the "
                "server looks for the next without going to sleep, which answers sooner and keeps "
                "a core busy; 0 is never."},
    {.name = "unixsocket", FIELD(unixsocket), .kind = SETTING_TEXT, .flags = SETTING_FIXED,
     .initial = "", .summary = "The path of a Unix socket to listen on."},
    {.name = "unixsocketperm", FIELD(unixsocketperm), .kind = SETTING_CUSTOM,
     .parse = parse_file_mode, .format = format_file_mode, .flags = SETTING_FIXED, .initial = "0",
     .summary = "That socket's mode, in octal; 0 leaves it to the umask."},
    {.name = "unixsocketgroup", FIELD(unixsocketgroup), .kind = SETTING_TEXT,
     .flags = SETTING_FIXED, .initial = "", .summary = "The name of that socket's group."},

    {.name = "tls-port", FIELD(tls.port), .kind = SETTING_INTEGER, RANGE(0, 65535), .initial = "0",
     .summary = "A port for clients that speak [TLS](security.md#tls); 0 is none."},
    {.name = "tls-cert-file", TEXT(tls.server.cert_file),
     .summary = "The server's certificate and any chain, in PEM form."},
    {.name = "tls-key-file", TEXT(tls.server.key_file), .summary = "Its private key."},
    {.name = "tls-key-file-pass", TEXT(tls.server.key_password), .flags = SETTING_SECRET,
     .summary = "That key's password."},
    {.name = "tls-client-cert-file", TEXT(tls.client.cert_file),
     .summary = "Another certificate, for the connections that the server makes."},
    {.name = "tls-client-key-file", TEXT(tls.client.key_file), .summary = "Its private key."},
    {.name = "tls-client-key-file-pass", TEXT(tls.client.key_password), .flags = SETTING_SECRET,
     .summary = "That key's password."},
    {.name = "tls-ca-cert-file", TEXT(tls.ca_cert_file),
     .summary = "The authorities whose certificates are trusted, in clients and other servers."},
    {.name = "tls-ca-cert-dir", TEXT(tls.ca_cert_dir),
     .summary = "A folder of more, named by `openssl rehash`."},
    {.name = "tls-auth-clients", FIELD(tls.auth_clients), CHOICES("no", "yes", "optional"),
     .initial = "yes", .summary = "Whether a client must show a certificate."},
    {.name = "tls-auth-clients-user", FIELD(tls.user_field), CHOICES("CN", "off"), .initial = "off",
     .summary = "`CN` logs a client in as the user that its certificate's common name names."},
    {.name = "tls-replication", FIELD(tls.for_replication), .kind = SETTING_BOOL, .initial = "no",
     .summary = "Reaches the primary and the group over TLS, and announces `tls-port` to them."},
    {.name = "tls-cluster", FIELD(tls.for_migrate), .kind = SETTING_BOOL, .initial = "no",
     .summary = "MIGRATE connects over TLS."},
    {.name = "tls-auto-reload-interval", FIELD(tls.auto_reload_interval), .kind = SETTING_INTEGER,
     RANGE(0, INT32_MAX), .initial = "0",
     .summary = "Reads the certificates again after this many seconds; 0 is never."},
    {.name = "tls-protocols", TEXT(tls.protocols),
     .summary = "Any of `TLSv1 TLSv1.1 TLSv1.2 TLSv1.3`; empty is the last two."},
    {.name = "tls-ciphers", TEXT(tls.ciphers), .summary = "OpenSSL's cipher list, up to TLS 1.2."},
    {.name = "tls-ciphersuites", TEXT(tls.ciphersuites), .summary = "The same for TLS 1.3."},
    {.name = "tls-prefer-server-ciphers", FIELD(tls.prefer_server_ciphers), .kind = SETTING_BOOL,
     .initial = "no", .summary = "The server's order of ciphers decides, not the client's."},
    {.name = "tls-dh-params-file", TEXT(tls.dh_params_file),
     .summary = "Diffie-Hellman parameters, in place of OpenSSL's."},
    {.name = "tls-session-caching", FIELD(tls.session_caching), .kind = SETTING_BOOL,
     .initial = "yes", .summary = "Lets clients resume a session."},
    {.name = "tls-session-cache-size", FIELD(tls.session_cache_size), .kind = SETTING_INTEGER,
     RANGE(0, INT32_MAX), .initial = "20480", .summary = "How many are kept; 0 is no limit."},
    {.name = "tls-session-cache-timeout", FIELD(tls.session_cache_timeout), .kind = SETTING_INTEGER,
     RANGE(0, INT32_MAX), .initial = "300", .summary = "For how many seconds."},

    {.name = "protected-mode", FIELD(protected_mode), .kind = SETTING_BOOL, .initial = "yes",
     .summary = "Refuses clients on other machines while there is no password."},
    {.name = "requirepass", FIELD(requirepass), .kind = SETTING_BINARY, .flags = SETTING_SECRET,
     .initial = "", .summary = "The default user's password, which clients give with AUTH or HELLO."},
    {.name = "aclfile", FIELD(aclfile), .kind = SETTING_TEXT, .flags = SETTING_FIXED, .initial = "",
     .summary = "The file of [users](security.md), for start-up, ACL LOAD and ACL SAVE."},
    {.name = "acl-pubsub-default", FIELD(acl_pubsub_default),
     CHOICES("allchannels", "resetchannels"), .initial = "resetchannels",
     .summary = "Whether a new user or selector starts with every channel or with none."},
    {.name = "acllog-max-len", FIELD(acllog_max_len), .kind = SETTING_INTEGER, RANGE(0, INT64_MAX),
     .initial = "128", .summary = "How many entries ACL LOG keeps."},
    {.name = "enable-debug-command", FIELD(enable_debug_command), CHOICES("no", "yes", "local"),
     .flags = SETTING_FIXED, .initial = "no", .summary = "Which clients may use DEBUG."},
    {.name = "enable-protected-configs", FIELD(enable_protected_configs), CHOICES("no", "yes", "local"),
     .flags = SETTING_FIXED, .initial = "no", .summary = "Who may change `dbfilename` with CONFIG SET."},

    {.name = "maxclients", FIELD(maxclients), .kind = SETTING_INTEGER, RANGE(1, UINT32_MAX),
     .initial = "10000",
     .summary = "The most connections at once. At start-up it is lowered to fit the limit on open "
                "files."},
    {.name = "timeout", FIELD(timeout), .kind = SETTING_INTEGER, RANGE(0, INT32_MAX),
     .initial = "0",
     .summary = "Closes a client that is idle for this many seconds, unless it is blocked, "
                "subscribed or monitoring; 0 is never."},
    {.name = "client-query-buffer-limit", FIELD(client_query_buffer_limit), .kind = SETTING_BYTES,
     RANGE(MIB, INT64_MAX), .initial = "1gb",
     .summary = "Closes a client that has sent this much that has not run yet, counting what it "
                "has queued after MULTI."},
    {.name = "client-output-buffer-limit", FIELD(output_limits), .kind = SETTING_CUSTOM,
     .parse = parse_output_limits, .format = format_output_limits, .flags = SETTING_WORDS,
     .initial = "normal 0 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60",
     .summary = "`class hard soft seconds`: closes a client whose unsent output reaches `hard`, or "
                "stays at `soft` for that long; 0 is no limit. Monitors count as `replica`."},
    {.name = "maxmemory-clients", FIELD(maxmemory_clients), .kind = SETTING_CUSTOM,
     .parse = parse_clients_limit, .format = format_clients_limit, .initial = "auto",
     .summary = "The memory for all connections' requests and replies, past which those that hold "
                "the most are closed: bytes, a share of `maxmemory` such as `10%`, or 0 for no "
                "limit. `auto` is `maxmemory` but at least 1 GB, or without `maxmemory` half the "
                "machine's memory."},

    {.name = "daemonize", FIELD(daemonize), .kind = SETTING_BOOL, .flags = SETTING_FIXED,
     .initial = "no",
     .summary = "Goes into the background. The command returns once the server is ready, and "
                "fails if it does not start."},
    {.name = "supervised", FIELD(supervised), CHOICES("no", "systemd", "auto", "upstart"),
     .flags = SETTING_FIXED, .initial = "no",
     .summary = "Tells systemd when the server is ready, and overrides `daemonize`. `auto` does so "
                "if systemd is listening. `upstart` acts as `auto`."},
    {.name = "shutdown-timeout", FIELD(shutdown_timeout_s), .kind = SETTING_INTEGER,
     RANGE(0, INT32_MAX), .initial = "10",
     .summary = "Seconds for which a primary that shuts down waits for replicas that lag."},
    {.name = "shutdown-on-sigterm", FIELD(shutdown_on_sigterm), .kind = SETTING_CUSTOM,
     .parse = parse_shutdown_options, .format = format_shutdown_options, .flags = SETTING_WORDS,
     .initial = "default",
     .summary = "SHUTDOWN's options for SIGTERM: `save` or `nosave`, `now` and `force`."},
    {.name = "shutdown-on-sigint", FIELD(shutdown_on_sigint), .kind = SETTING_CUSTOM,
     .parse = parse_shutdown_options, .format = format_shutdown_options, .flags = SETTING_WORDS,
     .initial = "default", .summary = "The same for SIGINT."},
    {.name = "pidfile", FIELD(pidfile), .kind = SETTING_TEXT, .flags = SETTING_FIXED, .initial = "",
     .summary = "A file that holds the process's id while it loads and serves."},
    {.name = "logfile", FIELD(logfile), .kind = SETTING_TEXT, .flags = SETTING_FIXED, .initial = "",
     .summary = "Where the server's log goes instead of the standard output. It may be rotated at "
                "any time."},
    {.name = "loglevel", FIELD(loglevel),
     CHOICES("debug", "verbose", "notice", "warning", "nothing"), .initial = "notice",
     .summary = "The least important lines to log. `verbose` adds each connection."},
    {.name = "syslog-enabled", FIELD(syslog_enabled), .kind = SETTING_BOOL, .flags = SETTING_FIXED,
     .initial = "no", .summary = "Sends the log to syslog as well."},
    {.name = "syslog-ident", FIELD(syslog_ident), .kind = SETTING_TEXT, .flags = SETTING_FIXED,
     .initial = "cairn", .summary = "The program's name in syslog."},
    {.name = "syslog-facility", FIELD(syslog_facility),
     CHOICES("user", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7"),
     .flags = SETTING_FIXED, .initial = "local0", .summary = "The facility in syslog."},

    {.name = "slowlog-log-slower-than", .alias = "commandlog-execution-slower-than",
     FIELD(slowlog_log_slower_than), .kind = SETTING_INTEGER,
     RANGE(-1, INT64_MAX), .initial = "10000",
     .summary = "SLOWLOG keeps commands that run for this many microseconds; -1 keeps none."},
    {.name = "slowlog-max-len", .alias = "commandlog-slow-execution-max-len",
     FIELD(slowlog_max_len), .kind = SETTING_INTEGER,
     RANGE(0, INT64_MAX), .initial = "128", .summary = "How many commands SLOWLOG keeps."},
    {.name = "slowlog-entry-max-argc", FIELD(slowlog_entry_max_argc), .kind = SETTING_INTEGER,
     RANGE(2, INT32_MAX), .initial = "32", .summary = "How many arguments of each it keeps."},
    {.name = "slowlog-entry-max-string-len", FIELD(slowlog_entry_max_string_len),
     .kind = SETTING_BYTES, RANGE(1, INT64_MAX), .initial = "128",
     .summary = "How much of each argument it keeps."},
    {.name = "latency-monitor-threshold", FIELD(latency_monitor_threshold), .kind = SETTING_INTEGER,
     RANGE(0, INT64_MAX), .initial = "0",
     .summary = "LATENCY keeps what holds the server up for this many milliseconds; 0 keeps none."},
    {.name = "latency-tracking", FIELD(latency_tracking), .kind = SETTING_BOOL, .initial = "yes",
     .summary = "Keeps the spread of each command's time, for LATENCY HISTOGRAM and INFO."},
    {.name = "latency-tracking-info-percentiles", FIELD(latency_percentiles), .kind = SETTING_CUSTOM,
     .flags = SETTING_WORDS, .parse = parse_percentiles, .format = format_percentiles,
     .initial = "50 99 99.9", .summary = "The percentiles in INFO latencystats."},
    {0},
};
/* clang-format on */
