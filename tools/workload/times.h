/* Fillers for what involves the clock. */
#pragma once

#include "tools/workload/draft.h"

filler fill_seconds, fill_milliseconds, fill_unix_seconds, fill_unix_milliseconds;
filler fill_timeout, fill_idle_time, fill_stream_id, fill_new_stream_id;
