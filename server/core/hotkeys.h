/* A session of HOTKEYS: the keys whose commands take the most time, or move the most bytes. A
 * command's cost is shared evenly among the keys that it names. */
#pragma once

#include "engine/dispatch/request.h"
#include "server/core/heavy_keys.h"

struct server;

struct hotkeys_options {
    bool by_time, by_bytes;
    int64_t count;        /* of keys to report */
    int64_t duration_s;   /* 0 until it is stopped */
    int64_t sample_ratio; /* One command in this many has its keys counted. */
};

/* What a session has taken. */
struct hotkeys_span {
    int64_t elapsed_us, user_us, system_us;
};

struct hotkeys {
    struct hotkeys_options options;
    bool is_active;
    int64_t began_unix_ms;
    struct hotkeys_span began, span; /* The second is set when it stops. */

    uint64_t all_ns, all_bytes; /* of the commands with keys */
    uint64_t sampled_bytes;
    uint64_t own_ns; /* that keeping these figures has taken */
    struct heavy_keys by_ns, by_bytes;
    struct hash_secret secret;
    struct random random;
    struct key_list keys;
};

static inline bool hotkeys_are_tracked(const struct hotkeys *h) {
    return h && h->is_active;
}

/* Replaces `s->hotkeys`. */
void hotkeys_start(struct server *s, struct hotkeys_options options);
void hotkeys_stop(struct server *s);
void hotkeys_tick(struct server *s); /* Stops a session whose time is up. */
void hotkeys_reset(struct server *s);

void hotkeys_note(struct hotkeys *h, const struct request *request, uint64_t elapsed_ns,
                  size_t reply_bytes);
struct hotkeys_span hotkeys_span(const struct server *s); /* so far */
