#include "tools/server/logger.h"

#include <errno.h>
#include <stdio.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "aof/fs.h"
#include "engine/base/alloc.h"
#include "engine/base/text.h"

enum status logger_open(struct logger *l, const struct config *config, struct error *err) {
    static const int facilities[] = {LOG_USER,   LOG_LOCAL0, LOG_LOCAL1, LOG_LOCAL2, LOG_LOCAL3,
                                     LOG_LOCAL4, LOG_LOCAL5, LOG_LOCAL6, LOG_LOCAL7};
    const struct server_settings *settings = &config->server;
    *l = (struct logger){.settings = settings,
                         .path = config_resolve_path(config, settings->logfile)};
    if (settings->syslog_enabled)
        openlog(settings->syslog_ident, LOG_PID, facilities[settings->syslog_facility]);
    if (!l->path[0]) return STATUS_OK;

    bool in_data_folder = strcmp(l->path, settings->logfile) != 0;
    if (in_data_folder) {
        struct fs *folder;
        enum status st = fs_open_folder(config->store.dir, FS_FOLDER_CREATE, &folder, err);
        if (st != STATUS_OK) return st;
        fs_close(folder);
    }
    FILE *file = fopen(l->path, "ae");
    if (!file) return error_from_errno(err, errno, "cannot open the logfile %s", l->path);
    fclose(file);
    return STATUS_OK;
}

void logger_close(struct logger *l) {
    if (l->path) closelog();
    mem_free(l->path);
}

static void write_line(const struct logger *l, enum log_level level, const char *message) {
    static const int priorities[] = {LOG_DEBUG, LOG_INFO, LOG_NOTICE, LOG_WARNING};
    static const char marks[] = ".-*#";
    if (l->settings->syslog_enabled) syslog(priorities[level], "%s", message);

    FILE *file = l->path[0] ? fopen(l->path, "ae") : stdout;
    if (!file) return;
    struct timespec now;
    struct tm local;
    char date[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(date, sizeof date, "%d %b %Y %H:%M:%S", localtime_r(&now.tv_sec, &local));
    fprintf(file, "%d:M %s.%03ld %c %s\n", getpid(), date, now.tv_nsec / 1000000, marks[level],
            message);
    fflush(file);
    if (file != stdout) fclose(file);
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
