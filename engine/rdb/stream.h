/* The part of rdb.h that is about streams. A stream's body is
 *
 *   nodes    each a string of 16 bytes, its base ID, and a listpack
 *   figures  length and last ID; from form 19 also first ID, highest deleted ID and entries added
 *   groups   name, last ID, entries read (from 19), pending entries, consumers, and (from 27) the
 *            pending entries that XNACK has left with no consumer
 *   (from 26) what idempotent producers have added lately
 *
 * A node's listpack starts with its counts of live and deleted entries, a count of field names,
 * those names and 0. An entry is its flags, its ID less the base, either a value for each of the
 * node's names or a count and pairs, and last the number of its elements. */
#pragma once

#include "engine/rdb/form.h"
#include "engine/types/stream_value.h"

enum { STREAM_FLAG_DELETED = 1, STREAM_FLAG_NODE_NAMES = 2, STREAM_RAW_ID_SIZE = 16 };

/* `w` is over the body. The value is the caller's to free even if `w` has failed. */
struct value rdb_decode_stream(struct wire *w, const struct rdb_value *serialized);
/* The oldest form that holds all of it. In an older one, producers are left out, and released
 * entries belong to a consumer with an empty name. */
struct rdb_choice rdb_choose_for_stream(const struct stream *s);
void rdb_encode_stream(const struct value *stream, enum rdb_form form, struct buffer *out);
/* The same in parts, for a writer that has few nodes at a time. The first appends a node's base ID
 * and returns its listpack, built in `scratch`, which is to follow as a string. */
struct slice rdb_encode_stream_node(const struct stream_node *node, struct buffer *scratch,
                                    struct buffer *out);
void rdb_encode_stream_end(const struct stream *s, uint64_t length, struct stream_id first_id,
                           enum rdb_form form, struct buffer *out);
