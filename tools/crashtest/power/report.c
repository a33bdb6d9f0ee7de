#include "tools/crashtest/power/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/cli/format.h"
#include "base/cli/json.h"
#include "base/text.h"

static const struct {
    const char *title, *json_name;
} verdicts[VERDICT_COUNT] = {
    [VERDICT_LOST] = {"writes lost", "lost_writes"},
    [VERDICT_HALF] = {"half a transaction", "half_transactions"},
    [VERDICT_WRONG] = {"wrong data", "wrong_values"},
    [VERDICT_NO_START] = {"will not start", "failed_starts"},
};

static const struct {
    const char *phrase, *json_name;
} aims[AIM_COUNT] = {
    [AIM_ANYWHERE] = {"at any moment", "anywhere"}, [AIM_SYNC] = {"around a sync", "sync"},
    [AIM_RENAME] = {"around a rename", "rename"},   [AIM_REWRITE] = {"in a rewrite", "rewrite"},
    [AIM_START] = {"during a start", "start"},
};

static void describe_coverage(struct buffer *out, const struct campaign_result *r) {
    for (enum aim aim = 0; aim < AIM_COUNT; aim++)
        buffer_printf(out, "%s %s %s", aim ? "," : "cuts:", format_count(r->cuts_by_aim[aim]).text,
                      aims[aim].phrase);
    buffer_printf(out, "\ndisk: %s, %s failed; %s of being full, %s refused\n",
                  counted(r->drive.syncs, "sync").text, format_count(r->drive.failed_syncs).text,
                  counted(r->drive.full_spells, "spell").text,
                  counted(r->drive.refused_writes, "write").text);
    if (r->left_out.size)
        buffer_printf(out, "left out, as the server lacks them: %.*s\n",
                      SLICE_ARGS(buffer_slice(&r->left_out)));
}

static void describe_violations(struct buffer *out, const struct campaign_result *r) {
    for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
        const struct violations *v = &r->violations[verdict];
        if (!v->cuts) continue;
        buffer_printf(out, "%s, after %s. Cut %s: %s\n", verdicts[verdict].title,
                      counted(v->cuts, "cut").text, format_count(v->first_cut).text,
                      v->first.message);
        if (v->kept_path.size)
            buffer_printf(out, "  its folder and trace are in %.*s\n",
                          SLICE_ARGS(buffer_slice(&v->kept_path)));
    }
}

static void sum_up(struct buffer *out, const struct campaign_options *o,
                   const struct campaign_result *r, bool is_fine) {
    buffer_printf(out, "%s: %s in %s from seed %" PRIu64 ", %s, %s lost", is_fine ? "ok" : "FAILED",
                  counted(r->cuts, "power cut").text, format_duration(r->duration_us).text, o->seed,
                  counted(r->acknowledged, "acknowledged write").text,
                  format_count(r->counts[VERDICT_LOST]).text);
    if (r->counts[VERDICT_LOST])
        buffer_printf(out, " (the oldest %s old)", format_duration(r->oldest_loss_age_us).text);
    buffer_printf(out, ", %s, %s, %s\n", counted(r->counts[VERDICT_HALF], "half transaction").text,
                  counted(r->counts[VERDICT_WRONG], "wrong value").text,
                  counted(r->counts[VERDICT_NO_START], "failed start").text);
}

void report_print(const struct campaign_options *options, const struct campaign_result *result,
                  const char *failure) {
    struct buffer text = {0}, printable = {0};
    describe_coverage(&text, result);
    describe_violations(&text, result);
    sum_up(&text, options, result, !failure && !result->failed_cuts);
    text_append_printable(&printable, buffer_slice(&text));
    fputs(buffer_string(&printable), stdout);
    buffer_free(&text);
    buffer_free(&printable);
}

static void add_violations(struct json *j, const struct campaign_result *r) {
    json_begin_array(j, "violations");
    for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
        const struct violations *v = &r->violations[verdict];
        if (!v->cuts) continue;
        json_begin_object(j, NULL);
        json_text(j, "verdict", verdicts[verdict].json_name);
        json_count(j, "cuts", v->cuts);
        json_count(j, "first_cut", v->first_cut);
        json_text(j, "first", v->first.message);
        json_bytes(j, "kept", buffer_slice(&v->kept_path));
        json_end_object(j);
    }
    json_end_array(j);
}

void report_print_json(const struct campaign_options *options, const struct campaign_result *result,
                       const char *failure) {
    struct json j = {0};
    json_begin_object(&j, NULL);
    json_boolean(&j, "ok", !failure && !result->failed_cuts);
    json_text(&j, "error", failure);
    json_count(&j, "seed", options->seed);
    json_integer(&j, "duration_ms", result->duration_us / 1000);
    json_count(&j, "cuts", result->cuts);
    json_count(&j, "cuts_with_violation", result->failed_cuts);
    json_count(&j, "acknowledged_writes", result->acknowledged);
    for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        json_count(&j, verdicts[verdict].json_name, result->counts[verdict]);
    json_integer(&j, "oldest_loss_ms", result->oldest_loss_age_us / 1000);
    add_violations(&j, result);
    json_begin_object(&j, "cuts_by_aim");
    for (enum aim aim = 0; aim < AIM_COUNT; aim++)
        json_count(&j, aims[aim].json_name, result->cuts_by_aim[aim]);
    json_end_object(&j);
    json_count(&j, "syncs", result->drive.syncs);
    json_count(&j, "failed_syncs", result->drive.failed_syncs);
    json_count(&j, "full_spells", result->drive.full_spells);
    json_count(&j, "refused_writes", result->drive.refused_writes);
    json_bytes(&j, "left_out", buffer_slice(&result->left_out));
    json_end_object(&j);
    puts(buffer_string(&j.text));
    buffer_free(&j.text);
}
