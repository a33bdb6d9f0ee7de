/* Function libraries, for FUNCTION LOAD and FUNCTION RESTORE. */
#pragma once

#include "tools/workload/draft.h"

filler fill_library, fill_serialized_libraries;
