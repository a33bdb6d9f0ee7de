/* Promise 2 for each row of the command table: a reply that may leave ahead of some writes is the
 * reply of a twin engine that has not had those writes, and running it there changes nothing.
 * Then the simulated server gets every command too, which shows that it holds the other replies. */
#include "tests/unit/support/engine_rig.h"

#include <inttypes.h>

#include "engine/call/registry.h"
#include "engine/commands/families.h"
#include "server/commands/families.h"
#include "tools/crashtest/trial.h"
#include "tools/workload/draft.h"
#include "tools/workload/workload.h"

enum { EXCHANGES = 120000, HELD_MAX = 200, JUDGED_AT_LEAST = 5 };
enum { LEAST_TRIALS = 15, MOST_TRIALS = 200 }; /* It stops once all have been judged. */

/* The commands that only the simulated server's clients send. */
#define SIMULATED_ONLY "multi|discard|watch|unwatch|eval_ro|restore-asking|pfdebug"

/* The commands that neither test sends, and that do not wait for every write. */
static const struct {
    const char *names, *reason;
} excused[] = {
    {"monitor|subscribe|psubscribe|ssubscribe", "cairn-crashtest judges what they go on to get"},
    {"publish|spublish|pubsub|unsubscribe|punsubscribe|sunsubscribe", "they count subscribers"},
    {"evalsha|evalsha_ro", "they run a script as EVAL does"},
    {"migrate", "it needs a second server; tests/integration/test_migrate.py judges it"},
    {"slowlog", "it waits for its entries; tests/integration/test_replication.py judges it"},
    {"script", "scripts are not data"},
    {"waitaof|wait", "they tell of syncs and replicas; cairn-crashtest judges WAITAOF"},
    {"auth|hello|quit|reset|client|ping|echo|asking|readonly|readwrite",
     "they concern the connection"},
    {"acl|command|config|debug|lastsave|latency|lolwut|time|role|shutdown",
     "they concern the server"},
    {"replicaof|slaveof|failover|replconf|psync|sync", "cairn-crashtest group judges replication"},
    {"info", "its counters may be ahead, as the manual says"},
};

struct twins {
    struct engine *ahead, *behind;
    struct client ahead_client, behind_client;
    uint64_t committed_lsn;
    struct buffer exchange; /* a database, a count and that many requests, with sized words */
    struct buffer held;     /* exchanges that `behind` has yet to run */
    size_t held_count;
    uint32_t judged[COMMAND_ID_LIMIT];
    struct buffer argv;
};

static void draw_exchange(struct twins *t, struct workload *workload) {
    t->exchange.size = 0;
    buffer_append_varint(&t->exchange, t->ahead_client.db_index);
    struct workload_request request;
    do {
        request = workload_next(workload, RIG_START_MS);
        if (slice_is(request.argv[0], "watch")) continue; /* The twins' would break apart. */
        /* Workloads leave MEMORY out, as it differs between servers. */
        struct slice usage[] = {SLICE("memory"), SLICE("usage"), request.argv[request.argc > 1]};
        if (slice_is(request.argv[0], "touch") && request.argc % 2) {
            request.argv = usage;
            request.argc = COUNT_OF(usage);
        }
        buffer_append_varint(&t->exchange, request.argc);
        for (size_t i = 0; i < request.argc; i++)
            buffer_append_sized(&t->exchange, request.argv[i]);
    } while (request.leaves_transaction_open);
    buffer_append_varint(&t->exchange, 0);
}

/* The same luck for both engines. `counts`, unless NULL, counts the commands that were run. */
static void run_exchange(struct twins *t, struct client *client, struct cursor *in,
                         uint32_t *counts) {
    client->db_index = (uint32_t)cursor_varint(in);
    client->awaited = (struct commit_point){0};
    client->reply.bytes.size = 0;
    client->engine->random = (struct random){1};
    for (size_t argc; (argc = cursor_varint(in)) > 0;) {
        t->argv.size = 0;
        for (size_t i = 0; i < argc; i++) *ARRAY_PUSH(&t->argv, struct slice) = cursor_sized(in);
        dispatch_one(client, ARRAY_ITEMS(&t->argv, struct slice), argc);
        if (counts && client->last_command) counts[client->last_command->id]++;
    }
}

static void commit(struct twins *t) {
    for (struct cursor in = cursor_over(buffer_slice(&t->held)); in.left;)
        run_exchange(t, &t->behind_client, &in, NULL);
    t->held.size = t->held_count = 0;
    t->committed_lsn = engine_lsn(t->ahead);
    assert_int_equal(engine_lsn(t->behind), t->committed_lsn);
    struct engine *engines[] = {t->ahead, t->behind};
    for (size_t i = 0; i < COUNT_OF(engines); i++) effects_restart(&engines[i]->effects);
}

