#include "tools/recover/session.h"

#include <inttypes.h>

#include "recovery/rescue/backup.h"

static enum exit_status run(struct session *s, int argc, char **argv) {
    enum exit_status status;
    if (!session_parse(s, argc, argv, NULL, NULL, &status)) return status;
    if (!s->target) return cli_usage_error(s->usage, "--to NEWDIR is required");
    struct backup backup;
    struct error err;
    enum status st = session_open(s, &err);
    if (st == STATUS_OK) st = backup_run(&s->recovery, s->target, &backup, &err);
    if (st != STATUS_OK) return session_fail(s, st, &err);
    json_text(&s->json, "target", s->target);
    json_count(&s->json, "lsn", backup.lsn);
    json_count(&s->json, "size_bytes", backup.size_bytes);
    say(s, COLOUR_GREEN, "Wrote and verified %s: the data at LSN %" PRIu64 ", %s.", s->target,
        backup.lsn, format_size(backup.size_bytes).text);
    return EXIT_FINE;
}

static const struct cli_option options[] = {TO_OPTION, JSON_OPTION, {0}};

const struct subcommand backup_command = {
    .name = "backup",
    .summary = "make a verified copy, even while the server runs",
    .usage = {.program = "cairn-recover backup",
              .synopsis = "DIR --to NEWDIR [OPTION...]",
              .description =
                  "Copies the newest good checkpoint and the log after it, and verifies the copy.\n"
                  "It has every logged write that was acknowledged before it began. To restore,\n"
                  "serve a copy of NEWDIR.",
              .options = options,
              .examples = "cairn-recover backup cairn-data --to /backups/monday"},
    .run = run,
};
