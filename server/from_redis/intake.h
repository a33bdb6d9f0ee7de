/* A full sync on its way in. The RDB goes to a file as it arrives. A worker then loads it into an
 * engine of its own, and writes that as the incoming checkpoint (recovery/role/replace.h), with the
 * position in it. The server's own data is not touched, and serves meanwhile. */
#pragma once

#include "base/observer.h"
#include "base/platform.h"
#include "server/from_redis/position.h"
#include "store/store.h"

struct intake;

/* Borrows `store`, which has a folder, and `platform`. The checkpoint is to be cut at `lsn`. On
 * failure `*out` is NULL. */
MUST_USE enum status intake_begin(struct store *store, const struct platform *platform,
                                  const struct redis_position *position, uint64_t lsn,
                                  struct intake **out, struct error *err);
MUST_USE enum status intake_add(struct intake *in, struct slice rdb, struct error *err);
/* Starts the worker, which wakes the store when it is done. */
void intake_convert(struct intake *in);
bool intake_is_converted(struct intake *in);
/* After that, the outcome; `observer` hears what was left out. On success the checkpoint is the
 * caller's to install. */
MUST_USE enum status intake_conclude(struct intake *in, const struct observer *observer,
                                     struct error *err);
/* Calls off what is under way, and removes its files. Accepts NULL. */
void intake_free(struct intake *in);
