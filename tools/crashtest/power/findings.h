/* What was found after one cut. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum verdict { VERDICT_LOST, VERDICT_HALF, VERDICT_WRONG, VERDICT_NO_START, VERDICT_COUNT };

/* All zeros is nothing. */
struct findings {
    /* Acknowledged writes, transactions, values and starts. */
    uint64_t counts[VERDICT_COUNT];
    struct error examples[VERDICT_COUNT]; /* the first of each; of lost writes, the oldest */
    int64_t oldest_loss_us;               /* when that was acknowledged, by the steady clock */
};

void findings_add(struct findings *f, enum verdict verdict, const char *format, ...) PRINTF_LIKE(3);
void findings_add_loss(struct findings *f, int64_t acknowledged_us, const char *write);

/* Whether work on the folder can go on, as it can after a mere loss. */
static inline bool findings_leave_folder_sound(const struct findings *f) {
    return !f->counts[VERDICT_HALF] && !f->counts[VERDICT_WRONG] && !f->counts[VERDICT_NO_START];
}
