#include "base/words.h"

#include <ctype.h>

static bool ends_word(uint8_t c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static uint8_t hex_value(uint8_t digit) {
    return (uint8_t)(isdigit(digit) ? digit - '0' : ascii_lower(digit) - 'a' + 10);
}

/* `rest` follows a backslash and is not empty. Returns how many of its bytes the escape takes. */
static size_t unescape(struct slice rest, uint8_t *byte) {
    static const char letters[] = "nrtab", meanings[] = "\n\r\t\a\b";
    const uint8_t *c = rest.data;
    if (rest.size >= 3 && c[0] == 'x' && isxdigit(c[1]) && isxdigit(c[2])) {
        *byte = (uint8_t)(hex_value(c[1]) << 4 | hex_value(c[2]));
        return 3;
    }
    const char *letter = memchr(letters, c[0], sizeof letters - 1);
    *byte = letter ? (uint8_t)meanings[letter - letters] : c[0];
    return 1;
}

/* Copies what is quoted at `*at` to `*to`, and moves both on. */
static bool copy_quoted(struct slice line, size_t *at, uint8_t **to) {
    uint8_t quote = line.data[*at];
    for (size_t i = *at + 1; i < line.size;) {
        uint8_t c = line.data[i++];
        if (c == quote) {
            *at = i;
            return i == line.size || isspace(line.data[i]);
        }
        if (c == '\\' && i < line.size && (quote == '"' || line.data[i] == quote))
            i += unescape(slice_after(line, i), &c);
        *(*to)++ = c;
    }
    return false;
}

bool words_split(struct slice line, uint8_t *room, struct buffer *words) {
    for (size_t at = 0;;) {
        while (at < line.size && isspace(line.data[at])) at++;
        if (at == line.size) return true;
        uint8_t *word = room;
        for (; at < line.size && !ends_word(line.data[at]); at++) {
            if (line.data[at] == '"' || line.data[at] == '\'') {
                if (!copy_quoted(line, &at, &room)) return false;
                break;
            }
            *room++ = line.data[at];
        }
        *ARRAY_PUSH(words, struct slice) = slice_make(word, (size_t)(room - word));
    }
}

struct slice words_take_plain(struct slice *text) {
    while (text->size && text->data[0] == ' ') *text = slice_after(*text, 1);
    size_t size = 0;
    while (size < text->size && text->data[size] != ' ') size++;
    struct slice word = slice_prefix(*text, size);
    *text = slice_after(*text, size);
    return word;
}
