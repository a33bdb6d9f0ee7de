/* Which release of Redis or Valkey a replica is. That matters because a replica passes over a
 * command that it does not know, and tells nobody.
 *
 * Valkey names its release. Redis does not, but refuses an RDB file of a later version than its
 * own. So one that is taken for 8.8 gets a file that only 8.8 loads, and cannot be mistaken. */
#pragma once

#include "base/endpoint.h"
#include "recovery/redis/rdb_writer.h"

#define RELEASE(major, minor) (100U * (major) + (minor))
#define RELEASE_ARGS(number) (number) / 100, (number) % 100 /* for "%u.%u" */

struct release {
    enum rdb_dialect dialect;
    unsigned number;
};

/* What a connection has said with REPLCONF. All zeros is nothing. */
struct greeting {
    struct endpoint address; /* Either part may be missing. */
    unsigned valkey_number;
    bool is_redis_8;
    bool wants_no_stream, wants_no_keys, wants_no_functions;
};

/* Takes "9.1" or "9.1.0". */
MUST_USE bool release_parse(struct slice text, unsigned *number);
/* `stated` is the operator's word on which Redis it is, or 0. */
struct release release_of(const struct greeting *g, unsigned stated);
const char *release_name(struct release r); /* "Redis" or "Valkey" */

/* Whether it is at least that release of its kind. 0 stands for none. */
static inline bool release_reaches(struct release r, unsigned redis, unsigned valkey) {
    unsigned least = r.dialect == RDB_VALKEY ? valkey : redis;
    return least && r.number >= least;
}

struct rdb_format release_format(struct release r);
/* Whether it reads values of that RDB version. */
bool release_reads(struct release r, unsigned rdb_version);
/* What it must be, once it has loaded a file of that version. */
struct release release_after_loading(struct release r, unsigned rdb_version);
