/* Whether a user's rules allow a request. The command's row says which keys and channels it has. */
#pragma once

#include "engine/dispatch/admission.h"

/* Where selectors fail for different reasons, the last in this order is reported. */
enum denial_reason {
    DENIED_NOTHING,
    DENIED_COMMAND,
    DENIED_KEY,
    DENIED_CHANNEL,
    DENIED_AUTH, /* The last two are the server's to find. */
    DENIED_TLS_CERTIFICATE,
    DENIAL_REASONS,
};

struct denial {
    enum denial_reason reason;
    size_t index; /* in argv, of the key or channel */
};

/* What the engine's listener hears of. */
struct denied_request {
    const struct request *request;
    enum origin origin;
    struct denial denial;
};

/* The request has a command whose arity it fits. Its client need not be that user's. */
struct denial permission_check(const struct user *user, const struct request *request);
/* Appends a sentence, which names the key or channel only if `in_detail`. */
void permission_describe(const struct user *user, const struct request *request,
                         struct denial denial, bool in_detail, struct buffer *out);
/* For admission: NULL if the client's own user may run it, or else the error, in `scratch`. */
const char *permission_enforce(const struct request *request, enum origin origin,
                               struct buffer *scratch);

/* For a command that goes on to read keys which its arguments do not name. */
bool permission_to_read_any_key(const struct call *call);
/* Whether its user's rules still allow every subscription that the client has. */
bool permission_covers_subscriptions(const struct client *client);
