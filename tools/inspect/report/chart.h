/* The write rate over time as inline SVG, with checkpoints and destructive commands marked. */
#pragma once

#include "tools/inspect/report/hazards.h"
#include "tools/inspect/report/timeline.h"

/* The timeline is not empty, and reaches the checkpoints' times. */
void chart_append(struct buffer *out, const struct timeline *timeline, const struct source *source,
                  const struct hazards *hazards);
