#include "tools/recover/session.h"

#include <inttypes.h>

#include "base/text.h"
#include "recovery/checkpoint/format.h"
#include "recovery/rescue/salvage.h"
#include "tools/recover/findings.h"

enum { OPTION_DRY_RUN = FIRST_OWN_OPTION };

static void report_keys(struct session *s, const char *json_name, const char *heading,
                        const struct buffer *list) {
    const struct db_key *keys = ARRAY_ITEMS(list, struct db_key);
    size_t count = ARRAY_COUNT(list, struct db_key);
    if (count) say(s, COLOUR_BOLD, "%s (%s):", heading, counted(count, "key").text);
    struct buffer quoted = {0};
    for (size_t i = 0; i < MIN(count, LISTED_IN_TEXT); i++) {
        quoted.size = 0;
        text_append_word(&quoted, keys[i].name);
        say(s, COLOUR_PLAIN, "  db %" PRIu32 ": %s", keys[i].db, buffer_string(&quoted));
    }
    buffer_free(&quoted);
    if (count > LISTED_IN_TEXT) say(s, COLOUR_PLAIN, "  ... --json lists them all");

    json_begin_array(&s->json, json_name);
    for (size_t i = 0; s->wants_json && i < count; i++) {
        json_begin_object(&s->json, NULL);
        json_count(&s->json, "db", keys[i].db);
        json_bytes(&s->json, "key", keys[i].name);
        json_end_object(&s->json);
    }
    json_end_array(&s->json);
}

static void report(struct session *s, const struct salvage *found) {
    const struct recovery_report *r = &s->recovery.report;
    report_recovery(s, r);
    json_count(&s->json, "checkpoint_keys_lost", found->keys_lost);
    if (found->scavenged)
        say(s, found->keys_lost ? COLOUR_RED : COLOUR_PLAIN,
            "%s is damaged; its intact blocks were used, and it lost %s.",
            checkpoint_name(r->checkpoint_lsn).text, counted(found->keys_lost, "key").text);
    json_boolean(&s->json, "checkpoint_functions_lost", found->libraries_lost);
    if (found->libraries_lost)
        say(s, COLOUR_RED, "It also lost any function libraries that it held: load them again.");

    json_count(&s->json, "lsns_lost", found->lsns_lost);
    if (found->log.gaps.size)
        say(s, COLOUR_BOLD, "Lost %s:", counted(found->lsns_lost, "LSN").text);
    json_begin_array(&s->json, "gaps");
    for (size_t i = 0; i < ARRAY_COUNT(&found->log.gaps, struct log_gap); i++)
        report_gap(s, &ARRAY_ITEMS(&found->log.gaps, struct log_gap)[i]);
    json_end_array(&s->json);
    json_count(&s->json, "torn_bytes", found->log.end.torn_bytes);
    if (found->log.end.torn_bytes)
        say(s, COLOUR_PLAIN, "Left out a torn tail of %s, as start-up would.",
            format_size(found->log.end.torn_bytes).text);

    report_records(s, "inapplicable", "No longer applied", &found->failed);
    warn_of_function_clashes(s);
    report_keys(s, "likely_stale_keys", "Likely stale or missing, as the damaged bytes name them",
                &found->named_keys);
    report_keys(s, "possibly_stale_keys", "May be stale, as nothing overwrote them after the loss",
                &found->unsure_keys);
    if (!found->lsns_lost && !found->keys_lost && !found->libraries_lost)
        say(s, COLOUR_GREEN, "No data was lost.");
}

static enum status handle_option(void *dry_run, int id, const char *argument, struct error *err) {
    (void)id, (void)argument, (void)err;
    *(bool *)dry_run = true;
    return STATUS_OK;
}

static enum exit_status run(struct session *s, int argc, char **argv) {
    bool dry_run = false;
    enum exit_status status;
    if (!session_parse(s, argc, argv, handle_option, &dry_run, &status)) return status;
    if (!s->target && !dry_run) return cli_usage_error(s->usage, "give --to NEWDIR or --dry-run");
    struct salvage found = {0};
    struct error err;
    enum status st = session_open(s, &err);
    if (st == STATUS_OK) st = salvage_run(&s->recovery, &found, &err);
    if (st == STATUS_OK) report(s, &found);
    salvage_free(&found);
    if (st == STATUS_OK && !dry_run) st = session_write_target(s, &err);
    if (st != STATUS_OK) return session_fail(s, st, &err);
    if (dry_run)
        say(s, COLOUR_PLAIN, "Nothing was written. The new folder would have %s.",
            counted(s->recovery.report.keys, "key").text);
    return EXIT_FINE;
}

static const struct cli_option options[] = {
    TO_OPTION,
    {.name = "dry-run", .letter = 'n', .id = OPTION_DRY_RUN, .summary = "only report"},
    DATABASES_OPTION,
    JSON_OPTION,
    {0},
};

const struct subcommand salvage_command = {
    .name = "salvage",
    .summary = "keep what can be trusted on both sides of damage",
    .usage = {.program = "cairn-recover salvage",
              .synopsis = "DIR --to NEWDIR [OPTION...]\nDIR --dry-run [OPTION...]",
              .description =
                  "Writes a new folder from all that has a good checksum, and reports the LSNs\n"
                  "that are lost and the keys that may be stale. A loss still gives status 0.",
              .options = options,
              .examples = "cairn-recover salvage cairn-data --dry-run\n"
                          "cairn-recover salvage cairn-data --to salvaged --json > losses.json"},
    .run = run,
};
