/* What simulated clients ask in a trial of the whole command table. */
#pragma once

#include "base/random.h"
#include "tools/crashtest/transcript.h"
#include "tools/workload/workload.h"

/* Adds the workload's next command or transaction as one exchange. That begins by choosing a
 * database and dropping watches, so its replies do not depend on the connection's past. */
void any_command_add(struct transcript *t, struct workload *workload, struct random *r);
