/* The records of a checkpoint's blocks: one per key, holding the first chunk of its value. A big
 * value's other chunks are stored apart, under a number. docs/formats.md has the bytes.
 * Reading is pure and takes any bytes. */
#pragma once

#include "base/error.h"
#include "engine/types/value.h"

struct block_record {
    struct slice key;
    int64_t deadline_ms; /* or NO_DEADLINE */
    enum type type;
    struct slice chunk;
    uint64_t value_id; /* of the other chunks, counting from 1; 0 if there are none */
};

/* Where the other chunks come from. */
struct chunk_source {
    void *context;
    /* Gives chunk `number`, from 0, good until the next call; STATUS_NOT_FOUND after the last. */
    enum status (*fetch)(void *context, uint64_t value_id, uint32_t number, struct slice *chunk,
                         struct error *err);
    size_t size_hint; /* at least the size of any value's chunks together, uncompressed */
};

void block_append(struct buffer *block, const struct block_record *record);
/* False at the end of the block, and when `in->failed`. */
MUST_USE bool block_next(struct cursor *in, struct block_record *record);
/* Builds the record's value, which the caller then owns. A short string borrows from the block. */
MUST_USE enum status block_load_value(const struct block_record *record,
                                      const struct chunk_source *source,
                                      const struct value_env *env, struct value *value,
                                      struct error *err);

/* The key of a record that block_append made in this process, without checks. */
static inline struct slice block_trusted_key(const uint8_t *record) {
    return load_sized(record + 1);
}
