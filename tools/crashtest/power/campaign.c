#include "tools/crashtest/power/campaign.h"

#include "base/cli/format.h"
#include "base/cli/terminal.h"
#include "base/clock.h"
#include "tools/crashtest/power/evidence.h"
#include "tools/crashtest/power/mount.h"

enum { CUTS_PER_FOLDER = 25, ONE_START_CUT_IN = 6 };

struct campaign {
    const struct campaign_options *options;
    struct campaign_result *result;
    struct random random;
    struct victim victim;
    struct drive drive;
    struct subject *subject;
    int64_t start_us;
    unsigned folder_cuts;
    int64_t load_end_us; /* the cut that a lost write's age is taken at */
};

static int64_t now_us(void) {
    return clock_steady_us(&system_clock);
}

static bool wants_another_cut(const struct campaign *c) {
    const struct campaign_options *o = c->options;
    return !*o->is_interrupted && (!o->rounds || c->result->cuts < o->rounds) &&
           (!o->seconds || !c->result->cuts ||
            now_us() - c->start_us < (int64_t)o->seconds * 1000000);
}

/* Lets the program work until the drive has cut the power. */
static enum status load(struct campaign *c, struct error *err) {
    struct subject *s = c->subject;
    struct plan plan = plan_for_load(&c->random, &c->options->faults, c->options->allowed_loss_us);
    enum status st = STATUS_OK;
    /* The round begins with the first answer, or a slow start could use it up. */
    int64_t start_us = now_us();
    for (uint64_t answers = s->answers;
         st == STATUS_OK && s->answers == answers && !c->options->script;) {
        st = s->driver->work(s, err);
        if (now_us() - start_us > VICTIM_PATIENCE_SECONDS * 1000000)
            st = error_set(err, STATUS_IO, "it answers no write");
    }

    drive_note(&c->drive, "the load begins");
    drive_follow(&c->drive, &plan, c->victim.pid);
    start_us = now_us();
    while (st == STATUS_OK && !c->drive.is_cut && !*c->options->is_interrupted) {
        if (s->driver->ask_for_rewrite && now_us() - start_us >= plan.rewrite_us) {
            plan.rewrite_us = NEVER;
            drive_note(&c->drive, "a rewrite is asked for");
            s->driver->ask_for_rewrite(s);
        }
        st = s->driver->work(s, err);
    }
    /* A program may give up on a disk that has failed it. */
    bool is_excused = c->drive.is_cut || c->drive.has_faulted || st == STATUS_NOT_FOUND;
    drive_cut(&c->drive);
    c->load_end_us = c->drive.cut_us;
    if (st == STATUS_OK || is_excused) return STATUS_OK;
    victim_quote_output(&c->victim, err);
    return error_wrap(err, STATUS_IO, "the program failed on a healthy disk");
}

/* Adds the losses to the totals. Those that are allowed are no longer findings. */
static void weigh_losses(struct campaign *c, struct findings *f) {
    if (!f->counts[VERDICT_LOST]) return;
    int64_t age_us = MAX(c->load_end_us - f->oldest_loss_us, 0);
    int64_t allowed_us = c->options->allowed_loss_us;
    c->result->oldest_loss_age_us = MAX(c->result->oldest_loss_age_us, age_us);
    struct error *example = &f->examples[VERDICT_LOST];
    error_set(example, STATUS_DAMAGED,
              "%s; the oldest was acknowledged %s before the cut (at %.6f in the trace): %s",
              counted(f->counts[VERDICT_LOST], "write").text, format_duration(age_us).text,
              drive_trace_seconds(&c->drive, f->oldest_loss_us), example->message);
    if (allowed_us && age_us <= allowed_us) f->counts[VERDICT_LOST] = 0;
}

/* What a start has found is due to the last cut that is counted. */
static enum status judge(struct campaign *c, struct findings *f, struct error *err) {
    struct campaign_result *result = c->result;
    for (enum verdict v = 0; v < VERDICT_COUNT; v++) result->counts[v] += f->counts[v];
    weigh_losses(c, f);
    bool has_failed = false;
    enum status st = STATUS_OK;
    for (enum verdict v = 0; v < VERDICT_COUNT && st == STATUS_OK; v++) {
        struct violations *violations = &result->violations[v];
        has_failed |= f->counts[v] > 0;
        if (!f->counts[v] || violations->cuts++) continue;
        violations->first_cut = result->cuts;
        violations->first = f->examples[v];
        pthread_mutex_lock(&c->drive.lock);
        st = evidence_keep(c->subject, c->options->keep_path, &violations->kept_path, err);
        pthread_mutex_unlock(&c->drive.lock);
    }
    result->failed_cuts += has_failed;
    return st;
}

