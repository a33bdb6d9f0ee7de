/* The server's figures in Prometheus's text format. docs/monitoring.md lists them. Nothing that a
 * client has named, such as a key, is among them. */
#pragma once

#include "server/core/server.h"

void metrics_write(struct server *s, struct buffer *out);

/* Call after writes have been made, and after the commit point has moved. */
static inline void metrics_note_progress(struct server *s) {
    if (LIKELY(!s->settings->metrics_port)) return;
    struct write_progress now = {engine_lsn(s->engine), s->engine->visibility.latest.lsn,
                                 s->committed.lsn};
    if (write_ages_have_news(&s->write_ages, now))
        write_ages_note(&s->write_ages, now, clock_steady_us(s->platform.clock));
}
