#include "server/io/logger.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "aof/fs.h"
#include "base/alloc.h"
#include "base/text.h"

static const struct logger *process_logger; /* for report_failure */

static int open_log_file(const struct logger *l) {
    return open(l->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
}

/* Takes nothing from the heap, so that it can report running out of memory. One write keeps the
 * lines of several threads apart. */
static void write_line(const struct logger *l, enum log_level level, const char *message) {
    static const int priorities[] = {LOG_DEBUG, LOG_INFO, LOG_NOTICE, LOG_WARNING};
    static const char marks[] = ".-*#";
    struct timespec now;
    struct tm local;
    char date[32], prefix[64];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(date, sizeof date, "%d %b %Y %H:%M:%S", localtime_r(&now.tv_sec, &local));
    snprintf(prefix, sizeof prefix, "%d:M %s.%03d %c ", getpid(), date,
             (int)(now.tv_nsec / 1000000), marks[level]);
    struct iovec parts[] = {
        {prefix, strlen(prefix)}, {(char *)message, strlen(message)}, {"\n", 1}};

    int fd = l->path[0] ? open_log_file(l) : STDOUT_FILENO;
    if (fd >= 0) {
        ssize_t ignored =
            writev(fd, parts, COUNT_OF(parts)); /* There is nowhere to say that it failed. */
        (void)ignored;
        if (l->path[0]) close(fd);
    }
    if (l->settings->syslog_enabled) syslog(priorities[level], "%s", message);
}

static void report_failure(const char *reason) {
    if (process_logger) write_line(process_logger, LEVEL_WARNING, reason);
}

enum status logger_open(struct logger *l, const struct config *config, struct error *err) {
    static const int facilities[] = {LOG_USER,   LOG_LOCAL0, LOG_LOCAL1, LOG_LOCAL2, LOG_LOCAL3,
                                     LOG_LOCAL4, LOG_LOCAL5, LOG_LOCAL6, LOG_LOCAL7};
    const struct server_settings *settings = &config->server;
    *l = (struct logger){.settings = settings,
                         .path = config_resolve_path(config, settings->logfile)};
    if (settings->syslog_enabled)
        openlog(settings->syslog_ident, LOG_PID, facilities[settings->syslog_facility]);
    process_logger = l;
    mem_report_failure_to(report_failure);
    if (!l->path[0]) return STATUS_OK;

    bool in_data_folder = strcmp(l->path, settings->logfile) != 0;
    if (in_data_folder) {
        struct fs *folder;
        enum status st = fs_open_folder(config->store.dir, FS_FOLDER_CREATE, &folder, err);
        if (st != STATUS_OK) return st;
        fs_close(folder);
    }
    int fd = open_log_file(l);
    if (fd < 0) return error_from_errno(err, errno, "cannot open the logfile %s", l->path);
    close(fd);
    return STATUS_OK;
}

void logger_close(struct logger *l) {
    if (!l->path) return;
    process_logger = NULL;
    closelog();
    mem_free(l->path);
}

void logger_write(const struct logger *l, enum log_level level, const char *format, ...) {
    if (level < l->settings->loglevel) return;
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_append_message(&line, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < line.size; i++)
        if (line.data[i] == '\n') line.data[i] = ' ';
    if (l->path)
        write_line(l, level, buffer_string(&line));
    else if (l->sink.write)
        l->sink.write(l->sink.context, level, buffer_string(&line));
    buffer_free(&line);
}
