/* What the tests of sets and hashes share. */
#pragma once

#include "engine/types/value.h"
#include "tests/unit/support/unit.h"

/* Redis's default thresholds, and a fixed secret. */
const struct value_env *collection_env(void);

/* A name for each number: its digits, or else a string whose size varies with it. */
struct numbered_name {
    char bytes[48];
};
struct slice numbered_name(struct numbered_name *room, size_t number, bool as_integer);

/* Checks that a copy, and the value saved in small chunks and loaded, are the same as it. */
void assert_value_survives(const struct value *v);
