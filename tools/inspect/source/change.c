#include "tools/inspect/source/change.h"

#include "base/cli/format.h"
#include "base/text.h"

void change_append_name(struct buffer *out, const struct change *c) {
    size_t start = out->size;
    text_append_word(out, c->argv[0]);
    if (out->data[start] == '"') return;
    for (size_t i = start; i < out->size; i++) out->data[i] = ascii_upper(out->data[i]);
}

void append_shortened(struct buffer *out, struct slice start, size_t size) {
    text_append_word(out, slice_prefix(start, TEXT_BRIEF_BYTES));
    if (size > TEXT_BRIEF_BYTES) buffer_printf(out, "... (%s)", format_size(size).text);
}

void change_append_arguments(struct buffer *out, const struct change *c, bool shortened) {
    size_t shown = shortened ? MIN(c->argc, SHORTENED_WORDS + 1) : c->argc;
    for (size_t i = 1; i < shown; i++) {
        buffer_append_u8(out, ' ');
        if (shortened)
            append_shortened(out, c->argv[i], c->argv[i].size);
        else
            text_append_word(out, c->argv[i]);
    }
    if (shown < c->argc) buffer_printf(out, " ... (%s more)", format_count(c->argc - shown).text);
}
