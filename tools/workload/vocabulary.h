/* What each placeholder of the command table stands for. */
#pragma once

#include "tools/workload/draft.h"

/* NULL if the vocabulary lacks the placeholder. */
const struct meaning *vocabulary_find(const struct command *command, struct slice placeholder);
void vocabulary_fill(const struct meaning *meaning, struct draft *d);
bool vocabulary_means_key(const struct meaning *meaning);
