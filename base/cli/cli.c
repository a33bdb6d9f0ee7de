#include "base/cli/cli.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>

#include "base/integer.h"
#include "base/text.h"

enum { FIRST_LONG_CODE = 256 }; /* getopt_long's code for row i is this plus i */

static const struct cli_option help_option = {
    .name = "help", .letter = 'h', .summary = "show this help"};
static const struct cli_option version_option = {
    .name = "version", .letter = 'v', .summary = "show the version"};

static size_t own_option_count(const struct cli_usage *usage) {
    size_t count = 0;
    while (usage->options && usage->options[count].name) count++;
    return count;
}

/* The program's rows, then the two that all have, then NULL. */
static const struct cli_option *option_at(const struct cli_usage *usage, size_t index) {
    size_t own = own_option_count(usage);
    if (index < own) return &usage->options[index];
    if (index == own) return &help_option;
    return index == own + 1 ? &version_option : NULL;
}

static const struct cli_option *option_by_code(const struct cli_usage *usage, int code) {
    if (code >= FIRST_LONG_CODE) return option_at(usage, (size_t)code - FIRST_LONG_CODE);
    const struct cli_option *option;
    for (size_t i = 0; (option = option_at(usage, i)); i++)
        if (option->letter && option->letter == code) break;
    return option;
}

static void print_message(const struct cli_usage *usage, const char *format, va_list arguments) {
    struct buffer message = {0};
    text_append_message(&message, format, arguments);
    fflush(stdout);
    fprintf(stderr, "%s: %s\n", usage->program, buffer_string(&message));
    buffer_free(&message);
}

enum exit_status cli_usage_error(const struct cli_usage *usage, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message(usage, format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s --help'.\n", usage->program);
    return EXIT_USAGE;
}

enum exit_status cli_fail(const struct cli_usage *usage, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message(usage, format, arguments);
    va_end(arguments);
    return EXIT_PROBLEM;
}

void cli_note(const struct cli_usage *usage, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message(usage, format, arguments);
    va_end(arguments);
}

enum exit_status cli_finish(const struct cli_usage *usage, enum exit_status status) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    return cli_fail(usage, "cannot write the output: %s", strerror(errno));
}

enum exit_status cli_version(const struct cli_usage *usage) {
    printf("%.*s %s\n", (int)strcspn(usage->program, " "), usage->program, CAIRN_VERSION);
    return cli_finish(usage, EXIT_FINE);
}

/* Takes the next line off `*text`. */
static struct slice take_line(const char **text) {
    struct slice line = slice_make(*text, strcspn(*text, "\n"));
    *text += line.size + ((*text)[line.size] == '\n');
    return line;
}

static int label_width(const struct cli_option *option) {
    return (int)(strlen(option->name) + (option->argument ? 1 + strlen(option->argument) : 0));
}

static void print_options(const struct cli_usage *usage) {
    const struct cli_option *option;
    int width = 0;
    for (size_t i = 0; (option = option_at(usage, i)); i++) width = MAX(width, label_width(option));
    printf("\nOptions:\n");
    for (size_t i = 0; (option = option_at(usage, i)); i++) {
        if (option->letter)
            printf("  -%c, --%s", option->letter, option->name);
        else
            printf("      --%s", option->name);
        if (option->argument) printf(" %s", option->argument);
        int padding = width - label_width(option) + 2;
        for (const char *rest = option->summary; *rest; padding = width + 10) {
            struct slice line = take_line(&rest);
            printf("%*s%.*s\n", padding, "", SLICE_ARGS(line));
        }
    }
}

enum exit_status cli_help(const struct cli_usage *usage) {
    const char *label = "Usage:";
    for (const char *rest = usage->synopsis; *rest; label = "") {
        struct slice form = take_line(&rest);
        printf("%-6s %s %.*s\n", label, usage->program, SLICE_ARGS(form));
    }
    printf("\n%s\n", usage->description);
    print_options(usage);
    if (usage->examples) printf("\nExamples:\n");
    for (const char *rest = usage->examples; rest && *rest;) {
        struct slice line = take_line(&rest);
        printf("%s%.*s\n", line.size ? "  " : "", SLICE_ARGS(line));
    }
    printf("\nExit status: 0 fine, 1 the data or the run has a problem, 2 wrong usage.\n");
    return cli_finish(usage, EXIT_FINE);
}

