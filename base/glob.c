#include "base/glob.h"

static uint8_t fold(uint8_t c, bool any_case) {
    return any_case ? ascii_lower(c) : c;
}

/* Matches `c` against the class whose "[" is just before `*at`, and moves past it. A class that is
 * never closed ends with the pattern. */
static bool match_class(struct slice pattern, size_t *at, uint8_t c, bool any_case) {
    const uint8_t *p = pattern.data;
    size_t i = *at;
    bool negated = i < pattern.size && p[i] == '^', found = false;
    for (i += negated; i < pattern.size && p[i] != ']'; i++) {
        if (p[i] == '\\' && i + 1 < pattern.size) {
            found |= fold(p[++i], any_case) == c;
        } else if (i + 2 < pattern.size && p[i + 1] == '-') {
            uint8_t from = fold(p[i], any_case), to = fold(p[i + 2], any_case);
            found |= c >= MIN(from, to) && c <= MAX(from, to);
            i += 2;
        } else {
            found |= fold(p[i], any_case) == c;
        }
    }
    *at = MIN(i + 1, pattern.size);
    return found != negated;
}

/* Matches one byte against the part of the pattern at `*at`, which is no star, and moves past it.
 */
static bool match_byte(struct slice pattern, size_t *at, uint8_t c, bool any_case) {
    uint8_t wanted = pattern.data[(*at)++];
    if (wanted == '?') return true;
    if (wanted == '[') return match_class(pattern, at, c, any_case);
    if (wanted == '\\' && *at < pattern.size) wanted = pattern.data[(*at)++];
    return fold(wanted, any_case) == c;
}

/* Only the last star ever needs to take more: whatever an earlier one could take, it can too. */
static bool match(struct slice pattern, struct slice text, bool any_case) {
    size_t at = 0, after_star = 0, star_end = 0;
    for (size_t next = 0; next < text.size;) {
        if (at < pattern.size && pattern.data[at] == '*') {
            after_star = ++at;
            star_end = next;
            if (at == pattern.size) return true;
        } else if (at < pattern.size &&
                   match_byte(pattern, &at, fold(text.data[next], any_case), any_case)) {
            next++;
        } else if (after_star) {
            at = after_star;
            next = ++star_end;
        } else {
            return false;
        }
    }
    while (at < pattern.size && pattern.data[at] == '*') at++;
    return at == pattern.size;
}

bool glob_match(struct slice pattern, struct slice text) {
    return match(pattern, text, false);
}

bool glob_match_any_case(struct slice pattern, struct slice text) {
    return match(pattern, text, true);
}

bool globs_accept(const struct buffer *globs, struct slice name) {
    for (size_t i = 0; i < ARRAY_COUNT(globs, struct slice); i++)
        if (glob_match(ARRAY_ITEMS(globs, struct slice)[i], name)) return true;
    return globs->size == 0;
}
