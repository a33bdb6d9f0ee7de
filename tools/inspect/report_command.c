#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tools/inspect/figures/figures.h"
#include "tools/inspect/report/page.h"

enum { OPTION_OUTPUT = FIRST_OWN_OPTION };

struct request {
    struct figure_options options;
    const char *output;
};

static enum status handle_option(void *context, int id, const char *argument, struct error *err) {
    struct request *r = context;
    if (id != OPTION_OUTPUT) return figure_options_set(&r->options, id, argument, err);
    r->output = argument;
    return STATUS_OK;
}

static void hear_change(void *context, const struct change *c, const struct footprint *f) {
    struct page *page = context;
    if (c->time_ms != NO_TIME) timeline_add(&page->timeline, c->time_ms, 1);
    hazards_add(&page->hazards, c, f);
}

static void fill_page(struct inspection *in, struct figure_options options, struct page *page) {
    const struct source *source = &in->source;
    page->timeline.width_ms = source->tick_ms + 1;
    hazards_begin(&page->hazards, &in->source);
    figures_gather(in, options, (struct change_listener){hear_change, page}, &page->sheets);
    bool is_cut_short = in->met_log_damage;
    for (size_t i = 0; i < source_checkpoint_count(source); i++) {
        const struct source_checkpoint *c = source_checkpoint(source, i);
        is_cut_short |= c->lsn > source->totals.last_lsn;
        if (!c->was_tried && !inspection_read_checkpoint(in, i, (struct key_visitor){0})) continue;
        if (c->time_ms != NO_TIME) timeline_add(&page->timeline, c->time_ms, 0);
    }
    hazards_finish(&page->hazards, is_cut_short);
    page->problems = buffer_slice(&in->problems);
}

/* A slip such as `-o appendonly.aof` must not cost data, so only a page or an empty file may go. */
static bool would_destroy(const char *path) {
    static const char doctype[] = "<!doctype html";
    struct stat about;
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode) || about.st_size == 0) return false;
    char start[sizeof doctype] = "";
    FILE *file = fopen(path, "r");
    bool is_page = file && fgets(start, sizeof start, file) && slice_is(slice_of(start), doctype);
    if (file) fclose(file);
    const char *extension = strrchr(path, '.');
    return !is_page && !(extension && strcasecmp(extension, ".html") == 0);
}

static void save(struct inspection *in, const char *path, struct slice html) {
    FILE *file = fopen(path, "w");
    bool is_written = file && fwrite(html.data, 1, html.size, file) == html.size;
    if (file) is_written &= fclose(file) == 0;
    if (!is_written) inspection_problem(in, "cannot write %s: %s", path, strerror(errno));
}

static enum exit_status run(struct inspection *in, int argc, char **argv) {
    struct request request = {.options = FIGURE_DEFAULTS};
    struct cli_arguments arguments;
    if (!inspection_parse(in, argc, argv, handle_option, &request, 0, &arguments))
        return arguments.exit_status;
    if (!request.output) return cli_usage_error(in->usage, "-o FILE.html is required");
    bool to_stdout = strcmp(request.output, "-") == 0;
    if (!to_stdout && would_destroy(request.output))
        return cli_usage_error(in->usage, "%s exists and is not a web page, so it stays as it is",
                               request.output);
    if (!inspection_open(in)) return EXIT_PROBLEM;

    char absolute[PATH_MAX];
    struct page page = {.path = realpath(in->path, absolute) ? absolute : in->path,
                        .source = &in->source};
    struct buffer html = {0};
    fill_page(in, request.options, &page);
    page_append(to_stdout ? &in->out : &html, &page);
    if (!to_stdout) save(in, request.output, buffer_slice(&html));
    buffer_free(&html);
    hazards_free(&page.hazards);
    sheets_free(&page.sheets);
    return EXIT_FINE;
}

static const struct cli_option options[] = {
    {"output", "FILE", "where the page goes; - for the standard output", OPTION_OUTPUT, 'o'},
    FIGURE_OPTIONS,
    {0},
};

const struct inspector report_inspector = {
    .name = "report",
    .summary = "write a web page: the write rate, mistakes and how to undo them",
    .usage =
        {.program = "cairn-aof report",
         .synopsis = "[PATH] -o FILE.html [OPTION...]",
         .description =
             "Writes one self-contained page with the write rate over time, checkpoints and\n"
             "flushes and bursts of deletes or overwrites marked on it, who made each of those\n"
             "and the line that undoes it, and the tables of stats. It names keys, but shows no "
             "values.",
         .options = options,
         .examples = "cairn-aof report cairn-data -o report.html"},
    .run = run,
};
