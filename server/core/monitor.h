/* MONITOR: a line for each command that runs. With no monitors it costs nothing. */
#pragma once

#include "server/core/connection.h"

/* Both are harmless to repeat. */
void monitor_add(struct server *s, struct connection *c);
void monitor_remove(struct server *s, struct connection *c);
/* Adds the lines so far to the monitors' output. */
void monitor_deliver(struct server *s);
