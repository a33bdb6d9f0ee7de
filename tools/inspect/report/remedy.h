/* The shell commands that undo a hazard. `path` is the source's. */
#pragma once

#include "tools/inspect/report/hazards.h"

/* Why there are none, or NULL. */
const char *remedy_obstacle(const struct hazard *hazard, const struct source *source);

/* On the running server; for Redis's files, by writing the data as it was before. */
void remedy_append_undo(struct buffer *out, const struct hazard *hazard,
                        const struct source *source, const char *path);
/* For a flush or a swap in cairn's log: writes a new folder without it. */
void remedy_append_replay(struct buffer *out, const struct hazards *h, const struct hazard *wipe,
                          const struct source *source, const char *path);
