/* MEMORY: where the bytes are. */
#pragma once

#include "engine/commands/command.h"

extern const struct command memory_commands[];
