/* Claims about every command in the table, present and future. */
#include "engine/call/registry.h"
#include "engine/commands/families.h"
#include "tests/unit/support/shadow.h"
#include "tests/unit/support/unit.h"

enum { MIN_ROUNDS = 30, MAX_ROUNDS = 40, COMMANDS_PER_ROUND = 3000, CHECK_INTERVAL = 10 };

/* Of const struct command *, subcommands included. */
static struct buffer list_commands(const struct registry *registry) {
    struct buffer list = {0};
    for (size_t i = 0; i < registry_count(registry); i++) {
        const struct command *command = registry_at(registry, i);
        *ARRAY_PUSH(&list, const struct command *) = command;
        for (const struct command *sub = command->subcommands; sub && sub->name; sub++)
            *ARRAY_PUSH(&list, const struct command *) = sub;
    }
    return list;
}

static struct workload *new_workload(uint64_t seed, const char *only) {
    struct workload_options options = {
        .seed = seed, .only = only, .may_block = true, .exhaustive = true};
    struct workload *workload;
    struct error err;
    if (workload_new(&options, &workload, &err) != STATUS_OK) fail_msg("%s", err.message);
    return workload;
}

static struct shadow_outcome step(struct shadow *shadow, struct workload *workload) {
    struct shadow_outcome outcome;
    struct error err;
    if (shadow_step(shadow, workload, &outcome, &err) != STATUS_OK) fail_msg("%s", err.message);
    if (outcome.command && outcome.logged && outcome.command->flags & CMD_READ)
        assert_string_equal(outcome.command->name, "pfcount"); /* It caches its result. */
    return outcome;
}

static void finish(struct shadow *shadow, struct workload *workload) {
    struct error err;
    if (shadow_finish(shadow, &err) != STATUS_OK) fail_msg("%s", err.message);
    shadow_free(shadow);
    workload_free(workload);
}

static void the_workload_knows_every_placeholder(void **state) {
    struct buffer list = list_commands(*state);
    const struct command **commands = ARRAY_ITEMS(&list, const struct command *);
    size_t unknown = 0;
    for (size_t i = 0; i < ARRAY_COUNT(&list, const struct command *); i++) {
        struct error err;
        if (!workload_covers(commands[i], true) ||
            workload_check_syntax(commands[i], &err) == STATUS_OK)
            continue;
        print_error("%s\n", err.message);
        unknown++;
    }
    buffer_free(&list);
    assert_int_equal(unknown, 0);
}

/* Removes from `waiting` the command of this name, and whatever is not a write. */
static void strike_off(struct buffer *waiting, const char *full_name) {
    const struct command **commands = ARRAY_ITEMS(waiting, const struct command *);
    size_t kept = 0;
    for (size_t i = 0; i < ARRAY_COUNT(waiting, const struct command *); i++)
        if (commands[i]->flags & CMD_WRITE && strcmp(commands[i]->full_name, full_name) != 0)
            commands[kept++] = commands[i];
    waiting->size = kept * sizeof *commands;
}

/* Returns how many commands gave an error. */
static unsigned run_round(struct random *random, const char *only, struct buffer *waiting) {
    struct workload *workload = new_workload(random_next(random), only);
    struct shadow *shadow = shadow_new(random_next(random), CHECK_INTERVAL);
    unsigned failures = 0;
    for (unsigned i = 0; i < COMMANDS_PER_ROUND; i++) {
        struct shadow_outcome outcome = step(shadow, workload);
        failures += outcome.failed;
        if (outcome.command && outcome.logged) strike_off(waiting, outcome.command->full_name);
    }
    finish(shadow, workload);
    return failures;
}

/* Rounds go on until every write command has changed something, later ones within its group. */
static void replay_and_checkpoints_equal_memory_for_every_write_command(void **state) {
    struct random random = unit_random();
    struct buffer waiting = list_commands(*state);
    strike_off(&waiting, "restore-asking");
    for (unsigned round = 0; round < MIN_ROUNDS; round++) {
        unsigned failures = run_round(&random, NULL, &waiting);
        assert_in_range(100 * failures / COMMANDS_PER_ROUND, 5, 33);
    }
    for (unsigned round = 0; waiting.size > 0; round++) {
        const struct command *first = ARRAY_ITEMS(&waiting, const struct command *)[0];
        if (round == MAX_ROUNDS) fail_msg("%s never changed anything", first->full_name);
        run_round(&random, first->group, &waiting);
    }
    buffer_free(&waiting);
}

static int make_registry(void **state) {
    *state = registry_new(engine_families);
    return 0;
}

static int free_registry(void **state) {
    registry_free(*state);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_workload_knows_every_placeholder),
        cmocka_unit_test(replay_and_checkpoints_equal_memory_for_every_write_command),
    };
    return cmocka_run_group_tests(tests, make_registry, free_registry);
}
