/* Lines of words, as in an inline command or a config file:
 *
 *   set "two words\n\x00" 'it\'s'
 *
 * Double quotes take \n, \r, \t, \a, \b and \xNN, and after any other backslash the next byte
 * stands for itself. Single quotes take only \'. A closing quote must end its word.
 * text_append_word writes such a word. */
#pragma once

#include "base/buffer.h"

/* Appends the words to `words` as slices that point into `room`, which needs `line.size` bytes.
 * Returns false if the quotes are unbalanced, perhaps having appended some. */
MUST_USE bool words_split(struct slice line, uint8_t *room, struct buffer *words);
/* Takes the next run of bytes other than spaces off `*text`, ignoring quotes. Empty at the end. */
struct slice words_take_plain(struct slice *text);
