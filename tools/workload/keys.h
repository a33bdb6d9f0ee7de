/* Which keys a command names. */
#pragma once

#include "tools/workload/draft.h"

/* The kind of key that the command will be about. */
enum key_kind keys_choose_subject(const struct draft *d);
bool keys_hold_numbers(enum key_kind kind);

filler fill_key, fill_sort_pattern;
