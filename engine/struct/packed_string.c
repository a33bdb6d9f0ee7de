#include "engine/struct/packed_string.h"

#include <assert.h>
#include <lz4.h>
#include <stdatomic.h>

#include "base/data.h"

enum { PIECE_SIZE = PACKED_STRING_PIECE_SIZE };

/* The pieces follow `ends`, which gives the end of each as an offset from the start of the block.
 */
struct packed_string {
    uint32_t size;
    uint32_t ends[];
};

static struct { atomic_size_t count, plain_bytes, packed_bytes; } totals;

static size_t header_size(size_t size) {
    return sizeof(struct packed_string) + howmany(size, PIECE_SIZE) * sizeof(uint32_t);
}

static size_t block_size(const struct packed_string *s) {
    return s->ends[(s->size - 1) / PIECE_SIZE];
}

struct packed_string *packed_string_copy(const struct packed_string *s) {
    totals.count++;
    totals.plain_bytes += s->size;
    totals.packed_bytes += block_size(s);
    return memcpy(data_alloc(block_size(s)), s, block_size(s));
}

void packed_string_free(struct packed_string *s) {
    totals.count--;
    totals.plain_bytes -= s->size;
    totals.packed_bytes -= block_size(s);
    data_free(s);
}

/* Returns false as soon as the pieces pass `room`, the size of the block at `s`. */
static bool compress_into(struct packed_string *s, size_t room, struct slice bytes) {
    size_t end = header_size(bytes.size);
    s->size = (uint32_t)bytes.size;
    for (size_t i = 0; bytes.size > 0; i++) {
        struct slice piece = slice_prefix(bytes, PIECE_SIZE);
        int size = LZ4_compress_default((const char *)piece.data, (char *)s + end, (int)piece.size,
                                        (int)(room - end));
        if (size == 0) return false;
        end += (size_t)size;
        s->ends[i] = (uint32_t)end;
        bytes = slice_after(bytes, piece.size);
    }
    return true;
}

struct packed_string *packed_string_new(struct slice bytes, size_t most_bytes) {
    if (most_bytes <= header_size(bytes.size)) return NULL;
    struct packed_string *draft = mem_alloc(most_bytes);
    bool fits =
        compress_into(draft, most_bytes, bytes) && mem_good_size(block_size(draft)) <= most_bytes;
    struct packed_string *s = fits ? packed_string_copy(draft) : NULL;
    mem_free(draft);
    return s;
}

size_t packed_string_size(const struct packed_string *s) {
    return s->size;
}

/* Gives the first `size` bytes of a piece. */
static void expand(const struct packed_string *s, size_t piece, uint8_t *to, size_t size) {
    size_t start = piece ? s->ends[piece - 1] : header_size(s->size);
    int expanded = LZ4_decompress_safe_partial((const char *)s + start, (char *)to,
                                               (int)(s->ends[piece] - start), (int)size, (int)size);
    assert(expanded == (int)size);
}

void packed_string_read(const struct packed_string *s, size_t offset, uint8_t *to, size_t size) {
    while (size > 0) {
        size_t skipped = offset % PIECE_SIZE, taken = MIN(size, PIECE_SIZE - skipped);
        if (skipped == 0) {
            expand(s, offset / PIECE_SIZE, to, taken);
        } else {
            uint8_t front[PIECE_SIZE];
            expand(s, offset / PIECE_SIZE, front, skipped + taken);
            memcpy(to, front + skipped, taken);
        }
        offset += taken;
        to += taken;
        size -= taken;
    }
}

struct packed_totals packed_string_totals(void) {
    return (struct packed_totals){totals.count, totals.plain_bytes, totals.packed_bytes};
}
