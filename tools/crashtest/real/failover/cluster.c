#include "tools/crashtest/real/failover/cluster.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cli/format.h"
#include "base/clock.h"

#define CONFIG_SUFFIX ".conf" /* The file is beside the data folder, and so outlives a wipe. */
static const char config_pattern[] = "{dir}" CONFIG_SUFFIX;

enum { POLL_US = 100 * 1000, SUCCESSION_MS = 15 * 1000 };
enum { DOWN_AFTER_MS = 500, FAILOVER_TIMEOUT_MS = 2000 };

/* Sentinel's own periods, which no config file sets, would add ten or twenty seconds to a round. */
static const char hurry[] = "SENTINEL DEBUG info-period 1000 ping-period 250 ask-period 100 "
                            "publish-period 500 tilt-period 1000";

void cluster_tell(struct cluster *c, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(c->story, "%s ", format_time(clock_wall_ms(&system_clock)).text);
    vfprintf(c->story, format, arguments);
    fputc('\n', c->story);
    fflush(c->story);
    va_end(arguments);
}

/* ---- Questions ---- */

static void hang_up(struct process *p) {
    redisFree(p->connection);
    p->connection = NULL;
}

redisReply *process_ask(struct process *p, const char *format, ...) {
    struct error ignored;
    if (!p->connection) {
        if (!p->victim.pid || victim_connect(&p->victim, &p->connection, &ignored) != STATUS_OK)
            return NULL;
        redisSetTimeout(p->connection, (struct timeval){.tv_sec = 1});
    }
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = redisvCommand(p->connection, format, arguments);
    va_end(arguments);
    if (!reply) hang_up(p);
    return reply;
}

static unsigned machine_at(const struct cluster *c, const char *public_port) {
    unsigned machine = 0;
    long port = public_port ? strtol(public_port, NULL, 10) : 0;
    while (machine < c->options->size && c->servers[machine].public_port != port) machine++;
    return machine;
}

/* How a server or a Sentinel sees things. */
struct view {
    unsigned primary; /* the cluster's size if it names none */
    bool is_calm;
};

static struct view view_of_server(struct cluster *c, unsigned machine) {
    struct view view = {.primary = c->options->size};
    redisReply *reply = process_ask(&c->servers[machine], "INFO replication");
    const char *info = reply && reply->type == REDIS_REPLY_STRING ? reply->str : "";
    const char *port = strstr(info, "\nmaster_port:");
    if (strstr(info, "\nrole:master"))
        view = (struct view){machine, true};
    else if (port)
        view = (struct view){machine_at(c, strchr(port, ':') + 1),
                             strstr(info, "\nmaster_link_status:up")};
    freeReplyObject(reply);
    return view;
}

static const char *field_of(const redisReply *pairs, const char *name) {
    for (size_t i = 0; pairs && pairs->type == REDIS_REPLY_ARRAY && i + 1 < pairs->elements;
         i += 2) {
        const char *key = pairs->element[i]->str, *value = pairs->element[i + 1]->str;
        if (key && value && strcmp(key, name) == 0) return value;
    }
    return "";
}

static struct view view_of_sentinel(struct cluster *c, unsigned machine) {
    struct process *p = &c->sentinels[machine];
    /* The periods are lost in a restart, which also ends the connection. */
    if (!p->connection && !c->options->has_stock_timers) freeReplyObject(process_ask(p, hurry));
    redisReply *reply = process_ask(p, "SENTINEL MASTER " CLUSTER_NAME);
    long others = (long)c->options->size - 1;
    struct view view = {.primary = machine_at(c, field_of(reply, "port")),
                        .is_calm =
                            strcmp(field_of(reply, "flags"), "master") == 0 &&
                            strtol(field_of(reply, "num-slaves"), NULL, 10) == others &&
                            strtol(field_of(reply, "num-other-sentinels"), NULL, 10) == others};
    freeReplyObject(reply);
    return view;
}

/* ---- Waiting ---- */

