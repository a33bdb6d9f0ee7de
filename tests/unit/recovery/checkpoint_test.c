#include "tests/unit/support/store_rig.h"

#include "engine/script/libraries.h"
#include "recovery/checkpoint/load.h"

/* Pins the formats, and must never be written again. The file of version 1 holds what
 * add_golden_keys makes, and that of version 2 also what add_newer_state does. */
#define GOLDEN_FOLDER CAIRN_SOURCE_DIR "/tests/unit/recovery/golden"

static struct checkpoint *open_checkpoint(struct store_rig *rig, struct fs *fs, uint64_t lsn) {
    struct checkpoint *c;
    assert_ok(checkpoint_open(fs, checkpoint_name(lsn).text, &parallel_one_thread, &c, &rig->err));
    return c;
}

/* On real threads, more of them than there may be cores. */
static uint64_t digest_of_checkpoint(struct store_rig *rig, struct fs *fs, uint64_t lsn) {
    struct checkpoint *c = open_checkpoint(rig, fs, lsn);
    struct engine *engine =
        engine_new(&rig->engine_settings, &c->manifest.secret, 1, (struct engine_host){0});
    struct parallel parallel = {.scheduler = &thread_scheduler, .thread_count = 4};
    assert_ok(checkpoint_load(c, engine, &parallel, &rig->err));
    assert_int_equal(engine->effects.lsn, lsn);
    uint64_t digest = engine_digest(engine);
    engine_free(engine);
    checkpoint_close(c);
    return digest;
}

static void checkpoint_is_the_state_at_the_cut_whatever_follows(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    for (int round = 0; round < 4; round++) {
        store_rig_churn(rig, 300);
        store_rig_fill(rig, 12000, 400);
        for (int i = 0; i < 3000; i++) store_rig_send(rig, "HSET wide field:%d %0100d", i, i);
        assert_ok(store_request_checkpoint(rig->store, &rig->err));
        store_rig_tick(rig);
        uint64_t lsn = rig->engine->effects.lsn, digest = engine_digest(rig->engine);
        for (int turn = 0; store_info(rig->store).checkpoint.running; turn++) {
            store_rig_churn(rig, 20);
            store_rig_send(rig, "APPEND key:%d x", turn);
            store_rig_send(rig, "RENAME key:%d moved:%d", turn + 100, turn);
            store_rig_send(rig, "HDEL wide field:%d", turn);
            if (turn == 2) store_rig_send(rig, round % 2 ? "FLUSHALL" : "SWAPDB 0 1");
            sim_host_run_job(&rig->host);
            store_rig_tick(rig);
        }
        assert_int_equal(digest_of_checkpoint(rig, &rig->disk.fs, lsn), digest);
    }
}

static void walk_waits_for_a_writer_that_has_fallen_behind(void **state) {
    struct store_rig *rig = *state;
    store_rig_set(rig, "appendonly", "no");
    store_rig_open(rig);
    store_rig_fill(rig, 2000, 10000);
    assert_ok(store_request_checkpoint(rig->store, &rig->err));
    int wait_ms = 0;
    while (wait_ms == 0) assert_ok(store_tick(rig->store, &wait_ms, &rig->err));
    struct checkpoint_info info = store_info(rig->store).checkpoint;
    assert_in_range(info.keys_done, 1, info.keys_total - 1);
}

static void one_key_is_found_without_loading(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    store_rig_fill(rig, 2000, 100);
    rig->client.db_index = 3;
    store_rig_send(rig, "SET key:0 elsewhere");
    for (int i = 0; i < 5000; i++) store_rig_send(rig, "RPUSH long %0100d", i);
    struct checkpoint *c = open_checkpoint(rig, &rig->disk.fs, store_rig_checkpoint(rig));
    struct checkpoint_view view = {.checkpoint = c};
    struct block_record record;
    for (int i = 0; i < 2100; i++) {
        char key[32];
        snprintf(key, sizeof key, "key:%d", i);
        assert_int_equal(checkpoint_find_key(&view, 0, slice_of(key), &record, &rig->err),
                         i < 2000 ? STATUS_OK : STATUS_NOT_FOUND);
        assert_int_equal(checkpoint_find_key(&view, 3, slice_of(key), &record, &rig->err),
                         i == 0 ? STATUS_OK : STATUS_NOT_FOUND);
    }
    assert_ok(checkpoint_find_key(&view, 3, SLICE("long"), &record, &rig->err));
    struct chunk_source chunks = checkpoint_view_chunks(&view);
    struct value value;
    assert_ok(block_load_value(&record, &chunks, &rig->engine->env, &value, &rig->err));
    assert_int_equal(value_count(&value), 5000);
    value_free(&value);
    checkpoint_view_free(&view);
    checkpoint_close(c);
}

