#include "tools/inspect/figures/figures.h"

enum { OPTION_JSON = FIRST_OWN_OPTION };

struct request {
    struct figure_options options;
    bool wants_json;
};

static enum status handle_option(void *context, int id, const char *argument, struct error *err) {
    struct request *r = context;
    if (id != OPTION_JSON) return figure_options_set(&r->options, id, argument, err);
    r->wants_json = true;
    return STATUS_OK;
}

static void print_json(struct inspection *in, const struct buffer *sheets) {
    struct json json = {.text = in->out};
    json_begin_object(&json, NULL);
    sheets_to_json(sheets, &json);
    json_end_object(&json);
    in->out = json.text;
    buffer_append_u8(&in->out, '\n');
}

static enum exit_status run(struct inspection *in, int argc, char **argv) {
    struct request request = {.options = FIGURE_DEFAULTS};
    struct cli_arguments arguments;
    if (!inspection_parse(in, argc, argv, handle_option, &request, 0, &arguments))
        return arguments.exit_status;
    if (!inspection_open(in)) return EXIT_PROBLEM;

    struct buffer sheets = {0};
    figures_gather(in, request.options, (struct change_listener){0}, &sheets);
    if (request.wants_json)
        print_json(in, &sheets);
    else
        sheets_to_text(&sheets, &in->out);
    sheets_free(&sheets);
    return EXIT_FINE;
}

static const struct cli_option options[] = {
    FIGURE_OPTIONS,
    AUTHOR_OPTIONS,
    {"json", NULL, "one JSON object instead of tables", OPTION_JSON, 0},
    {0},
};

const struct inspector stats_inspector = {
    .name = "stats",
    .summary = "show what the log and the newest checkpoint are made of",
    .usage =
        {.program = "cairn-aof stats",
         .synopsis = "[PATH] [OPTION...]",
         .description =
             "For the log: commands, clients, users, hottest keys, prefixes, largest values,\n"
             "compression and how much is superseded. For the newest checkpoint: keys by type,\n"
             "prefix and TTL. Memory is bounded, so among many keys some figures are\n"
             "estimates; those say \"about\" or \"at least\".",
         .options = options,
         .examples = "cairn-aof stats cairn-data\n"
                     "cairn-aof stats cairn-data --top 25 --depth 2\n"
                     "cairn-aof stats cairn-data --client deploy\n"
                     "cairn-aof stats /var/lib/redis/dump.rdb --json"},
    .run = run,
};
