#include "tools/recover/session.h"

#include <sys/stat.h>

#include "engine/rdb/rdb.h"
#include "recovery/redis/export.h"
#include "tools/recover/findings.h"

enum { OPTION_RDB = FIRST_OWN_OPTION, OPTION_FORCE };

struct export_request {
    const char *path;
    bool may_replace;
};

static enum status handle_option(void *context, int id, const char *argument, struct error *err) {
    struct export_request *request = context;
    if (id == OPTION_FORCE) {
        request->may_replace = true;
        return STATUS_OK;
    }
    request->path = argument;
    return *argument ? STATUS_OK : error_set(err, STATUS_INVALID, "the name is empty");
}

static enum status check_target(const struct export_request *request, struct error *err) {
    struct stat facts;
    if (lstat(request->path, &facts) < 0) return STATUS_OK;
    if (!S_ISREG(facts.st_mode))
        return error_set(err, STATUS_INVALID, "%s is not a regular file", request->path);
    if (facts.st_size > 0 && !request->may_replace)
        return error_set(err, STATUS_INVALID, "%s exists; --force replaces it", request->path);
    return STATUS_OK;
}

static void report_export(struct session *s, const char *path, const struct redis_export *done) {
    bool is_portable = done->version == RDB_VERSION_PORTABLE;
    if (!is_portable)
        observer_log(&s->recovery.observer, SEVERITY_WARNING,
                     "Field TTLs, in %s, need RDB version %u, which Valkey does not read",
                     counted(done->hashes_with_deadlines, "key").text, done->version);
    json_text(&s->json, "target", path);
    json_count(&s->json, "rdb_version", done->version);
    json_count(&s->json, "exported_keys", done->key_count);
    json_count(&s->json, "size_bytes", done->size_bytes);
    say(s, COLOUR_GREEN, "Wrote %s: %s, %s, in RDB version %u, for %s.", path,
        counted(done->key_count, "key").text, format_size(done->size_bytes).text, done->version,
        is_portable ? "Valkey or Redis 7.2 and later" : "Redis 7.4 and later");
}

static enum status export_all(struct session *s, const struct export_request *request,
                              struct error *err) {
    struct recovery *r = &s->recovery;
    struct fs *folder = NULL;
    const char *name;
    struct redis_export done;
    enum status st = session_open(s, err);
    if (st == STATUS_OK) st = check_target(request, err);
    if (st == STATUS_OK) st = fs_open_parent(request->path, &folder, &name, err);
    if (st == STATUS_OK) st = recovery_run(r, err);
    if (st == STATUS_OK && !folder_id_known(r->folder))
        st = error_set(err, STATUS_INVALID, "%s has none of cairn's files", s->source);
    if (st == STATUS_OK) {
        report_recovery(s, &r->report);
        recovery_drop_expired(r->engine, clock_wall_us(r->platform->clock));
        st = redis_export_run(r->engine, folder, name, &done, err);
    }
    if (st == STATUS_OK) report_export(s, request->path, &done);
    fs_close(folder);
    return st;
}

static enum exit_status run(struct session *s, int argc, char **argv) {
    struct export_request request = {0};
    enum exit_status status;
    if (!session_parse(s, argc, argv, handle_option, &request, &status)) return status;
    if (!request.path) return cli_usage_error(s->usage, "--rdb FILE is required");
    struct error err;
    enum status st = export_all(s, &request, &err);
    return st == STATUS_OK ? EXIT_FINE : session_fail(s, st, &err);
}

static const struct cli_option options[] = {
    {.name = "rdb", .argument = "FILE", .id = OPTION_RDB, .summary = "the file to write"},
    {.name = "force", .id = OPTION_FORCE, .summary = "replace FILE if it exists"},
    DATABASES_OPTION,
    JSON_OPTION,
    {0},
};

const struct subcommand export_command = {
    .name = "export",
    .summary = "write the data as a file that Redis and Valkey load",
    .usage =
        {.program = "cairn-recover export",
         .synopsis = "DIR --rdb FILE [OPTION...]",
         .description =
             "Writes RDB version 11, which Valkey and Redis 7.2 and later load. If a hash has\n"
             "field TTLs it writes version 12, which only Redis 7.4 and later load, and says so.",
         .options = options,
         .examples = "cairn-recover export cairn-data --rdb dump.rdb"},
    .run = run,
};
