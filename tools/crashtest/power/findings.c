#include "tools/crashtest/power/findings.h"

#include <stdarg.h>
#include <stdio.h>

void findings_add(struct findings *f, enum verdict verdict, const char *format, ...) {
    if (f->counts[verdict]++) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(f->examples[verdict].message, sizeof f->examples[verdict].message, format, arguments);
    va_end(arguments);
}

void findings_add_loss(struct findings *f, int64_t acknowledged_us, const char *write) {
    if (f->counts[VERDICT_LOST]++ && acknowledged_us >= f->oldest_loss_us) return;
    f->oldest_loss_us = acknowledged_us;
    error_set(&f->examples[VERDICT_LOST], STATUS_DAMAGED, "%s", write);
}
