/* Each input is tried as the bytes of a listpack, as its count and elements alone, and as a script
 * of edits that a plain array follows. */
#include "base/buffer.h"
#include "base/bytes.h"
#include "base/cursor.h"
#include "base/data.h"
#include "engine/struct/listpack.h"
#include "fuzz/harness.h"

enum { MAX_EDITS = 48, MAX_ADDED = 3, LONG_TEXT_SIZE = 17000, MAX_SEARCHES = 8 };

static size_t model_count(const struct buffer *model) {
    return ARRAY_COUNT(model, struct element);
}

static bool same_text(struct element a, struct element b) {
    struct integer_text a_room, b_room;
    return slice_equal(element_text(a, &a_room), element_text(b, &b_room));
}

static void check_find(const struct listpack *lp, const struct buffer *model,
                       struct element wanted) {
    const struct element *elements = ARRAY_ITEMS(model, struct element);
    size_t count = model_count(model);
    for (size_t stride = 1; stride <= 3; stride++) {
        if (count % stride != 0) continue;
        size_t found = listpack_find(lp, wanted, stride), at = LISTPACK_FIRST;
        bool exists = false, is_a_match = false;
        for (size_t i = 0; i < count; i += stride, at = listpack_skip(lp, at, stride)) {
            if (!same_text(elements[i], wanted)) continue;
            exists = true;
            is_a_match |= at == found;
        }
        FUZZ_CHECK(exists ? is_a_match : found == 0);
    }
}

static void check_against(const struct listpack *lp, const struct buffer *model) {
    const struct element *elements = ARRAY_ITEMS(model, struct element);
    size_t count = model_count(model), at = LISTPACK_FIRST;
    FUZZ_CHECK(listpack_view(listpack_bytes(lp)) == lp && listpack_count(lp) == count);
    for (size_t i = 0; i < count; i++) FUZZ_CHECK(same_text(listpack_take(lp, &at), elements[i]));
    FUZZ_CHECK(at == listpack_end(lp));
    for (size_t i = count; i-- > 0;) {
        at = listpack_previous(lp, at);
        FUZZ_CHECK(element_equal(listpack_get(lp, at), elements[i]));
    }
    FUZZ_CHECK(at == LISTPACK_FIRST);
    for (size_t i = 0; i < count; i += count / MAX_SEARCHES + 1) check_find(lp, model, elements[i]);
}

/* What is accepted must be exactly what writing its elements gives, but for an unknown count. */
static void try_as_listpack(struct slice input) {
    const struct listpack *lp = listpack_view(input);
    if (!lp) return;
    struct buffer model = {0};
    struct listpack *rebuilt = listpack_new(), *copy = listpack_copy(lp);
    for (size_t at = LISTPACK_FIRST; at < listpack_end(lp);) {
        struct integer_text room;
        struct element e = listpack_take(lp, &at), reread = element_of(element_text(e, &room));
        int64_t number;
        FUZZ_CHECK(element_is_integer(e) == parse_int64(element_text(e, &room), &number));
        *ARRAY_PUSH(&model, struct element) = e;
        listpack_append(&rebuilt, &reread, 1);
    }
    FUZZ_CHECK(slice_equal(slice_after(listpack_bytes(rebuilt), LISTPACK_FIRST),
                           slice_after(input, LISTPACK_FIRST)));
    check_against(lp, &model);

    listpack_splice(&copy, LISTPACK_FIRST, 0, &(struct element){0}, 1);
    struct element longer = element_of(SLICE("longer"));
    listpack_splice(&copy, LISTPACK_FIRST, 1, &longer, 1);
    listpack_delete(&copy, LISTPACK_FIRST, 1);
    check_against(copy, &model);
    data_free(copy);
    data_free(rebuilt);
    buffer_free(&model);
}

