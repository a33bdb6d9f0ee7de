/* The lines that a program has printed as acknowledgements, and the user's script that checks a
 * folder against them. docs/crash-testing.md has the script's side. */
#pragma once

#include "tools/crashtest/power/findings.h"
#include "tools/crashtest/power/image.h"

/* All zeros is none. */
struct acknowledgements {
    struct buffer text; /* may end with a part of a line */
    struct buffer lines;
};

/* Takes more of the program's output, and returns how many lines that has completed. */
size_t acknowledgements_add(struct acknowledgements *a, struct slice output, int64_t now_us);
void acknowledgements_drop_part_line(struct acknowledgements *a);
void acknowledgements_free(struct acknowledgements *a); /* Leaves none. */

/* Judges what a script has printed, and drops the lines that it calls lost. */
void check_read_output(struct acknowledgements *a, struct slice output, bool has_failed,
                       struct findings *findings);
/* Runs `script` on a copy of the folder, in `workplace`, which it makes and removes. */
MUST_USE enum status check_folder(const char *script, const char *workplace,
                                  const struct image *folder, struct acknowledgements *a,
                                  struct findings *findings, struct error *err);
