/* Redis's glob patterns: *, ?, [abc], [^a-z] and \ to take the next byte literally. */
#pragma once

#include "base/buffer.h"

enum { GLOB_PATTERN_MAX = 4096 }; /* the limit for a client's pattern, which bounds the time */

/* Takes time proportional to the product of the two sizes at worst, and no memory. */
bool glob_match(struct slice pattern, struct slice text);
bool glob_match_any_case(struct slice pattern, struct slice text);
/* Whether one of `globs`, an array of struct slice, matches, or there are none. */
bool globs_accept(const struct buffer *globs, struct slice name);
