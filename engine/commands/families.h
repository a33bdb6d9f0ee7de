/* The commands that the engine itself has. */
#pragma once

#include "engine/call/command.h"

extern const struct command_family string_family, generic_family, sort_family, database_family;
extern const struct command_family list_family, hash_family, set_family, zset_family, geo_family;
extern const struct command_family bitmap_family, hyperloglog_family, stream_family, dump_family;
extern const struct command_family connection_family, transaction_family, pubsub_family,
    script_family, migration_family;

extern const struct command_family *const engine_families[]; /* ends with NULL */
