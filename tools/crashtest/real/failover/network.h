/* The links between a cluster's processes: proxies on 127.0.0.1, served by a thread of their own.
 * Each process has a place, and connects from that place's loopback address, so a proxy knows both
 * ends of a connection.
 *
 * A cut holds back what is sent on open connections, and their closing too, until it is healed, as
 * TCP would. New connections across it are closed at once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "tools/crashtest/real/victim.h"

enum { MOST_MACHINES = 5 };

/* Each machine has one of each. */
enum resident { RESIDENT_SERVER, RESIDENT_SENTINEL, RESIDENT_CLIENT, RESIDENT_COUNT };

enum { PLACE_COUNT = RESIDENT_COUNT * MOST_MACHINES };

static inline unsigned place_of(enum resident resident, unsigned machine) {
    return resident * MOST_MACHINES + machine;
}

/* A set of places has a bit for each. */
static inline uint32_t only_place(enum resident resident, unsigned machine) {
    return 1U << place_of(resident, machine);
}

static inline uint32_t places_of_kind(enum resident resident) {
    return ((1U << MOST_MACHINES) - 1) << place_of(resident, 0);
}

static inline uint32_t places_of_machine(unsigned machine) {
    return only_place(RESIDENT_SERVER, machine) | only_place(RESIDENT_SENTINEL, machine) |
           only_place(RESIDENT_CLIENT, machine);
}

struct source_address {
    char text[16];
};
struct source_address network_source_address(unsigned place);

struct network;

struct network *network_new(void);
void network_free(struct network *n);

/* Before network_start: opens the proxy of a place, and gives the port by which others reach it. */
MUST_USE enum status network_add(struct network *n, unsigned place, int *public_port,
                                 struct error *err);
void network_route(struct network *n, unsigned place, int real_port);
void network_start(struct network *n);

/* The rest is for any thread. */
void network_cut_one_way(struct network *n, uint32_t senders, uint32_t receivers);
void network_cut(struct network *n, uint32_t these, uint32_t those);
void network_heal(struct network *n);

/* A blocking socket from a place to a proxy; -1 if that fails, or the port is no proxy's. */
int network_dial(const struct network *n, unsigned place, int public_port);
/* Whether a connection has been refused since it came from no place's address. */
bool network_has_met_stranger(const struct network *n);
