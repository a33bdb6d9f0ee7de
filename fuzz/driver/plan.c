#include "fuzz/driver/plan.h"

#include <stdio.h>
#include <stdlib.h>

#include "fuzz/harness.h"

enum { DEFAULT_MAX_SIZE = 4096, LIBFUZZER_MAX_WORD_SIZE = 64 };

void fuzz_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("wrong answer: ", stderr);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    abort();
}

void fuzz_target(struct fuzz_plan *plan, const char *path_from_root) {
    buffer_append_sized(&plan->targets, slice_of(path_from_root));
}

void fuzz_seed(struct fuzz_plan *plan, struct slice input) {
    buffer_append_sized(&plan->seeds, input);
}

void fuzz_word(struct fuzz_plan *plan, struct slice word) {
    FUZZ_CHECK(word.size > 0 && word.size <= LIBFUZZER_MAX_WORD_SIZE);
    buffer_append_sized(&plan->words, word);
}

void fuzz_max_size(struct fuzz_plan *plan, size_t bytes) {
    plan->max_size = bytes;
}

void fuzz_reaches_widely(struct fuzz_plan *plan) {
    plan->reaches_widely = true;
}

struct fuzz_plan fuzz_plan_make(void) {
    struct fuzz_plan plan = {.max_size = DEFAULT_MAX_SIZE};
    fuzz_describe(&plan);
    FUZZ_CHECK(plan.targets.size > 0);
    FUZZ_CHECK(plan.seeds.size > 0);
    return plan;
}

void fuzz_plan_free(struct fuzz_plan *plan) {
    buffer_free(&plan->targets);
    buffer_free(&plan->seeds);
    buffer_free(&plan->words);
}
