/* Keeps passwords out of MONITOR and SLOWLOG. */
#pragma once

#include "engine/call/command.h"

/* argv[index], or "(redacted)" if it may be a password. */
struct slice redact_argument(const struct command *command, const struct slice *argv, size_t index);
