#include "tools/recover/session.h"

#include <inttypes.h>

#include "recovery/checkpoint/format.h"
#include "recovery/rescue/check.h"
#include "tools/recover/findings.h"

static void report_checkpoints(struct session *s, const struct buffer *checkpoints) {
    say(s, COLOUR_BOLD, "Checkpoints%s", checkpoints->size ? "" : ": none");
    json_begin_array(&s->json, "checkpoints");
    for (size_t i = 0; i < ARRAY_COUNT(checkpoints, struct checked_checkpoint); i++) {
        const struct checked_checkpoint *c =
            &ARRAY_ITEMS(checkpoints, struct checked_checkpoint)[i];
        struct fs_name name = checkpoint_name(c->lsn);
        json_begin_object(&s->json, NULL);
        json_text(&s->json, "file", name.text);
        json_count(&s->json, "lsn", c->lsn);
        json_text(&s->json, "error", c->status == STATUS_OK ? NULL : c->error.message);
        if (c->status == STATUS_OK) {
            json_count(&s->json, "keys", c->key_count);
            json_count(&s->json, "size_bytes", c->size_bytes);
            json_integer(&s->json, "time_ms", c->time_ms);
            say(s, COLOUR_PLAIN, "  %s: good; %s, %s, from %s", name.text,
                counted(c->key_count, "key").text, format_size(c->size_bytes).text,
                format_time(c->time_ms).text);
        } else {
            say(s, COLOUR_RED, "  %s", c->error.message);
        }
        json_end_object(&s->json);
    }
    json_end_array(&s->json);
}

static void report_log(struct session *s, const struct history *log) {
    say(s, COLOUR_BOLD, "Log%s", log->frames || log->gaps.size ? "" : ": no writes");
    json_begin_object(&s->json, "log");
    json_count(&s->json, "frames", log->frames);
    json_count(&s->json, "size_bytes", log->bytes);
    if (log->frames) {
        json_count(&s->json, "first_lsn", log->first_lsn);
        json_count(&s->json, "last_lsn", log->last_lsn);
        json_integer(&s->json, "first_time_ms", log->first_ms);
        json_integer(&s->json, "last_time_ms", log->last_ms);
        say(s, COLOUR_PLAIN, "  %s: %s, %s, from %s to %s",
            lsn_span(log->first_lsn, log->last_lsn).text, counted(log->frames, "good frame").text,
            format_size(log->bytes).text, format_time(log->first_ms).text,
            format_time(log->last_ms).text);
    }
    json_begin_array(&s->json, "gaps");
    for (size_t i = 0; i < ARRAY_COUNT(&log->gaps, struct log_gap); i++)
        report_gap(s, &ARRAY_ITEMS(&log->gaps, struct log_gap)[i]);
    json_end_array(&s->json);
    json_count(&s->json, "torn_bytes", log->end.torn_bytes);
    if (log->end.torn_bytes)
        say(s, COLOUR_YELLOW, "  %s: byte %" PRIu64 ": a torn tail of %s, not known to be synced",
            log->end.file.text, log->end.offset, format_size(log->end.torn_bytes).text);
    json_boolean(&s->json, "head_lost", log->end.head_lost);
    if (log->end.head_lost) say(s, COLOUR_RED, "  HEAD is missing or damaged");
    json_end_object(&s->json);
}

static void report_refusal(struct session *s, const struct check *c) {
    json_text(&s->json, "refusal", c->refusal.message);
    say(s, COLOUR_RED, "  The server would refuse to start: %s.", c->refusal.message);
    if (c->startup != STATUS_DAMAGED) return;
    const char *folder = session_arguments_for(s, s->source);
    say(s, COLOUR_PLAIN, "  To see what can be kept:  cairn-recover salvage %s --dry-run", folder);
    say(s, COLOUR_PLAIN, "  To keep it:               cairn-recover salvage %s --to NEWDIR",
        folder);
}

