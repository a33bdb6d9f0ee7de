#include "tools/crashtest/power/check.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/integer.h"
#include "base/text.h"
#include "tools/crashtest/real/victim.h"

enum { SHOWN_OUTPUT_BYTES = 600 };

struct line {
    size_t end; /* after its line feed */
    int64_t time_us;
    bool is_lost;
};

static size_t line_count(const struct acknowledgements *a) {
    return ARRAY_COUNT(&a->lines, struct line);
}

static struct line *line_at(const struct acknowledgements *a, size_t index) {
    return &ARRAY_ITEMS(&a->lines, struct line)[index];
}

static size_t line_start(const struct acknowledgements *a, size_t index) {
    return index ? line_at(a, index - 1)->end : 0;
}

static struct slice line_text(const struct acknowledgements *a, size_t index) {
    size_t start = line_start(a, index);
    return slice_make(a->text.data + start, line_at(a, index)->end - start);
}

size_t acknowledgements_add(struct acknowledgements *a, struct slice output, int64_t now_us) {
    size_t old_count = line_count(a);
    for (size_t i = 0; i < output.size; i++)
        if (output.data[i] == '\n')
            *ARRAY_PUSH(&a->lines, struct line) =
                (struct line){.end = a->text.size + i + 1, .time_us = now_us};
    buffer_append(&a->text, output);
    return line_count(a) - old_count;
}

void acknowledgements_drop_part_line(struct acknowledgements *a) {
    a->text.size = line_start(a, line_count(a));
}

void acknowledgements_free(struct acknowledgements *a) {
    buffer_free(&a->text);
    buffer_free(&a->lines);
}

static void drop_lost_lines(struct acknowledgements *a) {
    struct acknowledgements kept = {0};
    for (size_t i = 0; i < line_count(a); i++)
        if (!line_at(a, i)->is_lost)
            acknowledgements_add(&kept, line_text(a, i), line_at(a, i)->time_us);
    acknowledgements_free(a);
    *a = kept;
}

/* Takes what comes before the first of `stops`, or all, and passes that byte and blanks after. */
static struct slice take_until(struct slice *text, struct slice stops) {
    size_t size = 0;
    while (size < text->size && !memchr(stops.data, text->data[size], stops.size)) size++;
    struct slice taken = slice_prefix(*text, size);
    *text = slice_after(*text, MIN(size + 1, text->size));
    while (text->size && (text->data[0] == ' ' || text->data[0] == '\t'))
        *text = slice_after(*text, 1);
    return taken;
}

static void note_loss(struct acknowledgements *a, struct slice rest, struct findings *findings) {
    uint64_t number;
    struct slice word = take_until(&rest, SLICE(" \t:"));
    if (!parse_uint64(word, &number) || number == 0 || number > line_count(a)) {
        findings_add(findings, VERDICT_WRONG,
                     "the check says 'lost %.*s', which is not the number of a line",
                     SLICE_ARGS(slice_prefix(word, TEXT_BRIEF_BYTES)));
        return;
    }
    struct line *line = line_at(a, number - 1);
    if (line->is_lost) return;
    line->is_lost = true;
    struct slice text = line_text(a, number - 1);
    struct buffer name = {0};
    buffer_printf(&name, "line %zu, ", (size_t)number);
    text_append_brief(&name, slice_prefix(text, text.size - 1));
    findings_add_loss(findings, line->time_us, buffer_string(&name));
    buffer_free(&name);
}

void check_read_output(struct acknowledgements *a, struct slice output, bool has_failed,
                       struct findings *findings) {
    static const char *const words[VERDICT_COUNT] = {"lost", "half", "wrong", "unreadable"};
    bool has_verdict = false;
    for (struct slice rest = output; rest.size;) {
        struct slice line = take_until(&rest, SLICE("\r\n"));
        struct slice word = take_until(&line, SLICE(" \t:"));
        for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
            if (!slice_is(word, words[verdict])) continue;
            has_verdict = true;
            if (verdict == VERDICT_LOST)
                note_loss(a, line, findings);
            else
                findings_add(findings, verdict, "%.*s",
                             SLICE_ARGS(slice_prefix(line, SHOWN_OUTPUT_BYTES)));
        }
    }
    if (has_failed && !has_verdict) {
        struct slice end = slice_after(output, output.size - MIN(output.size, SHOWN_OUTPUT_BYTES));
        if (end.size && end.data[end.size - 1] == '\n') end.size--;
        findings_add(findings, VERDICT_WRONG, "the check failed%s%.*s",
                     end.size ? ". Its last output:\n" : "", SLICE_ARGS(end));
    }
    drop_lost_lines(a);
}

/* False if it falls silent without ending. */
static bool read_to_end(int fd, struct buffer *output) {
    struct pollfd polled = {.fd = fd, .events = POLLIN};
    while (TEMP_FAILURE_RETRY(poll(&polled, 1, VICTIM_PATIENCE_SECONDS * 1000)) > 0) {
        ssize_t size = read(fd, buffer_reserve(output, 64 * KIB), 64 * KIB);
        if (size <= 0) return true;
        output->size += (size_t)size;
    }
    return false;
}

/* Its standard output and error go to `output`, and its input is the file of its last argument. */
static enum status run(char *const argv[4], struct buffer *output, bool *has_failed,
                       struct error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) return error_from_errno(err, errno, "make a pipe");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, argv[2], O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t pid;
    signal(SIGPIPE, SIG_DFL);
    int code = posix_spawn(&pid, argv[0], &actions, NULL, argv, environ);
    signal(SIGPIPE, SIG_IGN);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    bool has_ended = read_to_end(ends[0], output);
    close(ends[0]);
    if (!has_ended) /* The campaign ends, and the script with it. */
        return error_set(err, STATUS_IO, "%s has been silent for %d seconds, and does not end",
                         argv[0], VICTIM_PATIENCE_SECONDS);
    int status = 0;
    if (!code && waitpid(pid, &status, 0) < 0) code = errno;
    *has_failed = status != 0;
    return code ? error_from_errno(err, code, "run %s", argv[0]) : STATUS_OK;
}

enum status check_folder(const char *script, const char *workplace, const struct image *folder,
                         struct acknowledgements *a, struct findings *findings, struct error *err) {
    if (mkdir(workplace, 0700) < 0) return error_from_errno(err, errno, "create %s", workplace);
    struct buffer folder_path = {0}, lines_path = {0}, output = {0};
    buffer_printf(&folder_path, "%s/folder", workplace);
    buffer_printf(&lines_path, "%s/acknowledged", workplace);
    char *argv[] = {(char *)script, (char *)buffer_string(&folder_path),
                    (char *)buffer_string(&lines_path), NULL};
    bool has_failed = false;
    enum status st = image_export(folder, argv[1], err);
    if (st == STATUS_OK) st = write_new_file(argv[2], buffer_slice(&a->text), 0600, err);
    if (st == STATUS_OK) st = run(argv, &output, &has_failed, err);
    if (st == STATUS_OK) check_read_output(a, buffer_slice(&output), has_failed, findings);
    scratch_remove(workplace);
    buffer_free(&folder_path);
    buffer_free(&lines_path);
    buffer_free(&output);
    return st;
}
