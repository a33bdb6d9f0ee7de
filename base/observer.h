/* How long-running work tells its host what is going on. The library itself never prints. */
#pragma once

#include <stdint.h>

#include "base/macros.h"

enum severity { SEVERITY_NOTICE, SEVERITY_WARNING };

struct progress {
    const char *activity; /* "loading the checkpoint" */
    uint64_t done_bytes, total_bytes;
};

/* Each function may be NULL. Both are called on the thread that called into the library. */
struct observer {
    void *context;
    void (*log)(void *context, enum severity severity, const char *line);
    /* Called every few milliseconds; it is for the host to show fewer. */
    void (*progress)(void *context, const struct progress *progress);
};

void observer_log(const struct observer *o, enum severity severity, const char *format, ...)
    PRINTF_LIKE(3);
void observer_progress(const struct observer *o, const char *activity, uint64_t done_bytes,
                       uint64_t total_bytes);
