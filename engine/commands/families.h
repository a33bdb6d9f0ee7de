/* The commands that the engine itself has. */
#pragma once

#include "engine/commands/command.h"

extern const struct command_family string_family, generic_family, database_family;
extern const struct command_family connection_family, transaction_family, pubsub_family;
extern const struct command_family list_family __attribute__((weak));
extern const struct command_family sort_family __attribute__((weak));
extern const struct command_family hash_family __attribute__((weak));
extern const struct command_family set_family __attribute__((weak));
extern const struct command_family zset_family __attribute__((weak));
extern const struct command_family geo_family __attribute__((weak));
extern const struct command_family bitmap_family __attribute__((weak));
extern const struct command_family hyperloglog_family __attribute__((weak));
extern const struct command_family stream_family __attribute__((weak));
extern const struct command_family script_family __attribute__((weak));
extern const struct command_family memory_family __attribute__((weak));
