#include "tools/server/redact.h"

/* Going by its name takes in Redis's own, such as masterauth and tls-key-file-pass, and most
 * misspellings. */
static bool names_password(struct slice setting) {
    for (size_t at = 0; at < setting.size; at++) {
        struct slice part = slice_prefix(slice_after(setting, at), 4);
        if (slice_is(part, "pass") || slice_is(part, "auth") || slice_is(part, "user")) return true;
    }
    return false;
}

static bool is_secret(const struct command *command, const struct slice *argv, size_t index) {
    const char *name = command->full_name;
    if (strcmp(name, "auth") == 0) return index > 0;
    if (strcmp(name, "config|set") == 0) return index > 2 && names_password(argv[index - 1]);
    if (strcmp(name, "hello") != 0 || index < 2) return false;
    return slice_is(argv[index - 1], "auth") || slice_is(argv[index - 2], "auth");
}

struct slice redact_argument(const struct command *command, const struct slice *argv,
                             size_t index) {
    return is_secret(command, argv, index) ? SLICE("(redacted)") : argv[index];
}
