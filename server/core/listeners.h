/* The sockets that the server listens on. Connections queue up from the moment that one is opened,
 * and are taken once listeners_start is called. */
#pragma once

#include "server/core/server.h"

/* The name of the setting that gives each kind its port. */
extern const char *const listener_port_settings[LISTENER_KINDS];

/* A set of kinds has the bit `1 << kind` for each. */
enum { LISTENERS_ALL = (1 << LISTENER_KINDS) - 1 };

MUST_USE enum status listeners_open_tcp(struct server *s, unsigned kinds, struct error *err);
/* These two are harmless to repeat. */
MUST_USE enum status listeners_open_unix(struct server *s, struct error *err);
MUST_USE enum status listeners_start(struct server *s, struct error *err);
/* Once started: replaces the TCP sockets of those kinds with what the settings now ask for, which
 * resets the connections that are queued there. After a failure, put the settings back and call it
 * again. */
MUST_USE enum status listeners_reopen_tcp(struct server *s, unsigned kinds, struct error *err);
/* For when the process has run out of files. */
void listeners_set_paused(struct server *s, bool paused);
/* Appends their addresses, for the log. */
void listeners_describe(const struct server *s, struct buffer *out);
void listeners_close(struct server *s);
