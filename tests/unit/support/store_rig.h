/* A store on a simulated disk, with one client. The helpers fail the test on any status that they
 * do not return. */
#pragma once

#include "engine/dispatch/dispatch.h"
#include "recovery/checkpoint/format.h"
#include "store/store.h"
#include "tests/unit/support/log_rig.h"
#include "tools/workload/workload.h"

struct store_rig {
    struct sim_disk disk;
    struct sim_host host;
    struct random random;
    struct platform platform;
    struct store_settings settings; /* for the next opening */
    struct engine_settings engine_settings;

    struct store *store;
    struct engine *engine;
    struct client client;
    struct workload *workload;
    struct buffer log; /* all that the store has logged */
    struct error err;
};

int store_rig_setup(void **state); /* The store is not open yet. */
int store_rig_teardown(void **state);
#define STORE_RIG_TEST(test)                                                                       \
    cmocka_unit_test_setup_teardown(test, store_rig_setup, store_rig_teardown)

enum status store_rig_try_open(struct store_rig *rig);
void store_rig_open(struct store_rig *rig);
void store_rig_stop(struct store_rig *rig); /* cleanly */
void store_rig_crash(struct store_rig *rig, enum sim_crash crash);
/* Crashes, opens again, and expects the same data. */
void store_rig_assert_survives(struct store_rig *rig, enum sim_crash crash);
#define assert_logged(rig, text) assert_non_null(strstr(buffer_string(&(rig)->log), text))
/* One of the store's settings, for the open store too. */
void store_rig_set(struct store_rig *rig, const char *name, const char *value);

/* Runs a command of words apart by spaces, without committing. Returns its reply in RESP2. */
const char *store_rig_send(struct store_rig *rig, const char *format, ...) PRINTF_LIKE(2);
void store_rig_commit(struct store_rig *rig); /* with a sync, if the policy wants one */
/* Sets that many keys, "key:0" onwards, to values that do not compress, and commits. */
void store_rig_fill(struct store_rig *rig, unsigned key_count, size_t value_size);
/* At least that many random commands, ending outside a transaction. Commits now and then. */
void store_rig_churn(struct store_rig *rig, unsigned command_count);

void store_rig_tick(struct store_rig *rig);
void store_rig_settle(struct store_rig *rig); /* Ticks and runs jobs until no checkpoint runs. */
uint64_t store_rig_checkpoint(struct store_rig *rig); /* Returns its LSN. */

bool store_rig_has_file(const struct store_rig *rig, const char *name);
void store_rig_spoil(struct store_rig *rig, const char *name); /* a bit in the middle */
/* Of every file's name and contents, but for LOCK. */
uint64_t store_rig_folder_digest(struct store_rig *rig);
/* For the tools' logic, on the rig's folder. */
struct recovery store_rig_recovery(struct store_rig *rig);
