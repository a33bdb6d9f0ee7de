/* What every unit test includes: cmocka, and a seed for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/random.h"
#include "base/slice.h"

/* A generator seeded from CAIRN_SEED, or with 1. It prints the seed. */
struct random unit_random(void);

#define assert_slice_equal(actual, expected) unit_check_slices(actual, expected, __FILE__, __LINE__)
void unit_check_slices(struct slice actual, struct slice expected, const char *file, int line);
