/* Something that the transport watches. An event's `data.ptr` is one of these. */
#pragma once

struct source {
    enum {
        SOURCE_CONNECTION,
        SOURCE_LISTENER,
        SOURCE_STORE,
        SOURCE_SIGNAL,
        SOURCE_PEER,
        SOURCE_SCRAPER,
    } kind;
    int fd;
};
