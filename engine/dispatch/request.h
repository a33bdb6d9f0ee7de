/* A command that someone has asked for, on its way to being run. */
#pragma once

#include "engine/call/call.h"

struct request {
    struct client *client;
    const struct slice *argv; /* borrowed until the request has run */
    size_t argc;              /* at least 1 */
    uint32_t db_index;        /* where it will probably run, for prefetching */

    /* Preparing fills these in. They stay right whatever runs in between. */
    const struct command *command; /* the subcommand, if there is one; NULL if unknown */
    const uint8_t *hashed_key;
    uint64_t key_hash;
};