static void judge_exchange(struct twins *t) {
    bool is_tested = engine_lsn(t->ahead) > t->committed_lsn;
    struct cursor in = cursor_over(buffer_slice(&t->exchange)), again = in;
    run_exchange(t, &t->ahead_client, &in, is_tested ? t->judged : NULL);
    if (t->ahead_client.awaited.lsn > t->committed_lsn) {
        buffer_append(&t->held, buffer_slice(&t->exchange));
        t->held_count++;
        return;
    }
    run_exchange(t, &t->behind_client, &again, NULL);
    if (engine_lsn(t->behind) != t->committed_lsn ||
        !slice_equal(buffer_slice(&t->ahead_client.reply.bytes),
                     buffer_slice(&t->behind_client.reply.bytes)))
        fail_msg("%s does not wait, yet gives %s where the committed data gives %s",
                 t->ahead_client.last_command->full_name,
                 buffer_string(&t->ahead_client.reply.bytes),
                 buffer_string(&t->behind_client.reply.bytes));
}

struct tally {
    const struct registry *registry;
    const uint32_t *counts; /* of judgements, by command id */
    bool is_simulated;
};

/* The twins judge only replies that leave early, and one that waits for every write never does. */
static bool is_accounted_for(struct tally t, const struct command *command) {
    if (!command->run || strcmp(command->name, "help") == 0) return true;
    if (t.counts[command->id] >= (t.is_simulated ? 1 : JUDGED_AT_LEAST)) return true;
    const struct command *named = command->parent ? command->parent : command;
    if (name_among(slice_of(named->name), SIMULATED_ONLY)) return !t.is_simulated;
    bool shows_data = command->flags & (CMD_READ | CMD_WRITE) && !(command->flags & CMD_ADMIN) &&
                      workload_covers(command, false);
    if (command->flags & CMD_SHOWS_ALL) return !t.is_simulated || !shows_data;
    for (size_t i = 0; i < COUNT_OF(excused); i++)
        if (name_among(slice_of(named->name), excused[i].names)) return true;
    return false;
}

static const struct command *first_unjudged(struct tally t) {
    for (size_t i = 0; i < registry_count(t.registry); i++) {
        const struct command *command = registry_at(t.registry, i);
        if (!is_accounted_for(t, command)) return command;
        for (const struct command *sub = command->subcommands; sub && sub->name; sub++)
            if (!is_accounted_for(t, sub)) return sub;
    }
    return NULL;
}

static void assert_all_are_judged(struct tally t) {
    const struct command *command = first_unjudged(t);
    if (command) fail_msg("%s is neither judged nor excused", command->full_name);
}

static void no_reply_leaves_ahead_of_a_write_that_it_shows(void **state) {
    (void)state;
    struct random random = unit_random();
    struct twins t = {.ahead = engine_rig_new_engine(), .behind = engine_rig_new_engine()};
    struct registry *registry = t.ahead->registry;
    server_add_commands(registry);
    client_init(&t.ahead_client, t.ahead);
    client_init(&t.behind_client, t.behind);
    struct workload *workload;
    struct error err;
    struct workload_options options = {.seed = random_next(&random), .clock_free = true};
    assert_int_equal(workload_new(&options, &workload, &err), STATUS_OK);
    for (size_t i = 0; i < EXCHANGES; i++) {
        draw_exchange(&t, workload);
        judge_exchange(&t);
        if (t.held_count > random_below(&random, HELD_MAX)) commit(&t);
    }

    assert_all_are_judged((struct tally){registry, t.judged, false});

    workload_free(workload);
    client_destroy(&t.ahead_client);
    client_destroy(&t.behind_client);
    engine_free(t.ahead);
    engine_free(t.behind);
    struct buffer *buffers[] = {&t.exchange, &t.held, &t.argv};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_free(buffers[i]);
}

/* The simulated server, on the bytes that its clients receive. */
static void every_command_is_judged_after_a_crash(void **state) {
    (void)state;
    struct random random = unit_random();
    struct trial_totals totals = {0};
    struct registry *registry = registry_new(engine_families);
    server_add_commands(registry);
    struct tally tally = {registry, totals.judged, true};
    for (size_t trials = 1; trials < MOST_TRIALS; trials++) {
        uint64_t seed = (uint32_t)random_next(&random);
        struct error err;
        if (trial_run(seed, TRIAL_OF_COMMANDS, NULL, &totals, &err) != STATUS_OK)
            fail_msg("cairn-crashtest --only commands --seed %" PRIu64 ": %s", seed, err.message);
        if (trials >= LEAST_TRIALS && !first_unjudged(tally)) break;
    }
    assert_all_are_judged(tally);
    registry_free(registry);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_reply_leaves_ahead_of_a_write_that_it_shows),
        cmocka_unit_test(every_command_is_judged_after_a_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
