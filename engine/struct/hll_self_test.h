#pragma once

/* Counts known sets in the sparse and the dense form, with the kernels that this processor gets.
 * Returns what went wrong, or NULL. Takes some milliseconds. */
const char *hll_self_test(void);
