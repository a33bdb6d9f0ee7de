/* The status is for code and the message is for a person: "load x.aof: byte 4096: bad checksum". */
#pragma once

#include "base/macros.h"

enum status {
    STATUS_OK,
    STATUS_INVALID,   /* the caller's input is wrong */
    STATUS_NOT_FOUND, /* no such file, key or name; or the end of an iteration */
    STATUS_DAMAGED,   /* stored bytes are not what was written */
    STATUS_FULL,      /* no room on the disk; trying again later may work */
    STATUS_BUSY,      /* a lock is held, or the task is already under way */
    STATUS_IO,        /* any other failure of the system */
};

struct error {
    char message[1024];
};

/* Each of these returns the status, so that a failure is one statement. */
enum status error_set(struct error *err, enum status st, const char *format, ...) PRINTF_LIKE(3);
/* Puts "context: " before the message. Does nothing when `st` is STATUS_OK. */
enum status error_wrap(struct error *err, enum status st, const char *format, ...) PRINTF_LIKE(3);
/* "context: No such file or directory", and the status that fits `code`. */
enum status error_from_errno(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3);
