/* The report: one HTML page with no script, that fetches nothing. */
#pragma once

#include "tools/inspect/report/hazards.h"
#include "tools/inspect/report/timeline.h"

struct page {
    const char *path; /* of the source, absolute */
    const struct source *source;
    struct slice problems; /* sized messages */
    struct timeline timeline;
    struct hazards hazards;
    struct buffer sheets;
};

void page_append(struct buffer *out, const struct page *p);
