/* Turns a simulated folder's log into what 0.1.0 would have left, so that the next life upgrades.
 */
#pragma once

#include "tools/crashtest/sim_disk.h"

/* Call after a power cut, when all that is left is durable. Torn bytes stay torn. Returns how many
 * frames it rewrote. */
uint64_t old_format_rewrite(struct sim_disk *disk);
