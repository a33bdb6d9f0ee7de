/* Namespaces of its own for the mounts and the processes of a campaign. Nobody outside sees the
 * mounts, and however the campaign ends, the kernel ends its processes and with them the mounts. */
#pragma once

#include "base/error.h"

/* Returns in a descendant, which has only the calling thread. The caller's process waits for it,
 * passes on SIGINT and SIGTERM, and exits with its status. A failure says what is missing. */
MUST_USE enum status sandbox_enter(struct error *err);