static void cut_or_renamed_file_is_damaged(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    store_rig_fill(rig, 100, 100);
    struct buffer whole = {0};
    buffer_append(&whole,
                  sim_disk_contents(&rig->disk, checkpoint_name(store_rig_checkpoint(rig)).text));
    const size_t sizes[] = {0, 1, CHECKPOINT_TRAILER_SIZE, 4096, whole.size - 1, whole.size};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct fs_name name = checkpoint_name(sizes[i] == whole.size ? 101 : 100);
        sim_disk_put(&rig->disk, name.text, slice_make(whole.data, sizes[i]));
        struct checkpoint *c;
        assert_int_equal(
            checkpoint_open(&rig->disk.fs, name.text, &parallel_one_thread, &c, &rig->err),
            STATUS_DAMAGED);
        assert_error_has(&rig->err, name.text);
    }
    buffer_free(&whole);
}

static void repetitive_data_is_packed(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    for (int i = 0; i < 2000; i++) store_rig_send(rig, "SET key:%d %0500d", i, i);
    uint64_t lsn = store_rig_checkpoint(rig);
    assert_in_range(store_info(rig->store).checkpoint.size_bytes, 1, 2000 * 500 / 4);
    assert_int_equal(digest_of_checkpoint(rig, &rig->disk.fs, lsn), engine_digest(rig->engine));
}

static void add_golden_keys(struct store_rig *rig) {
    const char *const commands[] = {"SET text hello",
                                    "SET number -12",
                                    "SET later x PXAT 32503680000000",
                                    "SETBIT sparse 100000000 1",
                                    "RPUSH list a 1 b",
                                    "SADD numbers 1 2 3",
                                    "SADD words a b",
                                    "HSET hash f v g 2",
                                    "HPEXPIREAT hash 32503680000000 FIELDS 1 g",
                                    "ZADD board 1.5 a -inf b",
                                    "PFADD visitors a b c"};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        assert_int_not_equal(store_rig_send(rig, "%s", commands[i])[0], '-');
    rig->client.db_index = 5;
    for (int i = 0; i < 600; i++) {
        store_rig_send(rig, "RPUSH long %0200d", i);
        store_rig_send(rig, "HSET wide %d %0200d", i, i);
        store_rig_send(rig, "SADD crowd %0200d", i);
        store_rig_send(rig, "ZADD ranking %d %0200d", i, i);
    }
}

static void add_newer_state(struct store_rig *rig) {
    const char *const commands[] = {"XADD jobs 32503680000000-1 f v",
                                    "XCFGSET jobs IDMP-MAXSIZE 7",
                                    "XADD jobs IDMP p m * f v",
                                    "XGROUP CREATE jobs g 0",
                                    "XCLAIM jobs g c 0 32503680000000-1 FORCE TIME 5",
                                    "XNACK jobs g FATAL IDS 1 32503680000000-2 FORCE"};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        assert_int_not_equal(store_rig_send(rig, "%s", commands[i])[0], '-');
    struct slice code = SLICE("#!lua name=a\nredis.register_function('f', redis.log)");
    assert_ok(libraries_store(rig->engine->libraries, code, &rig->err));
}

static void golden_checkpoints_are_read(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    add_golden_keys(rig);
    struct fs *fs;
    assert_ok(fs_open_folder(GOLDEN_FOLDER, FS_FOLDER_EXISTING, &fs, &rig->err));
    assert_int_equal(digest_of_checkpoint(rig, fs, 2411), engine_digest(rig->engine));
    add_newer_state(rig);
    assert_int_equal(digest_of_checkpoint(rig, fs, 2417), engine_digest(rig->engine));
    fs_close(fs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_RIG_TEST(checkpoint_is_the_state_at_the_cut_whatever_follows),
        STORE_RIG_TEST(walk_waits_for_a_writer_that_has_fallen_behind),
        STORE_RIG_TEST(one_key_is_found_without_loading),
        STORE_RIG_TEST(cut_or_renamed_file_is_damaged),
        STORE_RIG_TEST(repetitive_data_is_packed),
        STORE_RIG_TEST(golden_checkpoints_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