static enum status check_alive(struct process *p, struct error *err) {
    if (!p->victim.pid || victim_state(&p->victim, err) == VICTIM_RUNS) return STATUS_OK;
    victim_quote_output(&p->victim, err);
    return error_wrap(err, STATUS_IO, "%s", p->name);
}

enum status cluster_await(struct cluster *c, cluster_condition *check, void *context,
                          struct error *err) {
    int64_t deadline_ms = clock_steady_ms(&system_clock) + VICTIM_PATIENCE_SECONDS * 1000;
    for (;; usleep(POLL_US)) {
        for (unsigned i = 0; i < c->options->size; i++)
            if (check_alive(&c->servers[i], err) != STATUS_OK ||
                check_alive(&c->sentinels[i], err) != STATUS_OK)
                return STATUS_IO;
        enum status st = check(c, context, err);
        if (st != STATUS_BUSY) return st;
        if (clock_steady_ms(&system_clock) > deadline_ms)
            return error_wrap(err, STATUS_IO, "after %d seconds", VICTIM_PATIENCE_SECONDS);
    }
}

static enum status check_view(const struct cluster *c, const struct process *p, struct view view,
                              struct error *err) {
    if (view.primary == c->options->size)
        return error_set(err, STATUS_BUSY, "%s names no primary", p->name);
    if (view.primary != c->primary)
        return error_set(err, STATUS_BUSY, "%s takes %s for the primary, unlike %s", p->name,
                         c->servers[view.primary].name, c->servers[0].name);
    if (view.is_calm) return STATUS_OK;
    return error_set(err, STATUS_BUSY, "%s lacks a link or is in a failover", p->name);
}

static enum status servers_agree(struct cluster *c, void *context, struct error *err) {
    (void)context;
    enum status st = STATUS_OK;
    for (unsigned i = 0; i < c->options->size && st == STATUS_OK; i++) {
        struct view view = view_of_server(c, i);
        if (i == 0) c->primary = view.primary;
        st = check_view(c, &c->servers[i], view, err);
    }
    return st;
}

static enum status all_agree(struct cluster *c, void *context, struct error *err) {
    struct view views[MOST_MACHINES];
    unsigned size = c->options->size;
    for (unsigned i = 0; i < size; i++) views[i] = view_of_sentinel(c, i);
    enum status st = servers_agree(c, context, err);
    for (unsigned i = 0; i < size && st == STATUS_OK; i++)
        st = check_view(c, &c->sentinels[i], views[i], err);
    return st;
}

enum status cluster_settle(struct cluster *c, struct error *err) {
    enum status st = cluster_await(c, all_agree, NULL, err);
    if (st == STATUS_OK) cluster_tell(c, "all follow %s", c->servers[c->primary].name);
    return st;
}

unsigned cluster_await_successor(struct cluster *c, unsigned machine) {
    int64_t deadline_ms = clock_steady_ms(&system_clock) + SUCCESSION_MS;
    /* A Sentinel that has not heard of an earlier failover still names the cluster's primary. */
    for (; clock_steady_ms(&system_clock) < deadline_ms; usleep(POLL_US))
        for (unsigned i = 0; i < c->options->size; i++) {
            unsigned named = view_of_sentinel(c, i).primary;
            if (named == machine || named == c->primary || named == c->options->size) continue;
            cluster_tell(c, "%s names %s", c->sentinels[i].name, c->servers[named].name);
            return named;
        }
    cluster_tell(c, "no Sentinel names a successor");
    return machine;
}

/* ---- Harm and repair ---- */

void cluster_kill(struct cluster *c, struct process *p) {
    cluster_tell(c, "kill %s", p->name);
    victim_kill(&p->victim);
    hang_up(p);
}

void cluster_freeze(struct cluster *c, struct process *p) {
    cluster_tell(c, "stop %s", p->name);
    victim_signal(&p->victim, SIGSTOP);
}

