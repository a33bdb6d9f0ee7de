/* Opens a link to another server, and again after each failure: looks its name up, connects, logs
 * in, and finds out whether it is a cairn or a Redis. */
#pragma once

#include "base/platform.h"
#include "server/replication/peer.h"

enum dial_stage {
    DIAL_WAITING, /* for the next try */
    DIAL_RESOLVING,
    DIAL_GREETING,
    DIAL_UPGRADING,
    DIAL_CAIRN, /* The peer carries messages. */
    DIAL_REDIS, /* The peer has taken AUTH and REPLCONF, and has no reply outstanding. */
};

/* What all of a server's dialers share. It is borrowed. */
struct dial_context {
    struct transport *transport;
    struct traffic *traffic;
    const struct platform *platform;
    const struct server_settings *settings;
    int64_t patience_ms, longest_rest_ms; /* for the handshake; between tries */
};

/* All zeros is one with nobody to call. */
struct dialer {
    struct endpoint target;
    union address address; /* as it was last resolved */
    enum dial_stage stage;
    struct peer peer;
    unsigned replies_due;
    int64_t retry_ms, rest_ms;

    struct worker *resolver; /* started for the first name that is no address */
    struct lookup {
        uint64_t ticket; /* The rest is the resolver's until this job has finished. */
        struct transport *transport;
        struct endpoint name;
        unsigned attempt;
        union address address;
        enum status status;
        struct error error;
    } lookup;
};

/* Closes any link, and calls `target` next. That may be none. */
void dialer_aim(struct dialer *d, const struct endpoint *target);
/* Takes the next step. Returns true when the link has just reached DIAL_CAIRN or DIAL_REDIS. A
 * failure shows in the peer's `fault`, and the owner answers it with dialer_retry. */
bool dialer_tick(struct dialer *d, const struct dial_context *context, int64_t now_ms);
/* Closes the link. Each rest is twice the last, until `rest_ms` is set to 0. */
void dialer_retry(struct dialer *d, const struct dial_context *context, int64_t now_ms);
/* How long until it needs a tick that no event will announce, or `wait_ms` if that is sooner. */
int dialer_wait_ms(const struct dialer *d, int64_t now_ms, int wait_ms);
void dialer_free(struct dialer *d);

/* The port at which others reach this server. */
int64_t dialer_own_port(const struct server_settings *settings);
