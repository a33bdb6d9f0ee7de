/* A program that works by itself and prints its acknowledgements, with a script that checks it. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "tools/crashtest/power/check.h"
#include "tools/crashtest/power/subject.h"

struct program_subject {
    struct subject base;
    const char *script;
    struct buffer workplace;
    struct acknowledgements acknowledgements;
    bool has_run;  /* on this folder */
    int output_fd; /* -1 when there is no more */
};

static struct program_subject *program_of(struct subject *subject) {
    return CONTAINER_OF(subject, struct program_subject, base);
}

static void close_output(struct program_subject *p) {
    if (p->output_fd >= 0) close(p->output_fd);
    p->output_fd = -1;
}

/* Says whether there was any. */
static bool take_output(struct program_subject *p, int wait_ms) {
    if (poll(&(struct pollfd){.fd = p->output_fd, .events = POLLIN}, 1, wait_ms) <= 0) return false;
    uint8_t bytes[16 * KIB];
    ssize_t size = read(p->output_fd, bytes, sizeof bytes);
    if (size <= 0) {
        close_output(p);
        return false;
    }
    size_t lines = acknowledgements_add(&p->acknowledgements, slice_make(bytes, (size_t)size),
                                        clock_steady_us(&system_clock));
    p->base.acknowledged += lines;
    p->base.answers += lines;
    return true;
}

static enum status program_work(struct subject *subject, struct error *err) {
    enum victim_state state = victim_state(subject->victim, err);
    if (take_output(program_of(subject), 1) || state == VICTIM_RUNS) return STATUS_OK;
    return state == VICTIM_FINISHED ? STATUS_NOT_FOUND : STATUS_IO;
}

static enum status launch(struct program_subject *p, struct error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) return error_from_errno(err, errno, "make a pipe");
    enum status st = victim_launch(p->base.victim, ends[1], err);
    close(ends[1]);
    p->output_fd = ends[0];
    p->has_run = true;
    return st;
}

static enum status program_recover(struct subject *subject, const struct plan *plan,
                                   struct findings *findings, struct error *err) {
    struct program_subject *p = program_of(subject);
    subject->checked_against.size = 0;
    buffer_append(&subject->checked_against, buffer_slice(&p->acknowledgements.text));
    if (p->has_run &&
        check_folder(p->script, buffer_string(&p->workplace), &subject->drive->after_cut,
                     &p->acknowledgements, findings, err) != STATUS_OK)
        return STATUS_IO;
    if (!findings_leave_folder_sound(findings)) return STATUS_OK;
    if (launch(p, err) != STATUS_OK) return STATUS_IO;
    drive_follow(subject->drive, plan, subject->victim->pid);

    int64_t deadline_ms = clock_steady_ms(&system_clock) + VICTIM_PATIENCE_SECONDS * 1000;
    enum status st = STATUS_OK;
    for (uint64_t answers = subject->answers; st == STATUS_OK && subject->answers == answers;) {
        st = program_work(subject, err);
        if (clock_steady_ms(&system_clock) > deadline_ms)
            st = error_set(err, STATUS_IO, "it printed no line in %d seconds (does it flush?)",
                           VICTIM_PATIENCE_SECONDS);
    }
    if (st != STATUS_IO) return STATUS_OK;
    victim_quote_output(subject->victim, err);
    return STATUS_DAMAGED;
}

static void program_finish(struct subject *subject) {
    struct program_subject *p = program_of(subject);
    while (take_output(p, 0)) continue;
    close_output(p);
    acknowledgements_drop_part_line(&p->acknowledgements);
}

static void program_forget(struct subject *subject) {
    acknowledgements_free(&program_of(subject)->acknowledgements);
    program_of(subject)->has_run = false;
}

static void program_free(struct subject *subject) {
    program_forget(subject);
    buffer_free(&subject->checked_against);
    buffer_free(&program_of(subject)->workplace);
    mem_free(program_of(subject));
}

struct subject *subject_of_program(struct victim *victim, struct drive *drive, const char *script) {
    static const struct subject_driver driver = {.recover = program_recover,
                                                 .work = program_work,
                                                 .finish = program_finish,
                                                 .forget = program_forget,
                                                 .free = program_free};
    struct program_subject *p = mem_alloc(sizeof *p);
    *p = (struct program_subject){.base = {.driver = &driver, .victim = victim, .drive = drive},
                                  .script = script,
                                  .output_fd = -1};
    buffer_printf(&p->workplace, "%s/check", buffer_string(&victim->scratch_path));
    return &p->base;
}
