/* The program under test, as a campaign sees it: a server that the tester loads and reads back, or
 * a program that works by itself and has a script to check it. */
#pragma once

#include "tools/crashtest/power/drive.h"
#include "tools/crashtest/power/findings.h"
#include "tools/crashtest/real/victim.h"

struct subject;

struct subject_driver {
    /* Starts the program on the mounted drive, which follows `plan` from then on, and judges what
     * the last cut has left. STATUS_DAMAGED if the program does not come to work. */
    enum status (*recover)(struct subject *, const struct plan *plan, struct findings *,
                           struct error *);
    /* Keeps it at work for about a millisecond. STATUS_NOT_FOUND if it has finished its job. */
    enum status (*work)(struct subject *, struct error *);
    void (*ask_for_rewrite)(struct subject *); /* may be NULL */
    /* After it was killed: takes the acknowledgements that were on their way. */
    void (*finish)(struct subject *);
    void (*forget)(struct subject *); /* The drive has been erased. */
    void (*free)(struct subject *);
};

struct subject {
    const struct subject_driver *driver;
    struct victim *victim;
    struct drive *drive;
    uint64_t acknowledged;
    uint64_t answers;              /* refusals too */
    struct buffer left_out;        /* the commands that the server lacks, with spaces between */
    struct buffer checked_against; /* the acknowledgements that a script was last given */
};

/* Both borrow their arguments. Where rounds are long, `is_gentle` keeps the folder small. */
struct subject *subject_of_server(struct victim *, struct drive *, unsigned clients, bool is_gentle,
                                  uint64_t seed);
struct subject *subject_of_program(struct victim *, struct drive *, const char *script);
