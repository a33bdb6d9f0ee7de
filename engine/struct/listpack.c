#include "engine/struct/listpack.h"

#include <assert.h>

#include "base/data.h"
#include "engine/struct/block.h"

enum { COUNT_AT = 4, COUNT_UNKNOWN = UINT16_MAX, TERMINATOR = 0xff };

static size_t stored_count(const void *lp) {
    return load_le((const uint8_t *)lp + COUNT_AT, 2);
}

static void write_header(uint8_t *bytes, size_t size, size_t count) {
    store_le(bytes, size, 4);
    store_le(bytes + COUNT_AT, MIN(count, COUNT_UNKNOWN), 2);
}

struct listpack *listpack_new(void) {
    uint8_t *bytes = data_alloc(LISTPACK_EMPTY_SIZE);
    write_header(bytes, LISTPACK_EMPTY_SIZE, 0);
    bytes[LISTPACK_FIRST] = TERMINATOR;
    return (struct listpack *)bytes;
}

struct listpack *listpack_copy(const struct listpack *lp) {
    return memcpy(data_alloc(listpack_size(lp)), lp, listpack_size(lp));
}

const struct listpack *listpack_view(struct slice bytes) {
    if (bytes.size < LISTPACK_EMPTY_SIZE || load_le(bytes.data, 4) != bytes.size) return NULL;
    if (bytes.data[bytes.size - 1] != TERMINATOR) return NULL;

    struct slice inner = slice_make(bytes.data + LISTPACK_FIRST, bytes.size - LISTPACK_EMPTY_SIZE);
    size_t count;
    if (!element_check(inner, &count)) return NULL;
    size_t stored = stored_count(bytes.data);
    return stored == count || stored == COUNT_UNKNOWN ? (const struct listpack *)bytes.data : NULL;
}

size_t listpack_count(const struct listpack *lp) {
    if (LIKELY(stored_count(lp) != COUNT_UNKNOWN)) return stored_count(lp);
    size_t count = 0;
    for (size_t at = LISTPACK_FIRST; at < listpack_end(lp); at = listpack_next(lp, at)) count++;
    return count;
}

size_t listpack_skip(const struct listpack *lp, size_t at, size_t count) {
    for (; count > 0; count--) at = listpack_next(lp, at);
    return at;
}

size_t listpack_seek(const struct listpack *lp, size_t index) {
    size_t count = stored_count(lp);
    if (count == COUNT_UNKNOWN || index <= count / 2)
        return listpack_skip(lp, LISTPACK_FIRST, index);
    size_t at = listpack_end(lp);
    for (; count > index; count--) at = listpack_previous(lp, at);
    return at;
}

size_t listpack_find(const struct listpack *lp, struct element wanted, size_t stride) {
    const uint8_t *bytes = (const uint8_t *)lp;
    const uint8_t *found =
        element_find(bytes + LISTPACK_FIRST, bytes + listpack_end(lp), wanted, stride);
    return found ? (size_t)(found - bytes) : 0;
}

bool listpack_overwrite(struct listpack *lp, size_t at, struct element e) {
    bool fits = listpack_next(lp, at) - at == element_encoded_size(e);
    if (fits) element_write((uint8_t *)lp + at, e);
    return fits;
}

void listpack_splice(struct listpack **lp, size_t at, size_t removed, const struct element *added,
                     size_t count) {
    size_t old_size = listpack_size(*lp), old_count = stored_count(*lp);
    size_t old_rest = listpack_skip(*lp, at, removed), new_rest = at;
    for (size_t i = 0; i < count; i++) new_rest += element_encoded_size(added[i]);
    size_t new_size = old_size - old_rest + new_rest;
    assert(new_size <= UINT32_MAX);

    uint8_t *bytes = block_shift(*lp, old_size, old_rest, new_rest), *to = bytes + at;
    for (size_t i = 0; i < count; i++) to = element_write(to, added[i]);
    *lp = (struct listpack *)bytes;

    bool known = old_count != COUNT_UNKNOWN;
    write_header(bytes, new_size, known ? old_count - removed + count : COUNT_UNKNOWN);
    if (!known && removed > count) write_header(bytes, new_size, listpack_count(*lp));
}
