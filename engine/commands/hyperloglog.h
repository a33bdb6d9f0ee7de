#pragma once

#include "engine/call/call.h"

/* PFDEBUG. It is for tests of a server, which adds the row. */
enum status cmd_pfdebug(struct call *call);
enum status cmd_pfselftest(struct call *call);
