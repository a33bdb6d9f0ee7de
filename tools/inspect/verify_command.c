#include "base/text.h"
#include "tools/inspect/query/inspection.h"

static void verify_checkpoint(struct inspection *in, size_t index) {
    if (!inspection_read_checkpoint(in, index, (struct key_visitor){0})) return;
    const struct source_checkpoint *c = source_checkpoint(&in->source, index);
    text_append_word(&in->out, slice_of(c->file.text));
    buffer_printf(&in->out, ": %s, %s\n", counted(c->key_count, "key").text,
                  format_size(c->size_bytes).text);
}

static void verify_log(struct inspection *in) {
    const struct log_totals *t = &in->source.totals;
    in->keeps_going = true;
    in->has_told_start = true; /* The summary does. */
    for (struct change change; inspection_next(in, &change);) continue;
    inspection_end_log(in);
    if (in->source.head_lost)
        inspection_problem(in,
                           "HEAD is missing or damaged, so a log that ends early goes unnoticed");
    buffer_printf(&in->out, "log: %s",
                  counted(t->commands, in->met_log_damage ? "readable command" : "command").text);
    if (t->commands)
        buffer_printf(&in->out, ", %s, %s", lsn_span(t->first_lsn, t->last_lsn).text,
                      format_size(t->stored_bytes).text);
    buffer_append_u8(&in->out, '\n');
}

static void print_verdict(struct inspection *in) {
    bool is_sound = in->problem_count == 0, is_torn = in->source.torn_tail.message[0];
    enum colour colour = !is_sound ? COLOUR_RED : is_torn ? COLOUR_YELLOW : COLOUR_GREEN;
    buffer_append(&in->out, slice_of(terminal_colour(stdout, colour)));
    if (is_sound)
        buffer_printf(&in->out, "OK: no damage found%s.", is_torn ? ", only a torn tail" : "");
    else
        buffer_printf(&in->out, "DAMAGED: %s.%s", counted(in->problem_count, "problem").text,
                      in->source.kind == SOURCE_FOLDER
                          ? " 'cairn-recover check' says what can be done."
                          : "");
    buffer_printf(&in->out, "%s\n", terminal_colour(stdout, COLOUR_PLAIN));
}

static enum exit_status run(struct inspection *in, int argc, char **argv) {
    struct cli_arguments arguments;
    if (!inspection_parse(in, argc, argv, NULL, NULL, 0, &arguments)) return arguments.exit_status;
    if (!inspection_open(in)) return EXIT_PROBLEM;
    for (size_t i = 0; i < source_checkpoint_count(&in->source); i++) verify_checkpoint(in, i);
    if (in->source.kind != SOURCE_CHECKPOINT) verify_log(in);
    print_verdict(in);
    return EXIT_FINE;
}

const struct inspector verify_inspector = {
    .name = "verify",
    .summary = "check every checksum and command, quickly",
    .usage = {.program = "cairn-aof verify",
              .synopsis = "[PATH]",
              .description =
                  "Reads every checkpoint and the whole log, and names the file, offset and cause\n"
                  "of any damage. A torn tail, which a crash or a write under way leaves, is\n"
                  "mentioned but is no damage. Nothing is replayed: cairn-recover check does that.",
              .examples = "cairn-aof verify cairn-data\n"
                          "cairn-aof verify /var/lib/redis/appendonlydir"},
    .run = run,
};
