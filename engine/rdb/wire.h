/* The numbers and strings that Redis's serialized form is made of. The first byte says which:
 *
 *   00xxxxxx             a number of 6 bits     0xc0, 0xc1, 0xc2   a string that is an integer:
 *   01xxxxxx xxxxxxxx    of 14, big-endian                         i8, i16 or i32, little-endian
 *   0x80, 0x81           a big-endian u32, u64  0xc3               two numbers, the packed size and
 *                                                                  the whole size, and LZF bytes
 *
 * Any other string is its size as a number, and its bytes. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum { WIRE_TAG_LZF = 0xc3, WIRE_WIDE_NUMBER_SIZE = 5 };

/* Reads untrusted bytes. Failure sticks, as in a cursor. */
struct wire {
    struct cursor in;
    uint64_t unseen_bytes; /* that follow those of `in`, when it is a window on a file */
    const char *fault;     /* NULL after a failure if the bytes merely ran out */
    bool beyond_limits;    /* the fault is cairn's limit, not the bytes' */
};

static inline bool wire_ok(const struct wire *w) {
    return !w->in.failed;
}

/* Both keep the first fault. The second returns whether all is still well. */
void wire_fail(struct wire *w, const char *fault);
static inline bool wire_require(struct wire *w, bool condition, const char *fault) {
    if (UNLIKELY(!condition)) wire_fail(w, fault);
    return wire_ok(w);
}

/* The same for sound bytes that cairn cannot hold. */
bool wire_require_limit(struct wire *w, bool condition, const char *fault);

uint64_t wire_number(struct wire *w);
/* A number of things that follow, each of a byte or more. So it is safe to allocate by. */
size_t wire_count(struct wire *w);
/* Borrows the input, or else replaces the contents of `room`. */
struct slice wire_string(struct wire *w, struct buffer *room);
void wire_skip_string(struct wire *w);

void wire_put_number(struct buffer *out, uint64_t number);
void wire_put_string(struct buffer *out, struct slice text);
void wire_put_uncompressed(struct buffer *out, struct slice text);
/* A number whose size does not depend on its value, so that it can be filled in later. */
void wire_store_wide_number(uint8_t to[WIRE_WIDE_NUMBER_SIZE], uint32_t number);
