#include "tools/inspect/output/html.h"

#include "base/text.h"

void html_text(struct buffer *out, struct slice text) {
    struct buffer printable = {0};
    text_append_printable(&printable, text);
    for (size_t i = 0; i < printable.size; i++) {
        if (strchr("<>&\"'", printable.data[i]))
            buffer_printf(out, "&#%d;", printable.data[i]);
        else
            buffer_append_u8(out, printable.data[i]);
    }
    buffer_free(&printable);
}

void html_element(struct buffer *out, const char *tag, const char *class, struct slice text) {
    buffer_printf(out, "<%s class=\"%s\">", tag, class);
    html_text(out, text);
    buffer_printf(out, "</%s>", tag);
}
