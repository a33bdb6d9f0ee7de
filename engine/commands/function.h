#pragma once

#include "engine/call/command.h"

extern const struct command function_commands[];
