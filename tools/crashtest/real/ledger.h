/* Pipelined writes to a real server, and a record of which it has acknowledged. Each connection
 * owns some keys and sets them in turn to ever higher versions, using only SET and GET. */
#pragma once

#include "base/random.h"
#include "tools/crashtest/real/victim.h"

struct ledger_totals {
    uint64_t acknowledged;
    uint64_t lost;  /* acknowledged writes newer than what a key held after a restart */
    uint64_t wrong; /* keys that held something never written to them */
};

struct ledger;

/* Keys begin with "crashtest:" and `tag`, which should differ from run to run. */
struct ledger *ledger_new(unsigned connections, uint64_t tag, uint64_t seed);
void ledger_free(struct ledger *l);

/* Writes for a while, and kills the server with requests in flight. */
MUST_USE enum status ledger_load_and_kill(struct ledger *l, struct victim *v, struct error *err);
/* Compares a restarted server with the record, and goes on from what it holds. */
MUST_USE enum status ledger_audit(struct ledger *l, const struct victim *v, struct error *err);
struct ledger_totals ledger_totals(const struct ledger *l);