/* A fuzzer seldom hits on the right size and terminator, and loses them with each insertion. */
static void try_as_contents(struct slice input) {
    if (input.size == 0) return;
    size_t size = LISTPACK_EMPTY_SIZE + input.size - 1;
    uint8_t *bytes = data_alloc(size);
    store_le(bytes, size, 4);
    store_le(bytes + 4, input.data[0] < 0x80 ? input.data[0] % 8 : UINT16_MAX, 2);
    slice_copy(bytes + LISTPACK_FIRST, slice_after(input, 1));
    bytes[size - 1] = 0xff;
    try_as_listpack(slice_make(bytes, size));
    data_free(bytes);
}

static struct element take_element(struct cursor *script, const uint8_t *long_text) {
    uint8_t choice = cursor_u8(script);
    if (choice < 128) return element_of(cursor_take(script, choice % 32));
    if (choice < 192) return element_of_integer((int64_t)cursor_u64(script) >> (choice % 64));
    size_t size = cursor_le(script, choice < 248 ? 1 : 2) % LONG_TEXT_SIZE;
    return element_of(slice_make(long_text, size));
}

static void splice_model(struct buffer *model, size_t index, size_t removed,
                         const struct element *added, size_t count) {
    struct buffer result = {0};
    buffer_append(&result, slice_prefix(buffer_slice(model), index * sizeof *added));
    buffer_append(&result, slice_make(added, count * sizeof *added));
    buffer_append(&result, slice_after(buffer_slice(model), (index + removed) * sizeof *added));
    buffer_free(model);
    *model = result;
}

static void try_as_script(struct slice input) {
    uint8_t *long_text = memset(data_alloc(LONG_TEXT_SIZE), 'x', LONG_TEXT_SIZE);
    struct cursor script = cursor_over(input);
    struct listpack *lp = listpack_new();
    struct buffer model = {0};
    for (size_t edits = 0; edits < MAX_EDITS && script.left > 0; edits++) {
        size_t index = cursor_u8(&script) % (model_count(&model) + 1);
        uint8_t amounts = cursor_u8(&script);
        size_t removed = MIN((size_t)amounts / 16, model_count(&model) - index);
        size_t count = amounts % (MAX_ADDED + 1);
        struct element added[MAX_ADDED];
        for (size_t i = 0; i < count; i++) added[i] = take_element(&script, long_text);
        if (count > 0) check_find(lp, &model, added[0]);

        size_t at = listpack_seek(lp, index);
        if (removed != 1 || count != 1 || !listpack_overwrite(lp, at, added[0]))
            listpack_splice(&lp, at, removed, added, count);
        splice_model(&model, index, removed, added, count);
    }
    check_against(lp, &model);
    data_free(lp);
    data_free(long_text);
    buffer_free(&model);
}

void fuzz_one(struct slice input) {
    try_as_listpack(input);
    try_as_contents(input);
    try_as_script(input);
}

void fuzz_describe(struct fuzz_plan *plan) {
    fuzz_target(plan, "engine/struct/listpack.c");
    fuzz_target(plan, "engine/struct/element.c");
    fuzz_target(plan, "engine/struct/element.h");
    fuzz_max_size(plan, 1024);

    static const char *const texts[] = {"1",      "name",        "-4096",       "32767",
                                        "-32769", "-2147483648", "21474836480", "a longer string"};
    struct listpack *lp = listpack_new();
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        fuzz_seed(plan, listpack_bytes(lp));
        fuzz_word(plan, slice_of(texts[i]));
        struct element e = element_of(slice_of(texts[i]));
        listpack_append(&lp, &e, 1);
    }
    fuzz_seed(plan, listpack_bytes(lp));
    fuzz_seed(plan, SLICE("\x09\0\0\0\xff\xff\x05\x01\xff"));
    fuzz_seed(plan, SLICE("\0\3\xff\xfb\x3f\xc0\x7e\x02id\1\x11\xff\0\x10"));
    data_free(lp);
}
