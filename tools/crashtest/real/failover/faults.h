/* What a round does to a settled cluster. The caller mends whatever is left broken. */
#pragma once

#include "base/random.h"
#include "tools/crashtest/real/failover/cluster.h"

struct fault {
    const char *name, *summary;
    void (*inflict)(struct cluster *c, struct random *r);
};

enum { FAULT_COUNT = 12 };
extern const struct fault faults[FAULT_COUNT];
