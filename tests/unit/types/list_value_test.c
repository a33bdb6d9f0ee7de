#include "engine/types/list_value.h"

#include "tests/unit/support/unit.h"

static const struct engine_settings settings = {.list_max_listpack_size = 16,
                                                .list_compress_depth = 1};
static const struct value_env env = {.settings = &settings};

static bool load(struct value *list, struct slice chunk) {
    struct cursor in = cursor_over(chunk);
    return list_type.load(list, &in, chunk.size, &env);
}

static void a_list_saved_in_chunks_loads_with_its_content_and_form(void **state) {
    (void)state;
    struct value list = list_new();
    for (size_t count = 1; count <= 200; count++) {
        list_push(&list, LIST_HEAD, count % 5 ? &SLICE("a repeated element") : &SLICE("-300"), 1,
                  &env);
        struct value loaded = {0};
        struct save_cursor at = {0};
        for (bool last = false; !last;) {
            struct buffer chunk = {0};
            last = list_type.save(&list, &at, 500, &chunk);
            assert_in_range(chunk.size, 1, 1000);
            assert_true(load(&loaded, buffer_slice(&chunk)));
            buffer_free(&chunk);
        }
        assert_int_equal(list_count(&loaded), count);
        assert_int_equal(list_type.digest(&loaded), list_type.digest(&list));
        assert_string_equal(list_type.encoding_name(&loaded),
                            count > 16 ? "quicklist" : "listpack");
        list_type.free(&loaded);
    }
    list_type.free(&list);
}

static void only_whole_nodes_of_sound_elements_load(void **state) {
    (void)state;
    const struct slice chunks[] = {
        SLICE("\1\2\5\1\3\x81x\2"), /* the good one */
        SLICE(""),
        SLICE("\1"),
        SLICE("\2\2\5\1"),
        SLICE("\0\0"),
        SLICE("\0\3\5\1"),
        SLICE("\1\2\5\1\2\5\2"),
    };
    for (size_t i = 0; i < COUNT_OF(chunks); i++) {
        struct value list = {0};
        assert_int_equal(load(&list, chunks[i]), i == 0);
        list_type.free(&list);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_saved_in_chunks_loads_with_its_content_and_form),
        cmocka_unit_test(only_whole_nodes_of_sound_elements_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
