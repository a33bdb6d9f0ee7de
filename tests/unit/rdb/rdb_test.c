#include "engine/rdb/crc64.h"
#include "engine/rdb/form.h"
#include "tests/unit/support/engine_rig.h"

static uint64_t crc_bit_by_bit(struct slice bytes) {
    uint64_t crc = 0;
    for (size_t i = 0; i < 8 * bytes.size; i++)
        crc = crc >> 1 ^ ((crc ^ bytes.data[i / 8] >> i % 8) & 1 ? 0x95ac9329ac4bc9b5 : 0);
    return crc;
}

static void checksum_follows_its_definition_however_it_is_split(void **state) {
    (void)state;
    assert_int_equal(crc64_update(0, SLICE("123456789")), 0xe9c6d914c4b8d9ca);
    struct random random = unit_random();
    uint8_t room[200];
    for (size_t size = 0; size < sizeof room; size++) {
        random_fill(&random, room, size);
        struct slice bytes = slice_make(room, size);
        size_t split = random_below(&random, size + 1);
        uint64_t first = crc64_update(0, slice_prefix(bytes, split));
        assert_int_equal(crc64_update(first, slice_after(bytes, split)), crc_bit_by_bit(bytes));
    }
}

static enum status decode(struct engine_rig *rig, struct rdb_value serialized, struct error *err) {
    struct buffer scratch = {0};
    struct value value;
    enum status st = rdb_decode(&serialized, &rig->engine->env, &scratch, &value, err);
    value_free(&value);
    buffer_free(&scratch);
    return st;
}

#define RAW_ID "\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\1"
#define TIME "\1\0\0\0\0\0\0\0"
#define ONE_GROUP "\0\0\0\0\1\1g\0\0"

static void unsound_values_are_refused_with_the_cause(void **state) {
    const struct {
        uint8_t form;
        struct slice body;
        const char *cause;
    } cases[] = {
        {FORM_STRING, SLICE("\1ab"), "bytes follow the value"},
        {FORM_STRING, SLICE("\xc3\2\x81\0\0\1\0\0\0\0\0\0x"), "a compressed string is malformed"},
        {FORM_STRING, SLICE("\xc3\2\x09\xe0\1"), "a compressed string is malformed"},
        {FORM_STRING, SLICE("\xc4"), "a length has an unknown encoding"},
        {FORM_LIST, SLICE("\x81\x7f\0\0\0\0\0\0\0\1x"), "a length reaches past the end"},
        {FORM_LIST_LISTPACKS, SLICE("\1\3\1x"), "a list's node is of no known kind"},
        {FORM_LIST_ZIPLIST, SLICE("\x0d\x0d\0\0\0\x0a\0\0\0\1\0\1\xf1\xff"),
         "a ziplist is malformed"},
        {FORM_SET, SLICE("\2\1\x37\xc0\7"), "a member comes twice"},
        {FORM_SET_INTSET, SLICE("\x0c\2\0\0\0\2\0\0\0\2\0\1\0"), "an intset is malformed"},
        {FORM_SET_LISTPACK, SLICE("\x09\x09\0\0\0\2\0\1\1\xff"), "a listpack is malformed"},
        {FORM_SET_LISTPACK, SLICE("\x09\x09\0\0\0\1\0\1\2\xff"), "a listpack is malformed"},
        {FORM_ZSET, SLICE("\1\1m\0\0\0\0\0\0\xf8\x7f"), "a score is not a number"},
        {FORM_ZSET_TEXT_SCORES, SLICE("\2\1m\xfe\1m\xff"), "a member comes twice"},
        {FORM_HASH, SLICE("\2\1f\0\1f\0"), "a field comes twice"},
        {FORM_HASH_LISTPACK, SLICE("\x09\x09\0\0\0\1\0\1\1\xff"), "an element is missing"},
        {FORM_HASH_DEADLINES, SLICE("\0\0\0\0\0\0\0\xff\1\1\1f\0"),
         "a field's deadline is no time"},
        {FORM_STREAM, SLICE("\0\1\1\1\0"), "a stream's counters do not fit its entries"},
        {FORM_STREAM, SLICE(ONE_GROUP "\1" RAW_ID TIME "\1\0"), "a pending entry has no consumer"},
        {FORM_STREAM, SLICE(ONE_GROUP "\0\1\1c" TIME "\1" RAW_ID),
         "a consumer's pending entry is not its own"},
        {FORM_STREAM, SLICE(ONE_GROUP "\0\2\1c" TIME "\0\1c" TIME "\0"), "a consumer comes twice"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err = {""};
        enum status st =
            decode(*state, (struct rdb_value){.form = cases[i].form, .body = cases[i].body}, &err);
        assert_string_equal(err.message, cases[i].cause);
        assert_int_equal(st, STATUS_DAMAGED);
    }
}

static void form_22_is_valkeys_alone(void **state) {
    struct rdb_value serialized = {.form = 22, .body = SLICE("\1\1f\1v" TIME)};
    struct error err;
    assert_int_equal(decode(*state, serialized, &err), STATUS_INVALID);
    serialized.dialect = RDB_VALKEY;
    assert_int_equal(decode(*state, serialized, &err), STATUS_OK);
}

static void only_known_versions_of_a_payload_open(void **state) {
    (void)state;
    struct rdb_value serialized = {.form = FORM_STRING, .body = SLICE("\1x")}, opened;
    for (unsigned version = 0; version < 100; version++) {
        struct buffer payload = {0};
        rdb_dump_serialized(&serialized, version, &payload);
        assert_int_equal(rdb_open_dump(buffer_slice(&payload), &opened),
                         version <= 14 || version == 80);
        buffer_free(&payload);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checksum_follows_its_definition_however_it_is_split),
        ENGINE_RIG_TEST(unsound_values_are_refused_with_the_cause),
        ENGINE_RIG_TEST(form_22_is_valkeys_alone),
        cmocka_unit_test(only_known_versions_of_a_payload_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
