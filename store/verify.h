/* For DEBUG LOADAOF. */
#pragma once

#include "store/store.h"

/* Syncs the log, recovers the folder into a second engine as a start would, and fails unless that
 * holds the same data. STATUS_BUSY if the current unit has changed something. */
MUST_USE enum status store_verify_recovery(struct store *s, struct error *err);