/* Starts the program and judges what it has. Says whether work on this folder can go on. */
static enum status recover(struct campaign *c, bool *is_sound, struct error *err) {
    /* A first start is left alone until one has shown that the command works. */
    bool may_cut = c->result->cuts > 0 && wants_another_cut(c);
    struct plan plan = may_cut && random_one_in(&c->random, ONE_START_CUT_IN)
                           ? plan_for_start(&c->random)
                           : plan_of_nothing;
    struct findings findings = {0};
    drive_note(&c->drive, "the program starts");
    enum status st = c->subject->driver->recover(c->subject, &plan, &findings, err);
    drive_follow(&c->drive, &plan_of_nothing, c->victim.pid);
    if (st == STATUS_DAMAGED && (c->drive.is_cut || *c->options->is_interrupted)) {
        st = STATUS_OK;
    } else if (st == STATUS_DAMAGED && c->folder_cuts > 0) {
        findings_add(&findings, VERDICT_NO_START, "%s", err->message);
        st = STATUS_OK;
    }
    if (st == STATUS_DAMAGED) error_wrap(err, st, "the program did not start on an empty folder");
    *is_sound = findings_leave_folder_sound(&findings);
    return st == STATUS_OK ? judge(c, &findings, err) : st;
}

/* From one start of the program to its end. Afterwards the drive has had a cut or is empty. */
static enum status run_life(struct campaign *c, struct error *err) {
    struct mount *mount;
    bool goes_on = false;
    enum status st = mount_open(&c->drive, buffer_string(&c->victim.data_path), &mount, err);
    if (st == STATUS_OK) st = recover(c, &goes_on, err);
    if (st == STATUS_OK && goes_on && !c->drive.is_cut && c->folder_cuts < CUTS_PER_FOLDER &&
        wants_another_cut(c))
        st = load(c, err);
    drive_follow(&c->drive, &plan_of_nothing, 0);
    victim_kill(&c->victim);
    c->subject->driver->finish(c->subject);
    mount_close(mount);

    if (st == STATUS_OK && goes_on && c->drive.is_cut) {
        c->result->cuts++;
        c->result->cuts_by_aim[c->drive.cut_aim]++;
        c->folder_cuts++;
        drive_restore_power(&c->drive);
    } else {
        c->folder_cuts = 0;
        drive_erase(&c->drive);
        c->subject->driver->forget(c->subject);
    }
    return st;
}

static enum status run_lives(struct campaign *c, struct error *err) {
    struct progress_line progress = {0};
    enum status st = STATUS_OK;
    while (st == STATUS_OK && (c->folder_cuts > 0 || wants_another_cut(c))) {
        st = run_life(c, err);
        progress_line_show(&progress, "%s, %s with a violation",
                           counted(c->result->cuts, "cut").text,
                           format_count(c->result->failed_cuts).text);
    }
    progress_line_clear(&progress);
    if (st == STATUS_OK && !c->subject->acknowledged)
        return error_set(err, STATUS_IO, "nothing was acknowledged, so nothing is shown");
    bool has_found_nothing = !c->result->failed_cuts && !c->result->counts[VERDICT_LOST];
    if (st == STATUS_OK && has_found_nothing && !c->drive.totals.operations)
        return error_set(err, STATUS_IO, "the program kept nothing in {dir}, so nothing is shown");
    return st == STATUS_OK ? st : STATUS_IO;
}

enum status campaign_run(const struct campaign_options *options, struct campaign_result *result,
                         struct error *err) {
    struct campaign c = {
        .options = options, .result = result, .random = {options->seed}, .start_us = now_us()};
    *result = (struct campaign_result){0};
    signal(SIGPIPE, SIG_IGN);
    enum status st = victim_init(&c.victim, options->script ? VICTIM_PROGRAM : VICTIM_SERVER,
                                 options->command, err);
    if (st == STATUS_OK && !victim_uses_data_path(&c.victim))
        st = error_set(err, STATUS_INVALID, "COMMAND must have {dir} for its folder");
    if (st == STATUS_OK) {
        bool has_long_rounds = options->allowed_loss_us && options->allowed_loss_us != NEVER;
        drive_init(&c.drive, random_next(&c.random), options->faults.slowest_sync_us);
        c.subject = options->script
                        ? subject_of_program(&c.victim, &c.drive, options->script)
                        : subject_of_server(&c.victim, &c.drive, (unsigned)options->clients,
                                            has_long_rounds, random_next(&c.random));
        st = run_lives(&c, err);
        result->drive = c.drive.totals;
        result->acknowledged = c.subject->acknowledged;
        buffer_append(&result->left_out, buffer_slice(&c.subject->left_out));
        c.subject->driver->free(c.subject);
        drive_destroy(&c.drive);
    }
    victim_destroy(&c.victim);
    result->duration_us = now_us() - c.start_us;
    return st;
}

void campaign_result_free(struct campaign_result *result) {
    for (enum verdict v = 0; v < VERDICT_COUNT; v++) buffer_free(&result->violations[v].kept_path);
    buffer_free(&result->left_out);
}
