/* cairn-crashtest power: a real program on a simulated disk that loses power. */
#pragma once

#include "base/cli/cli.h"

/* argv[0] is "power". */
enum exit_status power_command(int argc, char **argv);