enum status cli_parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *value,
                             struct error *err) {
    if (parse_uint64(slice_of(text), value) && *value >= min && *value <= max) return STATUS_OK;
    return error_set(err, STATUS_INVALID, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64,
                     text, min, max);
}

static void describe_for_getopt(const struct cli_usage *usage, struct buffer *letters,
                                struct buffer *rows) {
    buffer_append_u8(letters, ':');
    const struct cli_option *option;
    for (size_t i = 0; (option = option_at(usage, i)); i++) {
        *ARRAY_PUSH(rows, struct option) =
            (struct option){.name = option->name,
                            .has_arg = option->argument ? required_argument : no_argument,
                            .val = FIRST_LONG_CODE + (int)i};
        if (option->letter)
            buffer_printf(letters, "%c%s", option->letter, option->argument ? ":" : "");
    }
    *ARRAY_PUSH(rows, struct option) = (struct option){0};
}

/* getopt_long has returned `code`, ':' or '?', and `word` is the last argument that it finished. */
static enum exit_status explain_refusal(const struct cli_usage *usage, int code, const char *word) {
    const struct cli_option *option = option_by_code(usage, optopt);
    if (code == ':')
        return cli_usage_error(usage, "--%s needs a value: %s", option->name, option->argument);
    if (option) return cli_usage_error(usage, "--%s takes no value", option->name);
    if (optopt) return cli_usage_error(usage, "unknown option '-%c'", optopt);
    return cli_usage_error(usage, "unknown option '%s'", word);
}

bool cli_parse(const struct cli_usage *usage, int argc, char **argv, cli_handler *handle,
               void *context, struct cli_arguments *out) {
    struct buffer letters = {0}, rows = {0};
    describe_for_getopt(usage, &letters, &rows);
    *out = (struct cli_arguments){0};
    optind = 0; /* glibc's way to start afresh */
    int code;
    while ((code = getopt_long(argc, argv, buffer_string(&letters),
                               ARRAY_ITEMS(&rows, struct option), NULL)) != -1) {
        const struct cli_option *option = option_by_code(usage, code);
        struct error err;
        if (!option)
            out->exit_status = explain_refusal(usage, code, argv[optind - 1]);
        else if (option == &help_option)
            out->exit_status = cli_help(usage);
        else if (option == &version_option)
            out->exit_status = cli_version(usage);
        else if (handle(context, option->id, optarg, &err) != STATUS_OK)
            out->exit_status = cli_usage_error(usage, "--%s: %s", option->name, err.message);
        else
            continue;
        break;
    }
    out->operands = argv + optind;
    out->operand_count = argc - optind;
    buffer_free(&letters);
    buffer_free(&rows);
    return code == -1;
}

bool cli_choose(const struct cli_usage *usage, const struct cli_command *commands, size_t count,
                int argc, char **argv, size_t *chosen, enum exit_status *status) {
    for (*chosen = 0; argc > 1 && *chosen < count; ++*chosen)
        if (strcmp(argv[1], commands[*chosen].name) == 0) return true;

    struct buffer description = {0};
    buffer_printf(&description, "%s\n\nCommands:\n", usage->description);
    for (size_t i = 0; i < count; i++)
        buffer_printf(&description, "  %-9s%s\n", commands[i].name, commands[i].summary);
    buffer_printf(&description, "\nEach has its own --help.");
    struct cli_usage menu = *usage;
    menu.description = buffer_string(&description);
    struct cli_arguments arguments;
    if (argc > 1 && strcmp(argv[1], "help") == 0)
        *status = cli_help(&menu);
    else if (!cli_parse(&menu, MIN(argc, 2), argv, NULL, NULL, &arguments))
        *status = arguments.exit_status;
    else if (arguments.operand_count == 0)
        *status = cli_usage_error(&menu, "name a command");
    else
        *status = cli_usage_error(&menu, "unknown command '%s'", arguments.operands[0]);
    buffer_free(&description);
    return false;
}
