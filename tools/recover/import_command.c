#include "tools/recover/session.h"

#include "recovery/import.h"
#include "recovery/new_folder.h"

static enum status handle_option(void *context, int id, const char *argument, struct error *err) {
    (void)id, (void)argument, (void)err;
    struct redis_import *import = context;
    import->skip_unsupported = true;
    return STATUS_OK;
}

static void report_files(struct session *s, const struct redis_reader *reader) {
    json_begin_array(&s->json, "files");
    for (size_t i = 0; i < redis_reader_file_count(reader); i++) {
        const struct redis_file *file = redis_reader_file(reader, i);
        json_text(&s->json, NULL, file->name.text);
        say(s, COLOUR_PLAIN, "Reading %s, %s.", file->name.text, format_size(file->size).text);
    }
    json_end_array(&s->json);
}

static enum status import_all(struct session *s, struct redis_import *import, struct error *err) {
    struct recovery *r = &s->recovery;
    json_text(&s->json, "source", s->source);
    enum status st = redis_reader_open(s->source, &import->reader, err);
    if (st == STATUS_OK) st = new_folder_check(s->target, err);
    if (st != STATUS_OK) return st;
    report_files(s, import->reader);
    r->engine = recovery_empty_engine(r->platform, r->settings);
    st = redis_import_run(import, r->engine, clock_wall_us(r->platform->clock), err);
    if (st != STATUS_OK) return st;

    r->report.lsn = engine_lsn(r->engine);
    r->report.keys = recovery_count_keys(r->engine);
    json_count(&s->json, "loaded_keys", import->loaded_keys);
    json_count(&s->json, "replayed_commands", import->replayed_commands);
    json_count(&s->json, "left_out", import->left_out);
    json_count(&s->json, "torn_bytes", redis_reader_stop(import->reader)->torn_bytes);
    json_count(&s->json, "keys", r->report.keys);
    say(s, COLOUR_PLAIN, "Loaded %s and replayed %s.", counted(import->loaded_keys, "key").text,
        counted(import->replayed_commands, "command").text);
    return session_write_target(s, err);
}

static enum exit_status run(struct session *s, int argc, char **argv) {
    struct redis_import import = {.observer = s->recovery.observer};
    enum exit_status status;
    if (!session_parse(s, argc, argv, handle_option, &import, &status)) return status;
    if (!s->target) return cli_usage_error(s->usage, "--to NEWDIR is required");
    struct error err;
    enum status st = import_all(s, &import, &err);
    redis_reader_close(import.reader);
    if (st == STATUS_OK) return EXIT_FINE;
    status = session_fail(s, STATUS_INVALID, &err); /* Salvage is no help with Redis's files. */
    if (import.met_unsupported) cli_note(s->usage, "--skip-unsupported leaves such things out");
    return status;
}

static const struct cli_option options[] = {
    TO_OPTION,
    {.name = "skip-unsupported",
     .id = FIRST_OWN_OPTION,
     .summary = "leave out, and list, what cairn cannot hold, such as\n"
                "modules' data and vector sets"},
    DATABASES_OPTION,
    JSON_OPTION,
    {0},
};

const struct subcommand import_command = {
    .name = "import",
    .summary = "make a data folder from the files of Redis or Valkey",
    .usage = {.program = "cairn-recover import",
              .synopsis = "PATH --to NEWDIR [OPTION...]",
              .description =
                  "PATH is an RDB file, an AOF, a manifest, an appendonlydir, or Redis's own\n"
                  "folder, where the AOF wins over dump.rdb. It is only read.",
              .options = options,
              .examples = "cairn-recover import /var/lib/redis --to cairn-data\n"
                          "cairn-recover import backup.rdb --to cairn-data --skip-unsupported"},
    .run = run,
};
