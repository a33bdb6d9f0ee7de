#include "server/core/encryption.h"

#include "server/core/access.h"
#include "server/io/tls.h"

enum { WARNING_INTERVAL_MS = 1000 };

static void log_in_by_certificate(struct server *s, struct connection *c, struct slice name) {
    const struct user *user = users_find(&s->users, name);
    if (user && user->enabled)
        access_log_in(c, user);
    else
        access_note_failure(s, c, DENIED_TLS_CERTIFICATE, SLICE(""), name);
}

static void warn(struct server *s, const char *peer, const char *reason) {
    if (s->now_ms < s->encryption.next_warning_ms) return;
    s->encryption.next_warning_ms = s->now_ms + WARNING_INTERVAL_MS;
    logger_write(&s->log, LEVEL_WARNING, "The TLS handshake with %s failed: %s", peer, reason);
}

static void on_handshake_ended(void *context, const struct tls_outcome *outcome) {
    struct server *s = context;
    struct source *source = outcome->owner;
    if (source->kind != SOURCE_CONNECTION) {
        if (outcome->reason) warn(s, "another server", outcome->reason);
        return;
    }
    struct connection *c = CONTAINER_OF(source, struct connection, source);
    c->is_shaking_hands = false;
    if (outcome->reason) warn(s, connection_peer_text(s, c).text, outcome->reason);
    if (outcome->common_name.data && s->settings->tls.user_field == TLS_USER_COMMON_NAME)
        log_in_by_certificate(s, c, outcome->common_name);
}

enum status encryption_configure(struct server *s, struct error *err) {
    const struct tls_settings *settings = &s->settings->tls;
    if (!settings->port && !tls_settings_connect(settings)) return STATUS_OK;
    struct tls *tls = s->transport->tls;
    if (!tls) return error_set(err, STATUS_INVALID, "this network has no TLS");
    s->encryption.configured_ms = s->now_ms;
    tls_observe(tls, (struct tls_observer){s, on_handshake_ended});
    return tls_configure(tls, s->config, err);
}

void encryption_tick(struct server *s) {
    int64_t interval_ms = 1000 * s->settings->tls.auto_reload_interval;
    struct error err;
    if (interval_ms && s->now_ms - s->encryption.configured_ms >= interval_ms &&
        encryption_configure(s, &err) != STATUS_OK)
        logger_write(&s->log, LEVEL_WARNING, "Keeping the old certificates: %s", err.message);
}
