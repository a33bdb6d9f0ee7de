/* LMDB, as the writer and the reader of checkpoints both use it. */
#pragma once

#include <lmdb.h>

#include "aof/fs.h"

/* Returns an LMDB code. Close `*env` even after a failure, unless it is NULL. */
int environment_open(struct file *file, unsigned flags, MDB_env **env);
/* STATUS_OK for 0. LMDB's own codes give STATUS_DAMAGED. */
MUST_USE enum status environment_status(int code, const struct file *file, struct error *err);

static inline struct slice environment_slice(MDB_val value) {
    return slice_make(value.mv_data, value.mv_size);
}

static inline MDB_val environment_value(struct slice bytes) {
    return (MDB_val){.mv_size = bytes.size, .mv_data = (void *)bytes.data};
}
