#include "base/hash.h"
#include "tests/unit/support/unit.h"
#include "tools/workload/sentence.h"
#include "tools/workload/workload.h"

static struct workload *new_workload(struct workload_options options) {
    struct workload *workload;
    struct error err;
    assert_int_equal(workload_new(&options, &workload, &err), STATUS_OK);
    return workload;
}

static uint64_t fingerprint(struct workload *workload, struct slice choices) {
    workload_restart(workload, choices);
    uint64_t sum = 0;
    for (int i = 0; i < 500; i++) {
        struct workload_request request = workload_next(workload, 0);
        for (size_t a = 0; a < request.argc; a++) sum = hash_checksum(sum, request.argv[a]);
    }
    return sum;
}

static void the_seed_and_the_choices_decide_the_commands(void **state) {
    (void)state;
    struct workload *one = new_workload((struct workload_options){.seed = 1});
    struct workload *two = new_workload((struct workload_options){.seed = 2});
    uint64_t plain = fingerprint(one, SLICE(""));
    assert_int_not_equal(fingerprint(one, SLICE("steered")), plain);
    assert_int_equal(fingerprint(one, SLICE("")), plain);
    assert_int_not_equal(fingerprint(two, SLICE("")), plain);
    workload_free(one);
    workload_free(two);
}

static void blocking_commands_come_only_in_transactions_unless_allowed(void **state) {
    (void)state;
    struct workload *workload = new_workload((struct workload_options){.only = "blpop"});
    unsigned seen = 0;
    for (int i = 0; i < 1000; i++) {
        struct workload_request request = workload_next(workload, 0);
        assert_false(slice_is(request.argv[0], "lpop"));
        if (!slice_is(request.argv[0], "blpop")) continue;
        assert_true(request.leaves_transaction_open);
        seen++;
    }
    assert_true(seen > 50);
    workload_free(workload);
}

static void an_unknown_group_is_refused_by_name(void **state) {
    (void)state;
    struct workload *workload;
    struct error err;
    struct workload_options options = {.only = "string,lisp"};
    assert_int_equal(workload_new(&options, &workload, &err), STATUS_INVALID);
    assert_string_equal(err.message, "no group or data command is called \"lisp\"");
}

static void bad_syntax_and_unknown_placeholders_are_refused(void **state) {
    (void)state;
    static const char *const bad[] = {"key [NX", "key <A|B]", "key ]", "key..", "key flavour"};
    struct command command = {.name = "new", .full_name = "new", .group = "string"};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        command.syntax = bad[i];
        assert_int_equal(workload_check_syntax(&command, &err), STATUS_INVALID);
    }
    command.syntax = "key [NX|XX] [<=|~> count] <field value>...";
    assert_int_equal(workload_check_syntax(&command, &err), STATUS_OK);
}

static void a_count_is_that_of_the_next_repeated_item(void **state) {
    (void)state;
    struct grammar grammar = {0};
    struct error err;
    assert_int_equal(grammar_parse(&grammar, "numkeys [key value]... END", &err), STATUS_OK);
    struct dice dice = {.random = unit_random()};
    struct buffer terms = {0};
    for (size_t repeats = 1; repeats < 50; repeats++) {
        terms.size = 0;
        sentence_draw(&grammar, &dice, repeats, &terms);
        size_t counted = ARRAY_ITEMS(&terms, struct sentence_term)[0].next_repeats;
        assert_true(counted == 0 || counted == repeats);
        assert_int_equal(ARRAY_COUNT(&terms, struct sentence_term), 2 + 2 * counted);
    }
    buffer_free(&terms);
    grammar_free(&grammar);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_seed_and_the_choices_decide_the_commands),
        cmocka_unit_test(blocking_commands_come_only_in_transactions_unless_allowed),
        cmocka_unit_test(an_unknown_group_is_refused_by_name),
        cmocka_unit_test(bad_syntax_and_unknown_placeholders_are_refused),
        cmocka_unit_test(a_count_is_that_of_the_next_repeated_item),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
