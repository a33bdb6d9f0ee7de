/* What a program prints under `cairn-crashtest power --check`, a NUL, and what its script prints.
 * Exactly the lines that are called lost must go. */
#include "fuzz/harness.h"
#include "tools/crashtest/power/check.h"

void fuzz_one(struct slice input) {
    size_t split = input.size ? strnlen((const char *)input.data, input.size) : 0;
    struct acknowledgements a = {0}, kept = {0};
    struct findings findings = {0};
    size_t lines = acknowledgements_add(&a, slice_prefix(input, split), 1);
    acknowledgements_drop_part_line(&a);
    check_read_output(&a, slice_after(input, MIN(split + 1, input.size)), true, &findings);

    size_t lost = findings.counts[VERDICT_LOST];
    FUZZ_CHECK(acknowledgements_add(&kept, buffer_slice(&a.text), 1) + lost == lines);
    FUZZ_CHECK(lost > 0 || !findings_leave_folder_sound(&findings));
    acknowledgements_free(&a);
    acknowledgements_free(&kept);
}

void fuzz_describe(struct fuzz_plan *plan) {
    fuzz_target(plan, "tools/crashtest/power/check.c");
    fuzz_seed(plan, SLICE("a\nb\nc\0lost 2\r\nLost: 2\nhalf x\nwrong y\nunreadable z\nlost 3"));
    fuzz_seed(plan, SLICE("a\n\0no verdict\n"));
    fuzz_max_size(plan, 1024);
}
