/* What is kept of a violation: the folder as the cut left it, the trace, the program's output and,
 * if a script has judged it, the acknowledgements. */
#pragma once

#include "tools/crashtest/power/subject.h"

/* Makes a new folder in `parent`, or in $TMPDIR if that is NULL, and gives its path. */
MUST_USE enum status evidence_keep(const struct subject *subject, const char *parent,
                                   struct buffer *path, struct error *err);
