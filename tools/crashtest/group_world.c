#include "tools/crashtest/group_world.h"

#include <inttypes.h>

#include "base/data.h"
#include "server/commands/families.h"

enum { LEAST_STEP_US = 20 };

void group_world_trace(const struct group_world *w, const char *format, ...) {
    if (!w->trace) return;
    va_list arguments;
    va_start(arguments, format);
    fprintf(w->trace, "%10.6f ", (double)w->now_us / 1e6);
    vfprintf(w->trace, format, arguments);
    fputc('\n', w->trace);
    va_end(arguments);
}

void group_world_fail(struct group_world *w, const char *format, ...) {
    if (w->verdict != STATUS_OK) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(w->error.message, sizeof w->error.message, format, arguments);
    va_end(arguments);
    w->verdict = STATUS_DAMAGED;
}

/* ---- A node's life ---- */

static void hear_log_line(void *context, enum log_level level, const char *line) {
    (void)level;
    struct node *n = context;
    struct group_world *w = n->world;
    group_world_trace(w, "  %u: %s", n->index + 1, line);
    w->totals->dropped_tails += strstr(line, "Dropping the writes") != NULL;
    w->totals->full_syncs += strstr(line, "Receiving a checkpoint") != NULL;
    if (strstr(line, "Replicating from") || strstr(line, "Receiving a checkpoint")) w->news = n;
}

static enum status configure(struct node *n, struct error *err) {
    struct group_world *w = n->world;
    struct buffer text = {0};
    buffer_printf(&text, "bind *\nprotected-mode no\ndbfilename \"\"\ndatabases 1\nreplica-group");
    for (unsigned i = 0; i < w->size; i++) buffer_printf(&text, " 10.0.0.%u:6379", i + 1);
    buffer_printf(&text, "\nrepl-timeout 5\ncheckpoint-keep %d\nhistory-keep %s\n",
                  1 + random_one_in(&w->random, 2), random_one_in(&w->random, 4) ? "1h" : "0");
    config_init(&n->config);
    enum status st = config_read_text(&n->config, buffer_slice(&text), "the simulation", err);
    buffer_free(&text);
    return st;
}

void node_start(struct node *n) {
    struct group_world *w = n->world;
    struct machine_port *port = &w->network.ports[n->index];
    struct error err;
    group_world_trace(w, "node %u starts", n->index + 1);
    port->is_powered = n->is_running = true;
    n->is_paused = false;
    n->host.steady_us = n->turn_us = n->job_us = w->now_us;
    n->host.eagerness_percent = random_one_in(&w->random, 4) ? 30 : 0;
    n->disk_delay_us = random_one_in(&w->random, 4) ? 30000 : 1000;
    struct server_host host = {&port->transport, &n->platform, &n->disk.fs, {hear_log_line, n}};
    enum status st = configure(n, &err);
    enum status opened = server_open(&n->server, &n->config, server_add_commands, &host,
                                     st == STATUS_OK ? &err : &w->error);
    if (st != STATUS_OK || opened != STATUS_OK)
        group_world_fail(w, "node %u does not start: %s", n->index + 1, err.message);
    data_charge_to(NULL);
}

void node_crash(struct node *n) {
    struct group_world *w = n->world;
    bool loses_power = n->crash == SIM_POWER_CUT;
    group_world_trace(w, "node %u %s", n->index + 1, loses_power ? "loses power" : "is killed");
    w->network.ports[n->index].is_powered = !loses_power;
    n->disk.is_dead = true;
    n->is_running = false;
    server_close(&n->server);
    config_free(&n->config);
    sim_disk_restart(&n->disk, n->crash);
}

void node_wipe(struct node *n) {
    group_world_trace(n->world, "node %u gets an empty disk", n->index + 1);
    sim_disk_destroy(&n->disk);
    sim_disk_init(&n->disk, random_next(&n->world->random));
    n->lacks_state = true;
    n->promised_term = n->world->latest_term.number;
}

/* ---- Time ---- */