void cluster_wipe(struct cluster *c, struct process *server) {
    cluster_tell(c, "empty the folder of %s", server->name);
    scratch_remove(buffer_string(&server->victim.data_path));
    mkdir(buffer_string(&server->victim.data_path), 0700);
}

static enum status revive(struct cluster *c, struct process *all, struct error *err) {
    enum status st = STATUS_OK;
    for (struct process *p = all; p < all + c->options->size && st == STATUS_OK; p++) {
        victim_signal(&p->victim, SIGCONT);
        if (!p->victim.pid) st = victim_launch(&p->victim, p->log_fd, err);
    }
    return st;
}

enum status cluster_mend(struct cluster *c, struct error *err) {
    cluster_tell(c, "mend everything");
    network_heal(c->network);
    enum status st = revive(c, c->servers, err);
    return st == STATUS_OK ? revive(c, c->sentinels, err) : st;
}

/* ---- Setting up ---- */

static enum status open_log(struct cluster *c, const char *name, int *fd, struct error *err) {
    struct buffer path = {0};
    buffer_printf(&path, "%s/%s.log", buffer_string(&c->logs_path), name);
    *fd = open(buffer_string(&path), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    enum status st =
        *fd < 0 ? error_from_errno(err, errno, "create %s", buffer_string(&path)) : STATUS_OK;
    buffer_free(&path);
    return st;
}

static enum status prepare(struct cluster *c, struct process *p, unsigned place,
                           char *const *command, const char *config, struct error *err) {
    struct buffer path = {0};
    enum status st = victim_init(&p->victim, VICTIM_SERVER, command, err);
    if (st == STATUS_OK) st = open_log(c, p->name, &p->log_fd, err);
    if (st != STATUS_OK) return st;
    network_route(c->network, place, p->victim.port);
    cluster_tell(c, "%s is known by port %d", p->name, p->public_port);
    buffer_printf(&path, "%s" CONFIG_SUFFIX, buffer_string(&p->victim.data_path));
    FILE *file = fopen(buffer_string(&path), "we");
    if (file) fprintf(file, "bind-source-addr %s\n%s", network_source_address(place).text, config);
    if (!file || fclose(file) != 0)
        st = error_from_errno(err, errno, "write %s", buffer_string(&path));
    buffer_free(&path);
    return st;
}

static enum status prepare_server(struct cluster *c, unsigned machine, struct error *err) {
    struct process *p = &c->servers[machine];
    struct buffer words = {0}, config = {0};
    struct short_text members[MOST_MACHINES];
    for (char *const *word = c->options->command; *word; word++) {
        bool is_group = strcmp(*word, "{group}") == 0;
        for (unsigned i = 0; is_group && i < c->options->size; i++) {
            snprintf(members[i].text, sizeof members[i].text, LOOPBACK ":%d",
                     c->servers[i].public_port);
            *ARRAY_PUSH(&words, char *) = members[i].text;
        }
        if (!is_group) *ARRAY_PUSH(&words, char *) = *word;
        if (word == c->options->command) *ARRAY_PUSH(&words, const char *) = config_pattern;
    }
    *ARRAY_PUSH(&words, const char *) = "--dir";
    *ARRAY_PUSH(&words, const char *) = "{dir}";
    *ARRAY_PUSH(&words, char *) = NULL;
    buffer_printf(&config,
                  "replica-announce-ip " LOOPBACK "\nreplica-announce-port %d\n"
                  "repl-diskless-sync-delay 0\n",
                  p->public_port);
    if (machine) buffer_printf(&config, "replicaof " LOOPBACK " %d\n", c->servers[0].public_port);
    enum status st = prepare(c, p, place_of(RESIDENT_SERVER, machine), ARRAY_ITEMS(&words, char *),
                             buffer_string(&config), err);
    buffer_free(&words);
    buffer_free(&config);
    return st;
}

static enum status prepare_sentinel(struct cluster *c, unsigned machine, struct error *err) {
    struct process *p = &c->sentinels[machine];
    const char *command[] = {c->options->sentinel, config_pattern, "--dir", "{dir}", NULL};
    struct buffer config = {0};
    buffer_printf(&config,
                  "sentinel announce-ip " LOOPBACK "\nsentinel announce-port %d\n"
                  "sentinel monitor " CLUSTER_NAME " " LOOPBACK " %d %u\n"
                  "sentinel down-after-milliseconds " CLUSTER_NAME " %d\n"
                  "sentinel failover-timeout " CLUSTER_NAME " %d\n",
                  p->public_port, c->servers[0].public_port, c->options->size / 2 + 1,
                  DOWN_AFTER_MS, FAILOVER_TIMEOUT_MS);
    enum status st = prepare(c, p, place_of(RESIDENT_SENTINEL, machine), (char *const *)command,
                             buffer_string(&config), err);
    buffer_free(&config);
    return st;
}

static enum status open_story(struct cluster *c, struct error *err) {
    int fd;
    enum status st = scratch_create(&c->logs_path, c->options->keep_path, "cairn-failover", err);
    if (st == STATUS_OK) st = open_log(c, "story", &fd, err);
    if (st != STATUS_OK) return st;
    c->story = fdopen(fd, "a");
    return c->story ? STATUS_OK : error_from_errno(err, errno, "open story.log");
}

static void name_process(struct process *p, const char *kind, unsigned machine) {
    *p = (struct process){.victim = VICTIM_NONE, .log_fd = -1};
    snprintf(p->name, sizeof p->name, "%s-%u", kind, machine + 1);
}

enum status cluster_start(struct cluster *c, const struct cluster_options *options,
                          struct error *err) {
    *c = (struct cluster){.options = options, .network = network_new()};
    enum status st = open_story(c, err);
    for (unsigned i = 0; i < options->size; i++) {
        name_process(&c->servers[i], "server", i);
        name_process(&c->sentinels[i], "sentinel", i);
        if (st == STATUS_OK)
            st = network_add(c->network, place_of(RESIDENT_SERVER, i), &c->servers[i].public_port,
                             err);
        if (st == STATUS_OK)
            st = network_add(c->network, place_of(RESIDENT_SENTINEL, i),
                             &c->sentinels[i].public_port, err);
    }
    for (unsigned i = 0; i < options->size && st == STATUS_OK; i++) {
        st = prepare_server(c, i, err);
        if (st == STATUS_OK) st = prepare_sentinel(c, i, err);
    }
    if (st != STATUS_OK) return st;
    network_start(c->network);

