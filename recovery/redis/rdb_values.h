/* The part of rdb_writer.h that turns each type's chunks (the types' headers in engine/keyspace
 * describe them) into its form, key and body. The chunks are this process's own, and are trusted.
 *
 * RDB wants counts and sizes before what they count. Where the first chunk does not have them, a
 * gap is left and filled in at the value's end. */
#pragma once

#include "engine/keyspace/block.h"
#include "engine/struct/stream_id.h"
#include "recovery/redis/rdb_output.h"
#include "recovery/redis/rdb_writer.h"

/* Set `out.file` and `format`, and leave the rest zero. */
struct rdb_values {
    struct rdb_output out;
    struct rdb_format format;
    uint64_t hashes_with_deadlines;
    uint64_t newer_streams;   /* with producers or released entries */
    unsigned streams_version; /* that those need */

    /* Of the value being written. */
    void (*add)(struct rdb_values *, struct cursor chunk); /* NULL if it was written whole */
    void (*end)(struct rdb_values *);                      /* may be NULL */
    uint64_t gap_offset, count;
    struct {
        uint64_t size, done_bytes, packed_from;
        bool is_packed;
    } string;
    struct {
        struct rdb_mark start;
        struct buffer key;
        uint64_t field_count, fields_from;
        bool has_deadlines;
    } hash;
    struct {
        struct value rest; /* all but the nodes, which go as they come */
        uint64_t length;
        struct stream_id first_id;
        uint64_t form_offset;
    } stream;
    struct buffer scratch;
};

void rdb_values_begin(struct rdb_values *v, const struct block_record *record);
void rdb_values_add(struct rdb_values *v, struct slice chunk); /* each after the first */
void rdb_values_end(struct rdb_values *v);
void rdb_values_free(struct rdb_values *v);
