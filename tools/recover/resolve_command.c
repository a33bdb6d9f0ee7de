#include "tools/recover/session.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recovery/redis_files.h"

static enum status handle_option(void *context, int id, const char *argument, struct error *err) {
    (void)id;
    enum decision *decision = context;
    if (strcmp(argument, "cairn") != 0 && strcmp(argument, "redis") != 0)
        return error_set(err, STATUS_INVALID, "it takes `cairn` or `redis`");
    *decision = strcmp(argument, "cairn") == 0 ? KEEP_CAIRNS_DATA : KEEP_REDIS_DATA;
    return STATUS_OK;
}

/* Run by root, it must not leave a file that the server's user cannot read. */
static enum status give_to_owner_of_lock(const char *path, struct error *err) {
    struct stat lock;
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool done =
        folder >= 0 && fstatat(folder, "LOCK", &lock, AT_SYMLINK_NOFOLLOW) == 0 &&
        fchownat(folder, KNOWN_FILES_NAME, lock.st_uid, (gid_t)-1, AT_SYMLINK_NOFOLLOW) == 0;
    enum status st = done ? STATUS_OK : error_from_errno(err, errno, "chown " KNOWN_FILES_NAME);
    if (folder >= 0) close(folder);
    return st;
}

static enum exit_status run(struct session *s, int argc, char **argv) {
    enum decision decision = UNDECIDED;
    enum exit_status status;
    if (!session_parse(s, argc, argv, handle_option, &decision, &status)) return status;
    if (decision == UNDECIDED) return cli_usage_error(s->usage, "--keep is required");
    struct fs *fs;
    struct error err;
    enum status st = fs_open_folder(s->source, FS_FOLDER_EXISTING, &fs, &err);
    if (st == STATUS_OK) st = fs_lock(fs, &err);
    if (st == STATUS_OK) st = redis_files_decide(fs, decision, &err);
    if (st == STATUS_OK) st = give_to_owner_of_lock(s->source, &err);
    fs_close(fs);
    if (st != STATUS_OK) return session_fail(s, st, &err);
    json_text(&s->json, "source", s->source);
    json_text(&s->json, "keep", decision == KEEP_CAIRNS_DATA ? "cairn" : "redis");
    say(s, COLOUR_GREEN, "The next start will %s.",
        decision == KEEP_CAIRNS_DATA
            ? "go on with cairn's data"
            : "replace cairn's data with that of Redis's new or changed files");
    return EXIT_FINE;
}

static const struct cli_option options[] = {
    {.name = "keep", .argument = "WHOSE", .id = FIRST_OWN_OPTION, .summary = "`cairn` or `redis`"},
    JSON_OPTION,
    {0},
};

const struct subcommand resolve_command = {
    .name = "resolve",
    .summary = "choose between cairn's data and a new file of Redis's",
    .usage =
        {.program = "cairn-recover resolve",
         .synopsis = "DIR --keep WHOSE [OPTION...]",
         .description =
             "A server does not start when clients have written to it and a dump or an AOF in\n"
             "its folder is new or has changed. This notes which data the next start is to\n"
             "keep. Data that is replaced stays in the history for a while, as after FLUSHALL.",
         .options = options,
         .examples = "cairn-recover resolve cairn-data --keep redis"},
    .run = run,
};
