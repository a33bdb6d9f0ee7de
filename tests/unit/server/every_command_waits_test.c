/* Promise 2 for each row of the command table: a reply that may leave ahead of some writes is the
 * reply of a twin engine that has not had those writes, and running it there changes nothing.
 * cairn-crashtest shows that the server holds back every other reply until its commit. */
#include "tests/unit/support/engine_rig.h"

#include "engine/call/registry.h"
#include "server/commands/families.h"
#include "tools/workload/draft.h"
#include "tools/workload/workload.h"

enum { EXCHANGES = 120000, HELD_MAX = 200, JUDGED_AT_LEAST = 5 };

/* The commands that neither this test sends nor wait for every write. */
static const struct {
    const char *names, *reason;
} excused[] = {
    {"multi|discard|watch|unwatch|reset", "they answer OK; cairn-crashtest judges a broken watch"},
    {"monitor|subscribe|psubscribe|ssubscribe", "cairn-crashtest judges what they go on to get"},
    {"publish|spublish|pubsub|unsubscribe|punsubscribe|sunsubscribe", "they count subscribers"},
    {"evalsha|eval_ro|evalsha_ro", "they run a script as EVAL does"},
    {"restore-asking", "it is RESTORE"},
    {"pfdebug", "it opens its key as PFADD does"},
    {"script", "scripts are not data"},
    {"waitaof|wait", "they tell of syncs and replicas; cairn-crashtest judges WAITAOF"},
    {"auth|hello|quit|client|ping|echo|asking|readonly|readwrite", "they concern the connection"},
    {"acl|command|config|latency|lolwut|time|role|shutdown", "they concern the server"},
    {"info", "its counters may be ahead, as the manual says"},
};

struct twins {
    struct engine *ahead, *behind;
    struct client ahead_client, behind_client;
    uint64_t committed_lsn;
    struct buffer exchange; /* a database, a count and that many requests, with sized words */
    struct buffer held;     /* exchanges that `behind` has yet to run */
    size_t held_count;
    struct buffer judged; /* of const struct command *, a row of `ahead` for each judgement */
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

/* The same luck for both engines. `commands`, unless NULL, gets the rows that were run. */
static void run_exchange(struct twins *t, struct client *client, struct cursor *in,
                         struct buffer *commands) {
    client->db_index = (uint32_t)cursor_varint(in);
    client->awaited = (struct commit_point){0};
    client->reply.bytes.size = 0;
    client->engine->random = (struct random){1};
    for (size_t argc; (argc = cursor_varint(in)) > 0;) {
        t->argv.size = 0;
        for (size_t i = 0; i < argc; i++) *ARRAY_PUSH(&t->argv, struct slice) = cursor_sized(in);
        dispatch_one(client, ARRAY_ITEMS(&t->argv, struct slice), argc);
        if (commands) *ARRAY_PUSH(commands, const struct command *) = client->last_command;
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
    run_exchange(t, &t->ahead_client, &in, is_tested ? &t->judged : NULL);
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

static bool is_accounted_for(const struct twins *t, const struct command *command) {
    if (!command->run || command->flags & CMD_SHOWS_ALL || strcmp(command->name, "help") == 0)
        return true;
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_COUNT(&t->judged, const struct command *); i++)
        count += ARRAY_ITEMS(&t->judged, const struct command *)[i] == command;
    if (count >= JUDGED_AT_LEAST) return true;
    const struct command *named = command->parent ? command->parent : command;
    for (size_t i = 0; i < COUNT_OF(excused); i++)
        if (name_among(slice_of(named->name), excused[i].names)) return true;
    print_error("%s is neither judged nor excused\n", command->full_name);
    return false;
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

    bool all_are = true;
    for (size_t i = 0; i < registry_count(registry); i++) {
        const struct command *command = registry_at(registry, i);
        all_are &= is_accounted_for(&t, command);
        for (const struct command *sub = command->subcommands; sub && sub->name; sub++)
            all_are &= is_accounted_for(&t, sub);
    }
    assert_true(all_are);

    workload_free(workload);
    client_destroy(&t.ahead_client);
    client_destroy(&t.behind_client);
    engine_free(t.ahead);
    engine_free(t.behind);
    struct buffer *buffers[] = {&t.exchange, &t.held, &t.judged, &t.argv};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_free(buffers[i]);
}

/* cairn-crashtest cannot see this, since the push and the pop share a frame. */
static void timeout_waits_for_the_pop_that_kept_its_list_empty(void **state) {
    struct engine_rig *rig = *state;
    assert_reply(rig, 0, "BLPOP list 0", "");
    assert_reply(rig, 1, "BLPOP list 0.01", "");
    assert_reply(rig, 2, "RPUSH list a", ":1");
    engine_rig_advance(rig, 20);
    assert_string_equal(engine_rig_output(rig, 1), "*-1");
    assert_int_equal(rig->clients[1].awaited.lsn, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_reply_leaves_ahead_of_a_write_that_it_shows),
        ENGINE_RIG_TEST(timeout_waits_for_the_pop_that_kept_its_list_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
