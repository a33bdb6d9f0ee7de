/* The connections to `metrics-port`. Each gets one response, and the event loop never waits for
 * one. They are few and short-lived: the oldest makes way for a new one. */
#pragma once

#include "base/buffer.h"
#include "server/io/source.h"

enum { SCRAPERS_MAX = 8 };

struct server;

/* All zeros is a closed one. */
struct scraper {
    struct source source;
    uint64_t number; /* in the order of arrival, from 1 */
    int64_t opened_ms;
    struct buffer request, response;
    size_t sent;
};

/* Takes one a turn, so that each can be served before a crowd displaces it. */
void scrapers_accept(struct server *s, int listener_fd);
/* For any event on its socket. */
void scraper_serve(struct server *s, struct scraper *c);
/* Closes those that have had their time by `now_ms`. */
void scrapers_sweep(struct server *s, int64_t now_ms);
