#include "base/observer.h"

#include "base/buffer.h"

void observer_log(const struct observer *o, enum severity severity, const char *format, ...) {
    if (!o->log) return;
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    o->log(o->context, severity, buffer_string(&line));
    buffer_free(&line);
}

void observer_progress(const struct observer *o, const char *activity, uint64_t done_bytes,
                       uint64_t total_bytes) {
    if (o->progress) o->progress(o->context, &(struct progress){activity, done_bytes, total_bytes});
}
