/* Intersection, union and difference of sets.
 *
 * Each takes an array of `count` sets, one or more, which it may change. A value with no object
 * stands for an empty set, among the inputs and as a result. The caller owns a result. */
#pragma once

#include "engine/types/set_value.h"

typedef struct value set_operation(struct value *sets, size_t count, const struct value_env *env);

set_operation set_intersection;
set_operation set_union;
set_operation set_difference; /* the first, less all the others */

/* Is given a result's members some at a time. They are good until it returns. */
typedef void member_sink(void *context, const struct slice *members, size_t count);

/* Finds the intersection without building it, stopping at `limit` members, and returns how many it
 * found. `sink` may be NULL. */
size_t set_intersect(struct value *sets, size_t count, size_t limit, member_sink *sink,
                     void *context);
