#include "server/config/replication_settings.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "base/integer.h"
#include "base/words.h"
#include "server/to_redis/release.h"

static enum status parse_primary(void *field, struct slice text, struct error *err) {
    struct slice host = words_take_plain(&text), digits = words_take_plain(&text);
    struct endpoint primary = {0};
    int64_t port;
    bool is_none = !host.size || (slice_is(host, "no") && slice_is(digits, "one"));
    if (words_take_plain(&text).size ||
        (!is_none && (!parse_int64(digits, &port) || !endpoint_make(host, port, &primary))))
        return error_set(err, STATUS_INVALID, "it takes a host and a port, or `no one`");
    *(struct endpoint *)field = primary;
    return STATUS_OK;
}

static void format_primary(const void *field, struct buffer *out) {
    const struct endpoint *primary = field;
    if (primary->host[0]) buffer_printf(out, "%s %u", primary->host, primary->port);
}

static enum status parse_host(void *field, struct slice text, struct error *err) {
    struct endpoint host = {0};
    if (text.size && !endpoint_make(text, 0, &host))
        return error_set(err, STATUS_INVALID, "it takes an address or a host name");
    *(struct endpoint *)field = host;
    return STATUS_OK;
}

static enum status parse_address(void *field, struct slice text, struct error *err) {
    struct endpoint address = {0};
    struct in6_addr bytes;
    if (text.size &&
        (!endpoint_make(text, 0, &address) ||
         inet_pton(strchr(address.host, ':') ? AF_INET6 : AF_INET, address.host, &bytes) != 1))
        return error_set(err, STATUS_INVALID, "it takes an IP address of this machine");
    *(struct endpoint *)field = address;
    return STATUS_OK;
}

static void format_host(const void *field, struct buffer *out) {
    buffer_append(out, slice_of(((const struct endpoint *)field)->host));
}

/* HOST:PORT, where an IPv6 address may be in brackets. */
static bool parse_member(struct slice word, struct endpoint *member) {
    size_t colon = word.size;
    while (colon > 0 && word.data[colon - 1] != ':') colon--;
    int64_t port;
    if (colon == 0 || !parse_int64(slice_after(word, colon), &port) || port == 0) return false;
    struct slice host = slice_prefix(word, colon - 1);
    if (host.size > 2 && host.data[0] == '[' && host.data[host.size - 1] == ']')
        host = slice_make(host.data + 1, host.size - 2);
    if (!endpoint_make(host, port, member)) return false;
    for (char *c = member->host; *c; c++) *c = (char)ascii_lower((uint8_t)*c);
    return true;
}

static int compare_members(const void *left, const void *right) {
    const struct endpoint *a = left, *b = right;
    int order = strcmp(a->host, b->host);
    return order ? order : a->port - b->port;
}

static enum status parse_group(void *field, struct slice text, struct error *err) {
    struct member_list list = {0};
    struct slice word;
    while ((word = words_take_plain(&text)).size && list.count < GROUP_SIZE_MAX)
        if (!parse_member(word, &list.members[list.count++]))
            return error_set(err, STATUS_INVALID, "member %u is not HOST:PORT", list.count);
    if (word.size || (list.count != 0 && list.count != 3 && list.count != 5))
        return error_set(err, STATUS_INVALID,
                         "a group has three or five members, this server among them");
    qsort(list.members, list.count, sizeof *list.members, compare_members);
    for (size_t i = 1; i < list.count; i++)
        if (endpoint_equal(&list.members[i - 1], &list.members[i]))
            return error_set(err, STATUS_INVALID, "a member is named twice");
    *(struct member_list *)field = list;
    return STATUS_OK;
}

static void format_group(const void *field, struct buffer *out) {
    const struct member_list *list = field;
    for (size_t i = 0; i < list->count; i++)
        buffer_printf(out, "%s%s:%u", i ? " " : "", list->members[i].host, list->members[i].port);
}

static enum status parse_release(void *field, struct slice text, struct error *err) {
    unsigned number = 0;
    if (text.size && (!release_parse(text, &number) || number < RELEASE(7, 2)))
        return error_set(err, STATUS_INVALID, "it takes a release of Redis from 7.2 on, as in 8.2");
    *(unsigned *)field = number;
    return STATUS_OK;
}

static void format_release(const void *field, struct buffer *out) {
    const unsigned *number = field;
    if (*number) buffer_printf(out, "%u.%u", RELEASE_ARGS(*number));
}