static void report_start(struct session *s, const struct recovery_report *r) {
    json_count(&s->json, "lsn", r->lsn);
    json_count(&s->json, "keys", r->keys);
    say(s, COLOUR_GREEN, "  The server would start with %s at LSN %" PRIu64 ".",
        counted(r->keys, "key").text, r->lsn);
    if (r->bad_checkpoints)
        say(s, COLOUR_PLAIN, "  It would set %s aside, and lose nothing by that.",
            counted(r->bad_checkpoints, "bad checkpoint").text);
    if (r->from_checkpoint)
        say(s, COLOUR_PLAIN, "  It would load %s and replay %s.",
            checkpoint_name(r->checkpoint_lsn).text, counted(r->replayed_lsns, "LSN").text);
    if (r->torn_bytes) say(s, COLOUR_PLAIN, "  It would cut the torn tail and keep it aside.");
}

static void report_risks(struct session *s, const struct check *c) {
    json_count(&s->json, "earliest_lsn", c->earliest_lsn);
    json_count(&s->json, "spares", c->spare_count);
    say(s, COLOUR_BOLD, "Risks");
    if (c->recovered.from_checkpoint && c->spare_count == 0)
        say(s, COLOUR_YELLOW,
            "  Nothing here could replace that checkpoint if it went bad. BGSAVE makes a spare.");
    else if (c->recovered.from_checkpoint)
        say(s, COLOUR_PLAIN, "  If that checkpoint went bad, older files could replace it.");
    if (c->recovered.replayed_lsns)
        say(s, COLOUR_PLAIN, "  The log has the only copy of %s.",
            lsn_span(c->recovered.checkpoint_lsn + 1, c->recovered.lsn).text);
    if (c->log.end.head_lost)
        say(s, COLOUR_YELLOW, "  Without HEAD, a log that ends early would go unnoticed.");
    say(s, COLOUR_PLAIN, "  Replay can rewind to any point from LSN %" PRIu64 " on.",
        c->earliest_lsn);
}

static void report(struct session *s, const struct check *c) {
    report_checkpoints(s, &c->checkpoints);
    report_log(s, &c->log);
    say(s, COLOUR_BOLD, "Start-up");
    json_boolean(&s->json, "damaged", c->damaged);
    json_boolean(&s->json, "partial", s->recovery.is_partial);
    bool would_start = c->startup == STATUS_OK && c->objection == STATUS_OK;
    json_boolean(&s->json, "would_start", would_start);
    if (!would_start) {
        report_refusal(s, c);
        return;
    }
    report_start(s, &c->recovered);
    report_risks(s, c);
    if (c->damaged)
        say(s, COLOUR_YELLOW, "Some files are damaged, but start-up does not need them.");
    else if (s->recovery.is_partial)
        say(s, COLOUR_YELLOW, "No damage found, but this backup was cut short.");
    else
        say(s, COLOUR_GREEN, "No damage found.");
}

static enum exit_status run(struct session *s, int argc, char **argv) {
    enum exit_status status;
    if (!session_parse(s, argc, argv, NULL, NULL, &status)) return status;
    struct check check = {0};
    struct error err;
    enum status st = session_open(s, &err);
    if (st == STATUS_OK) st = check_run(&s->recovery, &check, &err);
    if (st == STATUS_OK) report(s, &check);
    check_free(&check);
    if (st != STATUS_OK) return session_fail(s, st, &err);
    bool is_fine = !check.damaged && check.objection == STATUS_OK && !s->recovery.is_partial;
    return is_fine ? EXIT_FINE : EXIT_PROBLEM;
}

static const struct cli_option options[] = {DATABASES_OPTION, JSON_OPTION, {0}};

const struct subcommand check_command = {
    .name = "check",
    .summary = "verify every file, and say what start-up would do",
    .usage = {.program = "cairn-recover check",
              .synopsis = "DIR [OPTION...]",
              .description =
                  "Verifies every checkpoint and log segment, rehearses start-up in memory, and\n"
                  "says what is at risk. Any damage gives status 1, even if start-up would get\n"
                  "round it. A torn tail is not damage.",
              .options = options,
              .examples = "cairn-recover check cairn-data\n"
                          "cairn-recover check /backups/monday --json"},
    .run = run,
};