static int64_t wait_us_of(const struct server *s) {
    if (!link_alone(&s->ready) || !link_alone(&s->pending_write)) return 0;
    int64_t wait_us = 1000 * (int64_t)s->wait_ms;
    return s->sync_due_in_us ? MIN(wait_us, s->sync_due_in_us) : wait_us;
}

static void take_turn(struct node *n) {
    struct group_world *w = n->world;
    server_turn(&n->server);
    data_charge_to(NULL);
    if (n->server.stopped && !n->disk.is_dead && !n->disk.write_errno)
        group_world_fail(w, "node %u stops: %s", n->index + 1, n->server.error.message);
    if (n->server.stopped || n->disk.is_dead) {
        node_crash(n);
        return;
    }
    n->lacks_state &= !store_role(n->server.store)->promise.has_state;
    group_check_invariants(w, n);
    n->turn_us = w->now_us + wait_us_of(&n->server);
    if (n->job_us == INT64_MAX)
        n->job_us = w->now_us + (int64_t)random_below(&w->random, (uint64_t)n->disk_delay_us);
}

/* Returns when it is next due, if no bytes come for it. */
static int64_t run_node(struct node *n) {
    struct group_world *w = n->world;
    if (!n->is_running || n->is_paused) return INT64_MAX;
    n->host.steady_us = w->now_us;
    bool is_due = n->turn_us <= w->now_us;
    if (n->job_us <= w->now_us) {
        n->job_us = INT64_MAX;
        is_due |= sim_host_run_job(&n->host);
    }
    if (!is_due && !group_network_has_events(&w->network, n->index))
        return MIN(n->turn_us, n->job_us);
    take_turn(n);
    return w->now_us;
}

void group_world_step(struct group_world *w, int64_t limit_us) {
    int64_t next_us = group_clients_act(w);
    next_us = MIN(next_us, limit_us);
    int64_t delivery_us = group_network_deliver(&w->network, w->now_us);
    for (unsigned i = 0; i < w->size && w->verdict == STATUS_OK; i++) {
        int64_t node_us = run_node(&w->nodes[i]);
        next_us = MIN(next_us, node_us);
    }
    w->now_us = w->network.now_us = MAX(MIN(next_us, delivery_us), w->now_us + LEAST_STEP_US);
}

void group_world_tell(struct group_world *w, unsigned node, const char *commands) {
    struct wire *wire = group_network_connect(&w->network, node);
    group_network_send(&w->network, wire, slice_of(commands));
    group_network_close(&w->network, wire);
}

void group_world_init(struct group_world *w, uint64_t seed, FILE *trace,
                      struct group_totals *totals) {
    *w =
        (struct group_world){.random = {seed}, .now_us = 1000000, .trace = trace, .totals = totals};
    w->size = random_one_in(&w->random, 2) ? 5 : 3;
    group_network_init(&w->network, random_next(&w->random));
    w->network.now_us = w->now_us;
    for (unsigned i = 0; i < w->size; i++) {
        struct node *n = &w->nodes[i];
        *n = (struct node){.world = w, .index = i, .lacks_state = true};
        sim_disk_init(&n->disk, random_next(&w->random));
        sim_host_init(&n->host, random_next(&w->random));
        n->host.wall_offset_us += (int64_t)random_below(&w->random, 2000000);
        n->platform = (struct platform){&n->host.clock, &n->host.scheduler, &w->random, 1};
        w->network.ports[i].is_dead = &n->disk.is_dead;
    }
    for (unsigned i = 0; i < GROUP_CLIENTS; i++) w->clients[i].only_reads = i < 2;
}

void group_world_destroy(struct group_world *w) {
    w->trace = NULL;
    for (unsigned i = 0; i < w->size; i++) {
        if (w->nodes[i].is_running) node_crash(&w->nodes[i]);
        sim_disk_destroy(&w->nodes[i].disk);
    }
    group_network_destroy(&w->network);
    for (unsigned i = 0; i < GROUP_LISTS; i++) buffer_free(&w->shown[i]);
}
