#include "tools/recover/session.h"

#include "base/cli/point.h"
#include "recovery/rescue/rewind.h"
#include "tools/recover/findings.h"

enum { OPTION_UNTIL = FIRST_OWN_OPTION, OPTION_SKIP, OPTION_KEY };

struct request {
    struct rewind plan;
    const char *until_text;
    struct point until;
};

static enum status handle_option(void *context, int id, const char *argument, struct error *err) {
    struct request *r = context;
    if (id == OPTION_SKIP) {
        struct lsn_range *skip = ARRAY_PUSH(&r->plan.skips, struct lsn_range);
        return point_parse_range(argument, &skip->first, &skip->last, err);
    }
    if (id == OPTION_KEY) {
        *ARRAY_PUSH(&r->plan.key_globs, struct slice) = slice_of(argument);
        return STATUS_OK;
    }
    r->until_text = argument;
    enum status st = point_parse(argument, clock_wall_ms(&system_clock), &r->until, err);
    r->plan.goal = r->until.is_time ? REWIND_TO_TIME : REWIND_TO_LSN;
    r->plan.until_lsn = r->until.lsn;
    r->plan.until_ms = r->until.time_ms;
    return st;
}

static void report_goal(struct session *s, const struct request *r) {
    if (!r->until.is_time) return;
    json_integer(&s->json, "until_time_ms", r->until.time_ms);
    json_text(&s->json, "assumption", r->until.assumption[0] ? r->until.assumption : NULL);
    if (r->until.assumption[0])
        say(s, COLOUR_PLAIN, "'%s' was %s.", r->until_text, r->until.assumption);
    else
        say(s, COLOUR_PLAIN, "'%s' is %s.", r->until_text, format_time(r->until.time_ms).text);
}

static enum status replay(struct session *s, struct request *r, struct error *err) {
    enum status st = session_open(s, err);
    if (st != STATUS_OK) return st;
    report_goal(s, r);
    st = rewind_run(&s->recovery, &r->plan, err);
    if (point_check_unambiguous(&r->until, r->until_text, r->plan.last_lsn, err) != STATUS_OK)
        return STATUS_INVALID;
    if (r->plan.too_early)
        return session_name_earliest(s, r->plan.earliest_lsn, r->plan.earliest_ms, err);
    if (st != STATUS_OK) return st;

    report_recovery(s, &s->recovery.report);
    report_records(s, "skipped", "Left out", &r->plan.skipped);
    report_records(s, "inapplicable", "No longer applied", &r->plan.failed);
    warn_of_function_clashes(s);
    json_count(&s->json, "unmatched_keys", r->plan.unmatched_keys);
    if (r->plan.key_globs.size)
        say(s, COLOUR_PLAIN, "Left out %s that no --key matches.",
            counted(r->plan.unmatched_keys, "key").text);
    return session_write_target(s, err);
}

static enum exit_status carry_out(struct session *s, struct request *r) {
    if (!s->target) return cli_usage_error(s->usage, "--to NEWDIR is required");
    struct error err;
    enum status st = replay(s, r, &err);
    return st == STATUS_OK ? EXIT_FINE : session_fail(s, st, &err);
}

static enum exit_status run(struct session *s, int argc, char **argv) {
    struct request request = {0};
    enum exit_status status;
    if (session_parse(s, argc, argv, handle_option, &request, &status))
        status = carry_out(s, &request);
    rewind_free(&request.plan);
    return status;
}

static const struct cli_option options[] = {
    TO_OPTION,
    {.name = "until",
     .argument = "LSN|TIME",
     .id = OPTION_UNTIL,
     .summary = "stop after this LSN, or at this time: '2026-03-01 14:05',\n"
                "14:05, @1772370300 or '10 minutes ago'; local unless it\n"
                "ends in Z or an offset"},
    {.name = "skip",
     .argument = "LSN[-LSN]",
     .id = OPTION_SKIP,
     .summary = "leave these out and keep what followed; may be repeated"},
    {.name = "key",
     .argument = "GLOB",
     .id = OPTION_KEY,
     .summary = "keep only the keys that match; may be repeated"},
    DATABASES_OPTION,
    JSON_OPTION,
    {0},
};

const struct subcommand replay_command = {
    .name = "replay",
    .summary = "rebuild the data in a new folder, perhaps rewound or without a mistake",
    .usage = {.program = "cairn-recover replay",
              .synopsis = "DIR --to NEWDIR [OPTION...]",
              .description =
                  "Replays the log into a new folder that holds one checkpoint. It can reach any\n"
                  "point since the oldest checkpoint that DIR has kept. cairn-aof finds LSNs.",
              .options = options,
              .examples =
                  "cairn-recover replay cairn-data --to compacted\n"
                  "cairn-recover replay cairn-data --to rewound --until '10 minutes ago'\n"
                  "cairn-recover replay cairn-data --to mended --skip 48213\n"
                  "cairn-recover replay cairn-data --to users --until 14:05 --key 'user:*'"},
    .run = run,
};
