/* What a data folder remembers of replication: one small file, replaced whole. A folder that has
 * never had a replica or a primary has none. docs/formats.md has the bytes. */
#pragma once

#include "base/endpoint.h"
#include "recovery/folder.h"
#include "recovery/role/terms.h"

/* What a member of a group has promised: to help no primary of a term before this one. */
struct promise {
    uint64_t term;
    uint8_t nominee; /* its place in the group; it means nothing while `term` is 0 */
    bool has_state;  /* The member has all that it ever acknowledged. */
};

struct role {
    struct endpoint primary;    /* none on a primary */
    struct endpoint configured; /* `replicaof` as the config had it, which shows a later edit */
    struct promise promise;
    bool is_installing; /* see replace.h */
    struct terms terms;
};

void role_encode(const struct role *role, struct buffer *out);
/* Takes any bytes. STATUS_DAMAGED, or STATUS_INVALID for another version. */
MUST_USE enum status role_decode(struct slice bytes, struct role *role, struct error *err);
/* STATUS_NOT_FOUND leaves `role` all zeros. */
MUST_USE enum status role_load(struct fs *fs, struct role *role, struct error *err);
/* All or nothing. It is durable once the caller has synced the folder. */
MUST_USE enum status role_save(struct fs *fs, const struct role *role, struct error *err);
