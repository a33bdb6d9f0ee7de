/* Values in Redis's serialized form, as an RDB file holds them and as DUMP gives them. A DUMP
 * payload is
 *
 *   u8   the form: a data type and its encoding      u16  the RDB version, little-endian
 *   ...  the body                                    u64  CRC-64 of all before it, little-endian
 *
 * docs/moving-from-redis.md lists the forms. Any thread may call these. */
#pragma once

#include "base/error.h"
#include "engine/types/value.h"

/* Valkey numbers its versions from 80, and from there gives some codes other meanings. */
enum rdb_dialect { RDB_REDIS, RDB_VALKEY };

enum {
    RDB_VERSION_PORTABLE = 11,         /* Redis 7.2 and later read it, and every Valkey */
    RDB_VERSION_FIELD_DEADLINES = 12,  /* Redis 7.4 and later; no Valkey */
    RDB_VERSION_PRODUCERS = 13,        /* of a stream: Redis 8.6 and later */
    RDB_VERSION_RELEASED_ENTRIES = 14, /* Redis 8.8 and later */
    RDB_VERSION_NEWEST = 14,
    RDB_VERSION_VALKEY = 80,
};

/* A serialized value. It borrows its body, which is untrusted. */
struct rdb_value {
    enum rdb_dialect dialect;
    uint8_t form;
    struct slice body;
};

/* TYPE_ANY if cairn has no such type. */
enum type rdb_value_type(const struct rdb_value *serialized);

/* Checks all of the body and builds the value, which is then the caller's to value_free. A short
 * string borrows the body or `scratch`. An empty collection gives a value with no object.
 * STATUS_DAMAGED for bad bytes; STATUS_INVALID for a sound value that cairn cannot hold. */
MUST_USE enum status rdb_decode(const struct rdb_value *serialized, const struct value_env *env,
                                struct buffer *scratch, struct value *out, struct error *err);

/* The form in which rdb_encode writes a value, and the lowest version that cairn gives it. */
struct rdb_choice {
    uint8_t form;
    unsigned version;
};
struct rdb_choice rdb_choose(const struct value *v);
void rdb_encode(const struct value *v, struct rdb_choice choice, struct buffer *out);

/* Appends a DUMP payload: of a value, or of one that is serialized already under `version`. */
void rdb_dump(const struct value *v, struct buffer *out);
void rdb_dump_serialized(const struct rdb_value *serialized, unsigned version, struct buffer *out);
/* Returns false if the payload's version or checksum is wrong. */
MUST_USE bool rdb_open_dump(struct slice payload, struct rdb_value *out);
/* The version and the checksum alone: after what `out` has from `start` on, and of `payload`. */
void rdb_seal(struct buffer *out, size_t start, unsigned version);
MUST_USE bool rdb_unseal(struct slice payload, struct slice *contents, enum rdb_dialect *dialect);
