/* What several subcommands of cairn-recover report, each both as text and as JSON. */
#pragma once

#include "recovery/rescue/history.h"
#include "recovery/rescue/record_list.h"
#include "tools/recover/session.h"

enum { LISTED_IN_TEXT = 20 }; /* items of a list; JSON has them all */

void report_recovery(struct session *s, const struct recovery_report *r);
void report_records(struct session *s, const char *json_name, const char *heading,
                    const struct record_list *list);
void report_gap(struct session *s, const struct log_gap *gap); /* Inside a JSON array. */

/* Replay stores a library without running it, so a write that is left out or lost can leave two
 * with a function of one name. */
void warn_of_function_clashes(struct session *s);
