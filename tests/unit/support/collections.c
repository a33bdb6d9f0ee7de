#include "tests/unit/support/collections.h"

#include <stdio.h>

const struct value_env *collection_env(void) {
    static const struct hash_secret secret = {"a secret that is the same in every run of a test"};
    static const struct engine_settings settings = {
        .hash_max_listpack_entries = 512,
        .hash_max_listpack_value = 64,
        .set_max_intset_entries = 512,
        .set_max_listpack_entries = 128,
        .set_max_listpack_value = 64,
    };
    static const struct value_env env = {.secret = &secret, .settings = &settings};
    return &env;
}

struct slice numbered_name(struct numbered_name *room, size_t number, bool as_integer) {
    int padding = as_integer ? 0 : 1 + (int)(number % 20);
    snprintf(room->bytes, sizeof room->bytes, "%.*s%zu", padding, "nnnnnnnnnnnnnnnnnnnn", number);
    return slice_of(room->bytes);
}

static void assert_same_and_free(const struct value *v, struct value twin) {
    assert_int_equal(twin.type, v->type);
    assert_int_equal(twin.encoding, v->encoding);
    assert_int_equal(value_count(&twin), value_count(v));
    assert_int_equal(value_type(v)->digest(&twin), value_type(v)->digest(v));
    value_free(&twin);
}

void assert_value_survives(const struct value *v) {
    const struct value_type *type = value_type(v);
    assert_same_and_free(v, type->copy(v, collection_env()));

    struct value loaded = {0};
    struct save_cursor at = {0};
    for (bool last = false; !last;) {
        struct buffer chunk = {0};
        last = type->save(v, &at, 200, &chunk);
        struct cursor in = cursor_over(buffer_slice(&chunk));
        assert_true(type->load(&loaded, &in, GIB, collection_env()));
        buffer_free(&chunk);
    }
    assert_same_and_free(v, loaded);
}
