#include "tools/recover/session.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

#include "recovery/rescue/backup.h"
#include "recovery/rescue/history.h"
#include "recovery/rescue/pinned_folder.h"

enum { OPTION_FOLLOW = FIRST_OWN_OPTION };
enum { FOLLOW_INTERVAL_NS = 200000000 };

static enum status handle_option(void *follows, int id, const char *argument, struct error *err) {
    (void)id, (void)argument, (void)err;
    *(bool *)follows = true;
    return STATUS_OK;
}

static bool is_at(const struct stat *folder, const char *path) {
    struct stat there;
    return stat(path, &there) == 0 && there.st_dev == folder->st_dev &&
           there.st_ino == folder->st_ino;
}

static void say_progress(struct session *s, struct backup_progress progress) {
    struct short_text size = format_size(progress.copied_bytes);
    if (progress.is_update)
        say(s, COLOUR_GREEN,
            "Brought %s from LSN %" PRIu64 " to LSN %" PRIu64 ": copied and verified %s.",
            s->target, progress.earlier_lsn, progress.lsn, size.text);
    else
        say(s, COLOUR_GREEN, "Wrote and verified %s: the data at LSN %" PRIu64 ", %s copied.",
            s->target, progress.lsn, size.text);
}

/* A replica that gives up data for its primary's looks just like damage to one who follows it. */
static enum status explain_break(const struct session *s, const struct backup *b,
                                 struct error *err) {
    return error_wrap(err, STATUS_INVALID,
                      "%s has given up data for a primary's, or is damaged. The copy ends at LSN "
                      "%" PRIu64 "; go on into a new folder",
                      s->source, backup_progress(b).lsn);
}

/* Until a signal to stop, after which it catches up once more. */
static enum status follow(struct session *s, const struct stat *source, struct backup *b,
                          struct error *err) {
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    say_progress(s, backup_progress(b));
    say(s, COLOUR_PLAIN, "Following %s until interrupted.", s->source);
    fflush(stdout);
    s->recovery.observer.progress = NULL;
    for (;;) {
        bool is_last =
            sigtimedwait(&stops, NULL, &(struct timespec){.tv_nsec = FOLLOW_INTERVAL_NS}) > 0;
        enum status st = pinned_folder_advance(s->recovery.fs, err);
        if (st == STATUS_OK && !is_at(source, s->source))
            st = error_set(err, STATUS_NOT_FOUND, "%s has been moved or removed", s->source);
        if (st == STATUS_OK) st = is_last ? backup_complete(b, err) : backup_catch_up(b, err);
        if (st == STATUS_DAMAGED) return explain_break(s, b, err);
        if (st != STATUS_OK || is_last) return st;
    }
}

static enum status back_up(struct session *s, bool follows, struct backup_progress *progress,
                           struct error *err) {
    struct stat source = {0};
    struct fs *to = NULL;
    struct backup *b = NULL;
    json_text(&s->json, "source", s->source);
    enum status st = pinned_folder_open(s->source, &s->recovery.fs, err);
    if (st == STATUS_OK) st = history_survey(&s->recovery, err);
    if (st == STATUS_OK && stat(s->source, &source) == 0 && is_at(&source, s->target))
        st = error_set(err, STATUS_INVALID, "%s is not empty: it is the source", s->target);
    if (st == STATUS_OK) st = fs_open_folder(s->target, FS_FOLDER_CREATE, &to, err);
    if (st == STATUS_OK) st = backup_open(&s->recovery, to, &b, err);
    if (st == STATUS_OK) st = backup_complete(b, err);
    if (st == STATUS_OK && follows) st = follow(s, &source, b, err);
    if (st == STATUS_OK) *progress = backup_progress(b);
    backup_close(b);
    fs_close(to);
    return st;
}

static enum exit_status run(struct session *s, int argc, char **argv) {
    enum exit_status status;
    bool follows = false;
    if (!session_parse(s, argc, argv, handle_option, &follows, &status)) return status;
    if (!s->target) return cli_usage_error(s->usage, "--to COPY is required");
    struct backup_progress progress;
    struct error err;
    enum status st = back_up(s, follows, &progress, &err);
    if (st != STATUS_OK) return session_fail(s, st, &err);
    json_text(&s->json, "target", s->target);
    json_count(&s->json, "lsn", progress.lsn);
    if (progress.is_update) json_count(&s->json, "earlier_lsn", progress.earlier_lsn);
    json_count(&s->json, "size_bytes", progress.copied_bytes);
    say_progress(s, progress);
    return EXIT_FINE;
}

static const struct cli_option options[] = {
    {.name = "to",
     .argument = "COPY",
     .id = OPTION_TO,
     .summary = "a new or empty folder, or an earlier backup"},
    {.name = "follow", .id = OPTION_FOLLOW, .summary = "keep it up to date until interrupted"},
    JSON_OPTION,
    {0},
};

const struct subcommand backup_command = {
    .name = "backup",
    .summary = "make or update a verified copy, even while the server runs",
    .usage = {.program = "cairn-recover backup",
              .synopsis = "DIR --to COPY [OPTION...]",
              .description =
                  "Copies the log and the checkpoints that COPY lacks, and verifies them. COPY\n"
                  "then has the folder's history, and every logged write that was acknowledged\n"
                  "before the backup began. To restore, serve a copy of COPY.",
              .options = options,
              .examples = "cairn-recover backup cairn-data --to /backups/cairn\n"
                          "cairn-recover backup cairn-data --to /backups/cairn --follow"},
    .run = run,
};
