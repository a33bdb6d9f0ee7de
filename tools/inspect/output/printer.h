/* Writes logged commands: as lines for people, as JSON Lines, or as RESP for a server to run. */
#pragma once

#include "base/cli/format.h"
#include "base/cli/json.h"
#include "tools/inspect/source/change.h"

enum print_form { PRINT_TEXT, PRINT_JSON, PRINT_RESP };

struct printer {
    struct buffer *out;
    enum print_form form;
    bool shortens; /* long arguments, in text */

    const char *bold, *red, *plain;
    int64_t time_ms;
    struct short_text time; /* that time, as text */
    struct json json;
    struct buffer scratch;
    bool has_db, in_transaction; /* what the server that runs the RESP has been told */
    uint32_t db;
    uint64_t lsn;
};

/* `out` is borrowed, and is on its way to the standard output. */
struct printer printer_make(struct buffer *out, enum print_form form);
void printer_free(struct printer *p);

/* `remark`, which may be empty, must be printable; only text shows it. */
void printer_add(struct printer *p, const struct change *c, struct slice remark);
/* A RESTORE of `key`, at the place in the log that `at` gives. `payload` is as DUMP gives it. */
void printer_add_restore(struct printer *p, struct change at, struct slice key, int64_t deadline_ms,
                         struct slice payload);
/* A FUNCTION RESTORE of all the libraries, unless it would do nothing. With `flushes`, it removes
 * every other library. */
struct libraries;
void printer_add_libraries(struct printer *p, struct change at, const struct libraries *libraries,
                           bool flushes);
/* The first two columns, for a line of the caller's own. */
void printer_begin_line(struct printer *p, uint64_t lsn, int64_t time_ms);
/* Call where the input pauses or ends, which is never inside a transaction. */
void printer_end_unit(struct printer *p);
