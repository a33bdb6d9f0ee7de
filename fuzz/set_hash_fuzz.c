/* Arbitrary bytes as the checkpoint chunks of a set or a hash: a type, then sized chunks. What
 * loads must be a sound value, and must come back the same when it is saved and loaded again. */
#include "engine/types/hash_value.h"
#include "engine/types/set_value.h"
#include "fuzz/harness.h"

static const struct hash_secret secret = {"any bytes will do, so long as they stay the same"};
static const struct engine_settings settings = {
    .hash_max_listpack_entries = 4,
    .hash_max_listpack_value = 64,
    .set_max_intset_entries = 4,
    .set_max_listpack_entries = 4,
    .set_max_listpack_value = 64,
};
static const struct value_env env = {.secret = &secret, .settings = &settings};

static bool load(struct slice input, struct value *v) {
    struct cursor in = cursor_over(input);
    const struct value_type *type = cursor_u8(&in) == TYPE_SET ? &set_type : &hash_type;
    do {
        struct cursor chunk = cursor_over(cursor_sized(&in));
        if (!type->load(v, &chunk, input.size, &env)) return false;
        FUZZ_CHECK(cursor_finished(&chunk));
    } while (in.left > 0);
    return true;
}

static void save(const struct value *v, struct buffer *out) {
    buffer_append_u8(out, v->type);
    struct save_cursor at = {0};
    for (bool last = false; !last;) {
        struct buffer chunk = {0};
        last = value_type(v)->save(v, &at, 16, &chunk);
        buffer_append_sized(out, buffer_slice(&chunk));
        buffer_free(&chunk);
    }
}

/* Removing each of the original's members from its twin must work once, and leave nothing. */
static void check_set(const struct value *set, struct value *twin) {
    struct set_iterator it = {.set = set};
    for (struct slice member; set_next(&it, &member);) {
        FUZZ_CHECK(set_contains(set, member) && !set_add(twin, member, &env));
        FUZZ_CHECK(set_remove(twin, member) && !set_contains(twin, member));
    }
}

static void check_hash(const struct value *hash, struct value *twin) {
    struct hash_iterator it = {.hash = hash};
    for (struct field field, found; hash_next(&it, &field);) {
        FUZZ_CHECK(field.deadline_ms > 0 && field.deadline_ms >= hash_earliest_ms(hash));
        FUZZ_CHECK(!hash_put(twin, field.name, field.value, KEEP_DEADLINE, &env));
        FUZZ_CHECK(hash_find(twin, field.name, &found) && found.deadline_ms == field.deadline_ms);
        FUZZ_CHECK(hash_remove(twin, field.name) && !hash_find(twin, field.name, &found));
    }
}

void fuzz_one(struct slice input) {
    struct value v = {0}, twin = {0};
    struct buffer saved = {0};
    if (load(input, &v)) {
        FUZZ_CHECK(value_count(&v) > 0);
        save(&v, &saved);
        FUZZ_CHECK(load(buffer_slice(&saved), &twin) && twin.encoding == v.encoding);
        FUZZ_CHECK(value_type(&v)->digest(&v) == value_type(&twin)->digest(&twin));
        (v.type == TYPE_SET ? check_set : check_hash)(&v, &twin);
        FUZZ_CHECK(value_count(&twin) == 0);
    }
    buffer_free(&saved);
    value_free(&v);
    value_free(&twin);
}

static void seed(struct fuzz_plan *plan, const struct value *v) {
    struct buffer saved = {0};
    save(v, &saved);
    fuzz_seed(plan, buffer_slice(&saved));
    buffer_free(&saved);
}

void fuzz_describe(struct fuzz_plan *plan) {
    static const char *const names[] = {"1", "-70000", "a", "", "a longer name", "7"};
    fuzz_target(plan, "engine/types/collection.c");
    fuzz_max_size(plan, 512);
    struct value set = set_new(0, &env), hash = hash_new();
    for (size_t i = 0; i < COUNT_OF(names); i++) { /* They pass through every encoding. */
        struct slice name = slice_of(names[i]);
        set_add(&set, name, &env);
        hash_put(&hash, name, name, i < 2 || i == 5 ? NO_DEADLINE : 1000 * (int64_t)i, &env);
        seed(plan, &set);
        seed(plan, &hash);
    }
    value_free(&set);
    value_free(&hash);
}