    /* Sentinel finds the replicas in its first INFO, if they are there by then. */
    st = revive(c, c->servers, err);
    if (st == STATUS_OK) st = cluster_await(c, servers_agree, NULL, err);
    if (st == STATUS_OK) st = revive(c, c->sentinels, err);
    if (st == STATUS_OK) st = cluster_settle(c, err);
    if (st != STATUS_OK && network_has_met_stranger(c->network))
        error_wrap(err, st, "a process does not heed bind-source-addr");
    return st;
}

static void destroy_process(struct process *p) {
    hang_up(p);
    victim_destroy(&p->victim);
    if (p->log_fd >= 0) close(p->log_fd);
}

void cluster_destroy(struct cluster *c, bool keeps_logs) {
    /* Nothing may still be calling a port once it is given up. */
    for (unsigned i = 0; i < c->options->size; i++) victim_kill(&c->sentinels[i].victim);
    for (unsigned i = 0; i < c->options->size; i++) victim_kill(&c->servers[i].victim);
    network_free(c->network);
    for (unsigned i = 0; i < c->options->size; i++) {
        destroy_process(&c->sentinels[i]);
        destroy_process(&c->servers[i]);
    }
    if (c->story) fclose(c->story);
    if (c->logs_path.size && !keeps_logs) scratch_remove(buffer_string(&c->logs_path));
    buffer_free(&c->logs_path);
}
