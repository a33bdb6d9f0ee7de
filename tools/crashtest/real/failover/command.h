/* cairn-crashtest failover: its command line and its report. */
#pragma once

#include "base/cli/cli.h"

enum exit_status failover_command(int argc, char **argv);
