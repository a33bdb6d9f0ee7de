/* Takes what is intact out of a damaged checkpoint. LMDB cannot be trusted with such a file, so
 * this searches its bytes for pieces whose own checksums hold. */
#pragma once

#include "recovery/checkpoint/format.h"
#include "recovery/key_set.h"

/* `bytes` may be anything. STATUS_DAMAGED if neither copy of the label of that LSN is intact. */
MUST_USE enum status scavenge_label(struct slice bytes, uint64_t lsn,
                                    struct checkpoint_label *label, struct error *err);
/* Fills an empty engine, which may have any secret, with the keys whose values are whole, and adds
 * to `lost` those whose names survive but whose values do not. */
MUST_USE enum status scavenge_keys(struct slice bytes, const struct checkpoint_label *label,
                                   struct engine *engine, struct key_set *lost, struct error *err);
/* The same for what is not keys. Returns false if that is lost. */
MUST_USE bool scavenge_sections(struct slice bytes, const struct checkpoint_label *label,
                                struct engine *engine);
