/* Writes one JSON document, on one line. All zeros is a new one; free `text` when done.
 * `name` is the member's inside an object, and otherwise NULL. */
#pragma once

#include "base/buffer.h"

struct json {
    struct buffer text;
    bool needs_comma;
};

void json_begin_object(struct json *j, const char *name);
void json_end_object(struct json *j);
void json_begin_array(struct json *j, const char *name);
void json_end_array(struct json *j);

/* A string if the bytes are UTF-8, and otherwise {"base64": "..."}, which survives any parser. */
void json_bytes(struct json *j, const char *name, struct slice value);
void json_text(struct json *j, const char *name, const char *value); /* The same; null for NULL. */
void json_count(struct json *j, const char *name, uint64_t value);
void json_integer(struct json *j, const char *name, int64_t value);
void json_boolean(struct json *j, const char *name, bool value);
