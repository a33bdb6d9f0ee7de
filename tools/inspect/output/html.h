/* Text inside a page. Whatever the bytes are, they stay visible text. */
#pragma once

#include "base/buffer.h"

void html_text(struct buffer *out, struct slice text);
void html_element(struct buffer *out, const char *tag, const char *class, struct slice text);
