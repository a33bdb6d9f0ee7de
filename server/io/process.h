/* The server as the operating system sees it: signals, open files, the background, the pid file
 * and systemd. */
#pragma once

#include "server/io/logger.h"

/* All zeros is for a server inside another program, which leaves the process alone. */
struct process {
    bool is_ours;
    int signal_fd; /* readable once SIGTERM or SIGINT has come */
    int parent_fd; /* a daemon's parent waits for a byte on this; otherwise -1 */
    bool supervised, tried_pid_file;
    char *pid_path; /* once the file is written */
};

/* Call this before starting any thread. For a daemon it returns in the child, while the parent
 * exits as soon as the child is ready or has failed. Close the process even after a failure. */
MUST_USE enum status process_open(struct process *p, const struct server_settings *settings,
                                  struct error *err);
/* Only the first call does anything. */
void process_write_pid_file(struct process *p, const struct config *config,
                            const struct logger *log);
/* Writes the pid file, lets a daemon's parent go, and tells systemd. */
void process_announce_ready(struct process *p, const struct config *config,
                            const struct logger *log);
/* Sends a line such as "STOPPING=1" to systemd, if it is supervising. */
void process_notify(const struct process *p, const char *state);
void process_close(struct process *p);

/* SIGTERM or SIGINT if one has come since the last call, or 0. */
int process_take_signal(const struct process *p);
/* Raises the limit on open files toward what `wanted` clients need, and returns how many fit. */
int64_t process_make_room_for_clients(const struct process *p, int64_t wanted);
/* Without /proc, the heap's share of it. */
size_t process_resident_bytes(void);
