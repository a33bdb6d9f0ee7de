/* Gathers copies of strings and puts them in order, by number or by text. Equal ones keep the order
 * in which they were added. Start from all zeros. */
#pragma once

#include "base/buffer.h"
#include "engine/struct/arena.h"

struct sorter {
    struct buffer items;
    struct arena records;
    bool descending;
};

/* Use one of these for all that go into a sorter. */

/* Equal weights are ordered by the text. `weight` is not NaN. */
void sorter_add_by_number(struct sorter *s, struct slice text, double weight);
/* A NULL `weight` is less than any other. */
void sorter_add_by_text(struct sorter *s, struct slice text, const struct slice *weight);

/* Puts the first `count` in their places, and forgets the rest. */
void sorter_sort(struct sorter *s, size_t count);

size_t sorter_count(const struct sorter *s);
struct slice sorter_get(const struct sorter *s, size_t index);
void sorter_free(struct sorter *s);
