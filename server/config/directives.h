/* Redis's directives that are not settings of cairn. Most tune machinery that cairn does not have,
 * and are ignored with a notice. Some turn on a feature that the user relies on, and are refused.
 */
#pragma once

#include "base/slice.h"

struct refused_directive {
    const char *name;
    const char *harmless; /* the value that leaves the feature off, or NULL */
    const char *reason;
};

struct directive_value {
    const char *name, *value;
};

/* Each of these ends with NULL, or a row that has no name. */
extern const struct refused_directive refused_directives[];
extern const char *const ignored_directives[];
/* For CONFIG GET: how cairn behaves whatever these are set to, and Redis's defaults for the other
 * ignored directives that it lists. */
extern const struct directive_value directive_facts[], directive_defaults[];

/* Both take any letter case, and return NULL if it is not such a directive. */
const struct refused_directive *directive_find_refused(struct slice name);
const char *directive_find_ignored(struct slice name);
