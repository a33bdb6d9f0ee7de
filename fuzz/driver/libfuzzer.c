#include "fuzz/driver/plan.h"
#include "fuzz/harness.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* libFuzzer reads its options after this, and keeps the array. */
int LLVMFuzzerInitialize(int *argc, char ***argv) {
    static struct buffer words;
    struct fuzz_plan plan = fuzz_plan_make();
    *ARRAY_PUSH(&words, char *) = (*argv)[0];
    if (plan.reaches_widely) *ARRAY_PUSH(&words, char *) = "-entropic=0";
    for (int i = 1; i <= *argc; i++) *ARRAY_PUSH(&words, char *) = (*argv)[i];
    *argc = (int)ARRAY_COUNT(&words, char *) - 1;
    *argv = ARRAY_ITEMS(&words, char *);
    fuzz_plan_free(&plan);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_one(slice_make(data, size));
    return 0;
}
