#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void compose(struct error *err, const char *cause, const char *format, va_list arguments) {
    struct error composed;
    size_t room = sizeof composed.message;
    size_t size = (size_t)vsnprintf(composed.message, room, format, arguments);
    if (cause && size < room && snprintf(composed.message + size, room - size, ": %s", cause) < 0)
        composed.message[size] = 0;
    *err = composed;
}

enum status error_set(struct error *err, enum status st, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(err, NULL, format, arguments);
    va_end(arguments);
    return st;
}

enum status error_wrap(struct error *err, enum status st, const char *format, ...) {
    if (st == STATUS_OK) return st;
    va_list arguments;
    va_start(arguments, format);
    compose(err, err->message, format, arguments);
    va_end(arguments);
    return st;
}

enum status error_from_errno(struct error *err, int code, const char *format, ...) {
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    compose(err, strerror_r(code, text, sizeof text), format, arguments);
    va_end(arguments);
    switch (code) {
    case ENOENT: return STATUS_NOT_FOUND;
    case ENOSPC:
    case EDQUOT:
    case EFBIG: return STATUS_FULL;
    case EWOULDBLOCK: return STATUS_BUSY;
    default: return STATUS_IO;
    }
}
