#include "tools/recover/session.h"

#include <sys/stat.h>

#include "engine/rdb/rdb.h"
#include "recovery/export.h"
#include "tools/recover/findings.h"

enum {
    OPTION_RDB = FIRST_OWN_OPTION,
    OPTION_FORCE,
    OPTION_VALKEY,
    OPTION_DBFILENAME,
    OPTION_APPENDFILENAME,
    OPTION_APPENDDIRNAME
};

struct export_request {
    const char *path;
    bool may_replace, is_for_valkey;
    struct redis_names names;
};

static enum status handle_option(void *context, int id, const char *argument, struct error *err) {
    struct export_request *request = context;
    switch (id) {
    case OPTION_FORCE: request->may_replace = true; return STATUS_OK;
    case OPTION_VALKEY: request->is_for_valkey = true; return STATUS_OK;
    case OPTION_DBFILENAME: request->names.dbfilename = argument; break;
    case OPTION_APPENDFILENAME: request->names.appendfilename = argument; break;
    case OPTION_APPENDDIRNAME: request->names.appenddirname = argument; break;
    default: request->path = argument;
    }
    if (id != OPTION_RDB && strchr(argument, '/'))
        return error_set(err, STATUS_INVALID, "that is a path, not a name");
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

static const char *readers_of(unsigned version) {
    switch (version) {
    case RDB_VERSION_PORTABLE: return "Valkey or Redis 7.2 and later";
    case RDB_VERSION_FIELD_DEADLINES: return "Redis 7.4 and later";
    case RDB_VERSION_PRODUCERS: return "Redis 8.6 and later";
    case RDB_VERSION_VALKEY: return "Valkey 9 and later";
    default: return "Redis 8.8 and later";
    }
}

static void warn_of_streams(struct session *s, const struct rdb_summary *done) {
    bool is_kept =
        done->version == RDB_VERSION_PRODUCERS || done->version == RDB_VERSION_RELEASED_ENTRIES;
    observer_log(
        &s->recovery.observer, SEVERITY_WARNING,
        "Valkey and older releases of Redis have neither idempotent producers nor XNACK, used in "
        "%s; %s the producers, and %s released entries to a consumer with an empty name",
        counted(done->newer_streams, "stream").text, is_kept ? "--valkey leaves out" : "left out",
        is_kept ? "gives" : "gave");
}

static void report_export(struct session *s, const char *path, const struct rdb_summary *done) {
    if (done->newer_streams) warn_of_streams(s, done);
    if (done->version == RDB_VERSION_FIELD_DEADLINES)
        observer_log(&s->recovery.observer, SEVERITY_WARNING,
                     "Field TTLs, in %s, need RDB version %u, which Valkey does not read; "
                     "--valkey writes them in its form",
                     counted(done->hashes_with_deadlines, "key").text, done->version);
    json_text(&s->json, "target", path);
    json_count(&s->json, "rdb_version", done->version);
    json_count(&s->json, "exported_keys", done->key_count);
    json_count(&s->json, "size_bytes", done->size_bytes);
    say(s, COLOUR_GREEN, "Wrote %s: %s, %s, in RDB version %u, for %s.", path,
        counted(done->key_count, "key").text, format_size(done->size_bytes).text, done->version,
        readers_of(done->version));
}

static void warn_of_aof(struct session *s, struct fs *folder) {
    struct redis_reader *aof;
    struct error ignored;
    if (redis_reader_open_folder(folder, (struct redis_names){.dbfilename = ""}, &aof, &ignored) ==
        STATUS_NOT_FOUND)
        return;
    redis_reader_close(aof);
    observer_log(&s->recovery.observer, SEVERITY_WARNING,
                 "With appendonly yes, Redis would load the older AOF that is beside this file; "
                 "--to NEWDIR writes a folder that is right under either setting");
}

static enum status export_all(struct session *s, const struct export_request *request,
                              struct error *err) {
    struct recovery *r = &s->recovery;
    struct fs *folder = NULL;
    const char *name = NULL;
    enum status st = session_open(s, err);
    if (st == STATUS_OK && request->path) st = check_target(request, err);
    if (st == STATUS_OK && request->path) st = fs_open_parent(request->path, &folder, &name, err);
    if (st == STATUS_OK) st = recovery_run(r, err);
    if (st == STATUS_OK && !folder_id_known(r->folder))
        st = error_set(err, STATUS_INVALID, "%s has none of cairn's files", s->source);
    struct redis_export export = {.engine = r->engine,
                                  .format.dialect = request->is_for_valkey ? RDB_VALKEY : RDB_REDIS,
                                  .observer = r->observer};
    if (st == STATUS_OK) {
        report_recovery(s, &r->report);
        warn_of_function_clashes(s);
        recovery_drop_expired(r->engine, clock_wall_us(r->platform->clock));
        st = folder ? redis_export_file(&export, folder, name, err)
                    : redis_export_folder(&export, s->target, request->names, err);
    }
    if (st == STATUS_OK && folder) warn_of_aof(s, folder);
    if (st == STATUS_OK) report_export(s, folder ? request->path : s->target, &export.summary);
    fs_close(folder);
    return st;
}

static enum exit_status run(struct session *s, int argc, char **argv) {
    struct export_request request = {0};
    enum exit_status status;
    if (!session_parse(s, argc, argv, handle_option, &request, &status)) return status;
    const struct redis_names *names = &request.names;
    if (!request.path == !s->target)
        return cli_usage_error(s->usage, "either --to NEWDIR or --rdb FILE is required");
    if (s->target && request.may_replace) return cli_usage_error(s->usage, "--force needs --rdb");
    if (request.path && (names->dbfilename || names->appendfilename || names->appenddirname))
        return cli_usage_error(s->usage, "the names of Redis's files need --to");
    struct error err;
    enum status st = export_all(s, &request, &err);
    return st == STATUS_OK ? EXIT_FINE : session_fail(s, st, &err);
}

/* clang-format off */
#define NAME_OPTION(setting, option) \
    {.name = (setting), .argument = "NAME", .id = (option), .summary = "as in Redis's config, if it is set"}
/* clang-format on */

static const struct cli_option options[] = {
    TO_OPTION,
    NAME_OPTION("dbfilename", OPTION_DBFILENAME),
    NAME_OPTION("appendfilename", OPTION_APPENDFILENAME),
    NAME_OPTION("appenddirname", OPTION_APPENDDIRNAME),
    {.name = "rdb", .argument = "FILE", .id = OPTION_RDB, .summary = "write just a dump"},
    {.name = "force", .id = OPTION_FORCE, .summary = "replace FILE if it exists"},
    {.name = "valkey", .id = OPTION_VALKEY, .summary = "write field TTLs in Valkey's form"},
    DATABASES_OPTION,
    JSON_OPTION,
    {0},
};

const struct subcommand export_command = {
    .name = "export",
    .summary = "write the data as files that Redis and Valkey load",
    .usage = {.program = "cairn-recover export",
              .synopsis = "DIR (--to NEWDIR | --rdb FILE) [OPTION...]",
              .description =
                  "NEWDIR gets a dump and an AOF, so Redis starts whole there under either\n"
                  "`appendonly`. They are of RDB version 11, which Valkey and Redis 7.2 and later\n"
                  "load. Field TTLs need version 12, for Redis 7.4 and later, or else --valkey.\n"
                  "Streams that used IDMP or XCFGSET need Redis 8.6, and XNACK 8.8.",
              .options = options,
              .examples = "cairn-recover export cairn-data --to redis-data\n"
                          "cairn-recover export cairn-data --rdb dump.rdb"},
    .run = run,
};
