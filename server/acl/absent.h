/* The commands that Redis 8.8 has and cairn lacks. A rule or a rename-command that names one is
 * taken, so that a config written for Redis starts, while a misspelt name is still an error. */
#pragma once

#include "base/slice.h"

/* `name` is as in a rule: "vadd" or "module|load", in any letter case. */
bool command_is_absent(struct slice name);