#define FIELD(member) .offset = offsetof(struct replication_settings, member)
#define RANGE(low, high) .kind = SETTING_INTEGER, .min = (low), .max = (high)
#define CUSTOM(what) .kind = SETTING_CUSTOM, .parse = parse_##what, .format = format_##what

/* clang-format off */
const struct setting replication_setting_table[] = {
    {.name = "replicaof", .alias = "slaveof", FIELD(replicaof), CUSTOM(primary),
     .flags = SETTING_FIXED | SETTING_WORDS, .initial = "",
     .summary = "`HOST PORT` of the primary. What REPLICAOF has said since holds across restarts, "
                "until this line is changed."},
    {.name = "masterauth", .alias = "primaryauth", FIELD(masterauth), .kind = SETTING_TEXT,
     .flags = SETTING_SECRET, .initial = "",
     .summary = "The password for the primary, and for the other members of a group."},
    {.name = "masteruser", .alias = "primaryuser", FIELD(masteruser), .kind = SETTING_TEXT,
     .flags = SETTING_SECRET, .initial = "",
     .summary = "The user that goes with it, who needs PSYNC and REPLCONF."},
    {.name = "bind-source-addr", FIELD(source_address), .kind = SETTING_CUSTOM,
     .parse = parse_address, .format = format_host, .initial = "",
     .summary = "The address from which links to other servers are opened."},
    {.name = "replica-group", FIELD(group), CUSTOM(group), .flags = SETTING_FIXED | SETTING_WORDS,
     .initial = "",
     .summary = "`HOST:PORT` of three or five servers, the same on each. A write is committed once "
                "a majority has it, and no failover loses one."},
    {.name = "replica-ack-timeout", FIELD(ack_timeout_ms), RANGE(0, INT32_MAX), .initial = "1000",
     .summary = "Outside a group, how many milliseconds writes wait for a silent replica before it "
                "is left behind; 0 never waits, as in Redis."},
    {.name = "repl-timeout", FIELD(timeout_s), RANGE(1, INT32_MAX), .initial = "60",
     .summary = "Seconds of silence after which a link to a primary or a replica is closed."},
    {.name = "repl-ping-replica-period", .alias = "repl-ping-slave-period", FIELD(ping_period_s),
     RANGE(1, INT32_MAX), .initial = "10",
     .summary = "Seconds between the PINGs to a replica that is a Redis or a Valkey."},
    {.name = "redis-replica-version", FIELD(redis_release), CUSTOM(release), .initial = "",
     .summary = "The release of the replicas that are a Redis, which does not say. Without it, any "
                "Redis 8 is taken for 8.8. See "
                "[replication](replication.md#redis-or-valkey-as-a-replica)."},
    {.name = "min-replicas-to-write", .alias = "min-slaves-to-write", FIELD(min_replicas),
     RANGE(0, INT32_MAX), .initial = "0",
     .summary = "With fewer replicas that have been heard from lately, writes get NOREPLICAS."},
    {.name = "min-replicas-max-lag", .alias = "min-slaves-max-lag", FIELD(min_replicas_max_lag_s),
     RANGE(0, INT32_MAX), .initial = "10", .summary = "How many seconds count as lately."},
    {.name = "replica-priority", .alias = "slave-priority", FIELD(priority), RANGE(0, INT32_MAX),
     .initial = "100",
     .summary = "Sentinel promotes the lowest first, and never 0. Outside a group, no write waits "
                "for a replica with 0."},
    {.name = "replica-read-only", .alias = "slave-read-only", FIELD(read_only),
     .kind = SETTING_BOOL, .initial = "yes",
     .summary = "A replica takes no writes either way; with `no` it says so in the log."},
    {.name = "replica-serve-stale-data", .alias = "slave-serve-stale-data",
     FIELD(serves_stale_data), .kind = SETTING_BOOL, .initial = "yes",
     .summary = "Whether a replica answers reads while its link is down, or gives MASTERDOWN."},
    {.name = "replica-announced", FIELD(is_announced), .kind = SETTING_BOOL, .initial = "yes",
     .summary = "Whether Sentinel tells clients of this replica."},
    {.name = "replica-announce-ip", .alias = "slave-announce-ip", FIELD(announce_ip), CUSTOM(host),
     .initial = "", .summary = "The address that the primary lists for this replica."},
    {.name = "replica-announce-port", .alias = "slave-announce-port", FIELD(announce_port),
     RANGE(0, 65535), .initial = "0", .summary = "The port that it lists; 0 is the real one."},
    {0},
};
/* clang-format on */
