#include "tests/unit/support/store_rig.h"

#include "base/alloc.h"

#define assert_fine(rig, status)                                                                   \
    assert_string_equal((status) == STATUS_OK ? "" : (rig)->err.message, "")

int store_rig_setup(void **state) {
    struct store_rig *rig = mem_zalloc(sizeof *rig);
    rig->random = unit_random();
    sim_disk_init(&rig->disk, random_next(&rig->random));
    sim_host_init(&rig->host, random_next(&rig->random));
    rig->host.eagerness_percent = 0;
    rig->platform = (struct platform){&rig->host.clock, &rig->host.scheduler, &rig->random, 2};
    store_settings_init(&rig->settings);
    store_rig_set(rig, "history-keep", "0"); /* so that each checkpoint retires one */
    settings_init(engine_setting_table, &rig->engine_settings);
    struct workload_options options = {.seed = random_next(&rig->random)};
    assert_fine(rig, workload_new(&options, &rig->workload, &rig->err));
    *state = rig;
    return 0;
}

static void close_store(struct store_rig *rig) {
    if (rig->store) client_destroy(&rig->client);
    store_close(rig->store);
    rig->store = NULL;
}

int store_rig_teardown(void **state) {
    struct store_rig *rig = *state;
    close_store(rig);
    workload_free(rig->workload);
    settings_free(store_setting_table, &rig->settings);
    settings_free(engine_setting_table, &rig->engine_settings);
    sim_disk_destroy(&rig->disk);
    buffer_free(&rig->log);
    mem_free(rig);
    return 0;
}

static void keep_line(void *log, enum severity severity, const char *line) {
    buffer_printf(log, "%s%s\n", severity == SEVERITY_WARNING ? "warning: " : "", line);
}

enum status store_rig_try_open(struct store_rig *rig) {
    struct store_options options = {.settings = &rig->settings,
                                    .engine_settings = &rig->engine_settings,
                                    .observer = {.context = &rig->log, .log = keep_line},
                                    .platform = &rig->platform,
                                    .fs = &rig->disk.fs};
    enum status st = store_open(&options, &rig->store, &rig->err);
    if (st == STATUS_OK) {
        rig->engine = store_engine(rig->store);
        client_init(&rig->client, rig->engine);
    } else {
        sim_disk_restart(&rig->disk, SIM_KILL);
    }
    return st;
}

void store_rig_open(struct store_rig *rig) {
    assert_fine(rig, store_rig_try_open(rig));
}

void store_rig_stop(struct store_rig *rig) {
    assert_fine(rig, store_shutdown(rig->store, STORE_SAVE_IF_NEEDED, &rig->err));
    store_rig_crash(rig, SIM_POWER_CUT);
}

void store_rig_crash(struct store_rig *rig, enum sim_crash crash) {
    rig->disk.is_dead = true;
    close_store(rig);
    sim_disk_restart(&rig->disk, crash);
}

void store_rig_assert_survives(struct store_rig *rig, enum sim_crash crash) {
    uint64_t digest = engine_digest(rig->engine), lsn = rig->engine->effects.lsn;
    store_rig_crash(rig, crash);
    store_rig_open(rig);
    assert_int_equal(rig->engine->effects.lsn, lsn);
    assert_int_equal(engine_digest(rig->engine), digest);
}

void store_rig_set(struct store_rig *rig, const char *name, const char *value) {
    const struct setting *row = settings_find(store_setting_table, slice_of(name));
    assert_fine(rig, setting_parse(row, &rig->settings, slice_of(value), &rig->err));
    if (!rig->store) return;
    assert_fine(rig, setting_parse(row, store_settings(rig->store), slice_of(value), &rig->err));
    assert_fine(rig, store_apply_settings(rig->store, &rig->err));
}

static const char *send(struct store_rig *rig, const struct slice *argv, size_t argc) {
    rig->client.reply.bytes.size = 0;
    store_set_time(rig->store);
    dispatch_one(&rig->client, argv, argc);
    return buffer_string(&rig->client.reply.bytes);
}

