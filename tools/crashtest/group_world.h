/* A replica-group of real servers, each on a simulated machine, and the clients that judge it.
 *
 * Clients push unique numbers onto a few lists, and read single places of them from any member.
 * RPUSH's reply gives the place. So each reply says which number is at some place, and no two
 * replies, nor the lists in the end, may ever disagree. */
#pragma once

#include "server/core/server.h"
#include "tools/crashtest/group_network.h"
#include "tools/crashtest/group_trial.h"
#include "tools/crashtest/sim_disk.h"
#include "tools/crashtest/sim_host.h"

enum { GROUP_CLIENTS = 5, GROUP_LISTS = 3, PIPELINE_DEPTH = 48 };

struct node {
    struct group_world *world;
    unsigned index;
    struct sim_disk disk;
    struct sim_host host;
    struct platform platform;
    struct config config;
    struct server server;
    bool is_running, is_paused;
    bool lacks_state;       /* It has been wiped, and has not caught up since. */
    enum sim_crash crash;   /* the kind that is to come when its disk dies */
    uint64_t promised_term; /* the least that it may still help, once it has state */
    uint64_t held_lsn;      /* the last committed one that it has ever had on its disk */
    enum group_phase phase;
    int64_t turn_us, job_us, disk_delay_us;
};

struct group_client {
    struct wire *wire; /* or NULL */
    unsigned node;
    bool only_reads;
    int64_t act_us;
    struct question {
        unsigned list;
        uint64_t
            number;     /* that is pushed; 0 for a read; or UINT64_MAX if the reply shows nothing */
        uint64_t place; /* that is read */
    } asked[PIPELINE_DEPTH];
    size_t asked_count, answered_count;
};

struct group_world {
    struct random random;
    int64_t now_us;
    unsigned size;
    struct node nodes[MACHINES_MAX];
    struct group_network network;
    FILE *trace;
    struct group_totals *totals;
    enum status verdict;
    struct error error;
    struct node *news; /* has just taken a step at which a fault is telling; or NULL */

    uint64_t committed_lsn;       /* the highest that any primary has committed, */
    struct terms committed_terms; /* and in which history */
    struct term latest_term;

    struct group_client clients[GROUP_CLIENTS];
    int64_t pace_us;                  /* between a client's requests, at most; 0 stops them */
    struct buffer shown[GROUP_LISTS]; /* of uint64_t: the number at each place, or 0 */
    uint64_t last_number;
    int64_t acknowledged_us; /* when a write last was, */
    unsigned primary;        /* by which node, */
    struct term term;        /* in which term */
};

/* group_world.c */
void group_world_init(struct group_world *w, uint64_t seed, FILE *trace,
                      struct group_totals *totals);
void group_world_destroy(struct group_world *w);
void group_world_trace(const struct group_world *w, const char *format, ...) PRINTF_LIKE(2);
/* Keeps the first verdict. */
void group_world_fail(struct group_world *w, const char *format, ...) PRINTF_LIKE(2);
/* Lets all that is due happen, and then moves the time on to the next thing, or to `limit_us`. */
void group_world_step(struct group_world *w, int64_t limit_us);
/* Sends inline commands on a connection of their own, and ignores the replies. */
void group_world_tell(struct group_world *w, unsigned node, const char *commands);

void node_start(struct node *n);
void node_crash(struct node *n); /* as its `crash` says */
void node_wipe(struct node *n);  /* It is not running. */

/* group_invariants.c: after each turn of a node */
void group_check_invariants(struct group_world *w, struct node *n);

/* group_clients.c */
/* Returns when one of them will next act by itself. */
int64_t group_clients_act(struct group_world *w);
/* Compares a running node's lists with all that the clients were shown. */
void group_clients_audit(struct group_world *w, struct node *n);
