#include "engine/core/stats.h"

/* The code is the first word, if others follow it. A script may choose it, and INFO prints it. */
static struct error_count first_error_of_its_code(struct slice message) {
    struct error_count seen = {.count = 1};
    struct slice start = slice_prefix(message, sizeof seen.code - 1);
    const uint8_t *space = start.size ? memchr(start.data, ' ', start.size) : NULL;
    struct slice code = space ? slice_prefix(start, (size_t)(space - start.data)) : SLICE("ERR");
    for (size_t i = 0; i < code.size; i++) {
        uint8_t c = code.data[i];
        seen.code[i] = (char)(c < ' ' || c > '~' || c == ':' || c == '#' ? '_' : c);
    }
    return seen;
}

void stats_count_error(struct engine_stats *stats, struct slice message) {
    stats->error_replies++;
    struct error_count seen = first_error_of_its_code(message);
    for (size_t i = 0; i < stats->error_code_count; i++) {
        if (strcmp(stats->errors[i].code, seen.code) != 0) continue;
        stats->errors[i].count++;
        return;
    }
    if (seen.code[0] && stats->error_code_count < ERROR_CODES_MAX)
        stats->errors[stats->error_code_count++] = seen;
}
