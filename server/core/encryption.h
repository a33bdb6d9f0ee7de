/* Keeps TLS in step with the settings, and acts on the end of each handshake. */
#pragma once

#include "server/core/server.h"

/* Reads the certificates anew, if any setting calls for TLS. A failure changes nothing. */
MUST_USE enum status encryption_configure(struct server *s, struct error *err);
/* Once a second: does what `tls-auto-reload-interval` asks. */
void encryption_tick(struct server *s);
