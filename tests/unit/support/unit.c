#include "tests/unit/support/unit.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/buffer.h"

struct random unit_random(void) {
    const char *text = getenv("CAIRN_SEED");
    uint64_t seed = text ? strtoull(text, NULL, 10) : 1;
    print_message("CAIRN_SEED=%" PRIu64 "\n", seed);
    return (struct random){.state = seed};
}

void unit_check_slices(struct slice actual, struct slice expected, const char *file, int line) {
    if (slice_equal(actual, expected)) return;
    struct buffer text = {0};
    buffer_append_quoted(&text, slice_prefix(actual, 300));
    buffer_append(&text, SLICE(" is not "));
    buffer_append_quoted(&text, slice_prefix(expected, 300));
    print_error("%s\n", buffer_string(&text));
    buffer_free(&text);
    _fail(file, line);
}
