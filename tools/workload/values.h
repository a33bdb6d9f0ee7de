/* Fillers for the data that commands store. */
#pragma once

#include "tools/workload/draft.h"

filler fill_value, fill_member, fill_field, fill_pattern;
filler fill_integer, fill_float, fill_score, fill_score_bound, fill_name_bound;
filler fill_longitude, fill_latitude, fill_distance;
filler fill_serialized_value, fill_script;
