/* A string compressed with lz4, in one block of data (base/data.h) that never changes and holds no
 * pointers. It is cut into pieces that are compressed apart, so reading a part of it costs little
 * more than that part. Any thread may call these. */
#pragma once

#include "base/slice.h"

enum { PACKED_STRING_PIECE_SIZE = 32 * 1024 };

struct packed_string;

/* NULL if the block would take more than `most_bytes` of the heap. `bytes` is not empty, and is
 * shorter than 2 GB. */
struct packed_string *packed_string_new(struct slice bytes, size_t most_bytes);
struct packed_string *packed_string_copy(const struct packed_string *s);
void packed_string_free(struct packed_string *s);

size_t packed_string_size(const struct packed_string *s); /* when plain */
/* The range must lie within the string. */
void packed_string_read(const struct packed_string *s, size_t offset, uint8_t *to, size_t size);

/* Of all packed strings in the process. */
struct packed_totals {
    size_t count, plain_bytes, packed_bytes;
};

struct packed_totals packed_string_totals(void);
