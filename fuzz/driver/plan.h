/* What a harness says about itself in fuzz_describe. */
#pragma once

#include "base/buffer.h"

struct fuzz_plan {
    struct buffer targets, seeds, words; /* each item as buffer_append_sized writes it */
    size_t max_size;
    bool reaches_widely;
};

struct fuzz_plan fuzz_plan_make(void);
void fuzz_plan_free(struct fuzz_plan *plan);
