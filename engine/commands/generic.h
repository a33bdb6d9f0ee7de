/* The tables of the commands that work on keys of any type. */
#pragma once

#include "engine/commands/argument.h"

extern const struct command key_listing_commands[], object_commands[];
