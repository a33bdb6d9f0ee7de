#include "engine/commands/families.h"

const struct command_family *const engine_families[] = {
    &string_family, &generic_family,    &sort_family,
    &dump_family,   &database_family,   &list_family,
    &hash_family,   &set_family,        &zset_family,
    &geo_family,    &bitmap_family,     &hyperloglog_family,
    &stream_family, &connection_family, &transaction_family,
    &pubsub_family, &script_family,     &migration_family,
    NULL,
};