const char *store_rig_send(struct store_rig *rig, const char *format, ...) {
    struct buffer line = {0}, words = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    for (char *rest = (char *)buffer_string(&line); rest;)
        *ARRAY_PUSH(&words, struct slice) = slice_of(strsep(&rest, " "));
    const char *reply =
        send(rig, ARRAY_ITEMS(&words, struct slice), ARRAY_COUNT(&words, struct slice));
    buffer_free(&line);
    buffer_free(&words);
    return reply;
}

void store_rig_commit(struct store_rig *rig) {
    assert_fine(rig, store_commit(rig->store, true, &rig->err));
    sim_host_run_all(&rig->host);
    assert_fine(rig, store_commit(rig->store, true, &rig->err));
}

void store_rig_fill(struct store_rig *rig, unsigned key_count, size_t value_size) {
    uint8_t *value = mem_alloc(value_size);
    for (unsigned i = 0; i < key_count; i++) {
        char key[32];
        snprintf(key, sizeof key, "key:%u", i);
        random_fill(&rig->random, value, value_size);
        struct slice argv[] = {SLICE("SET"), slice_of(key), slice_make(value, value_size)};
        assert_string_equal(send(rig, argv, 3), "+OK\r\n");
    }
    mem_free(value);
    store_rig_commit(rig);
}

void store_rig_churn(struct store_rig *rig, unsigned command_count) {
    for (bool open = false; command_count > 0 || open; command_count -= command_count > 0) {
        struct workload_request request =
            workload_next(rig->workload, clock_wall_ms(&rig->host.clock));
        send(rig, request.argv, request.argc);
        open = request.leaves_transaction_open;
        if (!random_one_in(&rig->random, 10)) continue;
        sim_host_pass_ms(&rig->host, 1);
        assert_fine(rig, store_commit(rig->store, true, &rig->err));
    }
    assert_fine(rig, store_commit(rig->store, true, &rig->err));
}

void store_rig_tick(struct store_rig *rig) {
    int wait_ms;
    assert_fine(rig, store_tick(rig->store, &wait_ms, &rig->err));
    assert_in_range(wait_ms, 0, AOF_POLL_MS);
}

void store_rig_settle(struct store_rig *rig) {
    do {
        sim_host_run_all(&rig->host);
        store_rig_tick(rig);
    } while (store_info(rig->store).checkpoint.running);
}

uint64_t store_rig_checkpoint(struct store_rig *rig) {
    assert_fine(rig, store_checkpoint(rig->store, &rig->err));
    return store_info(rig->store).checkpoint.lsn;
}

bool store_rig_has_file(const struct store_rig *rig, const char *name) {
    return sim_disk_contents(&rig->disk, name).data != NULL;
}

void store_rig_spoil(struct store_rig *rig, const char *name) {
    sim_disk_flip_bit(&rig->disk, name, sim_disk_contents(&rig->disk, name).size * 4);
}

uint64_t store_rig_folder_digest(struct store_rig *rig) {
    struct buffer names = {0};
    assert_fine(rig, fs_list(&rig->disk.fs, &names, &rig->err));
    uint64_t digest = 0;
    for (size_t i = 0; i < ARRAY_COUNT(&names, struct fs_name); i++) {
        const char *name = ARRAY_ITEMS(&names, struct fs_name)[i].text;
        if (strcmp(name, "LOCK") == 0) continue;
        digest = digest_bytes(digest, slice_of(name));
        digest = digest_bytes(digest, sim_disk_contents(&rig->disk, name));
    }
    buffer_free(&names);
    return digest;
}

struct recovery store_rig_recovery(struct store_rig *rig) {
    return (struct recovery){
        .fs = &rig->disk.fs, .platform = &rig->platform, .settings = &rig->engine_settings};
}
