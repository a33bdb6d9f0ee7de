#include "engine/struct/hll_self_test.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "engine/struct/hll.h"

enum { MOST_ELEMENTS = 100000, SPARSE_MAX_BYTES = 3000, ERROR_MAX_PERCENT = 5 };

static uint8_t *resize(void *owner, size_t size) {
    struct buffer *bytes = owner;
    buffer_reserve(bytes, size);
    bytes->size = size;
    return bytes->data;
}

static const char *check(struct slice hll, const struct hll_registers *expected, int64_t truth) {
    struct hll_registers found = {0};
    int64_t count;
    if (!hll_merge_into(&found, hll) || memcmp(found.values, expected->values, HLL_REGISTERS) != 0)
        return "the registers do not read back as they were set";
    if (!hll_count(hll, &count) || count != hll_registers_count(expected))
        return "two ways of counting disagree";
    return llabs(count - truth) * 100 > truth * ERROR_MAX_PERCENT ? "a count is too far off" : NULL;
}

const char *hll_self_test(void) {
    struct buffer bytes = {0};
    buffer_append(&bytes, hll_empty());
    struct hll_editor editor = {buffer_slice(&bytes), SPARSE_MAX_BYTES, resize, &bytes, false};
    struct hll_registers expected = {0};
    const char *fault = NULL;
    for (int64_t count = 1, next_check = 1; count <= MOST_ELEMENTS && !fault; count++) {
        struct hll_mark mark = hll_mark_of(slice_make(&count, sizeof count));
        expected.values[mark.index] = MAX(expected.values[mark.index], mark.value);
        if (!hll_add(&editor, mark)) fault = "an element could not be added";
        if (fault || count < next_check) continue;
        fault = check(editor.bytes, &expected, count);
        next_check *= 10;
    }
    buffer_free(&bytes);
    return fault;
}
