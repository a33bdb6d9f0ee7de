/* Any bytes as a HyperLogLog, through add, count, merge and promotion, against a plain array. */
#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "engine/struct/hll_kernels.h"
#include "fuzz/harness.h"

enum { MAX_STEPS = 24 };

enum step { STEP_MARK, STEP_ELEMENT, STEP_MERGE, STEP_FILL, STEP_KINDS };

struct model {
    struct hll_registers registers;
    size_t covered; /* registers that the whole runs speak of, which may be too few or too many */
    bool sound;
};

static void decode_runs(struct slice runs, struct model *m) {
    struct cursor c = cursor_over(runs);
    while (c.left > 0) {
        unsigned byte = cursor_u8(&c), value = 0, length = byte + 1;
        if (byte >= 128) {
            value = (byte - 128) / 4 + 1;
            length = byte % 4 + 1;
        } else if (byte >= 64) {
            length = (byte - 64) * 256 + cursor_u8(&c) + 1;
        }
        if (c.failed) break;
        for (size_t i = m->covered; value && i < MIN(m->covered + length, HLL_REGISTERS); i++)
            m->registers.values[i] = (uint8_t)value;
        m->covered += length;
    }
    m->sound = !c.failed && m->covered == HLL_REGISTERS;
}

static void decode(struct slice hll, struct model *m) {
    *m = (struct model){0};
    struct slice body = slice_after(hll, HLL_HEADER_SIZE);
    if (!hll_is_dense(hll)) {
        decode_runs(body, m);
        return;
    }
    hll_kernels_portable.merge(&m->registers, body.data);
    m->covered = HLL_REGISTERS;
    m->sound = true;
}

static bool same_registers(const struct hll_registers *a, const struct hll_registers *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

/* Checks every way of reading it. */
static void check_against(struct slice hll, const struct model *expected) {
    FUZZ_CHECK(hll_has_header(hll));
    struct model actual;
    decode(hll, &actual);
    FUZZ_CHECK(actual.covered == expected->covered && actual.sound == expected->sound);
    FUZZ_CHECK(same_registers(&actual.registers, &expected->registers));

    struct hll_registers merged = {0};
    int64_t count;
    FUZZ_CHECK(hll_merge_into(&merged, hll) == expected->sound);
    FUZZ_CHECK(hll_count(hll, &count) == expected->sound);
    if (!expected->sound) return;
    FUZZ_CHECK(same_registers(&merged, &expected->registers));
    FUZZ_CHECK(count == hll_registers_count(&expected->registers));
}

/* Keeps the string in a block of exactly its size, so that any stray access is seen. */
static uint8_t *edit_block(void *owner, size_t size) {
    uint8_t **block = owner;
    return *block = mem_realloc(*block, size);
}

static void add(struct hll_editor *e, struct model *m, struct hll_mark mark) {
    size_t old_size = e->bytes.size;
    e->changed = false;
    hll_prefetch(e->bytes, SLICE(""));
    if (!hll_add(e, mark)) {
        FUZZ_CHECK(!m->sound && !e->changed);
        return;
    }
    FUZZ_CHECK(mark.index < m->covered);
    FUZZ_CHECK(e->changed == (m->registers.values[mark.index] < mark.value));
    if (!e->changed) return;
    m->registers.values[mark.index] = mark.value;
    int64_t cached;
    FUZZ_CHECK(!hll_cached_count(e->bytes, &cached));
    FUZZ_CHECK(hll_is_dense(e->bytes) || e->bytes.size <= MAX(old_size, e->sparse_max_bytes));
}

/* Merges in `length` registers of one value. */
static void merge(struct hll_editor *e, struct model *m, struct hll_mark first, size_t length,
                  bool dense) {
    if (!m->sound) return;
    for (size_t i = first.index; i < MIN(first.index + length, HLL_REGISTERS); i++)
        m->registers.values[i] = MAX(m->registers.values[i], first.value);
    hll_store(e, &m->registers, dense);
    FUZZ_CHECK(!dense || hll_is_dense(e->bytes));
}

static void take_step(struct cursor *steps, struct hll_editor *e, struct model *m) {
    enum step step = cursor_u8(steps) % STEP_KINDS;
    struct hll_mark mark;
    mark.index = (uint32_t)cursor_le(steps, 2) % HLL_REGISTERS;
    mark.value = cursor_u8(steps) % 51 + 1;
    if (step == STEP_MARK)
        add(e, m, mark);
    else if (step == STEP_ELEMENT)
        add(e, m, hll_mark_of(cursor_take(steps, mark.value % 20)));
    else if (step == STEP_MERGE)
        merge(e, m, mark, mark.index % 16, false);
    else
        merge(e, m, mark, HLL_REGISTERS, true);
}

/* The input is the size limit, the number of bytes of steps, the steps, and the string. Few
 * mutations keep the runs' total right, so an odd limit has them completed with zeros. */
void fuzz_one(struct slice input) {
    struct cursor c = cursor_over(input);
    size_t limit = cursor_le(&c, 2);
    struct cursor steps = cursor_over(cursor_take(&c, cursor_u8(&c)));
    struct slice given = cursor_take(&c, c.left);
    if (!hll_has_header(given)) return;

    struct model model;
    decode(given, &model);
    size_t missing = limit % 2 && model.covered < HLL_REGISTERS ? HLL_REGISTERS - model.covered : 0;
    size_t size = given.size + (missing ? 2 : 0);
    uint8_t *block = mem_alloc(size);
    uint8_t *end = slice_copy(block, given);
    if (missing) store_be(end, 0x4000 + missing - 1, 2);

    struct hll_editor editor = {slice_make(block, size), limit, edit_block, &block, false};
    decode(editor.bytes, &model);
    for (int i = 0; i < MAX_STEPS && steps.left > 0; i++) take_step(&steps, &editor, &model);
    check_against(editor.bytes, &model);
    mem_free(block);
}

static void seed(struct fuzz_plan *plan, size_t limit, struct slice steps, struct slice runs,
                 size_t repeats) {
    struct buffer input = {0};
    buffer_append_le(&input, limit, 2);
    buffer_append_u8(&input, (uint8_t)steps.size);
    buffer_append(&input, steps);
    buffer_append(&input, slice_prefix(hll_empty(), HLL_HEADER_SIZE));
    for (size_t i = 0; i < repeats; i++) buffer_append(&input, runs);
    fuzz_seed(plan, buffer_slice(&input));
    buffer_free(&input);
}

void fuzz_describe(struct fuzz_plan *plan) {
    fuzz_target(plan, "engine/struct/hll.c");
    fuzz_target(plan, "engine/struct/hll_sparse.c");
    fuzz_max_size(plan, 1024);
    const struct slice neighbours = SLICE("\0\x10\x02\x03\0\x12\x02\x03\0\x11\x02\x03");
    seed(plan, 3000, neighbours, SLICE("\x7f\xff"), 1);
    seed(plan, 20, neighbours, SLICE("\x7f\xff"), 1);
    seed(plan, 3001, neighbours, SLICE("\x80\x05\x87\x40\x45"), 40);
    seed(plan, 3000, neighbours, SLICE("\x7f\xff"), 40);
    seed(plan, 3001, SLICE("\x02\x09\0\x04\x01\0\0\x02xyz"), SLICE("\x40\x41"), 40);
    seed(plan, 3000, SLICE("\x03\0\x01\x32"), SLICE("\x7f\xff"), 1);
    fuzz_word(plan, SLICE("\x7f\xff"));
    fuzz_word(plan, SLICE("\x40\x40"));
}
