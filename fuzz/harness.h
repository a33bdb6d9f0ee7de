/* A harness is one file, fuzz/NAME_fuzz.c, that defines fuzz_one and fuzz_describe:
 *
 *     void fuzz_one(struct slice input) {
 *         int64_t value;
 *         struct integer_text room;
 *         if (!parse_int64(input, &value)) return;
 *         FUZZ_CHECK(slice_equal(integer_text(&room, value), input));
 *     }
 *
 *     void fuzz_describe(struct fuzz_plan *plan) {
 *         fuzz_target(plan, "base/integer.c");
 *         fuzz_seed(plan, SLICE("-12"));
 *         fuzz_word(plan, SLICE("9223372036854775807"));
 *     }
 *
 * Every build makes the program and test NAME_fuzz, which replays the seeds, fuzz/corpus/NAME and
 * fuzz/findings/NAME. The fuzz preset also makes NAME_fuzzer, with libFuzzer, which fuzz/run
 * drives. A harness may use every layer, tests/unit/support and fuzz/support. */
#pragma once

#include "base/slice.h"

struct fuzz_plan;

/* Tries one input, which lies in a heap block of exactly its size. It must depend on nothing else
 * and free what it allocates. A cursor (base/cursor.h) turns the bytes into choices. */
void fuzz_one(struct slice input);
/* Says what a campaign needs to know, through the calls below. They copy their arguments. */
void fuzz_describe(struct fuzz_plan *plan);

/* A source file, or a folder of them, whose coverage measures this harness. At least one. */
void fuzz_target(struct fuzz_plan *plan, const char *path_from_root);
/* An input to start from. At least one. */
void fuzz_seed(struct fuzz_plan *plan, struct slice input);
/* Up to 64 bytes that the fuzzer should try to insert. */
void fuzz_word(struct fuzz_plan *plan, struct slice word);
/* The longest input worth trying; 4096 bytes if not given. */
void fuzz_max_size(struct fuzz_plan *plan, size_t bytes);
/* Says that one input passes through thousands of branches. Weighing inputs by how rare each branch
 * is would then take longer than running them, so the fuzzer does not. */
void fuzz_reaches_widely(struct fuzz_plan *plan);

/* A wrong answer is a finding, like a crash. */
#define FUZZ_CHECK(condition)                                                                      \
    ((condition) ? (void)0 : fuzz_fail("%s:%d: not true: %s", __FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *format, ...) PRINTF_LIKE(1);
