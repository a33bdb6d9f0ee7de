/* Tells what an undo has done, or would do. */
#pragma once

#include "tools/recover/session.h"
#include "tools/recover/undo/plan.h"

struct undo_counts {
    uint64_t by_fate[FATE_COUNT];
    uint64_t forced;  /* keys that are put back although they have been written since */
    uint64_t expired; /* keys whose old deadline has passed */
};

void report_selection(struct session *s, const struct changes *changes);
/* Lists the keys that are left, and sums all up. */
struct undo_counts report_outcome(struct session *s, const struct plan *plan, bool is_dry_run);
