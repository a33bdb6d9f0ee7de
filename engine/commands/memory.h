/* MEMORY: where the bytes are. */
#pragma once

#include "engine/call/command.h"

extern const struct command memory_commands[];
