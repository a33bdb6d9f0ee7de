/* The matcher against a plain one that tracks every place in the text that the pattern so far can
 * have reached. An input is a pattern's size in one byte, the pattern, and the text. */
#include "base/glob.h"

#include "base/cursor.h"
#include "fuzz/harness.h"

enum { TEXT_MAX = 256 };

static void allow(bool *allowed, uint8_t from, uint8_t to, bool any_case) {
    if (any_case) from = ascii_lower(from), to = ascii_lower(to);
    for (unsigned c = 0; c <= UINT8_MAX; c++) {
        uint8_t folded = any_case ? ascii_lower((uint8_t)c) : (uint8_t)c;
        allowed[c] |= folded >= MIN(from, to) && folded <= MAX(from, to);
    }
}

static void read_class(struct cursor *pattern, bool *allowed, bool any_case) {
    bool negated = pattern->left && *pattern->next == '^';
    cursor_take(pattern, negated);
    for (uint8_t from; pattern->left && (from = cursor_u8(pattern)) != ']';) {
        uint8_t to = from;
        if (from == '\\' && pattern->left)
            from = to = cursor_u8(pattern);
        else if (pattern->left >= 2 && *pattern->next == '-')
            to = cursor_take(pattern, 2).data[1];
        allow(allowed, from, to, any_case);
    }
    for (unsigned c = 0; c <= UINT8_MAX; c++) allowed[c] ^= negated;
}

static bool plain_match(struct slice whole_pattern, struct slice text, bool any_case) {
    bool reached[TEXT_MAX + 1] = {true};
    for (struct cursor pattern = cursor_over(whole_pattern); pattern.left;) {
        uint8_t c = cursor_u8(&pattern);
        if (c == '*') {
            for (size_t i = 0; i < text.size; i++) reached[i + 1] |= reached[i];
            continue;
        }
        bool allowed[UINT8_MAX + 1] = {false};
        if (c == '?') {
            allow(allowed, 0, UINT8_MAX, false);
        } else if (c == '[') {
            read_class(&pattern, allowed, any_case);
        } else {
            if (c == '\\' && pattern.left) c = cursor_u8(&pattern);
            allow(allowed, c, c, any_case);
        }
        for (size_t i = text.size; i > 0; i--)
            reached[i] = reached[i - 1] && allowed[text.data[i - 1]];
        reached[0] = false;
    }
    return reached[text.size];
}

void fuzz_one(struct slice input) {
    struct cursor in = cursor_over(input);
    struct slice pattern = cursor_take(&in, cursor_u8(&in) % 32);
    struct slice text = slice_prefix(cursor_take(&in, in.left), TEXT_MAX);
    FUZZ_CHECK(glob_match(pattern, text) == plain_match(pattern, text, false));
    FUZZ_CHECK(glob_match_any_case(pattern, text) == plain_match(pattern, text, true));
}

void fuzz_describe(struct fuzz_plan *plan) {
    fuzz_target(plan, "base/glob.c");
    fuzz_max_size(plan, 128);
    fuzz_seed(plan, SLICE("\x06user:*user:1"));
    fuzz_seed(plan, SLICE("\x0dh[^a-e\\]]?\\*OHzl*o"));
    fuzz_seed(plan, SLICE("\x14*a*a*a*a*a*a*a*a*a*zaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"));
    fuzz_word(plan, SLICE("[^"));
    fuzz_word(plan, SLICE("a-z]"));
}
