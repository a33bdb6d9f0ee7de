/* The end of a checkpoint file: its label, and a checksum of all that LMDB wrote. */
#pragma once

#include "base/parallel.h"
#include "recovery/checkpoint/format.h"

/* Reads the file back and appends its trailer. Does not sync. */
MUST_USE enum status trailer_append(struct file *file, const struct checkpoint_label *label,
                                    struct error *err);
/* Reads only the label. */
MUST_USE enum status trailer_read_label(struct file *file, struct checkpoint_label *label,
                                        struct error *err);
/* Reads the whole file, which may be anything. */
MUST_USE enum status trailer_verify(struct file *file, const struct parallel *parallel,
                                    struct checkpoint_label *label, struct error *err);
