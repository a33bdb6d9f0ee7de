/* How many of a log's bytes are not superseded: those of commands whose key no later command
 * overwrites, deletes or flushes.
 *
 * It keeps each key's surviving bytes, exactly until the table is full. From then on it has a
 * threshold: fewer bytes than that count as the threshold or as nothing, by a lot that leaves their
 * expected value as it was. So the estimate is unbiased, and a few huge keys cannot upset it. */
#pragma once

#include "base/random.h"
#include "tools/inspect/figures/sketch.h"
#include "tools/inspect/source/change.h"

enum { SURVIVAL_CAPACITY = 1 << 16 };

struct survival {
    struct sketch keys;
    uint64_t threshold_bytes; /* 0 while it is exact */
    struct random random;

    struct buffer databases;
    uint64_t clock, all_flushed_at; /* in commands */
};

struct survival survival_make(void);
void survival_free(struct survival *s);
void survival_add(struct survival *s, const struct change *c, const struct footprint *f);
uint64_t survival_bytes(const struct survival *s);
