/* Redis's serialized values. An input is an RDB file if it starts as one; otherwise it is a byte
 * for the dialect, a form and a body. Whatever decodes must fit its outline, and come back the same
 * from a DUMP payload and from the chunks of a checkpoint. */
#include "engine/rdb/form.h"
#include "fuzz/harness.h"
#include "recovery/redis/rdb_file.h"
#include "tests/unit/support/redis_fixtures.h"
#include "tools/crashtest/sim_disk.h"

static void check_same(const struct value *value, struct value *other) {
    FUZZ_CHECK(other->object && other->type == value->type);
    FUZZ_CHECK(value_type(value)->digest(value) == value_type(other)->digest(other));
    value_free(other);
}

static void check_dump(const struct value *value, const struct value_env *env) {
    struct buffer payload = {0}, scratch = {0};
    struct rdb_value serialized;
    struct value again;
    struct error err;
    rdb_dump(value, &payload);
    FUZZ_CHECK(rdb_open_dump(buffer_slice(&payload), &serialized));
    FUZZ_CHECK(rdb_decode(&serialized, env, &scratch, &again, &err) == STATUS_OK);
    check_same(value, &again);
    buffer_free(&payload);
    buffer_free(&scratch);
}

static void check_checkpoint(const struct value *value, const struct value_env *env) {
    struct buffer chunk = {0};
    struct save_cursor at = {0};
    struct value again = {.type = value->type};
    for (bool is_last = false; !is_last; chunk.size = 0) {
        is_last = value_type(value)->save(value, &at, 16 * MIB, &chunk);
        struct cursor in = cursor_over(buffer_slice(&chunk));
        FUZZ_CHECK(value_type(value)->load(&again, &in, 16 * MIB, env));
    }
    check_same(value, &again);
    buffer_free(&chunk);
}

static void check_value(struct rdb_value serialized, const struct value_env *env) {
    struct buffer scratch = {0};
    struct value value;
    struct error err;
    if (rdb_decode(&serialized, env, &scratch, &value, &err) == STATUS_OK) {
        struct wire w = {.in = cursor_over(serialized.body)};
        outline_skip(&w, form_find(serialized.dialect, serialized.form)->outline);
        FUZZ_CHECK(cursor_finished(&w.in));
    }
    if (value.object) {
        FUZZ_CHECK(value.type == rdb_value_type(&serialized));
        check_dump(&value, env);
        check_checkpoint(&value, env);
    }
    value_free(&value);
    buffer_free(&scratch);
}

/* Calls `visit` for each key of the file. */
static void read_file(struct slice file, void (*visit)(void *, const struct redis_item *),
                      void *context) {
    struct sim_disk disk;
    sim_disk_init(&disk, 1);
    sim_disk_put(&disk, "dump.rdb", file);
    struct redis_reader *reader;
    struct error err;
    FUZZ_CHECK(redis_reader_open_file(&disk.fs, "dump.rdb", &reader, &err) == STATUS_OK);
    uint64_t end = 0;
    for (const struct redis_item *item; redis_reader_next(reader, &item, &err) == STATUS_OK;) {
        FUZZ_CHECK(item->offset >= end && item->size > 0);
        end = item->offset + item->size;
        if (item->kind == REDIS_KEY) visit(context, item);
    }
    FUZZ_CHECK(end <= redis_reader_stop(reader)->offset);
    FUZZ_CHECK(redis_reader_stop(reader)->offset <= file.size);
    redis_reader_close(reader);
    sim_disk_destroy(&disk);
}

static void check_key(void *env, const struct redis_item *item) {
    check_value(item->value, env);
}

void fuzz_one(struct slice input) {
    static const struct hash_secret secret = {{1}};
    struct engine_settings settings = {0};
    settings_init(engine_setting_table, &settings);
    settings.hash_max_listpack_entries = settings.zset_max_listpack_entries = 8;
    settings.set_max_listpack_entries = settings.list_max_listpack_size = 8;
    struct value_env env = {&secret, &settings};
    if (rdb_has_magic(input))
        read_file(input, check_key, &env);
    else if (input.size >= 2)
        check_value((struct rdb_value){.dialect = input.data[0] & 1,
                                       .form = input.data[1],
                                       .body = slice_after(input, 2)},
                    &env);
    settings_free(engine_setting_table, &settings);
}

static void seed_with_key(void *plan, const struct redis_item *item) {
    struct buffer seed = {0};
    buffer_append_u8(&seed, (uint8_t)item->value.dialect);
    buffer_append_u8(&seed, item->value.form);
    buffer_append(&seed, item->value.body);
    fuzz_seed(plan, buffer_slice(&seed));
    buffer_free(&seed);
}

void fuzz_describe(struct fuzz_plan *plan) {
    static const char *const dumps[] = {"redis-6.2/rdb/dump.rdb", "redis-7.0/rdb/dump.rdb",
                                        "redis-8.8/rdb/dump.rdb", "valkey-9.1/rdb/dump.rdb",
                                        "unsupported/rdb/dump.rdb"};
    fuzz_target(plan, "engine/rdb");
    fuzz_target(plan, "recovery/redis/rdb_file.c");
    fuzz_max_size(plan, 8 * KIB);
    for (size_t i = 0; i < COUNT_OF(dumps); i++) {
        struct buffer file = {0};
        redis_fixture_read(dumps[i], &file);
        fuzz_seed(plan, buffer_slice(&file));
        read_file(buffer_slice(&file), seed_with_key, plan);
        buffer_free(&file);
    }
    fuzz_seed(plan, SLICE("\x00\x03\x02\x01m\x03"
                          "1.5\x01n\xfe"));
    fuzz_seed(plan, SLICE("REDIS0002\xfe\x00\xfd\x00\x00\x00\x70\x09\x01h"
                          "\x10\x02\x01k\x01\x02v??\x01n\x02\x00"
                          "12\xff\xff"));
    fuzz_seed(plan, SLICE("\x00\x09\x0b\xfe\x01k\xfe\x01\x00\x00\x00\x00v\xff"));
    fuzz_seed(plan,
              SLICE("VALKEY080\xf3\x01j\x01\x00\x09\xf4\x00\x01\x00\xfd\x00\x00\x00\x70\xf8\x05"
                    "\xf9\x05\x00\x01k\x01v\xff\0\0\0\0\0\0\0\0"));
}
